"""How much noise lies between two widths of Gaussian blur."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .noise import Noise
from .spectrum import STEPS

Sigmas = Sequence[float]  # along Z, Y and X

_ALONG_Z, _IN_PLANE = np.linspace(0, 0.5, 9), np.linspace(0, 0.5, 65)  # cycles a pixel


def bell(sigma: float, offsets: np.ndarray) -> np.ndarray:
    """A Gaussian with a peak of 1; with no width, 0 everywhere else."""
    return np.exp(-0.5 * np.square(offsets / max(sigma, 1e-3)))


def noise_in_band(noise: Noise, fine: Sigmas, coarse: Sigmas | None = None) -> np.ndarray:
    """The share of the variance that is in `blur(fine) - blur(coarse)`; it broadcasts as `std`."""
    slices = 0 if noise.spectrum is None else noise.spectrum.slices
    passed = np.square(_gain(*fine) - (0 if coarse is None else _gain(*coarse)))
    passed = _mean(passed * np.maximum(1 + 2 * slices * np.cos(2 * np.pi * _ALONG_Z), 0))
    share = _mean(_mean(passed * noise_power(noise, _IN_PLANE, _IN_PLANE)))
    return share.astype(np.float32).reshape(-1, 1, 1, 1)


def noise_power(noise: Noise, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The power over that of white noise, at frequencies in cycles a pixel: (C or 1, Y, X)."""
    if (spectrum := noise.spectrum) is None:
        return np.ones((1, len(down), len(across)), np.float32)
    rows, columns = (
        np.maximum(1 - np.abs(2 * STEPS * np.abs(each)[:, None] - np.arange(STEPS + 1)), 0)
        for each in (down, across)
    )
    return (rows @ spectrum.mixed(np.eye(len(spectrum.colours))) @ columns.T).astype(np.float32)


@lru_cache(maxsize=32)
def _gain(*sigmas: float) -> np.ndarray:
    offsets = np.arange(-40, 41)
    deep, down, across = (
        np.average(np.cos(2 * np.pi * np.outer(each, offsets)), 1, bell(sigma, offsets))
        for each, sigma in zip((_ALONG_Z, _IN_PLANE, _IN_PLANE), sigmas, strict=True)
    )
    return np.multiply.outer(np.outer(down, across), deep)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over a last axis of frequencies that includes both ends."""
    return np.trapezoid(values, dx=1 / (values.shape[-1] - 1))
