"""Between the data's own units and the normalised float32 that methods work in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..observation.bounds import Bounds
from ..observation.model import SPREAD
from .source import Source


@dataclass(frozen=True, eq=False)
class Units:
    """`normalised = (value - offset) / scale`, with one entry a channel, shaped (C, 1, 1, 1)."""

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[Source]) -> "Units":
        offsets, spreads = [], []
        knowns = [sample.ordinary() for sample in samples]
        for channel in range(samples[0].pixels.shape[1]):
            pairs = zip(samples, knowns, strict=True)
            parts = [np.ma.getdata(s.pixels)[:, channel][known[:, channel]] for s, known in pairs]
            values = np.concatenate(parts).astype(float) if any(map(len, parts)) else np.zeros(1)
            offsets.append(np.median(values[:: len(values) // 8192 | 1]))
            values -= offsets[-1]
            peak = max(values.max(), -values.min())
            values /= peak or 1
            values -= values.mean()
            spreads.append(peak * np.sqrt(np.einsum("i,i", values, values) / len(values)))
        spread, widest = np.array(spreads), max(spreads) or max(np.abs(offsets)) or 1.0
        # Colours keep their balance; bands in other units, or far dimmer, get their own scale.
        spread[(spread > widest / 4) | (spread == 0)] = widest
        return cls(np.reshape(offsets, (-1, 1, 1, 1)), spread.reshape(-1, 1, 1, 1) / SPREAD)

    def peak(self, pixels: np.ndarray, known: np.ndarray) -> float:
        """The largest size of a known (C, Z, Y, X) value, once normalised."""
        if pixels.dtype.kind != "f" and pixels.dtype.itemsize <= 2:
            return 0.0  # too few digits to matter
        values = np.ma.getdata(pixels) if known.all() else np.where(known, pixels, self.offset)
        ends = np.array([end(values, axis=(1, 2, 3), keepdims=True) for end in (np.min, np.max)])
        return float(np.max(np.abs(ends - self.offset) / self.scale))

    def normalise(self, pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Float32 values with 0 in the gaps."""
        values = np.subtract(np.ma.getdata(pixels), self.offset, order="C", dtype=float)
        if not known.all():
            values[~known] = 0
        values /= self.scale
        return values.astype(np.float32)

    def normalise_bounds(self, bounds: Bounds) -> Bounds | None:
        if bounds.is_open:
            return None
        with np.errstate(over="ignore"):
            low, high = (((end - self.offset) / self.scale).astype(np.float32) for end in bounds)
        # A step outwards, so that a pixel at a bound is cut to exactly that in the data's units.
        return Bounds(
            np.nextafter(low, np.float32(-np.inf)), np.nextafter(high, np.float32(np.inf))
        )

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Normalised values in the data's units, as float64."""
        levels = values * self.scale
        levels += self.offset
        return levels
