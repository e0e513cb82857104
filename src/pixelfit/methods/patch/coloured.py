"""Noise with a spectrum, made white so that the engine can remove it.

Matching then finds patches that are alike in the scene, not in their blotches of noise.
"""

from collections.abc import Callable

import numpy as np

from ...observation.noise import Noise
from ...observation.spectrum import STEPS, total_power

# Denoises (C, Z, Y, X) values, given the variance of their white noise.
Shrink = Callable[[np.ndarray, np.ndarray], np.ndarray]

_WHITE_SHARE = 0.08  # added to the spectrum, whose finest frequencies may hold nothing
_WHITE_BY_MARGIN = 20.0  # what flat blocks do not show of a camera's noise is its finest part
_MOST_MARGIN = 0.25
_LOUDER = 0.15  # whitening leaves some of the noise alike in neighbours
_SMALLEST = 32  # pixels along a side that is worth halving
_HALVED_VARIANCE = 0.75  # told at half size, where a group finds fewer patches that are alike
_HANDOVER = (0.0, 0.5)  # of the halved image's frequencies, from which the full one takes over


def whitened(
    shrink: Shrink, values: np.ndarray, variance: np.ndarray, powers: np.ndarray, noise: Noise
) -> np.ndarray:
    """Run `shrink` on values whose noise has (C, STEPS + 1, STEPS + 1) relative `powers`.

    Noise that is wider than a patch stays in its group's mean, so the lowest frequencies come from
    a second run at half size.
    """
    from scipy import fft

    slices = noise.spectrum.slices if noise.spectrum else 0.0
    axes = (1, 2, 3) if slices else (2, 3)

    def cleaned(cosines: np.ndarray, variance: np.ndarray) -> np.ndarray:
        white = fft.idctn(cosines, axes=axes, norm="ortho")
        return fft.dctn(shrink(white, variance), axes=axes, norm="ortho")

    # From 0 for white noise, which needs none of what follows, towards 1.
    depth = np.minimum(2 * (1 - np.exp(total_power(np.log(powers + 1e-9)))), 1).clip(0)
    depth = depth[:, None, None]
    white = depth * (
        _WHITE_SHARE + _WHITE_BY_MARGIN * np.clip(noise.margin - 1.01, 0, _MOST_MARGIN)
    )
    powers = (powers + white) * (1 + _LOUDER * depth) / (1 + white) ** 0.4
    colouring = _amplitudes(powers, slices, values.shape[1:])
    cosines = fft.dctn(values, axes=axes, norm="ortho") / colouring
    clean = cleaned(cosines, variance)
    if min(values.shape[2:]) >= _SMALLEST and depth.max() > 0.2:
        rows, columns = ((length + 1) // 2 for length in values.shape[2:])
        low = np.s_[..., :rows, :columns]
        coarse = cleaned(
            cosines[low], variance[..., ::2, ::2] * np.float32(_HALVED_VARIANCE / noise.margin**3)
        )
        radius = np.hypot(np.arange(rows)[:, None] / rows, np.arange(columns) / columns)
        share = np.interp(radius, _HANDOVER, (1, 0)) * np.interp(depth.max(), (0.2, 0.5), (0, 1))
        clean[low] += share * (coarse - clean[low])
    return fft.idctn(clean * colouring, axes=axes, norm="ortho")


def _amplitudes(powers: np.ndarray, slices: float, shape: tuple[int, ...]) -> np.ndarray:
    """The size of the noise in each cosine of a (Z, Y, X) shape."""
    down, across = (_interpolation(length) for length in shape[1:])
    logs = np.log(powers + 1e-3).astype(np.float32) / 2
    amplitudes = np.exp(down @ logs @ across.T)[:, None]
    if not slices:
        return amplitudes
    turns = np.cos(np.pi * np.arange(shape[0], dtype=np.float32) / shape[0])[:, None, None]
    return amplitudes * np.sqrt(1 + np.float32(0.95 * slices) * turns)


def _interpolation(length: int) -> np.ndarray:
    """From a spectrum's frequencies to those of a line's cosines."""
    at = STEPS * np.arange(length) / length
    return np.maximum(1 - np.abs(at[:, None] - np.arange(STEPS + 1)), 0).astype(np.float32)
