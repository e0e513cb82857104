"""Stationary covariances: the Matérn family, whose smoothest member is the squared exponential.

A covariance is `variance * correlation(distance / length, smoothness)`. Anisotropy is a change of
coordinates before the distance is taken. Each correlation is `factor(s) * exp(-s)`; the parts
are separate so that compiled code can use them with an exponential of its own.
"""

from typing import Any

import numpy as np

SQUARED_EXPONENTIAL = np.inf
SMOOTHNESSES = (0.5, 1.5, 2.5, SQUARED_EXPONENTIAL)


def exponent(distance: Any, smoothness: float) -> Any:
    if smoothness == SQUARED_EXPONENTIAL:
        return 0.5 * distance * distance
    return np.sqrt(2 * smoothness) * distance


def correlation_factor(s: Any, smoothness: float) -> Any:
    if smoothness == 1.5:
        return 1 + s
    if smoothness == 2.5:
        return 1 + s + s * s / 3
    return 1.0


def decay_factor(s: Any, smoothness: float) -> Any:
    if smoothness == 0.5:
        return 1 / (s + 1e-30)  # the cusp's offset is 0, so its gradient is too
    if smoothness == 1.5:
        return 3.0
    if smoothness == 2.5:
        return 5 / 3 * (1 + s)
    return 1.0


def correlation(distance: Any, smoothness: float) -> Any:
    """The correlation at a distance in units of the length scale."""
    s = exponent(distance, smoothness)
    return correlation_factor(s, smoothness) * np.exp(-s)


def decay(distance: Any, smoothness: float) -> Any:
    """Minus the correlation's slope, over the distance: times an offset it gives the gradient."""
    s = exponent(distance, smoothness)
    return decay_factor(s, smoothness) * np.exp(-s)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (..., n, m) distances between (..., n, d) and (..., m, d) points."""
    squares = np.zeros(())
    for axis in range(first.shape[-1]):
        squares = squares + np.square(first[..., :, None, axis] - second[..., None, :, axis])
    return np.sqrt(squares)
