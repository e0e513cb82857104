"""Make a draw agree with the data, at each scale where those are surer than the estimate.

There the draw takes the data plus fresh noise. So a wide mean, or the flux of a spot, has the
data's own error and none of the estimate's bias.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..observation.bands import noise_in_band
from ..observation.inversion import Inversion
from ..observation.model import Observation
from ..runtime.filters import dilated
from .clues import local_mean

_WIDTHS = (1.2, 2.5, 6.0)  # of the blurs between the bands; the widest band is always taken
# Half of a band is taken where the estimate's variance is so many times that of the noise in this
# band and all wider ones.
_MARGINS = (8.0, 3.0, 2.0)
_WINGS = 1  # pixels around a spot that belong to it
_SHAPE = 1.6  # times a peak in the variance: a spot's wrong shape moves light out of an aperture
_SPARSE = 0.2  # where fewer of the samples are known, they count for less
_SOFTEST = 0.05


class Agreement:
    def __init__(self, observation: Observation, estimate: np.ndarray, std: np.ndarray) -> None:
        self._observation, noise = observation, observation.noise
        fresh = noise.variance + _own_photons(observation, estimate)
        if observation.is_direct:
            own = np.minimum(np.square(std), noise.variance / 2)
            peaks = own - 2 * local_mean(own, observation, _WIDTHS[-1])
            fresh = fresh + _SHAPE * np.maximum(peaks, 0)
        self._noise = replace(noise, std=np.sqrt(fresh))
        variance = local_mean(np.square(std), observation, 1)
        if variance.shape != observation.values.shape:
            variance = np.abs(observation.predicted(variance))
        known = np.ones((1, 1, 1, 1), bool) if observation.known is None else observation.known
        self._support = [np.maximum(local_mean(known, observation, w), _SPARSE) for w in _WIDTHS]
        self._gates = []
        for width, margin, support in zip(
            (0, *_WIDTHS), _MARGINS, (1, *self._support), strict=False
        ):
            along_z = 0 if observation.temporal or std.shape[1] == 1 else min(width, 1)
            level = np.square(noise.std) * noise_in_band(noise, (along_z, width, width))
            level = margin * level / support
            nearby = local_mean(
                dilated(variance, (round(_WINGS + width),) * 2), observation, max(width, 1)
            )
            self._gates.append(1 / (1 + np.square(np.minimum(level / (nearby + 1e-12), 1e6))))
        self._softness = min(noise.level**2 / (float(variance.mean()) + 1e-12), _SOFTEST)

    def __call__(self, draw: np.ndarray, white: np.ndarray) -> np.ndarray:
        """`white` has one value of variance 1 for each sample."""
        observation, operator = self._observation, self._observation.operator
        misfit = observation.values + self._noise.shaped(white) - observation.predicted(draw)
        if observation.known is not None:
            misfit *= observation.known
        pairs = zip(_WIDTHS, self._support, strict=True)
        means = [misfit, *(local_mean(misfit, observation, w) / support for w, support in pairs)]
        change = means[-1].copy()
        for gate, (fine, coarse) in zip(self._gates, pairwise(means), strict=True):
            change += gate * (fine - coarse)
        if observation.is_direct:
            return draw + change
        nothing = operator.extend(np.zeros_like(draw))
        return draw + operator.trim(Inversion(operator, change)(nothing, self._softness))


def _own_photons(observation: Observation, estimate: np.ndarray) -> np.ndarray | float:
    """The variance that spots add to noise which was taken to be even.

    A few spots on an even sky do not show the noise's growth with the light. Its skew does:
    for counts, the third moment over the second is the variance that each unit of light adds.
    """
    noise = observation.noise
    if noise.curves is not None or noise.std[0].size > 1 or not noise.std.all():
        return 0.0
    predicted = observation.predicted(estimate)
    ratios = np.clip((observation.values - predicted) / noise.std, -5, 5)
    if observation.known is not None:
        ratios *= observation.known
    chance = 3 * np.sqrt(15 / ratios[0].size)
    skew = np.mean(ratios * ratios * ratios, axis=(1, 2, 3), keepdims=True) - np.float32(chance)
    if skew.max() <= 0:
        return 0.0
    light = np.maximum(predicted - local_mean(predicted, observation, _WIDTHS[-1]), 0)
    return np.maximum(skew, 0) * noise.std * light
