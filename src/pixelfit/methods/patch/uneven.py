"""Noise that differs sharply between neighbours, where a group assumes one level for a patch."""

from dataclasses import replace

import numpy as np

from ...observation.gaps import smooth_guess
from ...observation.model import Observation
from ...runtime.filters import gaussian_blur

_NEIGHBOURS = (2.0, 2.0)
_LOUD = 2.5  # times the neighbours' standard deviation


def without_loud_pixels(observation: Observation) -> Observation:
    """A pixel far noisier than its neighbours is a gap, unless it stands out even so."""
    std, values = observation.noise.std, observation.values
    if std[0].size == 1 or std.max() <= _LOUD * std.min():
        return observation
    usual = np.exp(gaussian_blur(np.log(std + np.float32(0.02 * std.mean())), _NEIGHBOURS))
    if not (loud := std > _LOUD * usual).any():
        return observation
    given = np.ones(std.shape, bool) if observation.known is None else observation.known
    guess = smooth_guess(values, given & ~loud)
    loud &= np.abs(values - guess) < 4 * std
    noise = replace(observation.noise, std=np.where(loud, usual, std))
    return replace(
        observation, values=np.where(loud, guess, values), known=given & ~loud, noise=noise
    )


def sparing_quiet_pixels(smooth: np.ndarray, values: np.ndarray, std: np.ndarray) -> np.ndarray:
    """A pixel far quieter than its neighbours was smoothed for their noise, so gets some back."""
    if std[0].size == 1 or std.max() <= 2 * std.min():
        return smooth
    variance = np.square(std) + np.float32(1e-12)
    excess = np.maximum(gaussian_blur(variance, (3.0, 3.0)) - 2 * variance, 0)
    return values + (smooth - values) * (variance / (variance + np.float32(0.2) * excess))
