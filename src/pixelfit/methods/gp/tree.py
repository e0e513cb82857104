"""A k-d tree in which each node can stand in for all its samples, as one sample.

Near samples are used one by one and far ones through their nodes. So a few dozen neighbours
reach across the gap between survey lines, and average thousands of noisy readings.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.checks import check_shape
from ...runtime.compile import helper, inline, kernel
from .kriging import NOISE, VALUE, Prior, correlation, least_noise

MAX_DEPTH = 192
_OPENING = 0.7  # a node stands in if its diameter is below this share of its distance


class Tree(NamedTuple):
    boxes: np.ndarray  # (nodes, 2, 3): the lowest and highest coordinates of the node's samples
    children: np.ndarray  # the first of two adjacent nodes; 0 for a leaf
    stand_ins: np.ndarray  # (nodes, 5)


def build_tree(samples: np.ndarray, prior: Prior, pools: bool) -> Tree:
    """Sort (n, 5) samples, in place. With `pools`, those that noise makes alike share a leaf."""
    check_shape(samples, len(samples) or 1, 5)
    room = 2 * len(samples)
    tree = Tree(np.empty((room, 2, 3)), np.zeros(room, np.int64), np.empty((room, 5)))
    spans = np.empty((room, 3), np.int64)
    count = _split(samples, prior, pools, tree, spans)
    _choose_stand_ins(prior, tree, count)
    return Tree(*(array[:count] for array in tree))


@inline
def _diameter(box: np.ndarray) -> float:
    x, y, z = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2]
    return np.sqrt(x * x + y * y + z * z)


@helper
def _pooling_errors(box: np.ndarray, prior: Prior) -> tuple[float, float]:
    """Variances, about the function at a box's centre, of its value and of its mean in the box."""
    radius = 0.35 * _diameter(box)
    near, far = correlation(radius, prior.smoothness), correlation(2 * radius, prior.smoothness)
    return 2 * prior.variance * (1 - near), prior.variance * max(1.5 + 0.5 * far - 2 * near, 0.0)


@helper
def _summarise(samples: np.ndarray, prior: Prior, box: np.ndarray, mean: np.ndarray) -> None:
    """The samples' bounding box, and their mean weighted by precision."""
    low = high = (samples[0, 0], samples[0, 1], samples[0, 2])
    total = sum_x = sum_y = sum_z = sum_value = 0.0
    for i in range(len(samples)):
        x, y, z = samples[i, 0], samples[i, 1], samples[i, 2]
        low = (min(low[0], x), min(low[1], y), min(low[2], z))
        high = (max(high[0], x), max(high[1], y), max(high[2], z))
        weight = 1 / (samples[i, NOISE] + least_noise(prior))
        total += weight
        sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
        sum_value += weight * samples[i, VALUE]
    for axis, moment in enumerate((sum_x, sum_y, sum_z)):
        box[0, axis], box[1, axis] = low[axis], high[axis]
        mean[axis] = min(max(moment / total, low[axis]), high[axis])
    mean[VALUE], mean[NOISE] = sum_value / total, 1 / total


@kernel
def _split(samples: np.ndarray, prior: Prior, pools: bool, tree: Tree, spans: np.ndarray) -> int:
    """Halve each node's longest side, give it its samples' mean, and return the node count."""
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(samples), 0
    node, count = -1, 1
    while node + 1 < count:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        box, mean = tree.boxes[node], tree.stand_ins[node]
        _summarise(samples[start:stop], prior, box, mean)
        if stop - start == 1 or depth == MAX_DEPTH - 2:
            continue
        variation, bias = _pooling_errors(box, prior)
        if pools and variation < 2 * mean[NOISE] * (stop - start) and bias < 0.1 * mean[NOISE]:
            continue
        axis = 0
        for other in (1, 2):
            if box[1, other] - box[0, other] > box[1, axis] - box[0, axis]:
                axis = other
        cut, middle = 0.5 * (box[0, axis] + box[1, axis]), start
        for i in range(start, stop):
            below = samples[i, axis] < cut
            for k in range(5):  # swapping always is cheaper than a branch that cannot be predicted
                samples[i, k], samples[middle, k] = samples[middle, k], samples[i, k]
            middle += below
        if middle > start:
            tree.children[node] = count
            for first, last in ((start, middle), (middle, stop)):
                spans[count, 0], spans[count, 1], spans[count, 2] = first, last, depth + 1
                count += 1
    return count


@kernel
def _choose_stand_ins(prior: Prior, tree: Tree, count: int) -> None:
    """Keep a node's mean, or take a child's stand-in where the mean would blur the function."""
    for node in range(count - 1, -1, -1):
        mean, child = tree.stand_ins[node], tree.children[node]
        if child == 0:
            continue
        # Neighbouring means are biased alike, which the regression cannot average away.
        mean[NOISE] += 4 * _pooling_errors(tree.boxes[node], prior)[1]
        first, second, lead = tree.stand_ins[child], tree.stand_ins[child + 1], 0.0
        for axis in range(3):
            lead += (second[axis] - mean[axis]) ** 2 - (first[axis] - mean[axis]) ** 2
        if max(first[NOISE], second[NOISE]) > 2 * min(first[NOISE], second[NOISE]):
            lead = second[NOISE] - first[NOISE]
        better = first if lead >= 0 else second
        if better[NOISE] < mean[NOISE]:
            for k in range(5):
                mean[k] = better[k]


@inline
def _gap(box: np.ndarray, other: np.ndarray) -> float:
    squares = 0.0
    for axis in range(3):
        squares += max(box[0, axis] - other[1, axis], other[0, axis] - box[1, axis], 0.0) ** 2
    return np.sqrt(squares)


@helper
def count_leaves(tree: Tree, box: np.ndarray, limit: int, stack: np.ndarray) -> int:
    """The number of leaves that touch the box, counted no further than one past `limit`."""
    stack[0], pending, leaves = 0, 1, 0
    while pending and leaves <= limit:
        pending -= 1
        node = stack[pending]
        if _gap(tree.boxes[node], box) == 0:
            child = tree.children[node]
            if child:
                stack[pending], stack[pending + 1] = child, child + 1
                pending += 2
            else:
                leaves += 1
    return leaves


@helper
def gather(
    tree: Tree, box: np.ndarray, samples: np.ndarray, nodes: np.ndarray, gaps: np.ndarray
) -> int:
    """Fill `samples` with the leaves in the box, then ever coarser nodes around it; count them.

    `nodes` and `gaps` hold a queue, sorted with the nearest node last.
    """
    nodes[0], gaps[0], pending, count = 0, _gap(tree.boxes[0], box), 1, 0
    slack = 0.1 * (box[1, 0] - box[0, 0])
    while pending and count < samples.shape[1]:
        pending -= 1
        node, gap = nodes[pending], gaps[pending]
        child = tree.children[node]
        distant = gap > 0 and _diameter(tree.boxes[node]) < _OPENING * (gap + slack)
        if child == 0 or distant or pending + 2 > len(nodes):
            for k in range(5):
                samples[k, count] = tree.stand_ins[node, k]
            count += 1
            continue
        for node in (child, child + 1):
            gap, place = _gap(tree.boxes[node], box), pending
            while place and gaps[place - 1] < gap:
                nodes[place], gaps[place] = nodes[place - 1], gaps[place - 1]
                place -= 1
            nodes[place], gaps[place] = node, gap
            pending += 1
    return count
