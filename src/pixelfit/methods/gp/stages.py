"""He and Siu's upscaler: interpolation, then deblurring, in steps, on the luma."""

from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import SPREAD, Observation
from ...observation.noise import Noise
from ...observation.sampling import Axis, Sampling
from ...runtime.filters import gaussian_blur
from .regression import Windows, regress
from .settings import Settings
from .windows import PRIOR_MEANS, ZERO, Model

_RANGE = np.float32(5.1 * SPREAD)  # from black to white, in a typical photograph
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True, eq=False)
class _Data:
    """Observed planes, (Y, X) or (C, Y, X), with their noise's variance and their operator."""

    values: np.ndarray
    variance: np.ndarray
    sampling: Sampling

    def residual(self, reduced: np.ndarray) -> np.ndarray:
        """The misfit of a reduced estimate, less the share that noise accounts for nearby."""
        residual = self.values - reduced
        if self.variance.any():
            power = gaussian_blur(residual**2, (2, 2))
            residual *= np.maximum(1 - 0.85 * self.variance / (power + 1e-20), 0)
        return residual

    def returned_to(self, estimate: np.ndarray) -> np.ndarray:
        """Back-projection, softened by the noise."""
        if not self.variance.any():
            return self.sampling.correct(estimate, self.values)
        reduced = self.sampling.forward(estimate)
        return self.sampling.correct(estimate, reduced + self.residual(reduced))

    def without_halos(self, estimate: np.ndarray) -> np.ndarray:
        return np.clip(estimate, *self.sampling.limits(self.values))


def enlarge(settings: Settings, black: float, observation: Observation) -> np.ndarray:
    """The restorer of `GPR`. `black` is the normalised value that counts as intensity 0."""
    if observation.sampling.is_identity:
        return observation.values
    sampling = replace(observation.sampling, axes=observation.sampling.axes[1:])
    values = (observation.values - np.float32(black)) / _RANGE
    variance = np.broadcast_to(np.square(observation.noise.std / _RANGE), values.shape)
    colours = 3 if len(values) in (3, 4) and settings.colour != "separate" else 0
    result = np.empty(observation.shape, np.float32)
    for z in range(values.shape[1]):
        if colours:
            data = _Data(values[:3, z], variance[:3, z], sampling)
            result[:3, z] = _enlarge_colour(settings, data, _luma_share(observation.noise))
        for c in range(colours, len(values)):
            result[c, z] = _enlarge_plane(settings, _Data(values[c, z], variance[c, z], sampling))
    result *= _RANGE
    result += np.float32(black)
    return result


def _weighted_sum(weights: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.einsum("c,cyx->yx", weights, planes)


def _luma_share(noise: Noise) -> float:
    """The share of the channels' noise variance that their luma keeps."""
    if noise.spectrum is None:
        return float(_LUMA @ _LUMA)
    return float(_LUMA @ noise.spectrum.between_channels[:3, :3] @ _LUMA)


def _enlarge_colour(settings: Settings, data: _Data, luma_share: float) -> np.ndarray:
    colours, luma = data.values, _weighted_sum(_LUMA, data.values)
    if settings.back_projection and data.variance.any():
        # The regression cleans only the luma, so the chroma's noise goes here.
        smooth = luma + gaussian_blur(colours - luma, (1.5, 1.5))
        chroma = replace(data, variance=data.variance * 1.5 * (1 - luma_share))
        colours = smooth + chroma.residual(smooth)
    estimate = data.sampling.interpolate(colours)
    grey = _Data(luma, luma_share * _weighted_sum(_LUMA, data.variance), data.sampling)
    detail = _enlarge_plane(settings, grey) - _weighted_sum(_LUMA, estimate)
    if settings.colour == "guided":
        # Each channel's local slope on the luma, so that no channel gets another's edges.
        fine = colours - gaussian_blur(colours, (1, 1))
        products = gaussian_blur(fine * _weighted_sum(_LUMA, fine), (0.7, 0.7))
        power = np.maximum(
            _weighted_sum(_LUMA, products), 0.02 * gaussian_blur(fine**2, (0.7, 0.7))
        )
        detail = detail * data.sampling.interpolate(products / (power + 1e-12))
    estimate += detail
    return data.returned_to(estimate) if settings.back_projection else estimate


def _enlarge_plane(settings: Settings, data: _Data) -> np.ndarray:
    current, reached = data, Sampling.of(data.values.shape, (1, 1), data.sampling.kind)
    for goal in _steps(data.sampling, settings.step):
        between = replace(goal, axes=tuple(map(_between, reached.axes, goal.axes)))
        growth = max(reached.scales) if settings.window_grows else 1
        original = replace(data, sampling=goal)
        estimate = _step(settings, replace(current, sampling=between), original, growth)
        current, reached = _Data(estimate, np.zeros(()), goal), goal
    return current.values


def _steps(sampling: Sampling, largest: float) -> list[Sampling]:
    """The operators from each of the equal steps' results down to the input."""
    # A scale that rounding has pushed just past a whole number of steps needs no further one.
    count = max(int(np.ceil(np.log(max(sampling.scales)) / np.log(largest) - 0.05)), 1)
    observed, scales = tuple(axis.observed for axis in sampling.axes), np.array(sampling.scales)
    partial = (tuple((scales ** (done / count)).tolist()) for done in range(1, count))
    return [*(Sampling.of(observed, each, sampling.kind) for each in partial), sampling]


def _between(coarse: Axis, fine: Axis) -> Axis:
    """The axis that leads from one enlargement of a line to another."""
    scale = fine.scale / coarse.scale
    return Axis(coarse.size, fine.size, scale, fine.origin - coarse.origin * scale)


def _step(settings: Settings, data: _Data, original: _Data, growth: float) -> np.ndarray:
    """Enlarge `data`, which is `original` or the last step's result."""
    small, sampling = data.values, data.sampling
    side, stride = settings.window, settings.window - (settings.overlap or 0)
    on_grid = settings.selection == "grid"
    windows = Windows(round(side * growth), round(stride * growth), settings.samples, on_grid)
    measured = float(np.sqrt(data.variance.mean()))
    pinned = settings.fit_hyperparameters and measured > 0
    # Noise disturbs the neighbours as well as the target, so it counts more than once.
    model = Model(
        uses_centre=False,
        prior_mean=PRIOR_MEANS.index(settings.prior_mean),
        length=float(settings.length),
        noise=measured if pinned else float(np.hypot(settings.noise, 3 * measured)),
        fitted=bool(settings.fit_hyperparameters),
        noise_is_known=bool(pinned),
    )
    estimate = sampling.interpolate(small)
    if settings.back_projection:
        estimate = original.returned_to(estimate)
    if settings.stages != "deblurring":
        estimate = regress(small, small, estimate, sampling.axes, windows, model)
    if settings.stages != "interpolation":
        reduced = sampling.forward(estimate)
        if settings.deblurs_residual:
            model, lost = (
                model._replace(uses_centre=True, prior_mean=ZERO),
                data.residual(reduced),
            )
            estimate = estimate + regress(reduced, lost, estimate, sampling.axes, windows, model)
        else:
            estimate = regress(reduced, small, estimate, sampling.axes, windows, model)
    if not settings.back_projection:
        return estimate
    return original.returned_to(original.without_halos(original.returned_to(estimate)))
