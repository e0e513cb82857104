"""Local regressions, one for each cell of space, blended by smooth weights.

Space is halved until a cell and its margin hold few samples. Cells depend on the samples alone,
and only those that hold a query are ever visited.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.compile import helper, inline, kernel
from .kriging import Prior, factorise, gradient_at, mean_at, solve, variance_from
from .tree import MAX_DEPTH, Tree, count_leaves, gather

# Margins on each side, as shares of the cell's width. The wide one serves in gaps of the data,
# where neighbouring cells disagree most and so need the gentlest blend.
_NARROW, _WIDE = 0.2, 0.9
_QUEUE = 2048
_TRUST = 8.0  # in the fitted variance against a cell's own, as a number of samples

# The columns of the sums over cells. Slopes have three each.
WEIGHT, MEAN, VARIANCE, WEIGHT_SLOPE, MEAN_SLOPE, COLUMNS = 0, 1, 2, 3, 6, 9


class Division(NamedTuple):
    root: np.ndarray  # (2, 3): the box that is divided; queries beyond it use its outer cells
    dimensions: int
    capacity: int  # of a cell with its margin
    neighbours: int  # in each regression


@inline
def _clamped(queries: np.ndarray, query: int, axis: int, root: np.ndarray) -> float:
    return min(max(queries[query, axis], root[0, axis]), root[1, axis])


@helper
def _widen(cell: np.ndarray, margin: float, support: np.ndarray) -> None:
    for axis in range(3):
        width = margin * (cell[1, axis] - cell[0, axis])
        support[0, axis], support[1, axis] = cell[0, axis] - width, cell[1, axis] + width


@helper
def _choose_margin(
    tree: Tree, cell: np.ndarray, capacity: int, support: np.ndarray, stack: np.ndarray
) -> float:
    """Set the cell's support and return its margin, or 0 if the cell must be halved."""
    _widen(cell, _NARROW, support)
    leaves = count_leaves(tree, support, capacity, stack)
    if 3 * leaves > capacity:
        return _NARROW if leaves <= capacity else 0.0
    _widen(cell, _WIDE, support)
    return _WIDE if count_leaves(tree, support, capacity, stack) <= capacity else 0.0


@helper
def _bring_forward(
    queries: np.ndarray, order: np.ndarray, count: int, support: np.ndarray, root: np.ndarray
) -> int:
    """Move those of the first `count` queries that lie in `support` to the front; count them."""
    kept = 0
    for i in range(count):
        query, inside = order[i], True
        for axis in range(3):
            at = _clamped(queries, query, axis, root)
            inside &= (support[0, axis] < at) & (at < support[1, axis])
        order[i], order[kept] = order[kept], query
        kept += inside
    return kept


@helper
def _fade(
    queries: np.ndarray, query: int, axis: int, support: np.ndarray, margin: float, root: np.ndarray
) -> tuple[float, float]:
    """A cell's weight along one axis, and its slope. It rises from 0 to 1 across each face."""
    at, low, high = _clamped(queries, query, axis, root), support[0, axis], support[1, axis]
    ramp = (high - low) * min(2 * margin / (1 + 2 * margin), 0.5)
    t = min(min(at - low, high - at) / ramp, 1.0)
    slope = 30 * (t * (1 - t)) ** 2 / ramp if at == queries[query, axis] else 0.0
    return t**3 * (10 + t * (6 * t - 15)), slope if at - low < high - at else -slope


@kernel
def blend_cells(
    tree: Tree,
    prior: Prior,
    division: Division,
    queries: np.ndarray,
    std: bool,
    gradient: bool,
    sums: np.ndarray,
) -> None:
    """Add every cell's weighted prediction at the (m, 3) queries to the (m, COLUMNS) sums."""
    size, root = division.neighbours, division.root
    samples, factor = np.zeros((5, size)), np.zeros((size, size + 1))
    weights, row, gaps = np.zeros(size), np.zeros(size), np.zeros(_QUEUE)
    nodes, order = np.zeros(_QUEUE, np.int64), np.zeros(len(queries), np.int64)
    support, cells = np.zeros((2, 3)), np.zeros((2 * MAX_DEPTH, 3))
    depths, candidates = np.zeros(MAX_DEPTH, np.int64), np.zeros(MAX_DEPTH, np.int64)
    for query in range(len(queries)):
        order[query] = query
    for axis in range(3):
        cells[0, axis], cells[1, axis] = root[0, axis], root[1, axis]
    candidates[0], pending = len(queries), 1
    while pending:
        pending -= 1
        cell, depth = cells[2 * pending : 2 * pending + 4], depths[pending]
        _widen(cell, _WIDE, support)
        inside = _bring_forward(queries, order, candidates[pending], support, root)
        if inside == 0:
            continue
        finest = depth == 44 * division.dimensions
        margin = _WIDE if finest else _choose_margin(tree, cell, division.capacity, support, nodes)
        if margin == 0:
            for axis in range(3):
                cell[2, axis], cell[3, axis] = cell[0, axis], cell[1, axis]
            axis = depth % division.dimensions
            cell[1, axis] = cell[2, axis] = 0.5 * (cell[0, axis] + cell[1, axis])
            for _ in range(2):
                depths[pending], candidates[pending] = depth + 1, inside
                pending += 1
            continue

        inside = _bring_forward(queries, order, inside, support, root)
        if inside == 0:
            continue
        count = gather(tree, support, samples, nodes, gaps)
        factorise(samples, count, prior, factor)
        solve(factor, count, weights)
        # Error bars follow how rough the support's own samples are. They come first.
        own = min(count_leaves(tree, support, count, nodes), count) if std else 0
        misfit = _TRUST / (own + _TRUST)
        for i in range(own):
            misfit += factor[i, count] ** 2 / (own + _TRUST)
        for query in order[:inside]:
            place, total = (queries[query, 0], queries[query, 1], queries[query, 2]), sums[query]
            x, x_slope = _fade(queries, query, 0, support, margin, root)
            y, y_slope = _fade(queries, query, 1, support, margin, root)
            z, z_slope = _fade(queries, query, 2, support, margin, root)
            weight, mean = x * y * z, mean_at(samples, count, place, prior, weights, row)
            total[WEIGHT] += weight
            total[MEAN] += weight * mean
            if std:
                total[VARIANCE] += weight * misfit * variance_from(row, count, prior, factor)
            if gradient:
                slopes = gradient_at(samples, count, place, prior, weights)
                for axis, fade in enumerate((x_slope * y * z, x * y_slope * z, x * y * z_slope)):
                    total[WEIGHT_SLOPE + axis] += fade
                    total[MEAN_SLOPE + axis] += fade * mean + weight * slopes[axis]
