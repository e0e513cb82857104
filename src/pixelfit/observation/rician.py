"""Magnitudes of complex data with Gaussian noise, whose mean lies above the truth."""

from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True, eq=False)
class Rician:
    """One entry a channel."""

    zero: np.ndarray  # the value of no signal and no noise
    sigma: np.ndarray  # of the real part, and of the imaginary part

    @classmethod
    def of(cls, zero: np.ndarray, means: np.ndarray, variances: np.ndarray) -> "Rician":
        """From the (C, N) means and variances of magnitudes at a sample of places."""
        _, mean, variance = _moments()
        ratios = (means - zero[:, None]) / np.sqrt(variances + 1e-30)
        shares = np.interp(ratios, mean / np.sqrt(variance), variance)
        return cls(zero, np.sqrt(np.median(variances / shares, axis=1)))

    def rescaled(self, gain: np.ndarray, offset: np.ndarray) -> "Rician":
        return Rician(gain * self.zero + offset, gain * self.sigma)

    def truth(self, means: np.ndarray) -> np.ndarray:
        """The (C, Z, Y, X) signal whose magnitudes have these means."""
        signal, mean, _ = _moments()
        zero, sigma = (part.reshape(-1, 1, 1, 1) for part in (self.zero, self.sigma + 1e-20))
        ratios = (means - zero) / sigma
        bias = np.interp(ratios, mean, mean - signal) * mean[-1] / np.maximum(ratios, mean[-1])
        return np.maximum(means - sigma * bias, zero)

    def spreading(self, means: np.ndarray, std: np.ndarray) -> np.ndarray:
        """How many times larger the truth's error is than that of the means: near 0, far more."""
        above = self.truth(means + std) - self.truth(means)
        below = self.truth(means) - self.truth(means - std)
        return np.maximum(np.maximum(above, below) / (std + 1e-30), 1)


@cache
def _moments() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Signals, and the mean and variance of their magnitudes, for a sigma of 1."""
    from scipy.special import i0e, i1e

    signal = np.linspace(0, 20, 401)
    x = np.square(signal) / 4
    mean = np.sqrt(np.pi / 2) * ((1 + 2 * x) * i0e(x) + 2 * x * i1e(x))
    return signal, mean, 2 + np.square(signal) - np.square(mean)
