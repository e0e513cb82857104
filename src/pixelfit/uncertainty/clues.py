"""What a pixel's surroundings, up to 10 pixels away, say about its error."""

from functools import cached_property

import numpy as np

from ..observation.model import Observation
from ..runtime.filters import gaussian_blur
from .regression import Clues

_NEAR, _WIDE = 1.0, 3.0
_TINY = 1e-6  # a variance, in normalised units, below any real one


def predicted(observation: Observation, estimate: np.ndarray) -> np.ndarray:
    """What would have been observed, without noise, if the estimate were the truth."""
    if observation.blur is None:
        return observation.sampling.forward(estimate)
    return observation.blur.forward(observation.blur.extend(estimate))


def local_mean(values: np.ndarray, observation: Observation, sigma: float) -> np.ndarray:
    """Frames are kept apart, and tiles of volumes have thin margins along Z."""
    along_z = 0.0 if observation.temporal else min(sigma, _NEAR)
    return gaussian_blur(values, (along_z, sigma, sigma))


class Surroundings:
    """Local measures of one estimate, on its own grid."""

    def __init__(self, observation: Observation, estimate: np.ndarray) -> None:
        self.observation, self.estimate = observation, estimate
        self.slope, self.bend = _roughness(estimate, observation.temporal)
        self.near_slope, self.near_bend = self._mean(self.slope), self._mean(self.bend)
        self.noise = self._enlarged(np.square(observation.noise.std))

    @cached_property
    def known(self) -> np.ndarray:
        assert self.observation.known is not None
        return self._enlarged(self.observation.known)

    def of_measured(self) -> Clues:
        """Clues to the error that noise, blur and sampling leave."""
        observation, noise = self.observation, self.noise
        misfit = np.square(observation.values - predicted(observation, self.estimate))
        density = np.ones((1, 1, 1, 1), np.float32)
        if observation.known is not None:
            misfit = np.where(observation.known, misfit, np.square(observation.noise.std))
            density = self._mean(self.known.astype(np.float32))
        misfit = self._enlarged(local_mean(misfit, observation, 1.5))
        slope, bend = self.near_slope, self.near_bend
        if observation.sampling.is_identity and observation.blur is None:
            guess = noise * (0.03 + 0.4 * slope / (slope + noise + _TINY)) + _TINY
        else:
            guess = 0.1 * noise + 0.03 * slope + 0.3 * bend + _TINY
        floor = 0.003 * noise + 0.01 * guess
        energies = [slope, bend, self._mean(self.slope, _WIDE), self._mean(self.bend, _WIDE)]
        energies += [self.bend + 0.3 * bend, misfit + noise, noise]
        guess = np.log(guess)
        features = [np.log(energy + floor) - guess for energy in energies]
        return Clues(guess, [*features, guess, density, _phase(observation)])

    def of_gaps(self, typical: np.ndarray) -> Clues:
        """Clues to the error inside gaps. `typical` is each channel's usual squared slope."""
        known = self.known.astype(np.float32)
        close, middle, wide = (self._mean(known, sigma) for sigma in (0.7, 1.5, _WIDE))
        # Like a kriging variance: 1 for a lone missing pixel, rising with the distance from data.
        remoteness = -np.log(1.2 * close + 0.17 * middle + 0.06 * wide + 0.004)
        # A fill is smoother than the truth, so contrast is read where there are data.
        trace = np.float32(0.002)
        weight = 1 / (wide + trace)
        slope = (self._mean(known * self.slope, _WIDE) + trace * typical) * weight
        bend = (self._mean(known * self.bend, _WIDE) + trace * typical) * weight
        contrast = 0.5 * (slope + self.near_slope) + 0.01 * typical + 0.1 * self.noise + _TINY
        floor, contrast = 0.01 * contrast, np.log(contrast)
        energies = [self.near_slope, self.near_bend, slope, bend, typical]
        features = [np.log(energy + floor) - contrast for energy in energies]
        guess = contrast + 0.7 * remoteness - np.float32(1.2)
        return Clues(guess, [*features, remoteness, np.minimum(remoteness, 2), wide])

    def _mean(self, values: np.ndarray, sigma: float = _NEAR) -> np.ndarray:
        return local_mean(values, self.observation, sigma)

    def _enlarged(self, values: np.ndarray) -> np.ndarray:
        return values if values[0].size == 1 else self.observation.sampling.replicate(values)


def _roughness(image: np.ndarray, temporal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Squared first and second differences, summed over the spatial axes."""
    slope, bend = np.zeros_like(image), np.zeros_like(image)
    for axis in (2, 3) if temporal else (1, 2, 3):
        if image.shape[axis] > 1:
            line, slopes, bends = (np.moveaxis(part, axis, 0) for part in (image, slope, bend))
            steps = line[1:] - line[:-1]
            bends[1:-1] += np.square(steps[1:] - steps[:-1])
            steps *= steps
            slopes[1:] += steps
            slopes[:-1] += steps
    slope *= 0.5
    return slope, bend


def _phase(observation: Observation) -> np.ndarray:
    """How far each output pixel lies from the nearest sample."""
    axes = observation.sampling.axes
    offsets = [a.positions - a.nearest if a.scale != 1 else np.zeros(1) for a in axes]
    squares = sum(np.ix_(*(np.square(offset, dtype=np.float32) for offset in offsets)))
    return np.log(squares + np.float32(0.01))[None]
