"""Gaps that differ between channels: the others predict them, and joint patches do the rest."""

import numpy as np

from ...estimation.bands import Bands
from ...motion.steps import coarse_motion
from ...observation.model import Observation
from ...observation.operator import Mask
from .adaptation import across_channels
from .conditioning import GAP
from .engine import Guide, ReturnToData, iterate
from .recipes import Ensemble
from .regressions import Conditioning
from .stationary import Stationary

_JOINT = 3  # channels in one patch


def close_band_gaps(observation: Observation, bands: Bands, schedules: Ensemble) -> np.ndarray:
    """The values with all gaps closed."""
    # A coarse fill is only a start, wherever another channel shows the detail.
    known = observation.measured
    if observation.coarse is not None:
        known |= observation.coarse & ~known.any(axis=0)
    values = bands.guess(observation.values, known)
    schedules = across_channels(schedules)
    guide = Guide(_JOINT, motion=coarse_motion(observation))
    variance = np.broadcast_to(np.square(observation.noise.std), values.shape)
    for run in (slice(first, first + _JOINT) for first in range(0, len(values), _JOINT)):
        if (given := known[run]).all():
            continue
        predicted, covariance = bands.from_the_others(values, run)
        left, unit = values[run] - predicted, covariance.trace() / len(covariance)
        prior = Stationary(step_variance=unit / 4)
        noise = np.where(given, variance[run], np.float32(GAP))
        filled = iterate(
            left,
            schedules,
            _keeping(left, given),
            Conditioning(noise, prior, covariance / unit, observation.spacing),
            guide,
        )
        np.copyto(values[run], predicted + filled, where=~given)
    return values


def _keeping(values: np.ndarray, known: np.ndarray) -> ReturnToData:
    return lambda estimate, _: Mask(known).correct(estimate, values)
