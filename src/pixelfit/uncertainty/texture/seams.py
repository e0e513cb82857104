"""Copy pixels into a hole so that the joins do not show (Perez et al. 2003)."""

from collections.abc import Callable
from typing import Any

import numpy as np

_STEPS = 20
_STIFFNESS = np.float32(1e-5)  # against any change, for parts that edges cut off
_EDGE = 0.35  # of the picture's standard deviation


class Seams:
    """Where neighbours come from different places, the step between them should be the mean of
    the steps at those places. The smoothest change that makes it so is added. A large jump stays,
    as an edge: spreading it would leave a smudge.
    """

    def __init__(self, image: np.ndarray, hole: np.ndarray, given: np.ndarray) -> None:
        from scipy.sparse import coo_array

        self._pixels, self._given = image.reshape(len(image), -1), given.ravel()
        self._edge = np.float32(_EDGE * image[:, given].std(axis=1).mean() + 1e-6)
        self._pairs = _pairs(hole, hole | given)
        self._free = hole.ravel()[self._pairs]
        self._slots = np.searchsorted(np.flatnonzero(hole), self._pairs[self._free])
        sides, rows = np.nonzero(self._free)
        entries = np.array([-1, 1], np.float32)[sides], (rows, self._slots)
        self._steps = coo_array(entries, (self._pairs.shape[1], int(hole.sum()))).tocsr()
        self._cells = _cells(hole)
        self._gathered = self._cells.T.tocsr()
        self._crossings = abs(self._steps @ self._cells).T.tocsr()

    def __call__(self, origins: np.ndarray) -> np.ndarray:
        """The hole's (C, N) values, given the flat place from which each pixel comes."""
        copied = self._pairs.copy()
        copied[self._free] = origins[self._slots]
        seams = np.flatnonzero(np.diff(copied - self._pairs, axis=0))
        jumps = np.zeros((len(self._pixels), self._pairs.shape[1]), np.float32)
        jumps[:, seams] = self._jumps(self._pairs[:, seams], copied[:, seams])
        weights = 1 / np.square(1 + np.mean(np.square(jumps / self._edge), axis=0))
        spread = self._steps.T.multiply(weights).tocsr()
        normal = spread @ self._steps
        firmness = self._crossings @ weights + _STIFFNESS * np.diff(self._gathered.indptr)
        firmness = firmness.astype(np.float32)

        def precondition(residual: np.ndarray) -> np.ndarray:
            """Move each cell of each grid as if it were alone, so that wide changes are quick."""
            return self._cells @ (self._gathered @ residual / firmness)

        changes = [_solved(normal, precondition, spread @ channel) for channel in jumps]
        return self._pixels[:, origins] + changes

    def _jumps(self, pairs: np.ndarray, copied: np.ndarray) -> np.ndarray:
        """What the step from each pair's first pixel to its second lacks."""
        pixels = self._pixels
        wanted, count = np.zeros((len(pixels), pairs.shape[1])), np.zeros(pairs.shape[1])
        for shift in copied - pairs:
            first, second = np.clip(pairs + shift, 0, len(self._given) - 1)
            seen = self._given[first] & self._given[second]
            wanted += np.where(seen, pixels[:, second] - pixels[:, first], 0)
            count += seen
        return wanted / np.maximum(count, 1) - (pixels[:, copied[1]] - pixels[:, copied[0]])


def _pairs(hole: np.ndarray, present: np.ndarray) -> np.ndarray:
    """(2, N) flat places of neighbours that are both `present`, and not both outside the hole."""
    pairs = []
    for axis, stride in enumerate((hole[0].size, hole.shape[2], 1)):
        linked = np.zeros(hole.shape, bool)
        inside, there, out = (np.moveaxis(a, axis, 0) for a in (hole, present, linked))
        out[:-1] = (inside[1:] | inside[:-1]) & there[1:] & there[:-1]
        pairs.append(np.flatnonzero(linked) + np.array([[0], [stride]]))
    return np.concatenate(pairs, axis=1)


def _cells(hole: np.ndarray) -> Any:
    """The sparse (N, M) matrix of which pixels lie in which cell, on ever coarser grids."""
    from scipy.sparse import coo_array, hstack

    places = np.array(np.nonzero(hole))
    grids: list[Any] = []
    pixels, ones = np.arange(places.shape[1]), np.ones(places.shape[1], np.float32)
    while not grids or grids[-1].shape[1] > 16:
        numbers = np.unique(np.ravel_multi_index(tuple(places), hole.shape), return_inverse=True)[1]
        grids.append(coo_array((ones, (pixels, numbers))))
        places //= 3
    return hstack(grids).tocsr()


def _solved(normal: Any, precondition: Callable, residual: np.ndarray) -> np.ndarray:
    """Conjugate gradients. SciPy's sum by BLAS, whose threads would compete with ours."""
    solution, direction, energy = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(_STEPS):
        guess = precondition(residual)
        previous, energy = energy, np.sum(residual * guess)
        if not energy > 1e-12:
            break
        direction = guess + energy / previous * direction
        image = normal @ direction + _STIFFNESS * direction
        step = energy / np.sum(direction * image)
        solution += step * direction
        residual -= step * image
    return solution
