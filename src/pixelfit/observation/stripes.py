"""Stripes: an offset for each row or column, drawn afresh for each, as line sensors make them."""

import numpy as np

_PARTS = 4  # of a line, whose disagreement shows how much the scene adds
_SHORTEST = 32
_SHADING = 0.04  # the least variance of the scene's steps, relative to that of the stripes
LEFT_OVER = 0.35  # of their standard deviation: broad bands, which look like shading


def line_steps(planes: np.ndarray, known: np.ndarray | None) -> np.ndarray | None:
    """The median step from each row of (..., Y, X) planes to the next, in each of its parts.

    It is (..., Y - 1, parts), with NaN where a part has a gap; None for planes too small to tell.
    """
    if min(planes.shape[-2:]) < _SHORTEST:
        return None
    width = planes.shape[-1] // _PARTS * _PARTS
    steps = np.diff(planes[..., :width], axis=-2)
    if known is not None:
        steps[~(known[..., 1:, :width] & known[..., :-1, :width])] = np.nan
    steps = np.sort(steps.reshape(*steps.shape[:-1], _PARTS, -1))
    count = np.isfinite(steps).sum(axis=-1, keepdims=True)
    # The mean of the middle half: as robust as a median, and not tied to whole numbers.
    middle = np.abs(np.arange(steps.shape[-1]) + 0.5 - count / 2) < count / 4
    means = np.where(middle, steps, 0).sum(axis=-1) / np.maximum(middle.sum(axis=-1), 1)
    return np.where(count[..., 0] >= 4, means, np.nan)


def without_stripes(values: np.ndarray, known: np.ndarray | None, stds: np.ndarray) -> np.ndarray:
    """(C, Z, Y, X) values, less the likeliest offsets of rows and columns; `stds` is (C, 2)."""
    values = values.copy()
    for channel, across in zip(*np.nonzero(stds), strict=True):
        planes, seen = values[channel], None if known is None else known[channel]
        if across:
            planes, seen = planes.swapaxes(1, 2), None if seen is None else seen.swapaxes(1, 2)
        if (steps := line_steps(planes, seen)) is not None:
            for plane, own in zip(planes, steps, strict=True):
                plane -= _offsets(own, stds[channel, across] ** 2)[:, None]
    return values


def _offsets(steps: np.ndarray, variance: float) -> np.ndarray:
    """The posterior mean of white offsets, whose differences the rows' steps measure."""
    from scipy.linalg import solveh_banded

    parts = np.ma.masked_invalid(steps.astype(float))
    step, count = np.ma.median(parts, axis=1).filled(0), parts.count(axis=1)
    scatter = parts.var(axis=1).filled(0) / np.maximum(count - 1, 1)
    # A step that stripes are too small to make is an edge of the scene.
    edge = np.maximum(np.square(step) - 24 * variance, 0)
    weights = (count > 0) / ((scatter + np.median(scatter)) / 2 + _SHADING * variance + 4 * edge)
    bands = np.array([np.r_[0, -weights], np.r_[weights, 0] + np.r_[0, weights] + 1 / variance])
    return solveh_banded(bands, -np.diff(np.r_[0, weights * step, 0])).astype(np.float32)
