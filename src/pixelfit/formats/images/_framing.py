"""From the pixels that a camera stored to those of the image now: a turn, then a new grid."""

from typing import NamedTuple

from ..orientation import FLIPS
from ..raster import Move, Raster


class Framing(NamedTuple):
    orientation: int
    x: Move
    y: Move
    width: float  # upright, in the camera's pixels
    height: float

    @classmethod
    def of(cls, raster: Raster) -> "Framing":
        x, y = (raster.moved.get(axis, Move()) for axis in "XY")
        size = (raster.sizes["X"] * x.step, raster.sizes["Y"] * y.step)
        return cls(raster.metadata.get("orientation") or 1, x, y, *size)

    @property
    def is_unchanged(self) -> bool:
        return self.orientation == 1 and self.x == self.y == Move()

    def lengths(self, across: float, down: float) -> tuple[float, float]:
        """Counts of pixels, or of pixels to a unit."""
        across, down = self._swapped(across, down)
        return across / self.x.step, down / self.y.step

    def sizes(self, across: float, down: float) -> tuple[float, float]:
        """The sides of a pixel."""
        across, down = self._swapped(across, down)
        return across * self.x.step, down * self.y.step

    def point(self, column: float, row: float) -> tuple[float, float]:
        """A place, with the first pixel's centre at 0."""
        (column, row), flips = self._swapped(column, row), FLIPS.get(self.orientation, "")
        column = self.width - 1 - column if "X" in flips else column
        row = self.height - 1 - row if "Y" in flips else row
        return (column - self.x.first) / self.x.step, (row - self.y.first) / self.y.step

    def _swapped(self, across: float, down: float) -> tuple[float, float]:
        return (down, across) if self.orientation >= 5 else (across, down)
