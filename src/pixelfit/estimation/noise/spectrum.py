"""From the power of noise at each frequency to its correlation in space."""

import numpy as np

from .blocks import SIDE

_REACH = 4  # of the filter that makes the noise; its correlation reaches twice as far


def autocovariance(components: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The (C, C, 2R + 1, 2R + 1) covariance of noise that mixes K independent components.

    Column k of `components` (C, K) is a colour, and `powers[k]` its power at the 8 x 8 cosines.
    Each component is white noise through a small filter, so every patch's covariance is valid.
    """
    amplitudes = np.sqrt(np.pad(powers.reshape(-1, SIDE, SIDE), [(0, 0), (0, 1), (0, 1)], "edge"))
    filters = np.fft.irfft2(np.concatenate([amplitudes, amplitudes[:, -2:0:-1]], axis=1))
    filters = np.roll(filters, (_REACH, _REACH), (1, 2))[:, : 2 * _REACH + 1, : 2 * _REACH + 1]
    size = (4 * _REACH + 1,) * 2
    lags = np.fft.irfft2(np.abs(np.fft.rfft2(filters, size)) ** 2, size)
    return np.einsum("ak,bk,kyx->abyx", components, components, np.fft.fftshift(lags, (1, 2)))


def standardised(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's variance, and the correlation."""
    middle = covariance.shape[-1] // 2
    variances = covariance[:, :, middle, middle].diagonal()
    scale = np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0)
    correlation = covariance * np.outer(scale, scale)[..., None, None]
    np.fill_diagonal(correlation[:, :, middle, middle], 1)
    return variances, correlation.astype(np.float32)
