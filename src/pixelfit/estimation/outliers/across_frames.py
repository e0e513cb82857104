"""Samples that the other frames of a burst contradict: hits, trails and things that move."""

from dataclasses import dataclass, replace

import numpy as np

from ...motion.registration import despiked
from ...motion.warp import Warp
from ...observation.gaps import smooth_guess
from ...runtime.filters import dilated, gaussian_blur

_ALIASING = 0.35  # of the finest detail, by which frames with other sub-pixel offsets may differ
_ALONE, _BESIDE, _POOLED = (
    4.5,
    2.5,
    4.5,
)  # standard scores: of a sample, of its neighbour, of an area
_POOL = (1.5, 1.5)
_CONTESTED = 12  # pixels without a majority that make a moving thing too slow to be left out


@dataclass(frozen=True, eq=False)
class Stack:
    """(C, N, Y, X) samples of N frames, each at the pixel of the first frame that is nearest."""

    samples: np.ndarray
    known: np.ndarray
    std: np.ndarray
    offsets: np.ndarray  # (N, 2, Y, X): from each pixel to where its sample truly lies
    resampled: np.ndarray  # each frame, interpolated to the pixels themselves


def agreed(stack: Stack, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A (C, 1, Y, X) image that the frames agree on, and which of their samples support it.

    What most frames lack is left out. What moves too slowly for that is kept as the first has it.
    `step` is that between each channel's values, if they are integers: one count is no outlier.
    """
    stack = replace(stack, std=np.maximum(stack.std, step, dtype=np.float32))
    covered = np.asarray(stack.known.any(axis=0))
    consensus = _median(stack.resampled, covered)
    spots, areas = _contradicted(stack, consensus)
    if (slow := _without_majority(areas, covered)).any():
        first = stack.resampled[:, :1]
        first = np.where(spots[0] & ~areas[0], despiked(first), first)
        consensus = np.where(slow, first, consensus)
        spots, areas = _contradicted(stack, consensus)
        areas[0] &= ~slow
    return consensus, stack.known & ~(spots | areas)


def _median(frames: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """In a tie, the first frame's own neighbourhood has the casting vote."""
    count = covered.sum(axis=0)
    casting = np.where(covered[0], despiked(frames[:, :1]), -np.inf)
    votes = np.concatenate(
        [np.where(covered, frames, np.inf), np.where(count % 2, np.inf, casting)], 1
    )
    votes.sort(axis=1)
    median = np.take_along_axis(votes, count[None, None] // 2, axis=1)
    return median if count.all() else smooth_guess(median, np.broadcast_to(count > 0, median.shape))


def _contradicted(stack: Stack, consensus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, Y, X) masks: of single samples that are far off, and of areas that are off together."""
    known = stack.known
    fine = np.square(consensus - gaussian_blur(consensus, (1, 1)))
    unsteady = _ALIASING**2 * np.maximum(fine, gaussian_blur(fine, (1, 1))) + np.float32(1e-4)
    misfit = stack.samples - Warp(list(stack.offsets)).forward(consensus)
    scores = (
        misfit
        * known
        / np.sqrt(np.maximum(np.square(stack.std) + unsteady, _least_variance(misfit * known)))
    )
    scores /= _excess(scores, known)
    worst = np.abs(scores).max(axis=0)
    spots = (worst > _BESIDE) & dilated(worst > _ALONE, (1, 1))
    scores = scores.clip(-3, 3)
    density = gaussian_blur(known.astype(np.float32), _POOL) + np.float32(0.02)
    pooled = gaussian_blur(scores, _POOL) * np.sqrt(
        4 * np.pi * np.prod(_POOL) / density, dtype=np.float32
    )
    if known.shape[1] > 2:  # the median of skewed noise lies below its mean
        pooled -= np.median(pooled, axis=1, keepdims=True)
    shifted = np.abs(pooled).max(axis=0) > _POOLED * _excess(pooled, known)
    scattered = gaussian_blur(np.square(scores).sum(axis=0), _POOL) > 4 * density.sum(axis=0)
    return spots, dilated(shifted | scattered, (1, 1))


def _least_variance(misfit: np.ndarray) -> np.ndarray:
    """By channel, as the tails of quiet blocks suggest it: a rare photon is then no outlier."""
    squares = np.square(misfit, dtype=float)
    second, fourth = squares, np.square(squares)
    for axis in (2, 3):
        starts = range(0, misfit.shape[axis], 6)
        second, fourth = (np.add.reduceat(each, starts, axis) for each in (second, fourth))
    ratios = [f[s > 0] / s[s > 0] / 3 for s, f in zip(second, fourth, strict=True)]
    quiet = [np.quantile(each, 0.3) if each.size else 0 for each in ratios]
    return np.array(quiet, np.float32).reshape(-1, 1, 1, 1)


def _excess(scores: np.ndarray, known: np.ndarray) -> float:
    """How much wider than standard the bulk of the scores is, as when noise is correlated."""
    some = np.abs(scores[..., ::3, ::3][known[..., ::3, ::3]])
    return max(float(np.quantile(some, 0.75)) / 1.1, 1) if some.size else 1.0


def _without_majority(areas: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """The whole of each disturbed area in which, somewhere, nearly half the frames disagree."""
    against, count = (areas & covered).sum(axis=0), covered.sum(axis=0)
    contested = (against >= np.maximum(0.4 * count, 1)) & covered[0]
    if contested.sum() < _CONTESTED:
        return np.zeros_like(contested)
    from scipy.ndimage import binary_fill_holes, label

    numbers, found = label(binary_fill_holes(areas[0] | (against >= np.maximum(0.25 * count, 1))))
    slow = np.bincount(numbers[contested], minlength=found + 1) >= _CONTESTED
    return slow[numbers] & covered[0]
