"""The patch method under a blur: a return to the data and a denoising pass take turns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...estimation.blur.background import local_floor
from ...observation.blur import Blur
from ...observation.deconvolution import Deconvolution
from ...observation.model import Observation
from ...observation.psf import widths
from ...observation.sampling import Sampling
from ...runtime.filters import gaussian_blur
from .channels import Components
from .engine import Guide, iterate
from .recipes import Ensemble
from .regressions import Shrinkage

_WINDOW = 5.0  # pixels, over which contrast is measured
# No function is exact. Its error acts as noise of this share of the local contrast, up to a limit
# in typical contrasts: what is far brighter than its surroundings is held by the floor instead.
_PSF_ERROR, _LIMIT = 0.1, 20.0
_ERROR = 1.7, 0.354  # of a return to the data: this factor, and this power of noise over contrast
_SOFT = 0.082
_CLEAR = 25.0  # times the noise's variance, above which contrast is fit for Lucy's steps
_LUCY, _FIRST, _STEPS = 16, 6, 3
_MARGIN = 6  # pixels beyond the frame that are denoised too
_FEWEST_CLIPPED = 4
_BLOTCH, _BLOTCH_WIDTH, _BW, _BS = 0.003, 3.0, 4.0, 0.5


@dataclass(frozen=True)
class Deblurrer:
    """What all tiles must agree on. These are medians, which no bright source can move."""

    contrast: float
    noise: float  # a variance, as the contrast is

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Deblurrer | None":
        """None unless the operator is a blur, or a blur and then sampling."""
        *others, last = samples[0].operator.steps or (None,)
        if not isinstance(last, Blur) or not all(isinstance(step, Sampling) for step in others):
            return None
        contrasts, noises = [], []
        for sample in samples:
            known = np.s_[:] if sample.known is None else sample.known.any(axis=0)
            contrasts.append(_contrast(sample.values, last)[0][known].ravel()[::7])
            noises.append(np.median(np.square(sample.noise.std).mean(axis=0)))
        every = np.concatenate(contrasts)
        return cls(float(np.median(every)) if every.size else 1.0, float(np.median(noises)))

    def __call__(
        self, observation: Observation, schedules: Ensemble, components: Components, guide: Guide
    ) -> np.ndarray:
        """The result, from values whose gaps are filled."""
        blur = Blur.within(observation.operator)
        assert blur is not None
        values, sampling = observation.values, observation.sampling
        along = np.array([blur.reach[0] > 0, True, True])

        contrast = _contrast(values, blur)
        own = self._with_psf_error(np.square(observation.noise.std), contrast)
        noise = gaussian_blur(own, 3.0 * along)
        weights = noise / own if observation.known is None else noise / own * observation.known
        clipped, growth = _clipped(values), float(np.prod(sampling.scales))
        typical = self._with_psf_error(np.float32(self.noise), np.float32(self.contrast))
        typical_softness = _strengths(typical * growth, typical * growth, self.contrast)[1]
        data = Deconvolution(blur, sampling, values, weights, clipped, float(typical_softness))
        del own

        def on_frame(samples: np.ndarray) -> np.ndarray:
            return gaussian_blur(sampling.replicate(samples), np.subtract(sampling.scales, 1))

        image = values
        if not sampling.is_identity:
            image = sampling.correct(sampling.interpolate(values), values)
        noise, contrast = on_frame(noise) * np.float32(growth), on_frame(contrast)
        spread = observation.noise.std
        spread = spread if spread[0].size == 1 else on_frame(spread)
        floor, ceiling = local_floor(image, spread, widths(blur.psf)), np.float32(np.inf)
        if observation.bounds is not None:
            floor, ceiling = np.maximum(floor, observation.bounds.low), observation.bounds.high
            if clipped.any():  # the sensor's limit is not the scene's
                ceiling = np.float32(np.inf)
        bounds = data.on_grid(floor), ceiling

        scene = data.on_grid(image)
        gathered = data.lucy(image, gaussian_blur(scene, 3.0 * along), bounds[0], _LUCY)
        scene += data.on_grid(contrast / (contrast + _CLEAR * noise)) * (gathered - scene)
        error, softness = map(
            data.on_grid, _strengths(noise, noise.mean(axis=0, keepdims=True), contrast)
        )
        inner = data.around(np.minimum(blur.reach, _MARGIN).tolist())
        blotch = np.float32(_BLOTCH) * data.on_grid(noise.mean(axis=0, keepdims=True))[inner]
        del gathered, floor, noise, contrast
        first = components.forward(np.ascontiguousarray(scene[inner]))
        regression = Shrinkage(np.broadcast_to(error[inner], first.shape))

        def restored(schedule: Ensemble) -> np.ndarray:
            latest, steps = scene, _FIRST
            data.start(scene)

            def return_to_data(denoised: np.ndarray, keep: float) -> np.ndarray:
                nonlocal latest, steps
                if steps == _STEPS:
                    denoised = _without_blotches(denoised, blotch, along)
                estimate = gaussian_blur(latest, 1.0 * along)
                estimate = estimate.copy() if estimate is latest else estimate
                estimate[inner] = components.backward(denoised)
                latest, steps = data(estimate, softness / np.float32(keep), bounds, steps), _STEPS
                return components.forward(np.ascontiguousarray(latest[inner]))

            return iterate(first, schedule, return_to_data, regression, guide)

        results = [restored((schedule,)) for schedule in schedules]
        scene[inner] = components.backward(sum(results[1:], results[0]) / np.float32(len(results)))
        return np.ascontiguousarray(np.clip(scene, *bounds)[data.frame])

    def _with_psf_error(self, variance: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        limit = np.float32(_LIMIT * self.contrast)
        share = np.float32(_PSF_ERROR**2) * limit / (contrast + limit) + np.float32(1e-5)
        return variance + share * contrast


def _contrast(values: np.ndarray, blur: Blur) -> np.ndarray:
    """The local mean square of differences over two pixels, for all channels together."""
    edged = np.pad(values, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
    squares = np.square(edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1])
    squares += np.square(edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2])
    sigmas = _WINDOW / 2 * (blur.reach[0] > 0), _WINDOW, _WINDOW
    return gaussian_blur(squares.mean(axis=0, keepdims=True) / 2, sigmas) + np.float32(1e-12)


def _strengths(
    noise: np.ndarray, shared: np.ndarray, contrast: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The variance of what a return to the data gets wrong, and its softness: empirical rules."""
    ratio = shared / contrast
    error = np.float32(_ERROR[0]) * contrast * ratio ** np.float32(_ERROR[1])
    return error, noise / error * (ratio / np.float32(0.03)) ** np.float32(_SOFT)


def _without_blotches(scene: np.ndarray, variance: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Noise that is wider than a patch hides in its mean. Where nothing else is, it can go."""
    detail = scene - gaussian_blur(scene, _BLOTCH_WIDTH * along)
    energy = gaussian_blur(np.square(detail), _BW * along)
    return scene - detail * (np.float32(_BS) * variance / (variance + energy))


def _clipped(values: np.ndarray) -> np.ndarray:
    """The brightest samples of each channel, if several are exactly alike."""
    brightest = values == values.max(axis=(1, 2, 3), keepdims=True)
    return brightest & (brightest.sum(axis=(1, 2, 3), keepdims=True) >= _FEWEST_CLIPPED)
