"""Small real things that look like outliers: stars and thin lines. Arrays are (Z, Y, X)."""

import numpy as np

from ...runtime.compile import helper, kernel, plain
from .surroundings import Surroundings

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
SOFT = 0.3
_LINE = 9  # the length in pixels from which a track counts as a line
_LINE_IN_DEPTH = 5


def either_side(values: np.ndarray, direction: tuple[int, int]) -> list[np.ndarray]:
    """Each pixel's neighbours on either side."""
    padded, (height, width) = np.pad(values, [(0, 0), (1, 1), (1, 1)], "reflect"), values.shape[1:]
    corners = (1 + np.array(direction), 1 - np.array(direction))
    return [padded[:, y : y + height, x : x + width] for y, x in corners]


def is_star(
    values: np.ndarray, around: np.ndarray, surroundings: Surroundings, least: float = SOFT
) -> np.ndarray:
    """Whether each value's neighbours in `around` follow it as those of a blurred point do.

    Across a Gaussian 2 pixels wide at half height, the geometric mean of a pixel's two neighbours
    is half its own height above the sky, wherever the centre lies. A star reaches `least` of it.
    """
    height, excess = values - surroundings.sky, values - surroundings.median
    slack = np.minimum(1.5 * surroundings.spread, 0.17 * np.abs(height))  # for noise
    star = np.ones(values.shape, bool)
    for direction in DIRECTIONS[:2]:
        sides = either_side(around, direction)
        a, b = (np.maximum(np.sign(height) * (n - surroundings.sky) + slack, 0) for n in sides)
        star &= a * b > np.square(least * height)
        # An impulse on a wider hill passes that test, but its neighbours do not rise to meet it.
        rise = np.sign(excess) * (np.add(*sides) / 2 - surroundings.median)
        star &= rise + slack > least / 1.5 * np.abs(excess)
    return star


def without_lines(
    suspects: np.ndarray, values: np.ndarray, background: np.ndarray, volume: bool
) -> np.ndarray:
    """The suspects that belong to nothing long. In a `volume`, lines may cross the slices."""
    suspects = np.array(suspects, order="C")
    _spare_lines(*(plain(a) for a in (values, background)), suspects, volume)
    return suspects


@kernel
def _spare_lines(
    values: np.ndarray, background: np.ndarray, suspects: np.ndarray, volume: bool
) -> None:
    """Clear the suspects that belong to something long."""
    side = 2 * _LINE - 1
    seen, queue = np.empty((side, side), np.bool_), np.empty((side * side, 2), np.int64)
    for z in range(len(values)):
        for y in range(values.shape[1]):
            for x in range(values.shape[2]):
                if suspects[z, y, x]:
                    base = background[z, y, x]
                    if _is_long(values[z], y, x, base, seen, queue) or (
                        volume and _crosses_slices(values, z, y, x, base)
                    ):
                        suspects[z, y, x] = False


@helper
def _is_alike(value: float, own: float, base: float) -> bool:
    return 0.4 < (value - base) / (own - base) < 2.5


@helper
def _is_long(
    plane: np.ndarray, y: int, x: int, base: float, seen: np.ndarray, queue: np.ndarray
) -> bool:
    """Whether the alike pixels that connect to (y, x) span a line's length."""
    for i in range(len(seen)):
        for j in range(len(seen)):
            seen[i, j] = False
    seen[_LINE - 1, _LINE - 1] = True
    queue[0, 0], queue[0, 1] = y, x
    top, bottom, left, right = y, y, x, x
    done, found = 0, 1
    while done < found:
        row, column = queue[done, 0], queue[done, 1]
        done += 1
        for v in range(max(row - 1, 0), min(row + 2, plane.shape[0])):
            for u in range(max(column - 1, 0), min(column + 2, plane.shape[1])):
                i, j = v - y + _LINE - 1, u - x + _LINE - 1
                if not seen[i, j] and _is_alike(plane[v, u], plane[y, x], base):
                    top, bottom, left, right = (
                        min(top, v),
                        max(bottom, v),
                        min(left, u),
                        max(right, u),
                    )
                    if max(bottom - top, right - left) + 1 >= _LINE:
                        return True
                    seen[i, j] = True
                    queue[found, 0], queue[found, 1] = v, u
                    found += 1
    return False


@helper
def _crosses_slices(values: np.ndarray, z: int, y: int, x: int, base: float) -> bool:
    """Whether a slanted line runs through (z, y, x). An upright one is a hot pixel."""
    depth, height, width = values.shape
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            length = 1
            for way in range(-1, 2, 2):
                for step in range(way, way * _LINE_IN_DEPTH, way):
                    w, v, u = z + step, y + step * dy, x + step * dx
                    inside = 0 <= w < depth and 0 <= v < height and 0 <= u < width
                    if not (inside and _is_alike(values[w, v, u], values[z, y, x], base)):
                        break
                    length += 1
            if length >= _LINE_IN_DEPTH and (dy != 0 or dx != 0):
                return True
    return False
