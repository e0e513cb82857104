"""The padded layout that the kernels share, in which a patch is one flat offset."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ...runtime.simd import LANES, aligned_zeros, padded

Shape = tuple[int, ...]  # along Z, Y and X


@dataclass(frozen=True)
class Canvas:
    """Room for pixels, and for whole search windows and vectors to overhang them.

    Further slices may hold a reduced copy, so that its patches are flat offsets too.
    """

    extent: Shape
    window: int  # the longest side of any search window, patch included
    reduced: Shape = (0, 0, 0)

    @cached_property
    def shape(self) -> Shape:
        depth, height, width = self.extent
        # An odd number of cache lines a row keeps the rows of a patch in different cache sets.
        row = padded(max(width + 8, self.window)) | LANES
        return depth + self.reduced[0], max(height, self.window), row

    @cached_property
    def steps(self) -> np.ndarray:
        """The flat distance between neighbours along C, Z, Y and X."""
        depth, height, width = self.shape
        return np.array([depth * height * width, height * width, width, 1])

    def blank(self, channels: int) -> np.ndarray:
        return aligned_zeros(channels, *self.shape)

    def place(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        array = self.blank(len(values))
        if outside:
            array.fill(outside)
        self.pixels(array)[...] = values
        return array

    def pixels(self, array: np.ndarray) -> np.ndarray:
        return array[:, : self.extent[0], : self.extent[1], : self.extent[2]]

    def reduced_pixels(self, array: np.ndarray) -> np.ndarray:
        return array[:, self.extent[0] :, : self.reduced[1], : self.reduced[2]]

    def offsets(self, channels: int, patch: Shape) -> np.ndarray:
        """Where each pixel of a patch lies from its corner, shaped (channels, *patch)."""
        return _offsets(self, (channels, *patch))

    def runs(self, channels: int, patch: Shape) -> tuple[np.ndarray, int]:
        """A patch as runs of at most 8 pixels in a row: their offsets, and their length."""
        length = max(n for n in range(1, 9) if patch[2] % n == 0)
        return self.offsets(channels, patch).ravel()[::length].copy(), length


@lru_cache(maxsize=64)
def _offsets(canvas: Canvas, box: tuple[int, ...]) -> np.ndarray:
    return np.tensordot(canvas.steps, np.indices(box), 1)
