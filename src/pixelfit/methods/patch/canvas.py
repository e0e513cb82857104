"""The padded layout that the kernels share, in which a patch is one flat offset."""

from dataclasses import dataclass

import numpy as np

from ...runtime.simd import LANES, aligned_zeros, padded

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Canvas:
    """Room for (Z, Y, X) pixels, and for whole search windows and vectors to overhang them."""

    extent: tuple[int, ...]
    window: int  # the longest side of any search window, patch included

    @property
    def shape(self) -> tuple[int, int, int]:
        depth, height, width = self.extent
        # An odd number of cache lines a row keeps the rows of a patch in different cache sets.
        row = padded(max(width + 8, self.window)) | LANES
        return depth, max(height, self.window), row

    @property
    def steps(self) -> np.ndarray:
        """The flat distance between neighbours along C, Z, Y and X."""
        depth, height, width = self.shape
        return np.array([depth * height * width, height * width, width, 1])

    def blank(self, channels: int) -> np.ndarray:
        return aligned_zeros(channels, *self.shape)

    def place(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        array = self.blank(len(values))
        if outside:
            array[:, :, self.extent[1] :] = array[..., self.extent[2] :] = outside
        self.pixels(array)[...] = values
        return array

    def pixels(self, array: np.ndarray) -> np.ndarray:
        return array[:, :, : self.extent[1], : self.extent[2]]

    def offsets(self, channels: int, patch: Shape) -> np.ndarray:
        """Where each pixel of a patch lies from its corner, shaped (channels, *patch)."""
        places = np.ix_(*map(np.arange, (channels, *patch)))
        return np.sum(np.broadcast_arrays(*map(np.multiply, places, self.steps)), axis=0)

    def runs(self, channels: int, patch: Shape) -> tuple[np.ndarray, int]:
        """A patch as runs of at most 8 pixels in a row: their offsets, and their length."""
        length = max(n for n in range(1, 9) if patch[2] % n == 0)
        return self.offsets(channels, patch).ravel()[::length].copy(), length
