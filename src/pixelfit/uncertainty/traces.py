"""Detail that the estimate lacks, by the traces that it leaves in the residual.

A rehearsal cannot teach this: its truth is made from the estimate, so lacks the same things.
Each function takes the (C, Z, Y, X) residual in units of the noise, and gives a variance in those.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..observation.bands import noise_in_band, noise_power
from ..observation.blur import Blur
from ..observation.model import Observation
from ..runtime.filters import gaussian_blur

_BLOCK, _STEP = 24, 12
_STRIPE, _SPOT = 6.7, 5.0  # so many times the noise's power are seldom chance


def lost_stripes(residual: np.ndarray, observation: Observation) -> np.ndarray:
    """Stripes too faint for any one pixel to show are a peak in the spectrum of a block."""
    from scipy.fft import rfft2

    down, across = np.fft.fftfreq(_BLOCK), np.fft.rfftfreq(_BLOCK)
    passed = _passed(observation, down, across)
    # What a blur hardly passes stands for much, so there a peak must be the rarer by chance.
    gain = 1 / (passed + 1e-3)
    chance = (_STRIPE + np.log(gain)) * noise_power(observation.noise, down, across)[:, None, None]
    worth = 3 * gain / gain.size  # a peak is only the top of what was lost

    plane, margin = residual.shape[2:], (_BLOCK - _STEP) // 2
    padded = np.pad(residual, [(0, 0), (0, 0), *((margin, margin + -n % _STEP) for n in plane)])
    taper = np.sin(np.pi * (np.arange(_BLOCK) + 0.5) / _BLOCK).astype(np.float32)
    taper = np.outer(taper, taper) / (taper @ taper)
    blocks = sliding_window_view(padded, (_BLOCK, _BLOCK), (2, 3))[:, :, ::_STEP, ::_STEP]
    lost = np.empty(blocks.shape[:4], np.float32)
    for row in range(blocks.shape[2]):
        power = np.square(np.abs(rfft2(blocks[:, :, row] * taper)))
        lost[:, :, row] = np.einsum("...yx,yx", np.maximum(power - chance, 0), worth)
    lost = lost.repeat(_STEP, 2).repeat(_STEP, 3)[..., : plane[0], : plane[1]]
    return gaussian_blur(lost, (_STEP / 4, _STEP / 4))


def lost_spots(residual: np.ndarray, observation: Observation) -> np.ndarray:
    """Spots too faint to be believed still make the residual smoother than noise is."""
    lost = np.zeros_like(residual)
    for width in (1.2, 2.4):
        fine, coarse = (0, width, width), (0, 3 * width, 3 * width)
        band = gaussian_blur(residual, fine) - gaussian_blur(residual, coarse)
        chance = _SPOT * noise_in_band(observation.noise, fine, coarse)
        lost += np.maximum(np.square(band) - chance, 0)
    return 2 * gaussian_blur(lost, (1.0, 1.0))


def _passed(observation: Observation, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The share of the power at these frequencies that any blur lets through."""
    passed = np.ones((len(down), len(across)), np.float32)
    for step in observation.operator.steps:
        if isinstance(step, Blur):
            rows, columns = (
                np.exp(2j * np.pi * np.outer(frequencies, np.arange(length)))
                for frequencies, length in zip((down, across), step.psf.shape[1:], strict=True)
            )
            passed *= np.square(np.abs(rows @ step.psf.sum(axis=0) @ columns.T))
    return passed
