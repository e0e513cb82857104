"""One stage of the upscaler: learn from a small image, window by window; predict a large one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...observation.sampling import Axis
from ...runtime.checks import check_shape
from ...runtime.simd import LANES, padded
from ...runtime.threads import parallel_map
from .windows import CENTRE, FEATURES, NEIGHBOURS, Model, Spans, regress_row, scratch


@dataclass(frozen=True)
class Windows:
    """How windows cover the small image, and which of their pixels train the regression."""

    side: int
    stride: int
    samples: int
    on_grid: bool


def neighbourhoods(plane: np.ndarray) -> np.ndarray:
    """Each pixel's 3 x 3 neighbourhood, as (FEATURES, Y, X)."""
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(plane, 1, "edge"), plane.shape)
    return shifted.reshape(FEATURES, *plane.shape)


def regress(
    inputs: np.ndarray,
    targets: np.ndarray,
    guide: np.ndarray,
    axes: tuple[Axis, ...],
    windows: Windows,
    model: Model,
) -> np.ndarray:
    """Learn `targets` from the neighbourhoods of `inputs`; predict from those of `guide`."""
    check_shape(inputs, *(axis.observed for axis in axes))
    check_shape(targets, *inputs.shape)
    check_shape(guide, *(axis.size for axis in axes))
    (tops, height, rows), (lefts, width, columns) = (_cover(axis, windows) for axis in axes)
    around = neighbourhoods(inputs).reshape(FEATURES, -1)
    guide = np.pad(guide, ((1, 1), (1, 1 + LANES)), "edge")
    targets = targets.ravel()
    detail = targets
    if model.prior_mean == NEIGHBOURS:
        detail = targets - (around.sum(axis=0) - around[CENTRE]) / 8
    flatness = -np.abs(detail)
    ys, xs = np.arange(height), np.arange(width)
    if windows.on_grid:
        ys, xs = (_evenly(len(each), int(windows.samples**0.5)) for each in (ys, xs))
    pixels = lefts[:, None] + (ys[:, None] * inputs.shape[1] + xs).ravel()
    count = min(windows.samples, pixels.shape[1])
    # All of the most detailed pixels, then ever fewer of the rest, then padding.
    ranks = np.minimum(np.arange(padded(count)), count - 1)
    ranks += (pixels.shape[1] - count) * ranks**2 // max(count - 1, 1) ** 2

    def predict(row: int) -> np.ndarray:
        chosen = pixels + tops[row] * inputs.shape[1]
        if count < pixels.shape[1]:
            chosen = np.take_along_axis(chosen, flatness.take(chosen).argsort()[:, ranks], 1)
        else:
            chosen = chosen[:, ranks]
        start, lines = rows.starts[row], rows.counts[row]
        strip = np.zeros((lines, guide.shape[1]), np.float32)
        trained = around.take(chosen, axis=1), targets.take(chosen)
        regress_row(*trained, count, guide[start:], columns, model, scratch(len(ranks)), strip)
        strip *= rows.shares[row, :lines, None]
        return strip

    blend = np.zeros((axes[0].size, guide.shape[1]), np.float32)
    for start, strip in zip(rows.starts, parallel_map(predict, range(len(tops))), strict=True):
        blend[start : start + len(strip)] += strip
    return blend[:, : axes[1].size]


def _evenly(length: int, count: int) -> np.ndarray:
    return np.rint(np.linspace(0, length - 1, min(count, length))).astype(int)


@lru_cache(maxsize=64)
def _cover(axis: Axis, windows: Windows) -> tuple[np.ndarray, int, Spans]:
    """The windows' first input pixels, their side, and a linear cross-fade of their outputs."""
    side = min(windows.side, axis.observed)
    last = axis.observed - side
    firsts = np.minimum(np.arange(0, last + windows.stride, windows.stride), last)
    positions = np.clip(axis.positions, 0, axis.observed - 1)
    starts, stops = (np.searchsorted(positions, firsts + edge - 0.5) for edge in (0, side))
    outputs = starts[:, None] + np.arange(padded(int((stops - starts).max())))
    inside, outputs = outputs < stops[:, None], np.minimum(outputs, axis.size - 1)
    offsets = np.abs(positions[outputs] - firsts[:, None] - (side - 1) / 2)
    tents = np.where(inside, side / 2 + 1e-3 - offsets, 0)
    shares = tents / np.bincount(outputs.ravel(), tents.ravel())[outputs]
    return firsts, side, Spans(starts, stops - starts, shares.astype(np.float32))
