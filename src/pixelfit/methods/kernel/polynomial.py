"""The local polynomial: its terms, and the solve of its normal equations, 16 fits at a time."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from ...runtime.compile import helper
from ...runtime.simd import LANES, Vector, load, store

# Raising the diagonal by this share keeps every pivot positive in float32.
_JITTER = 2e-6


@cache
def powers(axes: int, order: int) -> np.ndarray:
    """Each term's exponent along each axis: for two axes 1, y, x, yy, yx, xx."""
    terms = [
        [factors.count(axis) for axis in range(axes)]
        for degree in range(order + 1)
        for factors in combinations_with_replacement(range(axes), degree)
    ]
    return np.array(terms, np.int64)


@helper
def solve(system: np.ndarray) -> Vector:
    """Solve (terms, terms + right-hand sides, LANES) equations, given their lower triangle.

    The solutions replace the right-hand sides. Returns the support: the weight that one sample
    at the centre would need to fix the constant term as firmly.
    """
    terms, width = system.shape[0], system.shape[1]
    row, diagonal = width * LANES, (width + 1) * LANES
    for i in range(terms):
        store(system, i * diagonal, load(system, i * diagonal) * (1 + _JITTER))
    # Eliminating from the last term leaves the constant's own pivot.
    for pivot in range(terms - 1, -1, -1):
        reciprocal = 1.0 / load(system, pivot * diagonal)
        store(system, pivot * diagonal, reciprocal)
        for i in range(pivot):
            factor = load(system, pivot * row + i * LANES) * reciprocal
            for j in range(i + 1):
                at = i * row + j * LANES
                store(system, at, load(system, at) - factor * load(system, pivot * row + j * LANES))
            for j in range(terms, width):
                at = i * row + j * LANES
                store(system, at, load(system, at) - factor * load(system, pivot * row + j * LANES))
    for j in range(terms, width):
        for i in range(terms):
            rest = load(system, i * row + j * LANES)
            for k in range(i):
                rest -= load(system, i * row + k * LANES) * load(system, k * row + j * LANES)
            store(system, i * row + j * LANES, rest * load(system, i * diagonal))
    return 1.0 / load(system, 0)
