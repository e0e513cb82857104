"""Principal components of the channels, so that what they share is restored once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...observation.model import Observation
from ...observation.noise import Noise
from ...observation.spectrum import total_power
from ...runtime.filters import Banded


def detail_covariance(samples: Sequence[Observation]) -> np.ndarray:
    """The (C, C) covariance of differences between nearby pixels."""
    parts = []
    for sample in samples:
        for lines in (sample.values[:, :, ::3], sample.values[..., ::3].swapaxes(2, 3)):
            parts.append((lines[..., 2::3] - lines[..., :-2:3]).reshape(len(lines), -1))
    steps = np.concatenate(parts, axis=1).astype(float)
    covariance = np.einsum("ai,bi->ab", steps, steps) / max(steps.shape[1], 1)
    return covariance + (1e-6 * covariance.trace() + 1e-12) * np.eye(len(steps))


@dataclass(frozen=True, eq=False)
class Components:
    matrix: np.ndarray  # components = matrix @ channels
    energies: np.ndarray  # of the detail, falling

    @classmethod
    def of(cls, covariance: np.ndarray, noise: np.ndarray | None = None) -> "Components":
        """Components of the channels, these first scaled to equal noise if that is given."""
        gain, floor = np.ones(len(covariance)), 0.0
        if noise is not None and noise.any():
            gain = noise.max() / np.maximum(noise, 0.05 * noise.max())
            floor = 2 * noise.max() ** 2
        energies, directions = np.linalg.eigh(covariance * np.outer(gain, gain))
        directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
        return cls(directions.T[::-1] * gain, energies[::-1] - floor)

    @property
    def matched(self) -> int:
        """How many components are strong enough to tell patches apart."""
        return 1 + int(np.sum(self.energies[1:3] > 0.25 * abs(self.energies[0])))

    def forward(self, values: np.ndarray) -> np.ndarray:
        return _mix(self.matrix, values)

    def backward(self, components: np.ndarray) -> np.ndarray:
        return _mix(np.linalg.inv(self.matrix), components)

    def noise(self, noise: Noise) -> tuple[np.ndarray, np.ndarray | None]:
        """Each component's noise variance, and its relative powers unless the noise is white."""
        variance = _mix(self.matrix**2, noise.variance)
        if noise.spectrum is None:
            return variance, None
        weights = self.matrix * np.sqrt(noise.variance.mean(axis=(1, 2, 3)))
        powers = noise.spectrum.mixed(weights)
        own = total_power(powers) + 1e-20
        boost = own / (np.square(weights).sum(axis=1) + 1e-20)
        variance = variance * boost.reshape(-1, 1, 1, 1).astype(np.float32)
        return variance, powers / own[:, None, None]


def _mix(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values if len(values) == 1 else Banded.from_dense(matrix).along(values, 0)
