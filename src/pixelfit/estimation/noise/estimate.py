"""Estimating a noise model from the noisy data alone."""

from collections.abc import Sequence

import numpy as np

from ...observation.model import SPREAD, Observation
from ...observation.noise import Curve, NoiseModel
from .blocks import FREQUENCY, Blocks
from .correlated import correlated_noise
from .flat_blocks import Bins, fit_curve, half_powers
from .jpeg import jpeg_damage

_MOST_COLOURS = 4
_STRAYS = 1 / 3
_MIDDLE = (FREQUENCY >= 4) & (FREQUENCY < 8)
_FINE = FREQUENCY >= 8


def estimate_noise_model(observations: Sequence[Observation]) -> NoiseModel:
    """The noise of the image that these windows were cut from."""
    blocks = Blocks.of(observations)
    curves = [_white_curve(blocks, channel) for channel in range(len(blocks.means))]
    model = NoiseModel.of(curves, list(blocks.means))
    if len(curves) > _MOST_COLOURS:
        return model
    # The white estimate also sees a part of the other kinds, so they need not exceed it.
    for other, share in ((correlated_noise(blocks), 0.6), (jpeg_damage(observations), 1)):
        if other is not None and np.sum(other.std**2) > share * np.sum(model.std**2):
            model = other
    return model


def _white_curve(blocks: Blocks, channel: int) -> Curve:
    """The variance of a channel's white noise: the finest detail of its flattest blocks."""
    usable = blocks.usable[channel]
    if not usable.any():
        return Curve.constant(0)
    power = np.square(blocks.coefficients[channel].compress(usable, axis=1))
    means, clipped = blocks.means[channel, usable], blocks.clipped[channel, usable]
    # The share of Gaussian noise's variance that is left after clipping.
    left = np.maximum(1 - clipped, 0.02) ** 1.55
    bins = Bins.of(means, half_powers(power, 1 / (1 + FREQUENCY)) / left, blocks.overlap)
    middles, fines = half_powers(power, _MIDDLE), half_powers(power, _FINE)
    middle, fine, signals = bins.mean(middles), bins.mean(fines), bins.mean(means)
    rounding = (1e-6 * (np.abs(signals) + SPREAD)) ** 2
    if np.median(fine / rounding) < 1:
        return Curve.constant(0)

    # Texture fades towards the finest frequencies, at a rate that the busier blocks show.
    chance = np.sqrt(2 * blocks.overlap / (_FINE.sum() * bins.counts))
    more_middle = bins.typical(middles, 0.5, 0.9) - middle
    more_fine = bins.typical(fines, 0.5, 0.9) - fine
    fading = np.clip(more_fine / np.maximum(more_middle, rounding), 0, 0.4)
    excess = np.maximum(middle - fine * (1 + 1.5 * chance), 0)
    # Where all blocks are alike, only a spectrum that is still falling at its end gives it away.
    fall = (fine - bins.mean(half_powers(power, FREQUENCY >= 10))) - 1.5 * chance * fine
    texture = np.maximum(excess * fading / (1 - fading), np.minimum(3 * fall, excess / 2))
    # A few blocks may well include no flat one.
    scarcity = min(2 * blocks.overlap / bins.counts.sum(), 0.6)
    texture = np.minimum(texture + scarcity * np.clip(excess - fine / 2, 0, fine), fine)
    variances = fine - texture
    rise = bins.typical(fines, 0.15, 0.35) / bins.typical(fines, 0, 0.12)
    doubt = texture + 0.2 * np.minimum(excess, fine) + np.clip(rise - 1 - 2 * chance, 0, 1) * fine
    errors = np.hypot(np.hypot(chance, 0.03) * fine, doubt) + rounding

    unclipped = bins.mean(left)
    if unclipped.min() < 0.9 and unclipped.max() > 0.97:
        curve = fit_curve(signals, variances / unclipped, errors / unclipped**2, _STRAYS)
        if not curve.varies:
            return curve
    return fit_curve(signals, variances, errors, _STRAYS)
