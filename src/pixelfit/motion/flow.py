"""Dense motion between two frames: combined local and global flow, from coarse to fine.

The energy is that of Bruhn, Weickert and Schnörr: a robust mismatch pooled over a small window,
plus the total variation of the flow.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..observation.sampling import Sampling
from ..runtime.compile import inline, kernel
from ..runtime.filters import gaussian_blur
from ..runtime.simd import LANES, Vector, floor, if_less, lane_numbers, load, padded, sqrt, store
from ..runtime.threads import parallel_map
from .warping import inside as inside
from .warping import read, spline
from .warping import warp as warp

_COARSEST = 8  # the pyramid stops before the shorter side falls below this
_SEARCHED = 64  # levels with a shorter side below this are searched for fast objects
_RADIUS = 8
_FAILURE = 8.0  # a local mean mismatch, in normalised units, that starts the search
_WINDOW = 1.0  # sigma of the window over which a pixel's evidence is pooled
_BEND = 0.1  # steeper changes of the flow, in pixels a pixel, count as edges of objects
_FLOOR = 1.0  # mismatches below this, in normalised units, are all equally good
_SWEEPS = 10
_LENDERS = ((0, 0), (-6, 0), (6, 0), (0, -6), (0, 6))


def estimate_flow(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The (2, Y, X) flow for which `b[y + flow[0], x + flow[1]]` is about `a[y, x]`.

    The frames are normalised, 2-D and finite.
    """
    return _coarse_to_fine(np.stack([a, b]).astype(np.float32, copy=False), finest=True)


def coarse_motion(values: np.ndarray) -> np.ndarray:
    """(Z - 1, y, x, 2): each (C, Z, Y, X) frame's flow to the next, in pixels, on a coarse grid."""
    frames = brightness(values)[:, None]
    for _ in range(2):
        if min(frames.shape[2:]) >= 4 * _COARSEST:
            frames = _halving(frames.shape[2:]).forward(frames)
    flows = list(parallel_map(lambda pair: estimate_flow(*pair), pairwise(frames[:, 0])))
    return np.moveaxis(np.array(flows), 1, -1) * np.divide(values.shape[2:], frames.shape[2:])


def refine_flow(
    a: np.ndarray, b: np.ndarray, flow: np.ndarray, steps: int = 2, stiffness: float = 1.0
) -> np.ndarray:
    """Improve a flow that is right to about a pixel.

    A stiffer flow is more exact inside objects and less so at their edges.
    """
    height, width = a.shape
    # A rim all round, and rows of whole vectors, spare the kernels every test for the border.
    frames = _with_rim(np.stack([a, b]))
    flow, target = _with_rim(flow), spline(frames[1])
    terms = np.zeros((6, *target.shape), np.float32)
    for _ in range(steps):
        _linearise(frames[0], read(target, flow), flow, width, terms)
        pooled = gaussian_blur(terms, (_WINDOW, _WINDOW))
        mismatches = np.sort(pooled[5, 1:-1:4, 1 : width + 1 : 4], axis=None)
        typical = np.sqrt(float(mismatches[len(mismatches) // 2]) + _FLOOR**2)
        _relax(pooled, flow, stiffness * typical)
        flow[:, 0], flow[:, -1] = flow[:, 1], flow[:, -2]
    return np.ascontiguousarray(flow[:, 1 : height + 1, 1 : width + 1])


def brightness(values: np.ndarray) -> np.ndarray:
    """The one channel of (C, ...) values on which motion is measured."""
    return values[0] if len(values) == 1 else values.mean(axis=0)


def _with_rim(planes: np.ndarray) -> np.ndarray:
    count, height, width = planes.shape
    out = np.empty((count, height + 2, padded(width + 2)), np.float32)
    out[:, 1:-1, 1 : width + 1] = planes
    out[:, 1:-1, :1], out[:, 1:-1, width + 1 :] = planes[..., :1], planes[..., -1:]
    out[:, 0], out[:, -1] = out[:, 1], out[:, -2]
    return out


def _coarse_to_fine(pair: np.ndarray, finest: bool = False) -> np.ndarray:
    if min(pair.shape[1:]) < 2 * _COARSEST:
        return refine_flow(pair[0], pair[1], np.zeros_like(pair), steps=4)
    halving = _halving(pair.shape[1:])
    coarse = _coarse_to_fine(halving.forward(pair[:, None])[:, 0])
    steps = np.array(halving.scales[1:], np.float32)[:, None, None]
    flow = halving.interpolate((coarse * steps)[:, None])[:, 0]
    if min(pair.shape[1:]) < _SEARCHED and not finest:
        flow = _searched(pair, flow)
    return refine_flow(pair[0], pair[1], flow if finest else _borrowed(pair, flow))


@lru_cache(maxsize=64)
def _halving(shape: tuple[int, ...]) -> Sampling:
    half = tuple((n + 1) // 2 for n in shape)
    return Sampling.of((1, *half), (1, *(n / h for n, h in zip(shape, half, strict=True))))


def _searched(pair: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Where the flow fails, try every whole shift: small fast objects vanish at coarser levels."""
    cost = gaussian_blur(np.abs(warp(pair[1], flow) - pair[0]) * inside(flow), (2.5, 2.5))
    failed = cost > max(_FAILURE, 2 * np.median(cost))
    if not failed.any():
        return flow
    box = tuple(slice(max(at.min() - 6, 0), at.max() + 7) for at in np.nonzero(failed))
    shifted = sliding_window_view(np.pad(pair[1], _RADIUS, "edge"), cost.shape)
    least, part = np.float32(0.8) * cost[box] - 1, flow[:, *box]
    for dy, row in enumerate(shifted, -_RADIUS):
        costs = gaussian_blur(np.abs(row[:, *box] - pair[0][box]), (2.5, 2.5))
        better = costs.min(axis=0) < least
        least[better] = costs[:, better].min(axis=0)
        part[0][better], part[1][better] = dy, costs[:, better].argmin(axis=0) - _RADIUS
    return flow


def _borrowed(pair: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Each pixel takes a neighbour's flow, or none, if that matches clearly better.

    Coarse levels smear the flow across the edges of objects, further than refining can mend.
    """
    rows, columns = (np.arange(length) for length in flow.shape[1:])
    candidates = [
        flow.take(rows + dy, 1, mode="clip").take(columns + dx, 2, mode="clip")
        for dy, dx in _LENDERS
    ]
    target = spline(pair[1])
    moved = np.stack([*(read(target, candidate) for candidate in candidates), pair[1]])
    costs = gaussian_blur(np.abs(moved - pair[0]), (1.5, 1.5))
    least = np.float32(0.9) * costs[0]
    for candidate, cost in zip([*candidates[1:], np.zeros_like(flow)], costs[1:], strict=True):
        flow, least = np.where(cost < least, candidate, flow), np.minimum(cost, least)
    return flow


@kernel
def _linearise(
    a: np.ndarray, moved: np.ndarray, flow: np.ndarray, width: int, terms: np.ndarray
) -> None:
    """The terms of each pixel's squared mismatch, as a quadratic in its flow."""
    (rows, row), size = a.shape, a.size
    for y in range(1, rows - 1):
        for x in range(0, row, LANES):
            at, column = y * row + x, lane_numbers() + x
            flow_y, flow_x = load(flow, at), load(flow, size + at)
            counts = _within(column, width) * _within(column + flow_x, width)
            counts *= _within(flow_y + y, rows - 2)
            dy = counts * (_slope(a, at, row) + _slope(moved, at, row)) * 0.5
            dx = counts * (_slope(a, at, 1) + _slope(moved, at, 1)) * 0.5
            mismatch = counts * (load(a, at) - load(moved, at))
            target = mismatch + dy * flow_y + dx * flow_x
            store(terms, at, dy * dy)
            store(terms, size + at, dy * dx)
            store(terms, 2 * size + at, dx * dx)
            store(terms, 3 * size + at, dy * target)
            store(terms, 4 * size + at, dx * target)
            store(terms, 5 * size + at, mismatch * mismatch)


@inline
def _within(position: Vector, length: int) -> Vector:
    return if_less(position, 0.75, 0.0, if_less(position, length + 0.25, 1.0, 0.0))


@inline
def _slope(plane: np.ndarray, at: int, step: int) -> Vector:
    return (load(plane, at + step) - load(plane, at - step)) * 0.5


@kernel
def _relax(terms: np.ndarray, flow: np.ndarray, stiffness: float) -> None:
    """Move the flow towards the energy's minimum by red-black over-relaxation."""
    rows, row = flow.shape[1:]
    size = rows * row
    below, beside = np.zeros(size, np.float32), np.zeros(size, np.float32)
    _link(flow, stiffness, below, beside)
    _invert(terms, flow, below, beside)
    odd = lane_numbers() - floor(lane_numbers() * 0.5) * 2.0
    for sweep in range(2 * _SWEEPS):
        for y in range(1, rows - 1):
            step = (odd if (y + sweep) % 2 else 1.0 - odd) * 1.7
            for at in range(y * row, (y + 1) * row, LANES):
                pull_y = load(terms, 3 * size + at) + _pull(flow, 0, below, beside, at, row)
                pull_x = load(terms, 4 * size + at) + _pull(flow, size, below, beside, at, row)
                best_y = load(terms, at) * pull_y + load(terms, size + at) * pull_x
                best_x = load(terms, size + at) * pull_y + load(terms, 2 * size + at) * pull_x
                flow_y, flow_x = load(flow, at), load(flow, size + at)
                store(flow, at, flow_y + step * (best_y - flow_y))
                store(flow, size + at, flow_x + step * (best_x - flow_x))


@inline
def _link(flow: np.ndarray, stiffness: float, below: np.ndarray, beside: np.ndarray) -> None:
    """How firmly each pixel holds the next one down and the next one along."""
    rows, row = flow.shape[1:]
    size = rows * row
    for y in range(1, rows - 1):
        for at in range(y * row, (y + 1) * row, LANES):
            bend = _change(flow, at, row) + _change(flow, size + at, row)
            link = stiffness / sqrt(bend + _BEND**2)
            store(beside, at, link)
            if y < rows - 2:
                store(below, at, link)
        beside[(y + 1) * row - 1] = 0


@inline
def _change(flow: np.ndarray, at: int, row: int) -> Vector:
    down, along = load(flow, at + row) - load(flow, at), load(flow, at + 1) - load(flow, at)
    return down * down + along * along


@inline
def _invert(terms: np.ndarray, flow: np.ndarray, below: np.ndarray, beside: np.ndarray) -> None:
    """Replace the terms by each pixel's inverse 2 x 2 matrix and the pull of its data."""
    rows, row = flow.shape[1:]
    size = rows * row
    for at in range(row, size - row, LANES):
        trust = 1.0 / sqrt(load(terms, 5 * size + at) + _FLOOR**2)
        yy, yx = trust * load(terms, at), trust * load(terms, size + at)
        xx = trust * load(terms, 2 * size + at)
        # A little inertia keeps the matrix regular along a perfectly straight edge.
        inertia = (yy + xx) * 1e-4
        links = load(below, at - row) + load(below, at) + load(beside, at - 1) + load(beside, at)
        yy, xx = yy + links + inertia, xx + links + inertia
        inverse = 1.0 / (yy * xx - yx * yx)
        store(terms, at, xx * inverse)
        store(terms, size + at, 0.0 - yx * inverse)
        store(terms, 2 * size + at, yy * inverse)
        for axis in range(2):
            place = (3 + axis) * size + at
            store(terms, place, trust * load(terms, place) + inertia * load(flow, axis * size + at))


@inline
def _pull(
    flow: np.ndarray, plane: int, below: np.ndarray, beside: np.ndarray, at: int, row: int
) -> Vector:
    return (
        load(below, at - row) * load(flow, plane + at - row)
        + load(below, at) * load(flow, plane + at + row)
        + load(beside, at - 1) * load(flow, plane + at - 1)
        + load(beside, at) * load(flow, plane + at + 1)
    )
