"""The user's pixels and what lies beside them, and their way to and from normalised float32."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..observation.model import SPREAD
from ..runtime.tiles import Region
from . import checks

# netCDF's fill value, and the largest float32 and float64 as headers round them.
_MARKERS = ((9.969e36, 9.97e36), (3.399e38, 3.403e38), (1.79e308, np.inf))


@dataclass(frozen=True, eq=False)
class Source:
    """NumPy or Dask arrays of one (B, C, Z, Y, X) shape, in the data's own units."""

    pixels: Any  # may be a masked array
    missing: Any = None
    noise: Any = None  # a standard deviation for each pixel

    @property
    def extent(self) -> tuple[int, ...]:
        """The (B, Z, Y, X) shape that regions refer to."""
        return (self.pixels.shape[0], *self.pixels.shape[2:])

    @property
    def is_lazy(self) -> bool:
        return any(map(checks.is_lazy, (self.pixels, self.missing, self.noise)))

    def crop(self, region: Region) -> "Source":
        index = with_channels(region)
        parts = (self.pixels, self.missing, self.noise)
        return Source(*(None if part is None else part[index] for part in parts))

    def known(self) -> np.ndarray:
        known = _are_measurements(np.ma.getdata(self.pixels))
        if np.ma.isMaskedArray(self.pixels):
            known &= ~np.ma.getmaskarray(self.pixels)
        if self.missing is not None:
            known &= self.missing == 0
        if self.noise is not None:
            known &= np.isfinite(self.noise)
        return known


def _are_measurements(values: np.ndarray) -> np.ndarray:
    """False for NaN, infinities and huge numbers that mark gaps even if no header says so."""
    if values.dtype.kind != "f" or values.dtype.itemsize < 4:
        return np.isfinite(values)
    sizes = np.abs(values)
    known = sizes < _MARKERS[0][0]
    if (huge := np.isfinite(sizes) & ~known).any():
        rest = sizes[huge].astype(float)
        known[huge] = ~np.any([(low <= rest) & (rest <= high) for low, high in _MARKERS], axis=0)
    return known


def require_known(source: Source) -> None:
    if not source.known().any(axis=(2, 3, 4)).all():
        raise ValueError("there is nothing to fill from: every channel needs a known pixel")


def with_channels(region: Region) -> Region:
    """The index of a (B, Z, Y, X) region in a five-axis array."""
    return (region[0], slice(None), *region[1:])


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
