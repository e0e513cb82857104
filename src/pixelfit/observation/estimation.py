"""Estimating a noise model from the noisy data alone."""

from collections.abc import Sequence

import numpy as np

from .model import Observation
from .noise import NoiseModel


def estimate_noise_model(observations: Sequence[Observation]) -> NoiseModel:
    """The noise of the image that these windows were cut from."""
    details = [np.diff(np.diff(o.values, 2, axis=-1), 2, axis=-2) for o in observations]
    detail = np.concatenate([d.reshape(len(d), -1) for d in details], axis=1)
    if not detail.size:
        return NoiseModel.white(np.zeros(len(detail)))
    return NoiseModel.white(np.median(np.abs(detail), axis=1) / (0.6745 * 6))
