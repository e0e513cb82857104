"""The patch method under a blur: a return to the data and a denoising pass take turns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...estimation.blur.background import local_floor
from ...estimation.blur.mismatch import USUAL_ERROR, psf_error
from ...observation.blur import Blur
from ...observation.bounds import Bounds
from ...observation.deconvolution import Deconvolution
from ...observation.model import Observation
from ...observation.psf import widths
from ...observation.sampling import Sampling
from ...runtime.filters import gaussian_blur
from .channels import Components
from .engine import Guide, iterate
from .recipes import Ensemble
from .regressions import Shrinkage
from .schedule import Schedule

_WINDOW = 5.0  # pixels, over which contrast is measured
# The function's error grows with contrast up to so many times the typical one: what is far
# brighter than its surroundings is held by the floor instead.
_LIMIT = 20.0
# What a return to the data gets wrong: a mean of contrast and noise, with this weight on the noise.
_ERROR = 1.1, 0.255
_CLEAR = 25.0  # times the noise's variance, above which contrast is fit for Lucy's steps
_LUCY = 14  # steps to start with
_DEEP_LUCY = 4  # the same for each pass, where light comes from other slices too
_STEPS, _FEWEST_STEPS = 3, 20  # of each return to the data, and of all together
_BLOTCH, _BLOTCH_WIDTH = 0.05, 2.0  # a share of the noise's variance, and pixels
_USUAL_DOUBT, _SPILL = 0.25, 1.6  # more doubt than this about an estimate counts as further noise
_MARGIN = 6  # pixels beyond the frame that are denoised too
_FEWEST_CLIPPED = 4


@dataclass(frozen=True)
class Deblurrer:
    """What all tiles must agree on. These are medians, which no bright source can move."""

    contrast: float
    noise: float  # a variance, as the contrast is
    psf_error: float  # no function is exact: it acts as noise of this share of the local contrast

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Deblurrer | None":
        """None unless the operator is a blur, or a blur and then sampling."""
        *others, last = samples[0].operator.steps or (None,)
        if not isinstance(last, Blur) or not all(isinstance(step, Sampling) for step in others):
            return None
        contrasts, noises, errors = [], [], []
        for sample in samples:
            known = np.s_[:] if sample.known is None else sample.known.any(axis=0)
            contrast = _contrast(sample, last)[0]
            contrasts.append(contrast[known].ravel()[::7])
            errors.append(_psf_error_in(sample, last, contrast))
            noises.append(np.median(sample.noise.variance.mean(axis=0)))
        every = np.concatenate(contrasts)
        error = float(np.median(errors))
        return cls(float(np.median(every)) if every.size else 1.0, float(np.median(noises)), error)

    def __call__(
        self, observation: Observation, schedules: Ensemble, components: Components, guide: Guide
    ) -> np.ndarray:
        """The result, from values whose gaps are filled."""
        blur = Blur.within(observation.operator)
        assert blur is not None
        sampling, smooth = observation.sampling, _Smoother(blur)
        data, noise, contrast = self._data_term(observation, blur)
        image = observation.values
        if not sampling.is_identity:
            image = sampling.correct(sampling.interpolate(image), image)
        bounds = _bounds(observation, image, blur, data)

        scene = data.on_grid(image)
        first_steps = _DEEP_LUCY * schedules[0].passes if blur.reach[0] else _LUCY
        gathered = data.lucy(image, smooth(scene, 3), bounds.low, first_steps)
        scene += data.on_grid(contrast / (contrast + _CLEAR * noise)) * (gathered - scene)
        shared = noise.mean(axis=0, keepdims=True)
        error, softness = map(data.on_grid, _strengths(noise, shared, contrast))
        inner = data.around(np.minimum(blur.reach, _MARGIN).tolist())
        blotch = np.float32(_BLOTCH) * data.on_grid(shared)[inner]
        first = components.forward(np.ascontiguousarray(scene[inner]))
        regression = Shrinkage(np.broadcast_to(error[inner].copy(), first.shape))
        del gathered, noise, contrast, shared, error  # a stack's grid is large

        def restored(schedule: Schedule) -> np.ndarray:
            latest, steps = scene, max(_STEPS, _FEWEST_STEPS // schedule.passes)
            data.start(scene)

            def return_to_data(denoised: np.ndarray, keep: float) -> np.ndarray:
                nonlocal latest
                estimate = smooth(latest, 1).copy()  # all the prior there is, far from the frame
                estimate[inner] = components.backward(_without_blotches(denoised, blotch, smooth))
                latest = data(estimate, softness / np.float32(keep), bounds, steps)
                return components.forward(np.ascontiguousarray(latest[inner]))

            return iterate(first, (schedule,), return_to_data, regression, guide)

        scene[inner] = components.backward(np.mean(list(map(restored, schedules)), axis=0))
        return np.ascontiguousarray(bounds.clip(scene)[data.frame])

    def _data_term(
        self, observation: Observation, blur: Blur
    ) -> tuple[Deconvolution, np.ndarray, np.ndarray]:
        """The return to the data, and on the result's grid the local noise and contrast."""
        values, known, sampling = observation.values, observation.known, observation.sampling
        contrast, growth = _contrast(observation, blur), np.float32(np.prod(sampling.scales))
        # A sample's noise is spread over all the pixels that it covers.
        own = self._with_psf_error(growth * observation.noise.variance, contrast)
        if blur.doubt > _USUAL_DOUBT and sampling.is_identity:
            own = own + _of_estimate(values, blur)
        noise = _Smoother(blur)(own, 3)
        weights = noise / own if known is None else noise / own * known
        usual = np.array(self.contrast)
        typical = self._with_psf_error(np.array(growth * self.noise), usual)
        softness = float(_strengths(typical, typical, usual)[1])
        data = Deconvolution(blur, sampling, values, weights, _clipped(values), softness)
        return data, _enlarged(noise, sampling), _enlarged(contrast, sampling)

    def _with_psf_error(self, variance: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        limit = np.float32(_LIMIT * self.contrast)
        share = np.float32(self.psf_error**2) * limit / (contrast + limit) + np.float32(1e-5)
        return variance + share * contrast


@dataclass(frozen=True)
class _Smoother:
    """A Gaussian blur that keeps slices or frames apart, unless the blur itself mixes them."""

    blur: Blur

    def __call__(self, values: np.ndarray, sigma: float) -> np.ndarray:
        return gaussian_blur(values, (sigma if self.blur.reach[0] else 0, sigma, sigma))


def _of_estimate(values: np.ndarray, blur: Blur) -> np.ndarray:
    """An estimated trail is wrong along its whole length, also where the samples look smooth."""

    def blurred(image: np.ndarray) -> np.ndarray:
        return blur.forward(blur.extend(image))

    effect = np.square(values - blurred(values)).mean(axis=0, keepdims=True)
    return np.float32((_SPILL * (blur.doubt - _USUAL_DOUBT)) ** 2) * np.maximum(blurred(effect), 0)


def _psf_error_in(sample: Observation, blur: Blur, contrast: np.ndarray) -> float:
    """Judged on the middle plane, by the function's sharpest one."""
    z = len(contrast) // 2
    if sample.known is not None and sample.known[:, z].mean() < 0.9:
        return USUAL_ERROR
    psf = blur.enlarged(np.divide(1, sample.sampling.scales)).psf
    sharpest = psf[np.argmax(psf.max(axis=(1, 2)))]
    noise = float(np.mean(sample.noise.variance))
    usual = float(contrast[z].mean() / np.prod(sample.sampling.scales))
    return psf_error(sample.values[:, z].mean(axis=0), sharpest / sharpest.sum(), noise, usual)


def _enlarged(field: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Without the overshoot of interpolation, which would make a variance negative."""
    if field[0].size == 1:
        return field
    return gaussian_blur(sampling.replicate(field), [scale - 1 for scale in sampling.scales])


def _bounds(observation: Observation, image: np.ndarray, blur: Blur, data: Deconvolution) -> Bounds:
    """The observation's own, on the grid and raised to the local floor."""
    given = observation.bounds or Bounds.of(-np.inf, np.inf, len(image))
    noise = _enlarged(observation.noise.std, observation.sampling)
    floor = np.maximum(local_floor(image, noise, widths(blur.psf)), given.low)
    # The sensor's limit is not the scene's: light beyond it must be free to gather.
    ceiling = np.where(_clipped(observation.values).any(), np.inf, given.high)
    return Bounds(data.on_grid(floor), ceiling.astype(np.float32))


def _contrast(observation: Observation, blur: Blur) -> np.ndarray:
    """The local mean square of differences over two pixels of the result, in all channels."""
    _, down, across = observation.sampling.scales
    edged = np.pad(observation.values, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
    squares = np.square(edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1]) / np.float32(down**2)
    squares += np.square(edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2]) / np.float32(across**2)
    sigmas = _WINDOW / 2 * (blur.reach[0] > 0), _WINDOW / down, _WINDOW / across
    return gaussian_blur(squares.mean(axis=0, keepdims=True) / 2, sigmas) + np.float32(1e-12)


def _strengths(
    noise: np.ndarray, shared: np.ndarray, contrast: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variance of what a return to the data gets wrong, and its softness: empirical rules."""
    error = np.float32(_ERROR[0]) * contrast * (shared / contrast) ** np.float32(_ERROR[1])
    return error, noise / error


def _without_blotches(scene: np.ndarray, variance: np.ndarray, smooth: _Smoother) -> np.ndarray:
    """Noise that is wider than a patch hides in its mean. Where nothing else is, it can go."""
    detail = scene - smooth(scene, _BLOTCH_WIDTH)
    energy = smooth(np.square(detail), 4)
    return scene - detail * (variance / (variance + energy))


def _clipped(values: np.ndarray) -> np.ndarray:
    """The brightest samples of each channel, if several are exactly alike."""
    brightest = values == values.max(axis=(1, 2, 3), keepdims=True)
    return brightest & (brightest.sum(axis=(1, 2, 3), keepdims=True) >= _FEWEST_CLIPPED)
