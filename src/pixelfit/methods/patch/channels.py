"""Principal components of the channels, so that what they share is restored once.

Hundreds of bands are taken in groups, so every matrix here is block-diagonal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...observation.model import Observation
from ...observation.noise import Noise
from ...observation.spectrum import band_groups, total_power
from ...runtime.filters import Banded


def detail_covariance(samples: Sequence[Observation]) -> np.ndarray:
    """The (C, C) covariance of differences between nearby pixels."""
    parts = []
    for sample in samples:
        for lines in (sample.values[:, :, ::3], sample.values[..., ::3].swapaxes(2, 3)):
            parts.append((lines[..., 2::3] - lines[..., :-2:3]).reshape(len(lines), -1))
    steps = np.concatenate(parts, axis=1).astype(float)
    covariance = np.zeros((len(steps), len(steps)))
    for bands in band_groups(len(steps)):
        covariance[bands, bands] = steps[bands] @ steps[bands].T / max(steps.shape[1], 1)
    return covariance + (1e-6 * covariance.trace() + 1e-12) * np.eye(len(steps))


@dataclass(frozen=True, eq=False)
class Components:
    matrix: np.ndarray  # components = matrix @ channels
    energies: np.ndarray  # of the detail, falling within each group

    @classmethod
    def of(cls, covariance: np.ndarray, noise: np.ndarray | None = None) -> "Components":
        """Components of the channels, these first scaled to equal noise if that is given."""
        gain, floor = np.ones(len(covariance)), 0.0
        if noise is not None and noise.any():
            gain = noise.max() / np.maximum(noise, 0.05 * noise.max())
            floor = 2 * noise.max() ** 2
        matrix, energies = np.zeros(covariance.shape), np.zeros(len(covariance))
        for bands in band_groups(len(covariance)):
            own = gain[bands]
            values, directions = np.linalg.eigh(covariance[bands, bands] * np.outer(own, own))
            directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
            matrix[bands, bands], energies[bands] = directions.T[::-1] * own, values[::-1]
        return cls(matrix, energies - floor)

    @property
    def matched(self) -> int:
        """How many components are strong enough to tell patches apart."""
        return 1 + int(np.sum(self.energies[1:3] > 0.25 * abs(self.energies[0])))

    def forward(self, values: np.ndarray) -> np.ndarray:
        return _mix(self.matrix, values)

    def backward(self, components: np.ndarray) -> np.ndarray:
        return _mix(self.matrix, components, np.linalg.inv)

    def noise(self, noise: Noise) -> tuple[np.ndarray, np.ndarray | None]:
        """Each component's noise variance, and its relative powers unless the noise is white."""
        variance = _mix(self.matrix, noise.variance, np.square)
        if noise.spectrum is None:
            return variance, None
        weights = self.matrix * np.sqrt(noise.variance.mean(axis=(1, 2, 3)))
        powers = noise.spectrum.mixed(weights)
        own = total_power(powers) + 1e-20
        boost = own / (np.square(weights).sum(axis=1) + 1e-20)
        variance = variance * boost.reshape(-1, 1, 1, 1).astype(np.float32)
        # A component that has no noise has no spectrum either.
        powers = np.where(boost[:, None, None] > 1e-6, powers / own[:, None, None], 1)
        return variance, powers


def _mix(
    matrix: np.ndarray, values: np.ndarray, change: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> np.ndarray:
    """Multiply the channels by the matrix, once each of its blocks has undergone `change`."""
    if len(values) == 1:
        return values
    parts = [
        Banded.from_dense(change(matrix[bands, bands])).along(values[bands], 0)
        for bands in band_groups(len(values))
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
