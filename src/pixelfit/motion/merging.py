"""The return to the data where several frames' samples overlap, for bursts and for video.

Samples then outnumber pixels, so conjugate gradients seek the scene, not a multiplier for each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..observation.model import Observation
from ..observation.operator import Operator
from ..observation.sampling import Sampling
from ..runtime.filters import gaussian_blur


@dataclass(frozen=True, eq=False)
class Burst:
    """N frames' samples of one scene."""

    observation: Observation  # its Z counts the frames, and its operator has a `Warp`
    sampling: Sampling  # of the first frame
    start: np.ndarray  # a rough result

    @cached_property
    def weights(self) -> np.ndarray:
        return self.observation.measured / self.observation.noise.variance

    @cached_property
    def precision(self) -> np.ndarray:
        """Of the scene's lowest frequencies, at each of its pixels."""
        precision = gaussian_blur(self.observation.operator.adjoint(self.weights), (1.5, 1.5))
        return np.maximum(precision, np.float32(1e-3 * np.median(precision[..., ::4, ::4]) + 1e-12))


class Merging:
    """Brings scenes back to weighted samples. Each solve goes on from the one before."""

    def __init__(
        self, operator: Operator, samples: np.ndarray, weights: np.ndarray, start: np.ndarray
    ) -> None:
        self.operator, self.weights, self.scene = operator, weights, start
        self._misfit = samples - operator.forward(start) if start.any() else samples

    def __call__(self, estimate: Any, precision: Any, steps: int, stiffness: Any = 0) -> np.ndarray:
        """Towards the x of least sum(precision (x - estimate)^2) + sum(weights (samples - A x)^2).

        `stiffness` is roughly the precision that the samples give each pixel; it speeds the solve.
        """
        operator, weights = self.operator, self.weights
        scaling, direction, energy = 1 / (precision + stiffness), np.float32(0), 1.0
        for _ in range(steps):
            slope = operator.adjoint(weights * self._misfit) + precision * (estimate - self.scene)
            guess, previous = scaling * slope, energy
            if not (energy := _dot(guess, slope)) > 0:
                break
            direction = guess + energy / previous * direction
            seen = operator.forward(direction)
            step = energy / (_dot(seen, weights * seen) + _dot(direction, precision * direction))
            self.scene, self._misfit = self.scene + step * direction, self._misfit - step * seen
        return self.scene


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.einsum("czyx,czyx->czy", a, b).sum())
