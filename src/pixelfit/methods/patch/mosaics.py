"""Bayer mosaics: joint patches of three colours, each conditioned on the samples that it holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import Observation
from ...observation.mosaic import colour_mask, interpolated, pattern_of
from ...observation.noise import Noise
from ...observation.operator import Mask
from .canvas import Shape
from .channels import Components, detail_covariance
from .conditioning import GAP
from .engine import Guide, iterate
from .recipes import Recipe
from .regressions import Conditioning, Shrinkage
from .schedule import Schedule
from .stationary import Stationary, steered_priors

# Colours change smoothly, but share a brightness that is rough.
_SHARED_DETAIL, _SHARED_ELONGATION = 2.0, 4.0
# A component's noise, as a multiple of one sample's: two thirds of its values are interpolated.
_SPREAD_NOISE = np.float32(2.7)
_KEPT = np.float32(0.08)


@dataclass(frozen=True, eq=False)
class Demosaicer:
    recipe: Recipe
    covariance: np.ndarray  # of the colours' detail
    noise_std: np.ndarray  # typical, for each colour

    @classmethod
    def fit(cls, samples: Sequence[Observation], recipe: Recipe) -> "Demosaicer":
        guesses = [replace(sample, values=_guess(sample)) for sample in samples]
        variances = [np.square(sample.noise.std).mean(axis=(1, 2, 3)) for sample in samples]
        return cls(recipe, detail_covariance(guesses), np.sqrt(np.mean(variances, axis=0)))

    def __call__(self, observation: Observation) -> np.ndarray:
        values, known = observation.values, observation.known
        if known is None:
            return values
        unit, is_noisy = self.covariance.trace() / 3, observation.noise.std.any()
        prior = Stationary(smoothness=1.5, step_variance=unit / 4)
        exact = np.where(known, np.float32(0), np.float32(GAP))
        colour = iterate(
            _guess(observation),
            self.recipe.mosaic,
            lambda estimate, _: Mask(known).correct(estimate, values),
            _Colours(exact, prior, self.covariance / unit, observation.spacing),
            Guide(3),
        )
        colour = np.where(known, values, colour)
        return self._denoised(colour, known, observation.noise) if is_noisy else colour

    def _denoised(self, colour: np.ndarray, known: np.ndarray, noise: Noise) -> np.ndarray:
        """Each pass returns to the measured samples alone, so the others are estimated afresh."""
        components = Components.of(self.covariance, self.noise_std)
        firmness = known * (3 / known.sum(axis=0, dtype=np.float32).clip(1))

        def return_to_data(estimate: np.ndarray, keep: float) -> np.ndarray:
            misfit = firmness * (colour - components.backward(estimate))
            return estimate + np.float32(keep) * components.forward(misfit)

        regression = Shrinkage(components.noise(Noise(noise.std))[0] * _SPREAD_NOISE)
        start, guide = components.forward(colour), Guide(components.matched)
        smooth = components.backward(
            iterate(start, self.recipe.noise, return_to_data, regression, guide)
        )
        # A measured sample is less noisy than the groups were told.
        return smooth + _KEPT * known * (colour - smooth)


def _guess(observation: Observation) -> np.ndarray:
    values, known = observation.values, observation.known
    if known is None or (pattern := pattern_of(known)) is None:
        return values
    return np.where(known, values, interpolated(values, colour_mask(pattern, values.shape)))


class _Colours(Conditioning):
    def priors(
        self, schedule: Schedule, patch: Shape, between: np.ndarray, side: int
    ) -> np.ndarray:
        energies, directions = np.linalg.eigh(between)
        shared = _SHARED_DETAIL * energies[-1] * np.outer(directions[:, -1], directions[:, -1])
        rough = replace(self.prior, smoothness=0.5, nugget=0.2)
        channels = tuple(map(tuple, shared.tolist()))
        brightness = steered_priors(rough, patch, self.spacing, _SHARED_ELONGATION, channels, side)
        return super().priors(schedule, patch, between, side) + brightness
