"""The stages in order: fill the gaps, remove the noise or the blur, then enlarge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...observation.model import Observation
from ...observation.operator import Operator
from ...observation.sampling import Sampling
from ..base import Effort
from . import choice, stages, tracks
from .tuning import Tuning


def fits_directly(operator: Operator) -> bool:
    """A local polynomial can be read at any place; any other step must be undone by iteration."""
    return all(isinstance(step, Sampling) for step in operator.steps)


@dataclass(frozen=True, eq=False)
class KernelRestorer:
    filling: Tuning
    enlarging: Tuning
    denoising: choice.Denoising | None = None
    deblurring: Tuning | None = None

    @classmethod
    def fit(
        cls, samples: Sequence[Observation], effort: Effort, steered: bool, given: dict[str, Any]
    ) -> "KernelRestorer":
        """The settings that were `given` apply to the last stage that the observation needs."""
        first = samples[0]
        filling = choice.for_filling(samples, steered, effort)
        enlarging = choice.for_enlarging(first, steered)
        if not fits_directly(first.operator):
            deblurring = replace(choice.for_deblurring(first, effort), **given)
            return cls(filling, enlarging, deblurring=deblurring)
        if not first.is_direct:
            enlarging, given = replace(enlarging, **given), {}
        if not any(sample.noise.std.any() for sample in samples):
            return cls(replace(filling, **given), enlarging)
        if given.get("l1_steps"):
            tuning = replace(choice.for_impulses(steered), **given)
            return cls(filling, enlarging, choice.Denoising.in_full(tuning))
        return cls(filling, enlarging, choice.for_denoising(samples, filling, effort, given))

    def __call__(self, observation: Observation) -> np.ndarray:
        motion = tracks.follow(observation) if self.deblurring is None else None
        values = stages.filled(observation, self.filling, motion)
        observation = replace(observation, values=values, known=None)
        if self.deblurring is not None:
            return np.ascontiguousarray(stages.deblurred(observation, self.deblurring))
        if self.denoising is not None and observation.noise.std.any():
            smooth = stages.denoised(observation, self.denoising.tuning, motion)
            values = values + self.denoising.strength * (smooth - values)
        if observation.is_direct:
            return values
        return stages.enlarged(replace(observation, values=values), self.enlarging, motion)
