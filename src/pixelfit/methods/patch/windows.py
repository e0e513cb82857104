"""Where the reference patches lie, and the windows in which their matches are sought."""

from typing import NamedTuple

import numpy as np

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
    room = np.subtract(canvas.extent, patch) + 1
    centres = _in_slices(corners, room, search)
    if motion is not None:
        centres[..., 1:] += _travel(corners, centres[..., 0], patch, canvas.extent, motion)
    starts = _starts(centres, room, search)
    level = corners[:, 0] - starts[:, 0, 0]
    inside = corners - starts[np.arange(len(corners)), level]
    own = (level * search[1] + inside[:, 1]) * search[2] + inside[:, 2]
    return _windows(canvas, corners, starts, own, room, search, count)


def in_reduced(
    canvas: Canvas, corners: np.ndarray, patch: Shape, search: Shape, count: int
) -> Windows:
    """Windows at the same places in the canvas's reduced copy."""
    room, half = np.subtract(canvas.reduced, patch) + 1, np.divide(patch, 2)
    moved = np.rint((corners + half) * np.divide(canvas.reduced, canvas.extent) - half).astype(int)
    starts = _starts(_in_slices(moved, room, search), room, search)
    starts[..., 0] += canvas.extent[0]
    return _windows(canvas, corners, starts, np.full(len(corners), -1), room, search, count)


def _in_slices(corners: np.ndarray, room: np.ndarray, search: Shape) -> np.ndarray:
    """(references, slices, 3): each corner, repeated in the slices that are searched."""
    slices = min(search[0], room[0])
    centres = np.repeat(corners[:, None], slices, axis=1)
    centres[..., 0] = np.clip(corners[:, :1] - slices // 2, 0, room[0] - slices) + np.arange(slices)
    return centres


def _starts(centres: np.ndarray, room: np.ndarray, search: Shape) -> np.ndarray:
    """At the border a window slides inwards, and so keeps all its candidates."""
    sides = np.array([1, *search[1:]])
    return np.maximum(np.minimum(centres - sides // 2, room - sides), 0)


def _windows(
    canvas: Canvas,
    corners: np.ndarray,
    starts: np.ndarray,
    own: np.ndarray,
    room: np.ndarray,
    search: Shape,
    count: int,
) -> Windows:
    steps, candidates = canvas.steps[1:], int(np.minimum(search, room).prod())
    return Windows(corners @ steps, starts @ steps, own, search[1:], min(count, candidates))


def _travel(
    corners: np.ndarray, frames: np.ndarray, patch: Shape, extent: Shape, motion: np.ndarray
) -> np.ndarray:
    """How far each patch has moved in each of its `frames`; `motion` is (Z - 1, y, x, 2)."""
    cells = np.array(motion.shape[1:3])
    lags, travel = frames - corners[:, :1], np.zeros((*frames.shape, 2), np.float32)
    for way in (-1, 1):
        middle = corners[:, 1:] + np.divide(patch[1:], 2)
        place = middle.copy()
        for lag in range(way, way * frames.shape[1], way):
            step = np.clip(corners[:, 0] + lag - (way > 0), 0, len(motion) - 1)
            y, x = np.clip((place * (cells / extent[1:])).astype(int), 0, cells - 1).T
            place += way * motion[step, y, x]
            groups, slices = np.nonzero(lags == lag)
            travel[groups, slices] = (place - middle)[groups]
    return np.rint(travel).astype(int)
