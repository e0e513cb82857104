"""Maps whose values name classes. Each pixel takes the class that wins a vote of those nearby.

A vote counts only the classes that are present, so its cost does not depend on how many there are.
Arrays are (Z, Y, X) numbers of classes, from 0, with `GAP` where the class is unknown.
"""

from collections.abc import Sequence

import numpy as np

from ..observation.sampling import Axis, Sampling
from ..runtime.checks import check_shape
from ..runtime.compile import kernel, plain

GAP = -1
_WIDTH, _RADIUS = 0.8, 2  # of the bell of weights, in samples
_LEAD = 1.4  # by which a sample's class must beat any other at the sample's own place
_RAISES, _SMOOTHINGS = 6, 4
_CLUMPING = 7.0  # about the places in which one more wrong pixel makes a clump grow
_RARE_CLUMP = 0.01  # for each lone pixel


def reach(shape: Sequence[int], temporal: bool) -> tuple[int, ...]:
    """The samples that a result depends on, along Z, Y and X."""
    return (8 if temporal or shape[0] == 1 else 16, 16, 16)


def enlarged(classes: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Borders run smoothly between the samples, and each sample keeps a patch of its class."""
    widths = [_WIDTH * (axis.scale != 1) for axis in sampling.axes]
    own = Sampling.of(classes.shape).axes
    voices = np.ones(classes.shape, np.float32)
    for _ in range(_RAISES):  # thin lines and specks speak louder until they hold their ground
        _, lead = _vote(classes, voices, own, widths, classes)
        voices *= np.maximum(_LEAD / lead, 1)
    nearest = sampling.replicate(classes)
    winners = _vote(classes, voices, sampling.axes, widths, nearest)[0]
    centres = np.ix_(*(axis.centres for axis in sampling.axes))
    winners[centres] = classes
    return winners


def filled(classes: np.ndarray, spacing: Sequence[float], settled: np.ndarray) -> np.ndarray:
    """Gaps start in the nearest class; then borders straighten, except where they are `settled`."""
    from scipy.ndimage import distance_transform_edt

    if (gaps := classes == GAP).any():
        nearest = distance_transform_edt(gaps, spacing, False, True)
        classes = classes[*nearest]
    voices = np.where(settled, np.float32(1), np.float32(0.3))
    own, widths = Sampling.of(classes.shape).axes, [1.1 / step for step in spacing]
    for _ in range(_SMOOTHINGS):
        classes, _ = _vote(classes, voices, own, widths, classes, ~settled)
    return classes


def largest_speck(classes: np.ndarray) -> int:
    """The size of the clumps that wrong pixels form by chance, from how many stand alone."""
    known = classes != GAP
    lone = classes[known & (_clump_sizes(classes) == 1)]
    if not lone.size:
        return 0
    counts = np.bincount(lone)
    joins = min(_CLUMPING * (counts @ counts) / lone.size / known.sum(), 0.6)
    return 1 + int(np.log(_RARE_CLUMP) / np.log(joins))


def specks(classes: np.ndarray, size: int) -> np.ndarray:
    """True in clumps of at most `size` pixels, unless their class has no larger one."""
    small = _clump_sizes(classes) <= size
    return small & (classes != GAP) & np.isin(classes, classes[~small])


def _clump_sizes(classes: np.ndarray) -> np.ndarray:
    """The size of each pixel's clump. Diagonals join it within a slice, so thin lines are whole."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers, links = np.arange(classes.size, dtype=np.int32).reshape(classes.shape), []
    ends = {0: (slice(None), slice(None)), 1: (slice(-1), slice(1, None))}
    ends[-1] = ends[1][::-1]
    for step in ((0, 0, 1), (0, 1, -1), (0, 1, 0), (0, 1, 1), (1, 0, 0)):
        here, there = zip(*(ends[each] for each in step), strict=True)
        same = classes[here] == classes[there]
        links.append((numbers[here][same], numbers[there][same]))
    pairs = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (classes.size,) * 2)
    clumps = connected_components(graph, directed=False)[1]
    return np.bincount(clumps)[clumps].reshape(classes.shape)


def _vote(
    classes: np.ndarray,
    voices: np.ndarray,
    axes: Sequence[Axis],
    widths: Sequence[float],
    holders: np.ndarray,
    contested: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The winner at each output pixel, and the votes of its holder over those of the best rival."""
    shape = tuple(axis.size for axis in axes)
    check_shape(classes, *(axis.observed for axis in axes))
    check_shape(voices, *classes.shape)
    check_shape(holders, *shape)
    firsts, weights = zip(*map(_bells, axes, widths), strict=True)
    winners, leads = np.array(holders, np.int32, order="C"), np.full(shape, np.inf, np.float32)
    contested = holders != GAP if contested is None else contested
    tally = np.zeros(int(max(classes.max(), winners.max())) + 2, np.float32)
    _count(
        plain(classes, np.int32),
        plain(voices),
        firsts,
        weights,
        plain(contested, bool),
        tally,
        winners,
        leads,
    )
    return winners, leads


def _bells(axis: Axis, width: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output pixel, the first sample that votes, and the weights from there on."""
    taps = min(2 * _RADIUS + 1 if width > 0.3 else 1, axis.observed)
    first = np.clip(axis.nearest - taps // 2, 0, axis.observed - taps)
    distances = first[:, None] + np.arange(taps) - axis.positions[:, None]
    return first, plain(np.exp(-0.5 * np.square(distances / max(width, 0.3))))


@kernel
def _count(
    classes: np.ndarray,
    voices: np.ndarray,
    firsts: tuple[np.ndarray, ...],
    weights: tuple[np.ndarray, ...],
    contested: np.ndarray,
    tally: np.ndarray,
    winners: np.ndarray,
    leads: np.ndarray,
) -> None:
    deep, tall, wide = weights[0].shape[1], weights[1].shape[1], weights[2].shape[1]
    rivals = np.empty(deep * tall * wide, np.int32)
    for z, y, x in np.ndindex(winners.shape):
        if not contested[z, y, x]:
            continue
        holder, held, count = winners[z, y, x], np.float32(0), 0
        for k in range(deep):
            for j in range(tall):
                row, weight = (
                    (firsts[0][z] + k, firsts[1][y] + j),
                    weights[0][z, k] * weights[1][y, j],
                )
                for i in range(wide):
                    place = (*row, firsts[2][x] + i)
                    voter, votes = classes[place], weight * weights[2][x, i] * voices[place]
                    if voter == holder:
                        held += votes
                    elif voter != GAP:
                        rivals[count] = voter
                        count += tally[voter] == 0
                        tally[voter] += votes
        best = np.float32(0)
        for rival in rivals[:count]:
            if tally[rival] > best:
                best = tally[rival]
                if best > held:
                    winners[z, y, x] = rival
            tally[rival] = 0
        if best > 0:
            leads[z, y, x] = held / best
