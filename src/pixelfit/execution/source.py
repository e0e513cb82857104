"""The user's pixels and what lies beside them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..estimation.extremes import extremes
from ..runtime.nodata import is_lazy, specimen
from ..runtime.tiles import Region

# netCDF's fill value, and the largest float32 and float64 as headers round them.
_MARKERS = ((9.969e36, 9.97e36), (3.399e38, 3.403e38), (1.79e308, np.inf))


@dataclass(frozen=True, eq=False)
class Source:
    """NumPy or Dask arrays of one (B, C, Z, Y, X) shape, in the data's own units."""

    pixels: Any  # may be a masked array
    missing: Any = None
    noise: Any = None  # a standard deviation for each pixel
    corner: tuple[int, ...] = (0, 0, 0, 0)  # its place in the whole input

    @classmethod
    def at(cls, region: Region, *parts: Any) -> "Source":
        return replace(cls(*parts), corner=tuple(side.start for side in region))

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.pixels, self.missing, self.noise

    @property
    def extent(self) -> tuple[int, ...]:
        """The (B, Z, Y, X) shape that regions refer to."""
        return (self.pixels.shape[0], *self.pixels.shape[2:])

    @property
    def region(self) -> Region:
        return tuple(slice(at, at + n) for at, n in zip(self.corner, self.extent, strict=True))

    @property
    def is_lazy(self) -> bool:
        return any(map(is_lazy, self.parts))

    @property
    def like(self) -> np.ndarray:
        """An array of the pixels' kind and channels, and with no pixels."""
        return np.empty_like(specimen(self.pixels), shape=(0, self.pixels.shape[1], 0, 0, 0))

    def crop(self, region: Region) -> "Source":
        parts = (None if part is None else part[with_channels(region)] for part in self.parts)
        pairs = zip(self.corner, region, strict=True)
        return Source.at(tuple(slice(at + side.start, None) for at, side in pairs), *parts)

    def known(self) -> np.ndarray:
        known = _are_measurements(np.ma.getdata(self.pixels))
        if np.ma.isMaskedArray(self.pixels):
            known &= ~np.ma.getmaskarray(self.pixels)
        if self.missing is not None:
            known &= self.missing == 0
        if self.noise is not None:
            known &= np.isfinite(self.noise)
        return known

    def ordinary(self) -> np.ndarray:
        """True where a pixel is known, and not so extreme that it would upset all others."""
        # Many steps ask. Before Python 3.12, `cached_property` would make all threads take turns.
        if (known := self.__dict__.get("_ordinary")) is None:
            known = self.known()
            for values, usable in zip(np.ma.getdata(self.pixels), known, strict=True):
                if (wild := extremes(values, usable)) is not None:
                    usable &= ~wild
            self.__dict__["_ordinary"] = known
        return known.copy(order="K")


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
