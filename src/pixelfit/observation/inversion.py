"""The return to the data, for any operator."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..runtime.filters import gaussian_blur
from ..runtime.fourier import Transform
from .model import Observation
from .operator import Operator
from .sampling import Sampling

Bounds = tuple[Any, Any]  # the least and the most of the scene: numbers, or arrays like it

_LEAST_SOFTNESS = np.float32(1e-6)
_SOLVED, _SEARCHES = 1e-10, 6
_MOST_RETURNS, _MOMENTUM, _CLOSE_ENOUGH = 6, np.float32(0.7), 0.2
_BAND, _MOST_BANDS = np.log(8), 6  # of softness, within which one Wiener filter will do


class Inversion:
    """Brings scenes back to one set of samples."""

    def __init__(self, operator: Operator, samples: np.ndarray, steps: int = 4) -> None:
        self.operator, self.samples, self.steps = operator, samples, steps

    def __call__(
        self, estimate: np.ndarray, softness: Any = 0.0, bounds: Bounds | None = None
    ) -> np.ndarray:
        """The x within `bounds` of least |x - estimate|^2 + sum((samples - A x)^2 / softness).

        `softness` is the variance of each sample's noise over that of the estimate's error, and
        infinite in gaps. The answer is clip(estimate + A' u), where the multipliers u solve
        samples - A x = softness * u. Conjugate gradients find them.
        """
        operator = self.operator
        if bounds is None and np.ndim(softness) == 0:
            shortcut = operator.correct(estimate, self.samples, softness)
            if shortcut is not None:
                return shortcut
        softness = np.maximum(softness, _LEAST_SOFTNESS, dtype=np.float32)
        precondition = self._preconditioner(softness)
        softness = np.where(np.isfinite(softness), softness, 0)

        def bounded(scene: np.ndarray) -> np.ndarray:
            return scene if bounds is None else np.clip(scene, *bounds, dtype=np.float32)

        residual = self.samples - operator.forward(bounded(estimate))
        multipliers, direction, guess = (np.zeros_like(residual) for _ in range(3))
        free, energy, first = estimate, 1.0, 0.0
        for _ in range(self.steps):
            overlap, previous, guess = _dot(residual, guess), energy, precondition(residual)
            first = max(first, energy := _dot(residual, guess))
            if not energy > _SOLVED * first:
                break
            # Polak and Ribiere's rule starts afresh when other pixels have met their bounds.
            direction = guess + max(energy - overlap, 0) / previous * direction
            direction = direction if _dot(residual, direction) > 0 else guess
            slope, softened = _dot(residual, direction), softness * direction
            if bounds is None:
                image = self._normal(direction) + softened
                step = slope / _dot(direction, image)
                multipliers += step * direction
                residual -= step * image
            else:
                change = operator.adjoint(direction)
                step = _line_search(free, change, bounded, slope, _dot(direction, softened))
                multipliers += step * direction
                free = free + step * change
                residual = self.samples - operator.forward(bounded(free)) - softness * multipliers
        return estimate + operator.adjoint(multipliers) if bounds is None else bounded(free)

    @cached_property
    def _transform(self) -> Transform:
        reach = self.operator.reach
        return Transform.covering(
            [n + 2 * r for n, r in zip(self.samples.shape[1:], reach, strict=True)], reach
        )

    @cached_property
    def _exact_power(self) -> np.ndarray | None:
        return self.operator.power(self._transform)

    @cached_property
    def _power(self) -> np.ndarray:
        """The spectrum of A A', or else of its response to the sample in the middle."""
        if self._exact_power is not None:
            return self._exact_power
        impulse, axes = np.zeros_like(self.samples), self._transform.axes
        impulse[
            tuple(n // 2 if a in axes else np.s_[:] for a, n in enumerate(impulse.shape, -4))
        ] = 1
        return np.abs(self._transform.spectrum(self._normal(impulse)))

    def _normal(self, samples: np.ndarray) -> np.ndarray:
        """A A' samples."""
        if self._exact_power is not None:
            return self._transform.filter(samples, self._exact_power)
        return self.operator.forward(self.operator.adjoint(samples))

    def _preconditioner(self, softness: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Nearly (A A' + softness)^-1: Wiener filters, each for the samples of like softness."""
        known = np.isfinite(softness)
        if known.all() and softness.shape[-3:] in ((), (1, 1, 1)):
            gain = 1 / (self._power + softness)
            return lambda residual: self._transform.filter(residual, gain)
        logs = np.log(np.where(known, softness, softness[known].max(initial=_LEAST_SOFTNESS)))
        # A sharp change of filter would itself look like fine detail.
        logs = gaussian_blur(np.broadcast_to(logs, self.samples.shape), self.operator.reach)
        count = min(int(np.ceil(np.ptp(logs) / _BAND)) + 1, _MOST_BANDS)
        levels = np.linspace(logs.min(), logs.max(), count, dtype=np.float32)
        angles = np.float32(np.pi / 2) * np.interp(logs, levels, range(count)).astype(np.float32)
        bands = [
            (known * np.cos(np.clip(angles - np.pi / 2 * i, -np.pi / 2, np.pi / 2)), np.exp(level))
            for i, level in enumerate(levels)
        ]
        return lambda residual: np.sum(
            [w * self._transform.filter(w * residual, 1 / (self._power + s)) for w, s in bands], 0
        )


def inside(observation: Observation, estimate: np.ndarray) -> np.ndarray:
    """The nearest image within the bounds that explains the data as `estimate` does."""
    bounds, operator = observation.bounds, observation.operator
    if bounds is None or bounds.hold(estimate):
        return estimate
    if observation.is_direct or not isinstance(operator, Sampling):
        return bounds.clip(estimate)
    # What a bound cuts off one pixel is made good by the others that share its samples, as far as
    # the cut leads away from the data.
    given, believed, cut = observation.values, operator.forward(estimate), bounds.clip(estimate)
    predicted, censoring = operator.forward(cut), bounds.censoring(given)
    samples = np.clip(predicted, np.minimum(believed, given), np.maximum(believed, given))
    # The inverse rings, which must not lift the pixels of a sample that lies on a bound.
    allowed = [operator.replicate(end) for end in censoring or ()]
    free, push = estimate, np.zeros_like(samples)
    for _ in range(_MOST_RETURNS):
        residual = samples - predicted
        residual = residual if censoring is None else censoring.clip(residual)
        if max(residual.max(), -residual.min()) < _CLOSE_ENOUGH:
            break
        push = residual + _MOMENTUM * push * (push * residual > 0)
        change = operator.lift(push)
        free = free + (np.clip(change, *allowed) if allowed else change)
        cut = bounds.clip(free)
        predicted = operator.forward(cut)
    return cut


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.sum(a * b))


def _line_search(
    free: np.ndarray, change: np.ndarray, bounded: Callable, slope: float, stiffness: float
) -> float:
    """The step at which the slope has fallen to about 0. Pixels at a bound do not slow it."""
    start, curvature = bounded(free), _dot(change, change) + stiffness
    step = short = slope / curvature  # never too far: it is right if no pixel is at a bound
    long = np.inf
    for _ in range(_SEARCHES):
        fallen = _dot(change, bounded(free + step * change) - start) + step * stiffness
        if abs(fallen - slope) < 0.1 * slope:
            return step
        short, long = (step, long) if fallen < slope else (short, step)
        step = (short * long) ** 0.5 if long < np.inf else step * slope / max(fallen, slope / 16)
    return short
