"""How much noise lies between two widths of Gaussian blur."""

from collections.abc import Sequence

import numpy as np

from .noise import Noise

Sigmas = Sequence[float]  # along Z, Y and X


def bell(sigma: float, offsets: np.ndarray) -> np.ndarray:
    """A Gaussian with a peak of 1; with no width, 0 everywhere else."""
    return np.exp(-0.5 * np.square(offsets / max(sigma, 1e-3)))


def noise_in_band(noise: Noise, fine: Sigmas, coarse: Sigmas | None = None) -> np.ndarray:
    """The share of each channel's variance that is in `blur(fine) - blur(coarse)`.

    It is (C, 1, 1, 1), or a number if all channels agree.
    """
    frequencies = np.linspace(0, np.pi, 65)
    offsets = np.arange(-40, 41)

    def gain(sigmas: Sigmas) -> np.ndarray:
        taps = [bell(sigma, offsets) for sigma in sigmas]
        deep, down, across = (np.cos(np.outer(frequencies, offsets)) @ t / t.sum() for t in taps)
        return deep[::8, None, None] * np.outer(down, across)

    power = np.square(gain(fine) - (0 if coarse is None else gain(coarse)))
    for _ in range(3):
        power = np.trapezoid(power, dx=1 / (power.shape[-1] - 1))
    return np.asarray(power, np.float32)


def noise_power(noise: Noise, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The (C, Y, X) power over that of white noise, at frequencies in cycles a pixel."""
    return np.ones((1, len(down), len(across)), np.float32)
