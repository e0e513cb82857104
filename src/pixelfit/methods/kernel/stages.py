"""Filling, denoising, deblurring and enlarging, each as a few fits."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...observation.gaps import near
from ...observation.inversion import Inversion
from ...observation.model import Observation
from ...observation.stabilising import with_mean_of
from ...runtime.filters import gaussian_blur
from .fit import Field, fit, fit_across_gaps
from .steering import steer
from .tuning import Tuning, steps

# The published denoising settings suit this noise, so gradients are rescaled as if it were so.
_PUBLISHED_NOISE = 25.0
_NEIGHBOURHOOD = (2.0, 2.0)
_SUSPECT = 2.0  # a local residual variance this many times the noise's holds detail
_FEEDBACK = 0.1  # the share of what was removed that each pass sees again
_LEAST_NOISE = 0.1  # deconvolution needs a limit even for exact data
_ENOUGH = 0.08  # a steering fit with less support than this gives way to its pilot
_ENLARGING_ERROR = 6.0  # typical of photographs
# Luma steers. The colour differences add little in a photograph, but save edges of equal luma.
_GUIDES = np.array(
    [[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32
)


def filled(observation: Observation, tuning: Tuning, motion: np.ndarray | None) -> np.ndarray:
    """The values, with estimates in the gaps."""
    known = observation.known
    if known is None:
        return observation.values
    field = Field(observation.values, sample_weights(observation), None, motion)
    window, gaps = tuning.main(observation), np.asarray(~known.all(axis=0))
    wanted = None if tuning.toolbox else gaps
    if tuning.steered:
        around = near(gaps, window.radii[-1] + tuning.gradient_window // 2)
        pilot = result = fit_across_gaps(field, tuning.pilot(observation), 1, around)
        for remaining in reversed(range(tuning.passes)):
            slopes = (result if tuning.order else pilot).coefficients[1:]
            steering = steered(field, slopes, observation, tuning)
            result = fit(steering, window, min(remaining, 1), None, around if remaining else wanted)
            if not tuning.toolbox:
                result = result.over(pilot, _ENOUGH)
    else:
        result = fit_across_gaps(field, window, 0, wanted)
    return result.value if tuning.toolbox else np.where(known, observation.values, result.value)


def denoising_passes(
    observation: Observation, tuning: Tuning, motion: np.ndarray | None
) -> Iterator[np.ndarray]:
    """The result of each pass over gapless values. Each fits the last, steered by its gradient."""
    values, weights = observation.values, sample_weights(observation)
    window, pilot = tuning.main(observation), tuning.pilot(observation)
    if tuning.steered and weights is not None:
        # A sample far noisier than its neighbours would pass for an edge, so they stand in for it.
        guess = fit(Field(values, weights), Tuning(False, 0.9, ridge=0.02).main(observation)).value
        values, weights = guess + np.minimum(2 * weights, 1) * (values - guess), None
    field = Field(values, weights, None, motion)
    precision, typical = _precisions(observation)
    gain = 1.0 if tuning.toolbox else _PUBLISHED_NOISE * np.sqrt(typical)
    slopes, feedback = None, _FEEDBACK if tuning.guarded else 0
    for _ in range(tuning.passes):
        if tuning.steered:
            if slopes is None:
                slopes = fit(field, pilot, 1).coefficients[1:]
            field = steered(field, slopes * gain, observation, tuning)
        result = fit(field, window, min(int(tuning.steered), tuning.order))
        estimate = result.value
        if tuning.guarded:
            estimate = _with_detail_returned(estimate, observation, precision)
        yield estimate
        slopes = result.coefficients[1:] if tuning.order else None
        field = Field(estimate + feedback * (values - estimate), None, None, motion)
        window, pilot = replace(window, reweightings=0), replace(pilot, reweightings=0)


def denoised(observation: Observation, tuning: Tuning, motion: np.ndarray | None) -> np.ndarray:
    """The last of the passes."""
    estimate = deque(denoising_passes(observation, tuning, motion), maxlen=1)[0]
    weights = sample_weights(observation)
    if weights is None or not tuning.guarded:
        return estimate
    return with_mean_of(estimate, observation.values, np.minimum(10 * weights, 1))


def _with_detail_returned(
    estimate: np.ndarray, observation: Observation, precision: np.ndarray
) -> np.ndarray:
    """Undo the smoothing where it removed more than noise can explain."""
    values, noise = observation.values, observation.noise
    # Correlated noise comes in grains of several samples, so it takes more of them to judge.
    grain = 1 if noise.spectrum is None else noise.spectrum.grain_area
    removed, width = values - estimate, 1.4 * max(float(grain), 1) ** 0.35
    energy = gaussian_blur(np.square(removed) * precision, (width, width))
    return values - removed * (_SUSPECT / np.maximum(energy, _SUSPECT))


def deblurred(observation: Observation, tuning: Tuning) -> np.ndarray:
    """Minimise |values - blur(scene)|^2 + softness scene'(scene - steering fit of scene).

    The two terms are split: a steering fit and a Wiener step take turns.
    """
    operator, values = observation.operator, observation.values
    noise = np.maximum(observation.noise.std, _LEAST_NOISE)
    window, scene = tuning.main(observation), observation.sampling.interpolate(values)
    # The fit treats the error that the Wiener step leaves as noise; its size is an empirical rule.
    error = 14 * max(observation.noise.level, _LEAST_NOISE) ** 0.3
    softness, gain = (2 * noise / error) ** 2, np.float32(_PUBLISHED_NOISE / error)
    scene, return_to_data = operator.extend(scene), Inversion(operator, values)
    for _ in range(tuning.passes):
        field = Field(return_to_data(scene, softness))
        slopes = fit(field, tuning.pilot(observation), 1).coefficients[1:]
        scene = fit(steered(field, slopes * gain, observation, tuning), window).value
    return operator.trim(return_to_data(scene, softness))


def enlarged(observation: Observation, tuning: Tuning, motion: np.ndarray | None) -> np.ndarray:
    """The fit at the output's positions, made to agree with the values."""
    values, sampling = observation.values, observation.sampling
    field = Field(values, None, None, motion)
    if tuning.steered:
        slopes = fit(Field(values), tuning.pilot(observation), 1).coefficients[1:]
        field = steered(field, slopes, observation, tuning)
    positions = [axis.positions for axis in sampling.axes]
    estimate = fit(field, tuning.main(observation), 0, positions).value
    if tuning.toolbox:
        return estimate
    # Under decimation `correct` alone would move just the pixels that lie on samples.
    estimate += sampling.interpolate(values - sampling.forward(estimate))
    return sampling.correct(estimate, values, (observation.noise.level / _ENLARGING_ERROR) ** 2)


def steered(field: Field, slopes: np.ndarray, observation: Observation, tuning: Tuning) -> Field:
    """The field with steering matrices from (axes, C, Z, Y, X) slopes per sample."""
    channels = slopes.shape[1]
    if channels == 3:
        slopes = np.einsum("gc,ac...->ag...", _GUIDES[: 1 if tuning.toolbox else 3], slopes)
    elif channels > 1:
        slopes = slopes / np.float32(np.sqrt(channels))
    spacing = np.array(steps(observation), np.float32)
    if spacing.max() > 1:
        slopes = slopes / spacing.reshape(-1, 1, 1, 1, 1)
    matrices, scale = steer(slopes, tuning.pooling(observation), tuning.damping, tuning.adaptation)
    weights = scale[None] if field.weights is None else scale * field.weights
    return field._replace(weights=weights, matrices=matrices)


def sample_weights(observation: Observation) -> np.ndarray | None:
    """0 in gaps, and elsewhere in proportion to the noise's precision."""
    mask = _mask(observation)
    if observation.noise.std[0].size == 1:
        return mask
    own, local = _precisions(observation)
    return own / local if mask is None else own / local * mask


def _precisions(observation: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's inverse variance, and the local mean of that."""
    variance = np.square(observation.noise.std) + np.float32(1e-8)
    # The floor keeps an exact sample from silencing all of its neighbours.
    own = 1 / np.maximum(variance, gaussian_blur(variance, _NEIGHBOURHOOD) / 100)
    return own, gaussian_blur(own, _NEIGHBOURHOOD)


def _mask(observation: Observation) -> np.ndarray | None:
    known = observation.known
    if known is None:
        return None
    return (known[:1] if (known == known[0]).all() else known).astype(np.float32)
