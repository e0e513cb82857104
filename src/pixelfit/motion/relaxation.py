"""The compiled steps of the flow: its energy as a quadratic, and the way to the minimum.

Arrays are (planes, N, rows, row): frames with a rim all round, and rows of whole vectors.
"""

import numpy as np

from ..runtime.checks import check_shape
from ..runtime.compile import inline, kernel
from ..runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    floor,
    if_less,
    lane_numbers,
    load,
    padded,
    sqrt,
    store,
)

FLOOR = 1.0  # mismatches below this, in normalised units, are all equally good
MISMATCH = 5  # the plane of the terms that holds the squared mismatch itself
_BEND = 0.1  # steeper changes of the flow, in pixels a pixel, count as edges of objects
_SWEEPS = 10


def with_rim(planes: np.ndarray) -> np.ndarray:
    """The layout that spares the kernels every test for the border."""
    height, width = planes.shape[-2:]
    out = np.empty((*planes.shape[:-2], height + 2, padded(width + 2)), np.float32)
    inner = out[..., 1:-1, :]
    inner[..., 1 : width + 1] = planes
    inner[..., :1], inner[..., width + 1 :] = planes[..., :1], planes[..., -1:]
    out[..., 0, :], out[..., -1, :] = out[..., 1, :], out[..., -2, :]
    return out


def linearised(a: np.ndarray, moved: np.ndarray, flow: np.ndarray, width: int) -> np.ndarray:
    """The six terms of each pixel's squared mismatch, as a quadratic in its flow."""
    check_shape(a, None, None, padded(a.shape[2]))
    check_shape(moved, *a.shape)
    check_shape(flow, 2, *a.shape)
    terms = np.empty((6, *a.shape), np.float32)
    terms[:, :, 0] = terms[:, :, -1] = 0
    _linearise(a, moved, flow, width, terms)
    return terms


def relax(terms: np.ndarray, flow: np.ndarray, stiffnesses: np.ndarray) -> None:
    """Move the flow towards the energy's minimum. The terms are used up."""
    check_shape(flow, 2, len(stiffnesses), None, padded(flow.shape[3]))
    check_shape(terms, 6, *flow.shape[1:])
    _relax(terms, flow, stiffnesses, aligned_zeros(2, *flow.shape[2:]))
    flow[:, :, 0], flow[:, :, -1] = flow[:, :, 1], flow[:, :, -2]


@kernel
def _linearise(
    a: np.ndarray, moved: np.ndarray, flow: np.ndarray, width: int, terms: np.ndarray
) -> None:
    (count, rows, row), size = a.shape, a.size
    for line in range(count * rows):
        y = line % rows
        if not 0 < y < rows - 1:
            continue
        for x in range(0, row, LANES):
            at, column = line * row + x, lane_numbers() + x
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
def _relax(
    every_term: np.ndarray, flows: np.ndarray, stiffnesses: np.ndarray, links: np.ndarray
) -> None:
    """Red-black over-relaxation."""
    count, rows, row = flows.shape[1:]
    size, below, beside = count * rows * row, links[0].ravel(), links[1].ravel()
    odd = lane_numbers() - floor(lane_numbers() * 0.5) * 2.0
    for frame in range(count):
        terms, flow = every_term[0, frame], flows[0, frame]  # the other planes follow, `size` apart
        _link(flow, size, stiffnesses[frame], below, beside)
        _invert(terms, flow, size, below, beside)
        for sweep in range(2 * _SWEEPS):
            for y in range(1, rows - 1):
                step = (odd if (y + sweep) % 2 else 1.0 - odd) * 1.7
                # Every other vector first: a load that straddles a fresh store has to wait for it.
                for first in range(y * row, y * row + 2 * LANES, LANES):
                    for at in range(first, (y + 1) * row, 2 * LANES):
                        _improve(terms, flow, size, below, beside, at, step)


@inline
def _improve(
    terms: np.ndarray,
    flow: np.ndarray,
    size: int,
    below: np.ndarray,
    beside: np.ndarray,
    at: int,
    step: Vector,
) -> None:
    pull_y = load(terms, 3 * size + at) + _pull(flow, 0, below, beside, at)
    pull_x = load(terms, 4 * size + at) + _pull(flow, size, below, beside, at)
    best_y = load(terms, at) * pull_y + load(terms, size + at) * pull_x
    best_x = load(terms, size + at) * pull_y + load(terms, 2 * size + at) * pull_x
    flow_y, flow_x = load(flow, at), load(flow, size + at)
    store(flow, at, flow_y + step * (best_y - flow_y))
    store(flow, size + at, flow_x + step * (best_x - flow_x))


@inline
def _link(
    flow: np.ndarray, size: int, stiffness: float, below: np.ndarray, beside: np.ndarray
) -> None:
    """How firmly each pixel holds the next one down and the next one along."""
    rows, row = flow.shape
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
def _invert(
    terms: np.ndarray, flow: np.ndarray, size: int, below: np.ndarray, beside: np.ndarray
) -> None:
    """Replace the terms by each pixel's inverse 2 x 2 matrix and the pull of its data."""
    row = flow.shape[1]
    for at in range(row, flow.size - row, LANES):
        trust = 1.0 / sqrt(load(terms, 5 * size + at) + FLOOR**2)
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
def _pull(flow: np.ndarray, plane: int, below: np.ndarray, beside: np.ndarray, at: int) -> Vector:
    row = flow.shape[1]
    return (
        load(below, at - row) * load(flow, plane + at - row)
        + load(below, at) * load(flow, plane + at + row)
        + load(beside, at - 1) * load(flow, plane + at - 1)
        + load(beside, at) * load(flow, plane + at + 1)
    )
