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

    `first_pixel` is its (Z, Y, X) place in the whole result. Without `agree`, the observation's
    values are not data.
    """

    def __init__(
        self,
        correlation: Correlation,
        observation: Observation,
        estimate: np.ndarray,
        std: np.ndarray,
        first_pixel: Sequence[int],
        agree: bool = True,
    ) -> None:
        self._observation, self._estimate = observation, estimate
        self._corner = np.subtract(first_pixel, correlation.reach).tolist()
        self._reach = correlation.reach
        self._shaper = Shaper(correlation, observation, std) if std.any() else None
        agree = agree and not observation.is_exact
        self._agreement = Agreement(observation, estimate, std) if agree else None

    def __call__(self, key: Sequence[int]) -> np.ndarray:
        """The draw that belongs to `key`, in normalised units."""
        observation = self._observation
        if self._shaper is None:
            return self._estimate
        white = white_noise(key, self._corner, self._shaper.shape)
        draw = self._estimate + self._shaper(white)
        if self._agreement is not None:
            inner = (slice(r, r + n) for r, n in zip(self._reach, draw.shape[1:], strict=True))
            # Errors are partly the noise itself, so both come from one field.
            white = observation.sampling.forward(white[:, *inner]) / self._sampled_std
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
