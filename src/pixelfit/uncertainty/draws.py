"""Plausible truths for one tile: its estimate, plus errors like those of a rehearsal."""

from collections.abc import Sequence

import numpy as np

from ..observation.inversion import inside
from ..observation.model import Observation
from ..runtime.filters import gaussian_blur
from .agreement import Agreement
from .correlation import Correlation, Shaper
from .white import white_noise

_REPAYMENTS = 4


class Draws:
    """What all draws of a tile share.

    Its `first_sample` and its `first_pixel` are (Z, Y, X) places in the whole input and result.
    """

    def __init__(
        self,
        correlation: Correlation,
        observation: Observation,
        estimate: np.ndarray,
        std: np.ndarray,
        first_sample: Sequence[int],
        first_pixel: Sequence[int],
    ) -> None:
        self._observation, self._estimate = observation, estimate
        self._corners = first_sample, first_pixel
        self._reach = correlation.reach
        self._shaper = Shaper(correlation, observation, std) if std.any() else None
        self._agreement = None if observation.is_exact else Agreement(observation, std)

    def __call__(self, key: Sequence[int]) -> np.ndarray:
        """The draw that belongs to `key`, in normalised units."""
        observation, (first_sample, first_pixel) = self._observation, self._corners
        if self._shaper is None:
            return self._estimate
        white = white_noise(key, np.subtract(first_pixel, self._reach).tolist(), self._shaper.shape)
        draw = self._estimate + self._shaper(white)
        if self._agreement is not None:
            # On one grid the errors are largely the noise itself, so both come from one field.
            own = key if draw.shape == observation.values.shape else (*key, 1)
            white = white_noise(own, first_sample, observation.values.shape)
            draw = self._agreement(draw, observation.noise.std * white)
        return _bounded(observation, draw)


def _bounded(observation: Observation, draw: np.ndarray) -> np.ndarray:
    """What a bound adds to one pixel, its neighbours give back, or sums would be biased."""
    bounds = observation.bounds
    if bounds is None or bounds.hold(draw):
        return draw
    free = draw
    if observation.sampling.is_identity:
        for _ in range(_REPAYMENTS):
            free = free + gaussian_blur(draw - bounds.clip(free), (1.5, 1.5))
    return inside(observation, free)
