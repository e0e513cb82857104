"""Compiled regression of a pixel on its 3 x 3 neighbourhood, in one row of windows."""

from typing import NamedTuple

import numpy as np

from ...runtime.compile import helper, inline, kernel
from ...runtime.linalg import invert
from ...runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    exp,
    keep_first,
    load,
    load_one,
    splat,
    store,
    total,
)

FEATURES, CENTRE = 9, 4
PRIOR_MEANS = ("zero", "window", "neighbours")
ZERO, WINDOW, NEIGHBOURS = range(len(PRIOR_MEANS))
_LEAST_RIDGE = 1e-3  # noise over signal variance: float32 cannot solve much below it
_STEPS = 24


class Model(NamedTuple):
    uses_centre: bool
    prior_mean: int
    length: float
    noise: float
    fitted: bool
    noise_is_known: bool


class Spans(NamedTuple):
    """The output pixels of each window along one axis, and its share of each."""

    starts: np.ndarray
    counts: np.ndarray
    shares: np.ndarray


class Scratch(NamedTuple):
    features: np.ndarray
    query: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    inverse: np.ndarray


def scratch(room: int) -> Scratch:
    """Working space for up to `room` samples, a whole number of vectors."""
    shapes = (FEATURES, room), (FEATURES, LANES), (room,), (room,), (room, room)
    return Scratch(*(aligned_zeros(*shape) for shape in shapes))


@helper
def _describe(
    source: np.ndarray, at: int, down: int, across: int, model: Model, out: np.ndarray, to: int
) -> Vector:
    """Store the features of 16 neighbourhoods in columns of `out`; return their means."""
    mean = splat(0.0)
    for k in range(FEATURES):
        if k != CENTRE or model.uses_centre:
            mean += load(source, at + k // 3 * down + k % 3 * across)
    mean *= 1 / 9 if model.uses_centre else 1 / 8
    for k in range(FEATURES):
        feature = load(source, at + k // 3 * down + k % 3 * across)
        store(out, k * out.shape[1] + to, feature * (k != CENTRE or model.uses_centre))
    return mean


@inline
def _squared_distances(columns: np.ndarray, at: int, features: np.ndarray, sample: int) -> Vector:
    squares = splat(0.0)
    for k in range(FEATURES):
        own = load_one(features, k * features.shape[1] + sample)
        difference = load(columns, k * columns.shape[1] + at) - own
        squares += difference * difference
    return squares


@helper
def _solve(work: Scratch, count: int, length: float, ridge: float) -> None:
    """Invert correlations + ridge, and apply the inverse to the residuals."""
    features, inverse, room = work.features, work.inverse, work.features.shape[1]
    for i in range(count):
        for j in range(0, count, LANES):
            alike = exp(_squared_distances(features, j, features, i) * (-0.5 / length**2))
            # The offset keeps products of remote pairs clear of slow denormal numbers.
            store(inverse, i * room + j, keep_first(alike + 1e-6, count - j))
        inverse[i, i] += ridge
    invert(inverse, count)
    for j in range(0, count, LANES):
        weights = splat(0.0)
        for i in range(count):
            weights += load(inverse, i * room + j) * load_one(work.residuals, i)
        store(work.weights, j, weights)


@helper
def likelihood_gradient(
    work: Scratch, count: int, length: float, amplitude: float, noise: float
) -> tuple[float, float, float]:
    """The slopes of the log marginal likelihood in the logarithms of the hyperparameters."""
    ridge, features, room = (noise / amplitude) ** 2, work.features, work.features.shape[1]
    _solve(work, count, length, ridge)
    by_length, by_noise, misfit = splat(0.0), 0.0, 0.0
    for i in range(count):
        weight = work.weights[i] / amplitude**2
        for j in range(0, count, LANES):
            squares = _squared_distances(features, j, features, i) * (1 / length**2)
            slope = load(work.weights, j) * weight - load(work.inverse, i * room + j)
            by_length += slope * exp(squares * -0.5) * squares
        by_noise += ridge * (weight * work.weights[i] - work.inverse[i, i])
        misfit += weight * work.residuals[i]
    return 0.5 * total(by_length), misfit - count - by_noise, by_noise


@inline
def _climb(value: float, step: float, slope: float) -> tuple[float, float]:
    """Rprop: lengthen the step in the logarithm while the slope keeps its sign, else turn back."""
    size = min(abs(step) * 1.2, 0.7) if step * slope > 0 else abs(step) * 0.5
    step = size if slope > 0 else -size
    return min(max(value * np.exp(step), 1e-3), 1e2), step


@helper
def _fit(
    work: Scratch, count: int, length: float, amplitude: float, noise: float, noise_is_known: bool
) -> tuple[float, float]:
    """The most likely length and ridge, from this start."""
    length_step = amplitude_step = noise_step = 0.6
    for _ in range(_STEPS):
        floored = max(noise, amplitude * _LEAST_RIDGE**0.5)
        by_length, by_amplitude, by_noise = likelihood_gradient(
            work, count, length, amplitude, floored
        )
        if floored > noise:  # here the noise follows the amplitude
            by_amplitude += by_noise
        length, length_step = _climb(length, length_step, by_length)
        amplitude, amplitude_step = _climb(amplitude, amplitude_step, by_amplitude)
        if not noise_is_known:
            noise, noise_step = _climb(noise, noise_step, by_noise)
    return length, (noise / amplitude) ** 2


@helper
def _train(
    around: np.ndarray, window: int, targets: np.ndarray, count: int, model: Model, work: Scratch
) -> tuple[float, float]:
    """Condition on one window's samples. Return the length and the targets' prior level."""
    room, plane, average, variance = len(targets), around[0].size, 0.0, 0.0
    for i in range(count):
        average += targets[i] / count
    level = average if model.prior_mean == WINDOW else 0.0
    for j in range(0, count, LANES):
        mean = _describe(around, window * room + j, 3 * plane, plane, model, work.features, j)
        prior = mean if model.prior_mean == NEIGHBOURS else splat(level)
        store(work.residuals, j, load(targets, j) - prior)
    for i in range(count):
        variance += (targets[i] - average) ** 2 / count
    length, amplitude, noise = model.length, max(np.sqrt(variance), 1e-3), model.noise
    ridge = (noise / amplitude) ** 2
    if model.fitted:
        length, ridge = _fit(work, count, length, amplitude, noise, model.noise_is_known)
    _solve(work, count, length, max(ridge, _LEAST_RIDGE))
    return length, level


@kernel
def regress_row(
    around: np.ndarray,
    targets: np.ndarray,
    count: int,
    guide: np.ndarray,
    columns: Spans,
    model: Model,
    work: Scratch,
    out: np.ndarray,
) -> None:
    """Train each window on `count` samples, and add its share of the prediction to `out`.

    `around` is (FEATURES, windows, samples). `guide` holds the neighbourhoods of the pixels of
    `out`, so it has a rim of one pixel; both have a vector of slack on the right.
    """
    for window in range(len(targets)):
        length, level = _train(around, window, targets[window], count, model, work)
        rate, start = splat(-0.5 / length**2), columns.starts[window]
        for y in range(len(out)):
            for x in range(0, columns.counts[window], LANES):
                at = y * guide.shape[1] + start + x
                mean = _describe(guide, at, guide.shape[1], 1, model, work.query, 0)
                value = mean if model.prior_mean == NEIGHBOURS else splat(level)
                for i in range(count):
                    alike = exp(_squared_distances(work.query, 0, work.features, i) * rate)
                    value += alike * load_one(work.weights, i)
                to = y * out.shape[1] + start + x
                store(out, to, load(out, to) + value * load(columns.shares[window], x))
