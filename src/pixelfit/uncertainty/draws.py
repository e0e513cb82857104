"""Plausible truths for one tile: its estimate, plus errors like those of a rehearsal."""

from collections.abc import Sequence
from functools import cached_property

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
        self._agreement = None if observation.is_exact else Agreement(observation, estimate, std)

    def __call__(self, key: Sequence[int]) -> np.ndarray:
        """The draw that belongs to `key`, in normalised units."""
        observation, (first_sample, first_pixel) = self._observation, self._corners
        if self._shaper is None:
            return self._estimate
        white = white_noise(key, np.subtract(first_pixel, self._reach).tolist(), self._shaper.shape)
        draw = self._estimate + self._shaper(white)
        if self._agreement is not None:
            inner = (slice(r, r + n) for r, n in zip(self._reach, draw.shape[1:], strict=True))
            # Errors are partly the noise itself, so both come from one field.
            white = observation.sampling.forward(white[:, *inner]) / self._sampled_std
            if white.shape != observation.values.shape:  # several views of one scene
                white = white_noise((*key, 1), first_sample, observation.values.shape)
            draw = self._agreement(draw, white)
        return _bounded(observation, draw)

    @cached_property
    def _sampled_std(self) -> np.float32:
        """That of white noise after the sampling."""
        sampling = self._observation.sampling
        one = np.zeros([axis.observed for axis in sampling.axes], np.float32)
        one[tuple(length // 2 for length in one.shape)] = 1
        return np.sqrt(np.square(sampling.adjoint(one)).sum())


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
