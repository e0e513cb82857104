"""The patch method on a burst: a return to all frames' samples and a pass of groups take turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...motion.merging import Burst, Merging
from ...observation.model import Observation
from ...observation.operator import IDENTITY, Operator
from ...runtime.filters import gaussian_blur
from ..base import Effort, Restorer
from .channels import Components, detail_covariance
from .engine import Guide, iterate
from .method import Patch
from .recipes import RECIPES, Ensemble
from .regressions import Shrinkage

# The share of the samples' precision at the lowest frequencies that is left for typical detail.
_FOR_DETAIL = np.float32(0.3)
_CONTRAST_WINDOW = _LEVEL_WINDOW = (8.0, 8.0)


@dataclass(frozen=True, eq=False)
class Stacker:
    """With nothing to sharpen, the frames' weighted mean holds all that they say."""

    denoise: Restorer

    @classmethod
    def fit(cls, samples: Sequence[Burst], effort: Effort) -> "Stacker":
        return cls(Patch().fit(list(map(_stacked, samples)), effort))

    def __call__(self, burst: Burst) -> np.ndarray:
        stacked = _stacked(burst)
        smooth = self.denoise(stacked)
        # Photons raise the noise where they fall, so denoising takes a little light with it.
        return smooth + gaussian_blur(stacked.values - smooth, _LEVEL_WINDOW)


def _stacked(burst: Burst) -> Observation:
    observation, precision = burst.observation, burst.precision
    merging = Merging(observation.operator, observation.values, burst.weights, burst.start)
    mean = merging(burst.start, np.float32(0.03) * precision, 2, precision)
    noise = replace(observation.noise, std=precision**-0.5)
    return Observation(mean, None, IDENTITY, noise)


@dataclass(frozen=True, eq=False)
class Fuser:
    schedules: Ensemble
    components: Components

    @classmethod
    def fit(cls, samples: Sequence[Burst], effort: Effort) -> "Fuser":
        starts = [replace(each.observation, values=each.start) for each in samples]
        return cls(RECIPES[effort].burst, Components.of(detail_covariance(starts)))

    def __call__(self, burst: Burst) -> np.ndarray:
        observation, components = burst.observation, self.components
        operator, steps = observation.operator, 6 if any(observation.operator.margin) else 2
        precision = np.einsum(
            "jc,c...->j...",
            components.matrix**2,
            burst.precision,
            dtype=np.float32,
            casting="same_kind",
        )
        start = components.forward(operator.extend(burst.start))
        merging = Merging(
            operator @ _Channels(components), observation.values, burst.weights, start
        )
        start = merging(start, _FOR_DETAIL / 2 * precision, steps, _FOR_DETAIL * precision)
        # The error lies between the noise and the local contrast; an empirical rule.
        contrast = gaussian_blur(_squared_slopes(start), _CONTRAST_WINDOW) + 1 / precision
        error, firmness = np.sqrt(contrast / precision), precision**0.575 / contrast**0.425

        def return_to_data(scene: np.ndarray, keep: float) -> np.ndarray:
            return merging(scene, firmness / np.float32(keep), steps, _FOR_DETAIL * precision)

        guide = Guide(components.matched)
        scene = iterate(start, self.schedules, return_to_data, Shrinkage(error), guide)
        # Faint texture goes back, the more so the fewer passes there were to tell it from noise.
        scene = return_to_data(scene, 1.2 / self.schedules[0].passes)
        return components.backward(operator.trim(scene))


@dataclass(frozen=True, eq=False)
class _Channels(Operator):
    """From orthonormal components to channels."""

    components: Components

    def forward(self, scene: np.ndarray) -> np.ndarray:
        return self.components.backward(scene)

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return self.components.forward(samples)


def _squared_slopes(scene: np.ndarray) -> np.ndarray:
    edged = np.pad(scene, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    down, across = (
        edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1],
        edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2],
    )
    return (down * down + across * across) / 4
