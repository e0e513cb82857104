"""Cubic splines read at displaced pixels.

A flow is (2, Y, X) float32: how far each pixel moves along Y and along X.
"""

from functools import lru_cache

import numpy as np

from ..runtime.compile import inline, kernel, plain
from ..runtime.filters import Banded, separable


def warp(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """`image[..., y + flow[0], x + flow[1]]`, with edges repeated."""
    return read(spline(image), flow)


def spline(image: np.ndarray) -> np.ndarray:
    """The coefficients of the cubic B-spline through the last two axes."""
    return separable(image, [_sharpener(length) for length in image.shape[-2:]])


def read(coefficients: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The spline where the flow ends. A smooth field may stand in for its own coefficients."""
    planes = plain(coefficients).reshape(-1, *coefficients.shape[-2:])
    out = np.empty((len(planes), *flow.shape[1:]), np.float32)
    _read(planes, plain(flow), out)
    return out.reshape(*coefficients.shape[:-2], *flow.shape[1:])


def spread(values: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """Add the adjoint of `read`, applied to (C, Y, X) values, to `out`."""
    _spread(plain(values), plain(flow), out)


def inside(flow: np.ndarray) -> np.ndarray:
    """True where the flow ends within the frame."""
    height, width = flow.shape[1:]
    rows = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    columns = np.arange(width, dtype=np.float32) - (width - 1) / 2
    return (np.abs(flow[0] + rows) <= height / 2) & (np.abs(flow[1] + columns) <= width / 2)


@lru_cache(maxsize=128)
def _sharpener(length: int) -> Banded:
    """The inverse of the filter (1, 4, 1) / 6, as far as float32 can tell."""
    offsets = np.arange(-11, 12)
    weights = (np.sqrt(3) - 2) ** np.abs(offsets)
    taps = np.arange(length)[:, None] + offsets
    return Banded.from_taps(taps, np.broadcast_to(weights / weights.sum(), taps.shape), length)


@inline
def _taps(index: int, shift: float, length: int) -> tuple[tuple, tuple]:
    """The four coefficients around `index + shift`, and their weights."""
    position = min(max(np.float32(index) + shift, np.float32(0)), np.float32(length - 1))
    at, last = min(max(int(position), 0), length - 1), length - 1
    t, sixth = position - np.float32(at), np.float32(1 / 6)
    s = np.float32(1) - t
    before, after = sixth * s * s * s, sixth * t * t * t
    # Unsigned, so that Numba does not test for negative indices.
    places = (
        np.uint64(max(at - 1, 0)),
        np.uint64(at),
        np.uint64(min(at + 1, last)),
        np.uint64(min(at + 2, last)),
    )
    return places, (before, s - before - before + after, t - after - after + before, after)


@inline
def _across(planes: np.ndarray, plane: int, row: int, columns: tuple, weights: tuple) -> float:
    return (
        weights[0] * planes[plane, row, columns[0]]
        + weights[1] * planes[plane, row, columns[1]]
        + weights[2] * planes[plane, row, columns[2]]
        + weights[3] * planes[plane, row, columns[3]]
    )


@kernel
def _read(planes: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    count, height, width = planes.shape
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            rows, down = _taps(y, flow[0, y, x], height)
            columns, along = _taps(x, flow[1, y, x], width)
            for plane in range(count):
                out[plane, y, x] = (
                    down[0] * _across(planes, plane, rows[0], columns, along)
                    + down[1] * _across(planes, plane, rows[1], columns, along)
                    + down[2] * _across(planes, plane, rows[2], columns, along)
                    + down[3] * _across(planes, plane, rows[3], columns, along)
                )


@kernel
def _spread(values: np.ndarray, flow: np.ndarray, planes: np.ndarray) -> None:
    count, height, width = planes.shape
    for y in range(values.shape[1]):
        for x in range(values.shape[2]):
            rows, down = _taps(y, flow[0, y, x], height)
            columns, along = _taps(x, flow[1, y, x], width)
            for plane in range(count):
                for i in range(4):
                    share = down[i] * values[plane, y, x]
                    for j in range(4):
                        planes[plane, rows[i], columns[j]] += share * along[j]
