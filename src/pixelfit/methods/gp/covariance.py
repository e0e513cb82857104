"""Stationary covariances: the Matérn family, whose smoothest member is the squared exponential.

A covariance is `variance * correlation(distance / length, smoothness)`. Anisotropy is a change of
coordinates before the distance is taken. The formulas serve arrays and compiled scalars alike.
"""

from typing import Any

import numpy as np

SQUARED_EXPONENTIAL = np.inf
SMOOTHNESSES = (0.5, 1.5, 2.5, SQUARED_EXPONENTIAL)


def correlation(distance: Any, smoothness: float) -> Any:
    """The correlation at a distance in units of the length scale."""
    if smoothness == SQUARED_EXPONENTIAL:
        return np.exp(-0.5 * distance * distance)
    s = (2 * smoothness) ** 0.5 * distance
    if smoothness == 0.5:
        return np.exp(-s)
    if smoothness == 1.5:
        return (1 + s) * np.exp(-s)
    return (1 + s + s * s / 3) * np.exp(-s)


def decay(distance: Any, smoothness: float) -> Any:
    """Minus the correlation's slope, over the distance: times an offset it gives the gradient."""
    if smoothness == SQUARED_EXPONENTIAL:
        return np.exp(-0.5 * distance * distance)
    s = (2 * smoothness) ** 0.5 * distance
    if smoothness == 0.5:
        return np.exp(-s) / np.maximum(s, 1e-30)  # the cusp's offset is 0, so its gradient is too
    if smoothness == 1.5:
        return 3 * np.exp(-s)
    return 5 / 3 * (1 + s) * np.exp(-s)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (..., n, m) distances between (..., n, d) and (..., m, d) points."""
    squares = np.zeros(())
    for axis in range(first.shape[-1]):
        squares = squares + np.square(first[..., :, None, axis] - second[..., None, :, axis])
    return np.sqrt(squares)
