"""Between the data's own units and the normalised float32 that methods work in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
        knowns = [sample.known() for sample in samples]
        for channel in range(samples[0].pixels.shape[1]):
            pairs = zip(samples, knowns, strict=True)
            parts = [np.ma.getdata(s.pixels)[:, channel][known[:, channel]] for s, known in pairs]
            values = np.concatenate(parts).astype(float) if any(map(len, parts)) else np.zeros(1)
            offsets.append(np.median(values[:: len(values) // 8192 | 1]))
            values -= offsets[-1]
            peak = np.abs(values).max()
            spreads.append(peak * np.std(values / peak) if peak else 0.0)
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

    def restore(self, values: np.ndarray, dtype: np.dtype, gain: float = 1) -> np.ndarray:
        """Normalised values in the data's units and dtype, rounded and clamped."""
        pixels = values * (self.scale * gain)
        pixels += self.offset * gain
        if dtype.kind == "f":
            low, high = float(np.finfo(dtype).min), float(np.finfo(dtype).max)
        else:
            np.rint(pixels, out=pixels)
            # The largest 64-bit integers round upwards as floats.
            low, high = (
                np.iinfo(dtype).min,
                np.iinfo(dtype).max - (2047 if dtype.itemsize == 8 else 0),
            )
        return np.clip(pixels, low, high, out=pixels).astype(dtype)


def rounded_keeping_sums(
    shares: np.ndarray, dtype: np.dtype, scales: Sequence[float]
) -> np.ndarray:
    """Integers that keep the sum over each pixel of the input, so that faint counts survive."""
    values = np.clip(shares, np.iinfo(dtype).min, np.iinfo(dtype).max).ravel()
    parents = [(np.arange(n) / s).astype(int) for n, s in zip(shares.shape, scales, strict=True)]
    order = np.argsort(np.ravel_multi_index(np.ix_(*parents), shares.shape), None, "stable")
    whole = np.floor(values)
    whole[order] += np.diff(np.floor(np.cumsum((values - whole)[order]) + 0.5), prepend=0)
    return whole.reshape(shares.shape).astype(dtype)
