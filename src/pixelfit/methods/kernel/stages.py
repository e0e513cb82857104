"""Filling, denoising, deblurring and enlarging, each as a few fits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...observation.gaps import near
from ...observation.model import Observation
from ...runtime.filters import gaussian_blur
from .fit import Field, fit, fit_across_gaps
from .recipe import Recipe, steps
from .steering import steer

# The published denoising settings suit this noise, so gradients are rescaled as if it were so.
_PUBLISHED_NOISE = 25.0
_FEEDBACK = 0.1  # the share of what was removed that each pass sees again
_LEAST_NOISE = 0.1  # deconvolution needs a limit even for exact data
_ENOUGH = 0.08  # a steering fit with less support than this gives way to its pilot
_ENLARGING_ERROR = 6.0  # typical of photographs
# Luma, then the colour differences, which steer only where an edge has next to no luma.
_GUIDES = np.array(
    [[0.299, 0.587, 0.114], [-0.084, -0.166, 0.25], [0.25, -0.209, -0.041]], np.float32
)


def filled(observation: Observation, recipe: Recipe, motion: np.ndarray | None) -> np.ndarray:
    """The values, with estimates in the gaps."""
    known = observation.known
    if known is None:
        return observation.values
    field = Field(observation.values, sample_weights(observation), None, motion)
    window, gaps = recipe.main(observation), ~known.all(axis=0)
    wanted = None if recipe.toolbox else gaps
    if recipe.steered:
        around = near(gaps, window.radii[-1] + recipe.gradient_window // 2)
        pilot = result = fit_across_gaps(field, recipe.pilot(observation), 1, around)
        for remaining in reversed(range(recipe.passes)):
            slopes = (result if recipe.order else pilot).coefficients[1:]
            steering = steered(field, slopes, observation, recipe)
            result = fit(steering, window, min(remaining, 1), None, around if remaining else wanted)
            if not recipe.toolbox:
                result = result.over(pilot, _ENOUGH)
    else:
        result = fit_across_gaps(field, window, 0, wanted)
    return result.value if recipe.toolbox else np.where(known, observation.values, result.value)


def denoising_passes(
    observation: Observation, recipe: Recipe, motion: np.ndarray | None
) -> Iterator[np.ndarray]:
    """The result of each pass over gapless values. Each fits the last, steered by its gradient."""
    field = Field(observation.values, sample_weights(observation), None, motion)
    window, pilot = recipe.main(observation), recipe.pilot(observation)
    gain = np.float32(1) if recipe.toolbox else _PUBLISHED_NOISE / _floored_std(observation)
    slopes, feedback = None, 0 if recipe.toolbox or recipe.l1_steps else _FEEDBACK
    for _ in range(recipe.passes):
        if recipe.steered:
            if slopes is None:
                slopes = fit(field, pilot, 1).coefficients[1:]
            field = steered(field, slopes * gain, observation, recipe)
        result = fit(field, window, min(int(recipe.steered), recipe.order))
        yield result.value
        slopes = result.coefficients[1:] if recipe.order else None
        removed = observation.values - result.value
        field = Field(result.value + np.float32(feedback) * removed, None, None, motion)
        window, pilot = replace(window, reweightings=0), replace(pilot, reweightings=0)


def deblurred(observation: Observation, recipe: Recipe) -> np.ndarray:
    """Minimise |values - blur(scene)|^2 + softness scene'(scene - steering fit of scene).

    The two terms are split: a steering fit and a Wiener step take turns.
    """
    blur, values = observation.blur, observation.values
    assert blur is not None
    noise = max(observation.noise.level, _LEAST_NOISE)
    window, scene = recipe.main(observation), blur.extend(values)
    # The fit treats the error that the Wiener step leaves as noise; its size is an empirical rule.
    error = 14 * noise**0.3
    softness = (2 * noise / error) ** 2
    gain = np.float32(_PUBLISHED_NOISE / error)
    for _ in range(recipe.passes):
        field = Field(blur.correct(scene, values, softness))
        slopes = fit(field, recipe.pilot(observation), 1).coefficients[1:]
        scene = fit(steered(field, slopes * gain, observation, recipe), window).value
    return blur.trim(blur.correct(scene, values, softness))


def enlarged(observation: Observation, recipe: Recipe, motion: np.ndarray | None) -> np.ndarray:
    """The fit at the output's positions, made to agree with the values."""
    values, sampling = observation.values, observation.sampling
    field = Field(values, None, None, motion)
    if recipe.steered:
        slopes = fit(Field(values), recipe.pilot(observation), 1).coefficients[1:]
        field = steered(field, slopes, observation, recipe)
    positions = [axis.positions for axis in sampling.axes]
    estimate = fit(field, recipe.main(observation), 0, positions).value
    if recipe.toolbox:
        return estimate
    # Under decimation `correct` alone would move just the pixels that lie on samples.
    estimate += sampling.interpolate(values - sampling.forward(estimate))
    return sampling.correct(estimate, values, (observation.noise.level / _ENLARGING_ERROR) ** 2)


def steered(field: Field, slopes: np.ndarray, observation: Observation, recipe: Recipe) -> Field:
    """The field with steering matrices from (axes, C, Z, Y, X) slopes per sample."""
    channels = slopes.shape[1]
    if channels == 3:
        slopes = np.einsum("gc,ac...->ag...", _GUIDES[: 1 if recipe.toolbox else 3], slopes)
    elif channels > 1:
        slopes = slopes / np.float32(np.sqrt(channels))
    spacing = np.array(steps(observation), np.float32)
    if spacing.max() > 1:
        slopes = slopes / spacing.reshape(-1, 1, 1, 1, 1)
    matrices, scale = steer(slopes, recipe.pooling(observation), recipe.damping, recipe.adaptation)
    weights = scale[None] if field.weights is None else scale * field.weights
    return field._replace(weights=weights, matrices=matrices)


def sample_weights(observation: Observation) -> np.ndarray | None:
    """0 in gaps, and elsewhere in proportion to the noise's precision."""
    mask = _mask(observation)
    if observation.noise.std[0].size == 1:
        return mask
    precision = _floored_std(observation) ** -2
    precision /= gaussian_blur(precision, (2.0, 2.0))
    return precision if mask is None else precision * mask


def _floored_std(observation: Observation) -> np.ndarray:
    return np.maximum(observation.noise.std, np.float32(0.01))


def _mask(observation: Observation) -> np.ndarray | None:
    known = observation.known
    if known is None:
        return None
    return (known[:1] if (known == known[0]).all() else known).astype(np.float32)
