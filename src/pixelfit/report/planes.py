"""Planes are what reports work on: (Y, X) or (Y, X, C) floats, with NaN in the gaps."""

from collections.abc import Callable

import numpy as np

from ..observation.gaps import smooth_guess
from ..runtime.tiles import Region


def as_plane(pixels: np.ndarray) -> np.ndarray:
    """Float64 values, NaN where masked or not finite."""
    values = np.ma.filled(np.ma.asarray(pixels).astype(float), np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def window_at(shape: tuple[int, ...], size: int, centre: tuple[int, int] | None = None) -> Region:
    """At most `size` rows and columns around a pixel, by default the middle one."""
    rows, columns = shape[:2]
    row, column = centre or (rows // 2, columns // 2)
    if not (0 <= row < rows and 0 <= column < columns):
        raise ValueError(
            f"pixel {row},{column} lies outside the image: "
            f"rows run from 0 to {rows - 1} and columns from 0 to {columns - 1}"
        )
    top, left = (max(min(c - size // 2, n - size), 0) for c, n in ((row, rows), (column, columns)))
    return slice(top, min(top + size, rows)), slice(left, min(left + size, columns))


def describe_window(window: Region, shape: tuple[int, ...]) -> list[str]:
    """A sentence for a window that leaves something out."""
    rows, columns = window
    if (rows.stop - rows.start, columns.stop - columns.start) == tuple(shape[:2]):
        return []
    return [
        f"Shown: rows {rows.start} to {rows.stop - 1} and columns {columns.start} to "
        f"{columns.stop - 1} of {shape[0]} x {shape[1]} pixels."
    ]


def through_canonical(
    plane: np.ndarray, operator: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Apply a level-keeping operator on float32 (C, 1, Y, X) values, with gaps smoothly filled."""
    stack = np.moveaxis(np.atleast_3d(plane), 2, 0)[:, None]
    known = np.isfinite(stack)
    level = np.mean(stack[known], dtype=float) if known.any() else 0.0
    unit = np.abs(stack[known] - level).max(initial=0) or 1.0
    values = np.ascontiguousarray((stack - level) / unit, np.float32)
    result = operator(values if known.all() else smooth_guess(values, known))
    result = np.moveaxis(result[:, 0], 0, 2).astype(float) * unit + level
    return result.reshape(result.shape[:2] + plane.shape[2:])
