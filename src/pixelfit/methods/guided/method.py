"""The guide explains what it can, a method restores the rest, and three corrections follow.

Each correction counts as far as it helps on a harder problem, made from the same data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...observation.gaps import smooth_guess
from ...observation.model import Observation
from ...observation.samples import crops
from ...observation.sampling import Sampling
from ...runtime.filters import gaussian_blur
from ...runtime.threads import parallel_map
from ..base import Effort, Method, Outline, Restorer
from .edges import among_the_alike
from .gains import Detail, Gains
from .trials import Trial, harder

_REACH = 6  # samples
_TRIALS, _TRIAL_SAMPLES = 3, 128 * 128
_ROUNDS = 6
_DOUBTED = np.float32(0.2)  # what is left of noise that the guide contradicts


@dataclass(frozen=True)
class Guided:
    method: Method

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        depth, height, width = self.method.reach(outline)
        return depth, height + _REACH, width + _REACH

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        guided = list(map(_where_guided, samples))
        gains = Gains.fit(guided)
        rest = [_unexplained(_with_whole_guide(sample), gains)[0] for sample in samples]
        doubted = gains.overall.any() and not rest[0].is_direct and _is_overstated(guided[0], gains)
        rest = list(map(_with_less_noise, rest)) if doubted else rest
        restorer = GuidedRestorer(self.method.fit(rest, effort), gains, bool(doubted))
        trials = [t for t in map(harder, crops(guided, _TRIALS, _TRIAL_SAMPLES)) if t is not None]
        if not trials:
            return restorer
        tried = replace(restorer, gains=Gains.fit([trial.observation for trial in trials]))
        return replace(restorer, shares=_shares(np.hstack(list(parallel_map(tried.table, trials)))))


@dataclass(frozen=True, eq=False)
class GuidedRestorer:
    restorer: Restorer
    gains: Gains
    doubts_noise: bool
    shares: tuple[float, ...] = (0.0, 0.0, 0.0)  # of the corrections: by gains, by edges, to softer

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation.guide is None:
            return self.restorer(observation)
        estimate, *corrections = self._parts(_with_whole_guide(observation), self.shares)
        return sum(corrections, estimate)

    def table(self, trial: Trial) -> np.ndarray:
        """Rows of the error before the corrections, and of each correction."""
        estimate, *corrections = self._parts(trial.observation, (1.0, 1.0, 1.0))
        return np.array([part[trial.scored] for part in (trial.truth - estimate, *corrections)])

    def _parts(self, observation: Observation, shares: Sequence[float]) -> list[np.ndarray]:
        assert observation.guide is not None
        rest, explained = _unexplained(observation, self.gains)
        rest = _with_less_noise(rest) if self.doubts_noise else rest
        estimate, guide = self.restorer(rest), self.gains.components(observation.guide)
        parts = [estimate + explained]
        if shares[0]:
            left = rest.values - estimate if _is_denoised(observation) else rest.values
            rough = (parts[0] + observation.sampling.interpolate(observation.values)) / 2
            gain = self.gains.further(observation, left, rough)
            parts.append(np.float32(shares[0]) * _times_detail(gain, guide[:1], observation))
        if shares[1]:
            parts.append(np.float32(shares[1]) * (_along_edges(estimate, guide, rest) - estimate))
        if shares[2]:
            parts.append(np.float32(-shares[2]) * _unseen(estimate, observation.sampling))
        return parts


def _with_whole_guide(observation: Observation) -> Observation:
    """Where the guide has gaps it becomes smooth, and so gives no detail."""
    assert observation.guide is not None
    if (known := np.isfinite(observation.guide)).all():
        return observation
    return replace(observation, guide=smooth_guess(observation.guide, known))


def _where_guided(observation: Observation) -> Observation:
    """With gaps wherever the guide has any, as nothing can be learnt there."""
    assert observation.guide is not None
    if not (gaps := np.isnan(observation.guide).any(axis=0, keepdims=True)).any():
        return observation
    unguided = np.abs(observation.sampling.forward(gaps.astype(np.float32))) > 1e-3
    return replace(_with_whole_guide(observation), known=observation.measured & ~unguided)


def _is_overstated(observation: Observation, gains: Gains) -> bool:
    """The guide explains some of what passed for noise, which must then be texture."""
    detail, noise = Detail(observation), observation.noise
    drawn = noise.draw(observation.values.shape, np.random.default_rng(0)) / noise.margin
    if not (drawn.any() and detail.usable.any()):
        return False
    left, claimed = (
        np.quantile(gaussian_blur(np.square(detail.of(each)), (2, 2))[:, detail.usable[0]], 0.15, 1)
        for each in (_unexplained(observation, gains)[0].values, drawn)
    )
    return bool(np.median(left - 0.8 * claimed) < 0)


def _with_less_noise(observation: Observation) -> Observation:
    noise = observation.noise
    return replace(observation, noise=replace(noise, std=noise.std * _DOUBTED, curves=None))


def _is_denoised(observation: Observation) -> bool:
    return observation.is_direct and not observation.is_exact


def _unexplained(observation: Observation, gains: Gains) -> tuple[Observation, np.ndarray]:
    """The observation of what the guide does not explain, and the part that it does."""
    assert observation.guide is not None
    if not gains.overall.any():
        return replace(observation, guide=None), np.zeros((), np.float32)
    explained = gains.explained(observation.guide)
    seen = observation.predicted(explained)
    if observation.coarse is not None:  # what was filled at half size lacks the finest octave
        seen = np.where(observation.coarse, gaussian_blur(seen, (1, 1)), seen)
    values = observation.values - seen
    if observation.known is not None:
        values = smooth_guess(values, observation.known)
    noise = replace(observation.noise, curves=None)
    return replace(observation, values=values, noise=noise, bounds=None, guide=None), explained


def _unseen(image: np.ndarray, sampling: Sampling) -> np.ndarray:
    """What an image holds beyond the plain interpolation of its samples."""
    samples = sampling.forward(image)
    return image - sampling.correct(sampling.interpolate(samples), samples)


def _times_detail(gain: np.ndarray, guide: np.ndarray, observation: Observation) -> np.ndarray:
    """The gain times that part of the guide which samples like these do not show."""
    if not observation.is_direct:
        return _unseen(gain * _unseen(guide, observation.sampling), observation.sampling)
    if _is_denoised(observation):
        return gain * (guide - gaussian_blur(guide, (1.5, 1.5)))
    guide = np.broadcast_to(guide, gain.shape)
    return gain * (guide - smooth_guess(guide, observation.measured))


def _along_edges(estimate: np.ndarray, guide: np.ndarray, observation: Observation) -> np.ndarray:
    """Smoothing among the pixels that are alike takes turns with a return to the data."""
    if _is_denoised(observation):
        return among_the_alike(observation.values, estimate, guide, 2.5)
    sampling = observation.sampling
    samples, sigma = sampling.forward(estimate), max(0.4 * max(sampling.scales[1:]), 1)
    for _ in range(_ROUNDS):
        if observation.is_direct:
            smooth = among_the_alike(estimate, estimate, guide, 3)
            estimate = np.where(observation.measured, estimate, smooth)
        else:
            estimate = sampling.correct(among_the_alike(estimate, estimate, guide, sigma), samples)
    return estimate


def _shares(table: np.ndarray) -> tuple[float, ...]:
    """The corrections' least-squares weights, less their standard errors, between 0 and 1."""
    error, corrections = table[0].astype(float), table[1:].astype(float)
    inverse = np.linalg.inv(corrections @ corrections.T + 1e-6 * np.eye(len(corrections)))
    shares = inverse @ corrections @ error
    influence = inverse @ corrections * (error - shares @ corrections)
    doubt = np.sqrt(np.square(influence).sum(axis=1))
    return tuple(np.clip(shares - doubt, 0, 1).tolist())
