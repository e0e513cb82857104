"""Regress groups with gaps: each patch is conditioned on its own known pixels."""

import numpy as np

from ...runtime.compile import helper, inline, kernel
from ...runtime.linalg import multiply_symmetric, trace, transpose
from ...runtime.shuffles import store_up_to
from ...runtime.simd import (
    LANES,
    Vector,
    if_less,
    lane_numbers,
    load,
    load_one,
    maximum,
    store,
)
from .groups import centre, gather, scatter

# Patches are conditioned in turns, so that one's wait for a pivot is another's time to work.
BATCH = 4
BLOCK = 4 * LANES  # rows are worked on this many pixels at a time
SCRATCH_MATRICES = 8 + BATCH
GAP = -1.0  # stands for the noise variance of a missing pixel
# Of a patch's own share in the covariance, with which its gaps would only confirm their last guess.
LEFT_OUT = 0.85


@kernel
def condition_groups(
    image: np.ndarray,
    noise: np.ndarray,
    matches: np.ndarray,
    solved: int,
    runs: np.ndarray,
    length: int,
    priors: np.ndarray,
    choices: np.ndarray,
    locality: np.ndarray,
    strength: float,
    adaptivity: float,
    typical: float,
    floor: float,
    scratch: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add to `sums` the posterior means of each group's first `solved` patches.

    The covariance is the group's, times `locality`, plus its choice of stationary prior. That has
    `strength` where the group's variance is `typical`. A pixel counts by 1 / (variance + `floor`).
    """
    count, size, step = matches.shape[1], len(runs) * length, scratch.shape[2]
    patches, turned, covariance, noises = scratch[0], scratch[1], scratch[2], scratch[3]
    means, variances, known, factors = scratch[4], scratch[5], scratch[6], scratch[8:]
    mean, spread, found = scratch[7, 0], scratch[7, 1], scratch[7, 2]
    own = np.float32(LEFT_OUT / count)
    for group in range(len(matches)):
        members, prior = matches[group], priors[choices[group]]
        gather(image, members, runs, length, patches)
        centre(patches, count, size, mean)
        transpose(patches, turned, count, size)
        multiply_symmetric(turned, patches, covariance, size, count)
        contrast = trace(covariance, size) / (count * size * typical) + 1e-3
        amount = strength * contrast**adaptivity
        for i in range(size):
            for at in range(i * step, i * step + size, LANES):
                believed = load(covariance, at) * load(locality, at) * (1 / count)
                store(covariance, at, believed + load(prior, at) * amount)
            spread[i] = covariance[i, i]
        gather(noise, members[:solved], runs, length, noises)
        for j in range(solved):
            found[j] = _known_pixels(noises[j], size, known[j])
            for at in range(0, step, LANES):
                mine = load(patches, j * step + at)
                store(means, j * step + at, 0.0)
                store(variances, j * step + at, load(spread, at) - mine * mine * own)
        for first in range(0, solved, BATCH):
            last, most = min(first + BATCH, solved), 0
            for j in range(first, last):
                most = max(most, int(found[j]) if found[j] < size else 0)
            for turn in range(most):
                for j in range(first, last):
                    if turn < found[j] < size:
                        pixel = int(known[j, turn])
                        doubt = noises[j, pixel] + np.float32(2e-6) * spread[pixel]
                        state = factors[j - first], patches[j], means[j], variances[j]
                        _observe(covariance, locality, turn, pixel, doubt, own, *state)
        for j in range(solved):
            useful = np.float32(0 < found[j] < size)
            for at in range(0, size, LANES):
                share = useful / (maximum(load(variances, j * step + at), 0.0) + floor)
                store(variances, j * step + at, share)
                store(means, j * step + at, (load(means, j * step + at) + load(mean, at)) * share)
        scatter(means, members[:solved], runs, length, sums)
        scatter(variances, members[:solved], runs, length, weights)


@helper
def _known_pixels(noise: np.ndarray, size: int, known: np.ndarray) -> int:
    found = 0
    for at in range(0, size, LANES):
        pixels = if_less(load(noise, at), 0.0, size, lane_numbers() + at)
        found += store_up_to(known, found, pixels, size - 1)
    return found


@inline
def _observe(
    covariance: np.ndarray,
    locality: np.ndarray,
    turn: int,
    pixel: int,
    noise: float,
    own: float,
    factor: np.ndarray,
    patch: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Update the mean and variance by one more pixel: one more row of a Cholesky factor."""
    step = covariance.shape[1]
    scale = np.float32(1) / np.sqrt(max(variance[pixel], np.float32(0)) + noise)
    surprise, mine = (patch[pixel] - mean[pixel]) * scale, patch[pixel] * own
    for at in range(0, step, BLOCK):
        share = _times(_load_block(patch, at), _load_block(locality, pixel * step + at))
        row = _less(_load_block(covariance, pixel * step + at), share, mine)
        for earlier in range(0, turn * step, step):
            row = _less(row, _load_block(factor, earlier + at), load_one(factor, earlier + pixel))
        for i in range(BLOCK // LANES):
            part, lane = row[i] * scale, at + i * LANES
            store(factor, turn * step + lane, part)
            store(mean, lane, load(mean, lane) + part * surprise)
            store(variance, lane, load(variance, lane) - part * part)


@inline
def _load_block(a: np.ndarray, at: int) -> tuple[Vector, ...]:
    return load(a, at), load(a, at + LANES), load(a, at + 2 * LANES), load(a, at + 3 * LANES)


@inline
def _times(a: tuple[Vector, ...], b: tuple[Vector, ...]) -> tuple[Vector, ...]:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]


@inline
def _less(a: tuple[Vector, ...], b: tuple[Vector, ...], times: Vector) -> tuple[Vector, ...]:
    return a[0] - b[0] * times, a[1] - b[1] * times, a[2] - b[2] * times, a[3] - b[3] * times
