"""Problems like the user's, made from the user's data, whose answers are known."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..observation.gaps import DEEP, near, smooth_guess
from ..observation.model import Observation
from ..observation.operator import Chain
from ..observation.sampling import Mixture, Sampling
from .clues import WIDE, local_mean

Restore = Callable[[Observation], np.ndarray]

_SEED = 0x5EED_CA11  # not one that made the gaps or the noise of a simulated input
_HIDDEN_SHARE = 0.1
_FAINT_NOISE = 2.0  # in normalised units; below it the data can stand in for the truth
_BOX_DOUBT = 0.3
_KEPT_RESIDUAL = 0.02
_MADE_UP = 128 * 128  # pixels of a window that has no gaps of its own


class Rehearsal(NamedTuple):
    observation: Observation
    estimate: np.ndarray
    errors: np.ndarray
    scored: np.ndarray  # True where the truth is known, and the estimate is the method's own


def rehearse(observation: Observation, restore: Restore, pixels: float) -> Rehearsal | None:
    """Have `restore` make at most about `pixels` pixels. None if the window is too small."""
    random = np.random.default_rng(_SEED)
    if observation.is_exact:
        # Made-up gaps say less about the real ones, and may cost more than filling those.
        pixels = min(pixels, _MADE_UP) if observation.known is None else pixels
        return _hide_and_fill(_middle(observation, pixels), restore, random)
    clean = observation.known is None and observation.noise.level < _FAINT_NOISE
    if clean and max(observation.sampling.scales) >= 1.5:
        window = _middle(observation, pixels * np.prod(observation.sampling.scales))
        return _degrade_and_restore(window, _with_guide(window.values, window), restore, random)
    window = _middle(observation, pixels / 1.25)
    return _degrade_and_restore(window, _stand_in(window, restore), restore, random)


def rehearse_densely(sparse: Rehearsal, like: Observation, restore: Restore) -> Rehearsal | None:
    """A second rehearsal of a fill, if the first scored too few neighbours to correlate them."""
    observation, estimate, errors, scored = sparse
    if not like.is_exact or (scored[..., 1:] & scored[..., :-1]).sum() > 0.3 * scored.sum():
        return None
    truth = _reduced(np.where(scored, estimate - errors, estimate), observation)
    return _degrade_and_restore(observation, truth, restore, np.random.default_rng(_SEED))


def _middle(observation: Observation, pixels: float) -> Observation:
    depth, *plane = observation.values.shape[1:]
    share = np.sqrt(min(pixels / np.prod(observation.sampling.shape), 1))
    margins = [int(length * (1 - share) / 2) for length in plane]
    inner = (slice(margin, length - margin) for margin, length in zip(margins, plane, strict=True))
    return observation.crop((slice(0, depth), *inner))


def _restored(observation: Observation, restore: Restore) -> np.ndarray:
    """As on a tile, the depths of wide holes keep their coarse fill."""
    if observation.known is None:
        return restore(observation)
    deep = ~near(observation.known, DEEP)
    known = observation.known | deep
    return restore(replace(observation, known=None if known.all() else known, coarse=deep))


def _hide_and_fill(
    observation: Observation, restore: Restore, random: np.random.Generator
) -> Rehearsal | None:
    truth = observation.values
    given = np.ones(truth.shape, bool) if observation.known is None else observation.known
    hidden = given & _gaps_like(~given, observation, random)
    known = given & ~hidden
    if not hidden.any() or not known.any(axis=(1, 2, 3)).all():
        return None
    harder = replace(observation, values=smooth_guess(truth, known), known=known)
    estimate = _restored(harder, restore)
    return Rehearsal(harder, estimate, estimate - truth, hidden & near(known, DEEP))


def _gaps_like(
    gaps: np.ndarray, observation: Observation, random: np.random.Generator
) -> np.ndarray:
    """More gaps like these: single pixels where data are sparse, shifted copies elsewhere."""
    extent = gaps.shape[1:]
    if not gaps.any():  # they lie outside this window, so try a few sizes
        seeds = (near(random.random(extent) < 0.02 / (2 * r + 1) ** 2, r) for r in (0, 1, 3, 6))
        return np.any(
            [seed & (random.random(extent[0]) < 2 / extent[0])[:, None, None] for seed in seeds],
            axis=0,
        )
    sparse = local_mean(gaps, observation, WIDE) > 0.2
    scattered = (sparse & ~gaps).sum() > 0.5 * (~gaps).sum()
    if scattered:
        return random.random(extent) < _HIDDEN_SHARE
    copies = np.zeros_like(gaps)
    for _ in range(min(int(np.ceil(_HIDDEN_SHARE / gaps.mean())), 48)):
        copies |= np.roll(gaps, tuple(random.integers(extent)), (1, 2, 3))
    return copies


def _stand_in(observation: Observation, restore: Restore) -> np.ndarray:
    """The result, reduced until it is as rich in fine detail as the truth was."""
    estimate, sampling = _restored(observation, restore), observation.sampling
    if not any(observation.operator.margin):
        # What was removed beyond the noise was signal, and goes back.
        residual = observation.values - observation.predicted(estimate)
        if observation.known is not None:
            residual *= observation.known
        energy = local_mean(np.square(residual), observation, WIDE) + np.float32(1e-12)
        signal = np.maximum(1 - np.square(observation.noise.std) / energy, _KEPT_RESIDUAL)
        estimate = estimate + sampling.interpolate(np.sqrt(signal) * residual)
    return _reduced(estimate, observation)


def _with_guide(truth: np.ndarray, observation: Observation) -> np.ndarray:
    """A guide goes with the truth as more channels, on the result's grid or the samples'."""
    if (guide := observation.guide) is None:
        return truth
    is_fine = guide.shape[1:] == truth.shape[1:]
    return np.concatenate([truth, guide if is_fine else observation.predicted(guide)])


def _reduced(estimate: np.ndarray, observation: Observation) -> np.ndarray:
    estimate, sampling = _with_guide(estimate, observation), observation.sampling
    factors = (sampling.scales[0], *(max(scale, 2) for scale in sampling.scales[1:]))
    shape = [max(round(n / factor), 1) for n, factor in zip(sampling.shape, factors, strict=True)]
    return Sampling.of(tuple(shape), tuple(np.divide(sampling.shape, shape))).forward(estimate)


def _degrade_and_restore(
    like: Observation, truth: np.ndarray, restore: Restore, random: np.random.Generator
) -> Rehearsal | None:
    """Observe `truth` with the sampling, blur, noise and gaps of `like`, and restore it."""
    # A method may have learnt from this very reduction; a shift makes it a new problem.
    truth = truth[:, :, 1:, 1:]
    extent = tuple(int(n / s) for n, s in zip(truth.shape[1:], like.sampling.scales, strict=True))
    if not all(extent):
        return None
    operator = like.operator.crop(tuple(slice(0, length) for length in extent))
    sampling = Sampling.within(operator, extent)
    truth = np.ascontiguousarray(truth[(slice(None), *map(slice, sampling.shape))])
    truth, guide = np.split(truth, [len(like.values)])
    like = replace(like, guide=guide if len(guide) else None)
    noise = replace(like.noise, std=_shrunk(like.noise.std, extent), field=None)
    known = None if like.known is None else _typical_corner(like.known, extent)
    void = None if known is None or like.has_holes else ~known
    observation = replace(like, operator=operator, noise=noise, known=known, void=void)
    actual = sampling
    if sampling.is_guessed:  # a guess is never quite right, so it must be wrong here too
        box, point = sampling.mixture
        actual = replace(sampling, kind=Mixture(box - np.copysign(_BOX_DOUBT, box - 0.3), point))
    steps = tuple(actual if step is sampling else step for step in operator.steps)
    values = replace(observation, operator=Chain(steps)).predicted(truth)
    values = values + noise.draw(values.shape, random)
    scored = np.ones(truth.shape, bool)
    if known is not None:
        if not known.any(axis=(1, 2, 3)).all():
            return None
        values, scored = smooth_guess(values, known), sampling.replicate(near(known, DEEP))
    observation = replace(observation, values=values)
    estimate = _restored(observation, restore)
    return Rehearsal(observation, estimate, estimate - truth, scored)


def _shrunk(std: np.ndarray, extent: tuple[int, ...]) -> np.ndarray:
    """A map of noise levels keeps its place under the picture, since it may depend on it."""
    if std[0].size == 1:
        return std
    for axis, length in enumerate(extent, 1):
        std = std.take(((np.arange(length) + 0.5) * std.shape[axis] / length).astype(int), axis)
    return std


def _typical_corner(known: np.ndarray, extent: tuple[int, ...]) -> np.ndarray | None:
    """Gaps keep their size, so they are cut out rather than shrunk."""
    ends = product(*((slice(length), slice(-length, None)) for length in extent))
    share = known.mean()
    corner = min((known[:, *end] for end in ends), key=lambda part: abs(part.mean() - share))
    return None if corner.all() else np.ascontiguousarray(corner)
