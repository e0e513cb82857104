"""A guide on the result's grid, held whole, and normalised window by window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..runtime.tiles import Region
from .source import Source
from .units import Units

_SAMPLED = 2**18  # values, from which the units are taken


@dataclass(frozen=True, eq=False)
class Guide:
    source: Source
    units: Units

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Guide":
        """From a (B, G, Z, Y, X) array."""
        step = int((pixels.size / _SAMPLED) ** 0.5) + 1
        return cls(Source(pixels), Units.of([Source(pixels[..., ::step, ::step])]))

    def window(self, region: Region) -> np.ndarray:
        """The (G, Z, Y, X) values in a region of the result, with NaN in the gaps."""
        block = self.source.crop(region)
        known = block.ordinary()[0]
        return np.where(known, self.units.normalise(block.pixels[0], known), np.float32(np.nan))

    @cached_property
    def halved(self) -> "Guide":
        """For the next level of a fill."""
        values = np.where(self.source.ordinary(), np.ma.getdata(self.source.pixels), np.nan)
        for axis in (2, 3, 4):
            first = np.arange(0, values.shape[axis], 2)
            values = (values.take(first, axis) + values.take(first + 1, axis, mode="clip")) / 2
        return Guide(Source(values), self.units)
