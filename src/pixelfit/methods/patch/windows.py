"""Where the reference patches lie, and the windows in which their matches are sought."""

from typing import NamedTuple

import numpy as np

from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import kernel, plain
from .canvas import Canvas, Shape

# Each matching shifts the grid of references by these shares of its stride.
_GRID_SHIFT = (0.5, 0.618, 0.382)


class Windows(NamedTuple):
    """One search window for each reference, as flat offsets on a canvas."""

    references: np.ndarray
    origins: np.ndarray  # (references, slices): the first candidate in each slice
    own: np.ndarray  # the reference's number among the candidates, or -1
    sides: Shape  # candidates along Y, in eights, and along X, in sixteens
    wanted: int  # matches

    def part(self, groups: np.ndarray) -> "Windows":
        return self._replace(
            references=self.references[groups], origins=self.origins[groups], own=self.own[groups]
        )


def reference_grid(extent: Shape, patch: Shape, stride: int, turn: int) -> np.ndarray:
    """The (z, y, x) corners of reference patches, spread evenly and up to every border."""
    axes = []
    for length, side, shift in zip(extent, patch, _GRID_SHIFT, strict=True):
        step = min(stride, side)
        inner = range(int(turn * shift % 1 * step), length - side, step)
        axes.append(sorted({0, *inner, length - side}))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


def around(
    canvas: Canvas,
    corners: np.ndarray,
    patch: Shape,
    search: Shape,
    count: int,
    motion: np.ndarray | None = None,
) -> Windows:
    """Windows centred on the references, and carried from frame to frame by `motion`."""
    room, places = np.subtract(canvas.extent, patch) + 1, plain(corners.T, np.int64)
    centres = _in_slices(places, room, search)
    if motion is not None and centres.shape[1] > 1:
        check_shape(motion, canvas.extent[0] - 1, None, None, 2)
        check_indices(places[0], room[0])
        cells = np.divide(motion.shape[1:3], canvas.extent[1:])
        _follow(places, plain(motion), cells, np.divide(patch[1:], 2), centres)
    starts = _starts(centres, room, search)
    level = places[0] - starts[0, 0]
    down, along = places[1:] - starts[1:, level, np.arange(len(level))]
    own = (level * search[1] + down) * search[2] + along
    return _windows(canvas, places, starts, own, room, search, count)


def in_reduced(
    canvas: Canvas, corners: np.ndarray, patch: Shape, search: Shape, count: int
) -> Windows:
    """Windows at the same places in the canvas's reduced copy."""
    room, half = np.subtract(canvas.reduced, patch) + 1, np.divide(patch, 2)[:, None]
    places, shrinking = plain(corners.T, np.int64), np.divide(canvas.reduced, canvas.extent)
    moved = np.rint((places + half) * shrinking[:, None] - half).astype(np.int64)
    starts = _starts(_in_slices(moved, room, search), room, search)
    starts[0] += canvas.extent[0]
    return _windows(canvas, places, starts, np.full(len(corners), -1), room, search, count)


def _in_slices(places: np.ndarray, room: np.ndarray, search: Shape) -> np.ndarray:
    """(3, slices, references): each corner, repeated in the slices that are searched."""
    slices = min(search[0], room[0])
    centres = np.repeat(places[:, None], slices, axis=1)
    centres[0] = np.clip(places[0] - slices // 2, 0, room[0] - slices) + np.arange(slices)[:, None]
    return centres


def _starts(centres: np.ndarray, room: np.ndarray, search: Shape) -> np.ndarray:
    """At the border a window slides inwards, and so keeps all its candidates. Works in place."""
    for axis in (1, 2):
        last = max(room[axis] - search[axis], 0)
        np.clip(centres[axis] - search[axis] // 2, 0, last, out=centres[axis])
    return centres


def _windows(
    canvas: Canvas,
    places: np.ndarray,
    starts: np.ndarray,
    own: np.ndarray,
    room: np.ndarray,
    search: Shape,
    count: int,
) -> Windows:
    plane, row = canvas.steps[1:3]
    references, origins = (z * plane + y * row + x for z, y, x in (places, starts))
    wanted = min(count, int(np.minimum(search, room).prod()))
    return Windows(references, np.ascontiguousarray(origins.T), own, search[1:], wanted)


@kernel
def _follow(
    places: np.ndarray, motion: np.ndarray, cells: np.ndarray, half: np.ndarray, centres: np.ndarray
) -> None:
    """Move each centre as far as its patch has by that frame. `motion` has `cells` a pixel."""
    rows, columns, slices = motion.shape[1], motion.shape[2], centres.shape[1]
    for patch in range(places.shape[1]):
        first = centres[0, 0, patch]
        for way in range(-1, 2, 2):
            y, x = places[1, patch] + half[0], places[2, patch] + half[1]
            for frame in range(
                places[0, patch] + way, first + slices if way > 0 else first - 1, way
            ):
                row = min(max(int(y * cells[0]), 0), rows - 1)
                column = min(max(int(x * cells[1]), 0), columns - 1)
                y += way * motion[frame - (way > 0), row, column, 0]
                x += way * motion[frame - (way > 0), row, column, 1]
                centres[1, frame - first, patch] = round(y - half[0])
                centres[2, frame - first, patch] = round(x - half[1])
