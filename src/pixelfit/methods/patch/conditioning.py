"""Regress groups with gaps: each patch is conditioned on its own known pixels."""

import numpy as np

from ...runtime.compile import helper, inline, kernel
from ...runtime.linalg import multiply_symmetric, trace, transpose
from ...runtime.shuffles import store_up_to
from ...runtime.simd import (
    LANES,
    SUMS,
    Stack,
    if_less,
    lane_numbers,
    load,
    load_one,
    maximum,
    spaced,
    store,
)
from .groups import centre, gather, scatter

# Patches are conditioned in turns, so that one's wait for a pivot is another's time to work.
BATCH = 4
_VECTORS = min(SUMS, 4)
BLOCK = _VECTORS * LANES  # rows are worked on this many pixels at a time
# Matrices of the scratch space; the first holds the patches.
_COVARIANCE, _MEANS, _VARIANCES, _FACTORS = 2, 4, 5, 8
SCRATCH_MATRICES = _FACTORS + BATCH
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
    patches, turned, covariance, noises = scratch[0], scratch[1], scratch[_COVARIANCE], scratch[3]
    means, variances, known = scratch[_MEANS], scratch[_VARIANCES], scratch[6]
    mean, spread, found = scratch[7, 0], scratch[7, 1], scratch[7, 2]
    scales, surprises = scratch[7, 3], scratch[7, 4]
    own, one = np.float32(LEFT_OUT / count), np.float32(1)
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
                # The pivots come first, in a loop so short that their square roots overlap.
                for j in range(np.uint64(first), np.uint64(last)):
                    if turn < found[j] < size:
                        pixel = np.uint64(known[j, turn])
                        doubt = noises[j, pixel] + np.float32(2e-6) * spread[pixel]
                        scales[j] = one / np.sqrt(max(variances[j, pixel], np.float32(0)) + doubt)
                        surprises[j] = (patches[j, pixel] - means[j, pixel]) * scales[j]
                for j in range(np.uint64(first), np.uint64(last)):
                    if turn < found[j] < size:
                        pivot = int(known[j, turn]), scales[j], surprises[j]
                        _observe(scratch, locality, np.int64(j), turn, *pivot, own)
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
    scratch: np.ndarray,
    locality: np.ndarray,
    patch: int,
    turn: int,
    pixel: int,
    scale: float,
    surprise: float,
    own: float,
) -> None:
    """Update a patch's mean and variance by one more pixel: one more row of a Cholesky factor."""
    step, area = scratch.shape[2], scratch.shape[1] * scratch.shape[2]
    factor, mine = (_FACTORS + patch % BATCH) * area, load_one(scratch, patch * step + pixel) * own
    for block in range(0, step, BLOCK):
        at = patch * step + block
        share = _block(scratch, at) * _block(locality, pixel * step + block)
        row = _block(scratch, _COVARIANCE * area + pixel * step + block) - share * mine
        for earlier in range(factor, factor + turn * step, step):
            row -= _block(scratch, earlier + block) * load_one(scratch, earlier + pixel)
        row *= scale
        _put(scratch, factor + turn * step + block, row)
        _put(scratch, _MEANS * area + at, _block(scratch, _MEANS * area + at) + row * surprise)
        _put(scratch, _VARIANCES * area + at, _block(scratch, _VARIANCES * area + at) - row * row)


@inline
def _block(a: np.ndarray, at: int) -> Stack:
    return load(a, spaced(at, LANES, _VECTORS))


@inline
def _put(a: np.ndarray, at: int, block: Stack) -> None:
    store(a, spaced(at, LANES, _VECTORS), block)
