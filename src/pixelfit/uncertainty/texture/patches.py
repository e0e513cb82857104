"""Find, for each patch that touches a hole, a like one elsewhere; and lay those over the hole.

The search is PatchMatch (Barnes et al. 2009): neighbours pass on their finds, and random tries at
shrinking distances improve them. Images are (Z, Y, X, F), and a patch is named by the flat index
of its first pixel.
"""

from functools import cached_property

import numpy as np

from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import inline, kernel, plain
from ...runtime.simd import LANES, load, splat, total

SIDE = 8  # with an even number of features, a patch's row is a whole number of vectors
_JUMPS = 251  # random tries that the targets take turns with


class Patches:
    """The targets of one grid: the patches of `size`, a `step` apart, that touch the hole."""

    def __init__(self, hole: np.ndarray, size: tuple[int, ...], step: int) -> None:
        if size[2] != SIDE:
            raise ValueError(f"a patch is {SIDE} pixels wide, not {size[2]}")
        self.shape, self.size = hole.shape, size
        steps = [step if side == SIDE else 1 for side in size]
        wanted = holding(hole, size)[tuple(slice(None, None, each) for each in steps)]
        self.corners = np.argwhere(wanted) * steps
        self.inside = np.flatnonzero(hole)
        self._targets = np.ravel_multi_index(tuple(self.corners.T), hole.shape)
        self._neighbours = _neighbours(wanted)
        self._rows = np.ravel_multi_index(tuple(np.indices((*size[:2], 1))), hole.shape).ravel()
        self._slots = np.full(hole.size, -1, np.int32)
        self._slots[self.inside] = np.arange(len(self.inside))
        deep, down, across = (np.hanning(side + 2)[1:-1] for side in size)
        self._bell = plain(np.outer(np.outer(deep, down), across))  # most say at the middle

    @cached_property
    def anchors(self) -> np.ndarray:
        """(N, 3): in each target, the pixel of the hole that is nearest to its middle."""
        anchors, pending = self.corners.copy(), np.arange(len(self.corners))
        offsets = np.add.outer(self._rows, np.arange(SIDE)).ravel()
        for place in np.argsort(-self._bell.ravel(), kind="stable"):
            found = self._slots[self._targets[pending] + offsets[place]] >= 0
            anchors[pending[found]] += np.unravel_index(place, self.size)
            pending = pending[~found]
        return anchors

    def improve(
        self,
        sources: np.ndarray,
        image: np.ndarray,
        weights: np.ndarray,
        handicap: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Move `sources` to closer patches, in place, and return their distances.

        `handicap` multiplies the distance to each patch, and is infinite where none may be taken.
        """
        self._check(sources)
        check_shape(handicap, *self.shape)
        for array in (image, weights):
            check_shape(array, *self.shape, image.shape[3] // 2 * 2)
        reaches = max(self.shape) >> np.arange(max(self.shape).bit_length())
        radii = np.minimum(reaches[:, None], np.subtract(self.shape, self.size))
        moves = random.integers(-radii, radii + 1, (_JUMPS, *radii.shape))
        jumps = moves @ [self.shape[1] * self.shape[2], self.shape[2], 1]
        distances = np.full(len(sources), np.inf, np.float32)
        arrays = plain(image), plain(weights), plain(handicap).ravel()
        _improve(*arrays, self._rows, self._targets, self._neighbours, jumps, sources, distances)
        return distances

    def vote(self, sources: np.ndarray, say: np.ndarray, image: np.ndarray) -> np.ndarray:
        """The hole's (N, F) values: the mean of the sources laid over it, weighted by `say`."""
        self._check(sources, say)
        check_shape(image, *self.shape, image.shape[3])
        sums = np.zeros((len(self.inside), image.shape[3] + 1), np.float32)
        pixels = plain(image).reshape(-1, image.shape[3])
        _vote(pixels, self._slots, self._rows, self._bell, self._targets, sources, plain(say), sums)
        return sums[:, :-1] / sums[:, -1:]

    def origins(self, sources: np.ndarray, say: np.ndarray) -> np.ndarray:
        """Where each pixel of the hole comes from, by the patch that has most say there."""
        self._check(sources, say)
        origins = self.inside.copy()
        most = np.zeros(len(origins), np.float32)
        places = self._slots, self._rows, self._bell, self._targets
        _elect(*places, sources, plain(say), origins, most)
        return origins

    def _check(self, sources: np.ndarray, *others: np.ndarray) -> None:
        for array in (sources, *others):
            check_shape(array, len(self._targets))
        check_indices(sources, len(self._slots) - self._rows[-1] - SIDE + 1)


def holding(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """For the first pixel of each patch that fits in `mask`: whether the patch holds a True."""
    for axis, side in enumerate(size):
        lines = np.moveaxis(mask, axis, 0)
        count = max(len(lines) - side + 1, 0)
        found = lines[:count].copy(order="K")
        for offset in range(1, side):
            found |= lines[offset : offset + count]
        mask = np.moveaxis(found, 0, axis)
    return mask


def _neighbours(wanted: np.ndarray) -> np.ndarray:
    """(N, 6) numbers of the targets beside each one, or else its own."""
    places = np.argwhere(wanted) + 1
    own, numbers = np.arange(len(places)), np.full(np.add(wanted.shape, 2), -1)
    numbers[tuple(places.T)] = own
    moves = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    beside = np.stack([numbers[tuple((places + move).T)] for move in moves], axis=1)
    return np.where(beside < 0, own[:, None], beside)


@inline
def _distance(
    image: np.ndarray, weights: np.ndarray, rows: np.ndarray, target: int, source: int, limit: float
) -> float:
    """The weighted sum of squared differences, or as much of it as exceeds `limit`."""
    features, squares = image.shape[3], splat(0.0)
    for row in range(len(rows)):
        here, there = (target + rows[row]) * features, (source + rows[row]) * features
        for x in range(0, SIDE * features, LANES):
            difference = load(image, here + x) - load(image, there + x)
            squares += load(weights, here + x) * difference * difference
        if row % 2 and total(squares) > limit:
            break
    return total(squares)


@kernel
def _improve(
    image: np.ndarray,
    weights: np.ndarray,
    handicap: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    neighbours: np.ndarray,
    jumps: np.ndarray,
    sources: np.ndarray,
    distances: np.ndarray,
) -> None:
    """One sweep forwards and one back."""
    count, sides = neighbours.shape
    for turn in range(2 * count):
        i = turn if turn < count else 2 * count - 1 - turn
        for trial in range(-1, sides + jumps.shape[1]):
            source = sources[i]
            if trial >= sides:
                source += jumps[turn % len(jumps), trial - sides]
            elif trial >= 0:
                other = neighbours[i, trial]
                source = sources[other] + targets[i] - targets[other]
            is_new = source != sources[i] or distances[i] == np.inf
            fits = 0 <= source <= len(handicap) - rows[-1] - SIDE
            if is_new and fits and handicap[source] < np.inf:
                limit = distances[i] / handicap[source]
                distance = _distance(image, weights, rows, targets[i], source, limit)
                if distance < limit:
                    sources[i], distances[i] = source, distance * handicap[source]


@kernel
def _vote(
    pixels: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    bell: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    say: np.ndarray,
    sums: np.ndarray,
) -> None:
    features = pixels.shape[1]
    for i in range(len(targets)):
        for row in range(len(rows)):
            for x in range(SIDE):
                slot, there = slots[targets[i] + rows[row] + x], sources[i] + rows[row] + x
                if slot >= 0:
                    weight = say[i] * bell[row, x]
                    sums[slot, features] += weight
                    for f in range(features):
                        sums[slot, f] += weight * pixels[there, f]


@kernel
def _elect(
    slots: np.ndarray,
    rows: np.ndarray,
    bell: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    say: np.ndarray,
    origins: np.ndarray,
    most: np.ndarray,
) -> None:
    for i in range(len(targets)):
        for row in range(len(rows)):
            for x in range(SIDE):
                slot, weight = slots[targets[i] + rows[row] + x], say[i] * bell[row, x]
                if slot >= 0 and weight > most[slot]:
                    most[slot], origins[slot] = weight, sources[i] + rows[row] + x
