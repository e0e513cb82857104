"""Noise that a known blur gives away: at the frequencies that it stops, nothing else is left."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ...observation.blur import Blur
from ...observation.model import Observation
from ...observation.noise import NoiseModel
from ...runtime.filters import dilated

_BAND = (3e-4, 3e-3)  # of the blur's gain: just past what deconvolution brings back
_LEAK = 3  # frequencies over which the window spreads each one
_FEWEST = 100  # frequencies in a block
_SIDE, _BLOCKS = 256, 3  # along each axis


def with_stopped_noise(
    model: NoiseModel, observations: Sequence[Observation], steps: np.ndarray
) -> NoiseModel:
    """The model, with a wider margin if the stop band holds more noise than it allows for.

    Each channel's values were rounded to whole `steps`, or not at all if those are 0.
    """
    if model.curves is None:  # texture may hide the rounding, and deconvolution would bring it out
        model = replace(model, std=np.maximum(model.std, steps / np.sqrt(12)))
    ratios = [ratio for each in observations for ratio in _stopped_ratios(each, model)]
    if not ratios:
        return model
    excess = float(np.sqrt(np.median(ratios)))  # a bright star's own noise is in few blocks
    # Noise that rises towards this band, as that of a smooth JPEG does, is stronger still below it.
    margin = excess * float(np.interp(excess, (1.25, 1.7), (1, 2.2)))
    return replace(model, margin=max(model.margin, margin)) if excess > 1.25 else model


def _stopped_ratios(observation: Observation, model: NoiseModel) -> list[float]:
    """The variance in the band over the model's, in blocks of the middle plane."""
    blur = Blur.within(observation.operator)
    assert blur is not None
    psf = blur.enlarged(np.divide(1, observation.sampling.scales)).psf.sum(axis=0)
    values, known = observation.values, observation.known
    shape = np.minimum(np.maximum(np.array(values.shape[2:]) // _BLOCKS, 96), _SIDE)
    shape = np.minimum(shape, values.shape[2:])
    if not model.std.any() or np.less(shape, np.maximum(psf.shape, 32)).any():
        return []
    gain = dilated(np.abs(np.fft.fftshift(np.fft.fft2(psf, shape))), (_LEAK, _LEAK))
    band = np.fft.ifftshift((gain > _BAND[0]) & (gain < _BAND[1]))
    starts = (np.linspace(0, room, _BLOCKS).astype(int) for room in values.shape[2:] - shape)
    ratios, window = [], np.outer(*map(np.hanning, shape))
    for top, left in set(product(*starts)):
        part = np.s_[:, values.shape[1] // 2, top : top + shape[0], left : left + shape[1]]
        if band.sum() >= _FEWEST and (known is None or known[part].all()):
            block = values[part]
            spectrum = np.fft.fft2((block - block.mean(axis=(1, 2), keepdims=True)) * window)
            expected = [model.curve(channel)(own) * window**2 for channel, own in enumerate(block)]
            ratios.append(
                np.square(np.abs(spectrum[:, band])).mean(axis=1).sum() / np.sum(expected)
            )
    return ratios
