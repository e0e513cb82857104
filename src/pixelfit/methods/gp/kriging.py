"""Compiled regression on a few samples, in float64, because exact data make it ill-conditioned.

Samples are the columns of an array with five rows: three coordinates in units of the length
scale, the value, and the variance of its noise. Loops count unsigned so that they vectorise.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.compile import helper, inline, kernel
from . import covariance

VALUE, NOISE = 3, 4
LEVEL_VARIANCE = 1.0  # of the unknown constant mean; the values' own variance is 1
_REMOTE = 40.0  # an exponent at which nothing is left of the correlation

_exponent = inline(covariance.exponent)
_correlation_factor = inline(covariance.correlation_factor)
_decay_factor = inline(covariance.decay_factor)
_unsigned = np.uint64


class Prior(NamedTuple):
    smoothness: float
    variance: float


@inline
def least_noise(prior: Prior) -> float:
    """The noise variance that stands in for rounding errors."""
    return 1e-12 * (prior.variance + LEVEL_VARIANCE)


@inline
def _exp_of_minus(s: float) -> float:
    """Vectorises, unlike the library's: a series for e^x - 1, then eight doublings of x."""
    x = s * (-1 / 256)
    tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320))))
    excess = x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
    for _ in range(8):
        excess *= excess + 2
    return excess + 1 if s < _REMOTE else 0.0


@inline
def correlation(distance: float, smoothness: float) -> float:
    s = min(_exponent(distance, smoothness), _REMOTE)
    return _correlation_factor(s, smoothness) * _exp_of_minus(s)


@helper
def _covariances(
    samples: np.ndarray, start: int, stop: int, place: tuple, prior: Prior, out: np.ndarray
) -> None:
    for j in range(_unsigned(start), _unsigned(stop)):
        x, y, z = samples[0, j] - place[0], samples[1, j] - place[1], samples[2, j] - place[2]
        shared = correlation(np.sqrt(x * x + y * y + z * z), prior.smoothness)
        out[j] = prior.variance * shared + LEVEL_VARIANCE


@helper
def factorise(samples: np.ndarray, count: int, prior: Prior, factor: np.ndarray) -> None:
    """Put the upper Cholesky factor U in `factor`, and U'^-1 values in its column `count`."""
    for i in range(count):
        row, noise = factor[i], samples[NOISE, i] + least_noise(prior)
        # Starting early leaves whole vectors; what lands below the diagonal is never read.
        start = max(count + 1 - (count + 8 - i) // 8 * 8, 0)
        place = (samples[0, i], samples[1, i], samples[2, i])
        _covariances(samples, max(start - 1, 0), count, place, prior, row)
        row[i] += noise
        row[count] = samples[VALUE, i]
        for k in range(0, i - 3, 4):
            a, b, c, d = factor[k], factor[k + 1], factor[k + 2], factor[k + 3]
            ai, bi, ci, di = a[i], b[i], c[i], d[i]
            for j in range(_unsigned(start), _unsigned(count + 1)):
                row[j] -= ai * a[j] + bi * b[j] + ci * c[j] + di * d[j]
        for k in range(i - i % 4, i):
            a, ai = factor[k], factor[k, i]
            for j in range(_unsigned(start), _unsigned(count + 1)):
                row[j] -= ai * a[j]
        row[i] = max(row[i], noise)
        scale = 1 / np.sqrt(row[i])
        for j in range(_unsigned(start), _unsigned(count + 1)):
            row[j] = row[j] * scale if j >= _unsigned(i) else 0.0


@helper
def solve(factor: np.ndarray, count: int, weights: np.ndarray) -> None:
    """weights = A^-1 values, from the result of `factorise`."""
    for i in range(count - 1, -1, -1):
        rest = factor[i, count]
        for j in range(_unsigned(i + 1), _unsigned(count)):
            rest -= factor[i, j] * weights[j]
        weights[i] = rest / factor[i, i]


@helper
def mean_at(
    samples: np.ndarray,
    count: int,
    place: tuple,
    prior: Prior,
    weights: np.ndarray,
    row: np.ndarray,
) -> float:
    """The posterior mean. It leaves the place's covariances with the samples in `row`."""
    _covariances(samples, np.int64(0), count, place, prior, row)
    mean = 0.0
    for j in range(_unsigned(count)):
        mean += row[j] * weights[j]
    return mean


@helper
def variance_from(row: np.ndarray, count: int, prior: Prior, factor: np.ndarray) -> float:
    """The posterior variance, from the `row` of `mean_at`, which it uses up."""
    variance = prior.variance + LEVEL_VARIANCE
    for i in range(count):
        whitened = row[i] / factor[i, i]
        variance -= whitened * whitened
        for j in range(_unsigned(i + 1), _unsigned(count)):
            row[j] -= whitened * factor[i, j]
    return max(variance, 0.0)


@helper
def gradient_at(
    samples: np.ndarray, count: int, place: tuple, prior: Prior, weights: np.ndarray
) -> tuple[float, float, float]:
    along_x = along_y = along_z = 0.0
    for j in range(_unsigned(count)):
        x, y, z = samples[0, j] - place[0], samples[1, j] - place[1], samples[2, j] - place[2]
        s = min(_exponent(np.sqrt(x * x + y * y + z * z), prior.smoothness), _REMOTE)
        pull = prior.variance * weights[j] * _decay_factor(s, prior.smoothness) * _exp_of_minus(s)
        along_x += pull * x
        along_y += pull * y
        along_z += pull * z
    return along_x, along_y, along_z


@kernel
def whiten_groups(
    groups: np.ndarray, prior: Prior, factor: np.ndarray, pivots: np.ndarray, whitened: np.ndarray
) -> None:
    """`likelihood.whiten` of each group's values, with `factor` as scratch space."""
    count = groups.shape[2]
    for group in range(len(groups)):
        factorise(groups[group], count, prior, factor)
        for i in range(count):
            pivots[group, i], whitened[group, i] = factor[i, i], factor[i, count]
