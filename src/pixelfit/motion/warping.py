"""Cubic splines read at displaced pixels.

A flow is (2, Y, X) float32: how far each pixel moves along Y and along X. A stack of frames,
(..., N, Y, X), may have a flow for each: (2, N, Y, X).
"""

from functools import lru_cache
from math import prod

import numpy as np

from ..runtime.checks import check_shape
from ..runtime.compile import inline, kernel, plain
from ..runtime.filters import Banded, separable
from ..runtime.shuffles import gather_fours, scatter_fours
from ..runtime.simd import (
    LANES,
    Vector,
    floor,
    lane_numbers,
    load_first,
    maximum,
    minimum,
    splat,
    store,
)


def warp(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """`image[..., y + flow[0], x + flow[1]]`, with edges repeated."""
    return read(spline(image), flow)


def spline(image: np.ndarray) -> np.ndarray:
    """The coefficients of the cubic B-spline through the last two axes."""
    return separable(image, [_sharpener(length) for length in image.shape[-2:]])


def read(coefficients: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The spline where the flow ends. A smooth field may stand in for its own coefficients."""
    leading, flows = _frames_of(coefficients, flow)
    planes = coefficients.reshape(-1, flows.shape[1], *coefficients.shape[-2:])
    out = np.empty(len(planes) * flows[0].size + LANES, np.float32)
    _read(_with_rim(planes), flows, out)
    return out[:-LANES].reshape(*leading, *flow.shape[1:])


def spread(values: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """Add the adjoint of `read`, applied to `values`, to `out`."""
    leading, flows = _frames_of(out, flow)
    check_shape(values, *leading, *flow.shape[1:])
    height, width = out.shape[-2:]
    planes = np.zeros((prod(leading), flows.shape[1], height + 3, width + 3), np.float32)
    _spread(plain(values).ravel(), flows, planes)
    planes[..., 1, :] += planes[..., 0, :]
    planes[..., height, :] += planes[..., height + 1, :] + planes[..., height + 2, :]
    planes[..., 1] += planes[..., 0]
    planes[..., width] += planes[..., width + 1] + planes[..., width + 2]
    out += planes[..., 1:-2, 1:-2].reshape(out.shape)


def inside(flow: np.ndarray) -> np.ndarray:
    """True where the flow ends within the frame."""
    height, width = flow.shape[-2:]
    rows = np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2
    columns = np.arange(width, dtype=np.float32) - (width - 1) / 2
    return (np.abs(flow[0] + rows) <= height / 2) & (np.abs(flow[1] + columns) <= width / 2)


def _frames_of(planes: np.ndarray, flow: np.ndarray) -> tuple[tuple[int, ...], np.ndarray]:
    """The lengths of the axes that share each flow, and the flow as (2, N, Y, X)."""
    leading, (height, width) = planes.shape[: 1 - flow.ndim], planes.shape[-2:]
    check_shape(planes, *leading, *flow.shape[1:-2], height or 1, width or 1)
    check_shape(flow, 2, *flow.shape[1:])
    if (height + 3) * (width + 3) >= 2**31:
        raise ValueError(f"frames of {width}x{height} are too large to warp")
    return leading, plain(flow).reshape(2, prod(flow.shape[1:-2]), *flow.shape[-2:])


def _with_rim(planes: np.ndarray) -> np.ndarray:
    """The edges repeated as far as a cubic reaches: once before, and twice after."""
    out = np.empty((*planes.shape[:2], planes.shape[2] + 3, planes.shape[3] + 3), np.float32)
    out[..., 1:-2, 1:-2] = planes
    out[..., 1:-2, 0] = planes[..., 0]
    out[..., 1:-2, -2] = out[..., 1:-2, -1] = planes[..., -1]
    out[..., 0, :], out[..., -2:, :] = out[..., 1, :], out[..., -3:-2, :]
    return out


@lru_cache(maxsize=128)
def _sharpener(length: int) -> Banded:
    """The inverse of the filter (1, 4, 1) / 6, as far as float32 can tell."""
    offsets = np.arange(-11, 12)
    weights = (np.sqrt(3) - 2) ** np.abs(offsets)
    taps = np.arange(length)[:, None] + offsets
    return Banded.from_taps(taps, np.broadcast_to(weights / weights.sum(), taps.shape), length)


@inline
def _taps(position: Vector, length: int) -> tuple[Vector, tuple[Vector, ...]]:
    """The first of four coefficients on an axis of `length` with its rim, and their weights."""
    position = minimum(maximum(position, 0.0), length - 4.0)
    first = floor(position)
    t = position - first
    s = 1.0 - t
    before, after = s * s * (s * (1 / 6)), t * t * (t * (1 / 6))
    return first, (before, s - 2.0 * before + after, t - 2.0 * after + before, after)


@inline
def _ends(flow: np.ndarray, frame: int, y: int, x: int) -> tuple[Vector, Vector]:
    """Where 16 pixels of a row move to."""
    _, frames, height, width = flow.shape
    at, count = (frame * height + y) * width + x, min(width - x, LANES)
    down, along = load_first(flow, at, count), load_first(flow, frames * height * width + at, count)
    return down + y, along + (lane_numbers() + x)


@kernel
def _read(planes: np.ndarray, flow: np.ndarray, out: np.ndarray) -> None:
    """`out` is flat. What a row's last vector writes beyond it, the next row overwrites."""
    count, frames, height, width = planes.shape
    at = 0
    for plane in range(count * frames):
        for y in range(flow.shape[2]):
            for x in range(0, flow.shape[3], LANES):
                end_y, end_x = _ends(flow, plane % frames, y, x)
                (top, down), (left, along) = _taps(end_y, height), _taps(end_x, width)
                value, start = splat(0.0), plane * height * width
                for weight in down:
                    a, b, c, d = gather_fours(planes, start, width, top, left)
                    value += weight * (a * along[0] + b * along[1] + c * along[2] + d * along[3])
                    start += width
                store(out, at + x, value)
            at += flow.shape[3]


@kernel
def _spread(values: np.ndarray, flow: np.ndarray, planes: np.ndarray) -> None:
    count, frames, height, width = planes.shape
    at = 0
    for plane in range(count * frames):
        for y in range(flow.shape[2]):
            for x in range(0, flow.shape[3], LANES):
                end_y, end_x = _ends(flow, plane % frames, y, x)
                (top, down), (left, along) = _taps(end_y, height), _taps(end_x, width)
                value = load_first(values, at + x, min(flow.shape[3] - x, LANES))
                start = plane * height * width
                for weight in down:
                    share = weight * value
                    shares = share * along[0], share * along[1], share * along[2], share * along[3]
                    scatter_fours(planes, start, width, top, left, shares)
                    start += width
            at += flow.shape[3]
