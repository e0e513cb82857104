"""Noise that a known blur gives away: at the frequencies that it stops, nothing else is left."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...observation.blur import Blur
from ...observation.model import Observation
from ...observation.noise import NoiseModel
from ...runtime.filters import dilated

_BAND = (3e-4, 3e-3)  # of the blur's gain: just past what deconvolution brings back
_LEAK = 3  # frequencies over which the window spreads each one
_FEWEST = 200
_SIDE = 256


def with_stopped_noise(
    model: NoiseModel, observations: Sequence[Observation], steps: np.ndarray
) -> NoiseModel:
    """The model, with a wider margin if the stop band holds more noise than it allows for.

    Each channel's values were rounded to whole `steps`, or not at all if those are 0.
    """
    if model.curves is None:  # texture may hide the rounding, and deconvolution would bring it out
        model = replace(model, std=np.maximum(model.std, steps / np.sqrt(12)))
    powers = np.concatenate([_stopped_powers(each) for each in observations])
    if len(powers) < _FEWEST or not model.std.any():
        return model
    excess = float(np.sqrt(powers.mean() / np.mean(model.std**2)))
    # Noise that rises towards this band, as that of a smooth JPEG does, is stronger still below it.
    margin = excess * float(np.interp(excess, (1.25, 1.7), (1, 2.2)))
    return replace(model, margin=max(model.margin, margin)) if excess > 1.25 else model


def _stopped_powers(observation: Observation) -> np.ndarray:
    """The variance at each frequency of the band, in a part of the middle plane."""
    blur = next(step for step in observation.operator.steps if isinstance(step, Blur))
    part = np.s_[:, observation.values.shape[1] // 2, :_SIDE, :_SIDE]
    planes, psf = observation.values[part], blur.psf.sum(axis=0)
    has_gaps = observation.known is not None and not observation.known[part].all()
    if has_gaps or np.less(planes.shape[1:], np.maximum(psf.shape, 32)).any():
        return np.zeros(0)
    gain = np.abs(np.fft.fftshift(np.fft.fft2(psf, planes.shape[1:])))
    gain, window = dilated(gain, (_LEAK, _LEAK)), np.outer(*map(np.hanning, planes.shape[1:]))
    spectrum = np.fft.fft2((planes - planes.mean(axis=(1, 2), keepdims=True)) * window)
    power = np.fft.fftshift(np.square(np.abs(spectrum)).mean(axis=0)) / np.sum(window**2)
    return power[(gain > _BAND[0]) & (gain < _BAND[1])]
