"""The standard error of a fused image, learnt by fusing a burst that is made from the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..motion.merging import Burst
from ..observation.model import Observation
from ..observation.noise import Noise
from ..observation.operator import IDENTITY
from ..observation.sampling import Sampling
from ..runtime.filters import gaussian_blur
from .correlation import Correlation, Lesson
from .regression import Clues, Correction

_SEED = 0x5EED_B025
_PLAIN = 0.15  # the share of a picture in which its grain is measured
_COARSEST = 4.5  # normalised; anything stronger is texture, which is not white
_RIM = 3  # samples, beyond which a rehearsal's frames have no scene to see


@dataclass(frozen=True)
class BurstErrors:
    correction: Correction
    correlation: Correlation | None = None  # only draws need it

    @classmethod
    def fit(
        cls, samples: Sequence[Burst], fuse: Callable[[Burst], np.ndarray], for_draws: bool = False
    ) -> "BurstErrors":
        large = [each for each in samples if min(each.observation.values.shape[2:]) > 6 * _RIM]
        rehearsals = [_rehearsed(sample, fuse) for sample in large]
        tables = [
            _clues(b, result).table(errors, scored) for b, result, errors, scored in rehearsals
        ]
        model = cls(Correction.fit(tables))
        if not for_draws:
            return model
        lessons = [
            Lesson(as_one_image(burst, result), errors, model(burst, result) * scored)
            for burst, result, errors, scored in rehearsals
        ]
        like = as_one_image(samples[0], samples[0].start)
        return replace(model, correlation=Correlation.fit(lessons, like))

    def __call__(self, burst: Burst, estimate: np.ndarray) -> np.ndarray:
        return np.sqrt(self.correction.variance(_clues(burst, estimate)))


def as_one_image(burst: Burst, estimate: np.ndarray) -> Observation:
    """The result's grid, with the noise that the frames together leave in each pixel."""
    variance = burst.observation.operator.trim(1 / burst.precision)
    noise = Noise(np.sqrt(np.broadcast_to(variance, estimate.shape)))
    return Observation(estimate, None, IDENTITY, noise)


def _clues(burst: Burst, estimate: np.ndarray) -> Clues:
    noise = burst.observation.operator.trim(1 / burst.precision)
    steps = np.zeros_like(estimate)
    for axis in (2, 3):
        squares = np.square(np.diff(estimate, axis=axis)).swapaxes(axis, 3) / 2
        steps.swapaxes(axis, 3)[..., 1:] += squares
        steps.swapaxes(axis, 3)[..., :-1] += squares
    contrasts = [np.log(gaussian_blur(steps, (s, s)) / noise + 0.02) for s in (0.7, 1.5, 4.0)]
    guess = np.log(noise) + 0.4 * contrasts[1] - 0.7
    return Clues(guess, [*contrasts, np.square(contrasts[1])])


def _grain(burst: Burst, estimate: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The size of the scene's own grain, which the result lacks, by channel.

    Where the result is plain, that is all the fine detail which different frames share.
    """
    observation, known = burst.observation, burst.observation.measured
    coarse = burst.sampling.forward(estimate)
    contrast = gaussian_blur(np.square(coarse - gaussian_blur(coarse, (1.5, 1.5))), (2, 2))
    plain = contrast <= np.quantile(contrast, _PLAIN, axis=(1, 2, 3), keepdims=True)

    def shared(samples: np.ndarray) -> np.ndarray:
        fine = _fine(samples, known) * plain
        return np.square(fine.sum(axis=1)).sum(axis=(1, 2)) - np.square(fine).sum(axis=(1, 2, 3))

    white = observation.predicted(random.standard_normal(estimate.shape, np.float32))
    variance = shared(observation.values) / np.maximum(shared(white), 1)
    return np.sqrt(variance.clip(0, _COARSEST**2), dtype=np.float32).reshape(-1, 1, 1, 1)


def _fine(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    support = gaussian_blur(known.astype(np.float32), (0.6, 0.6)) + np.float32(1e-9)
    return (values - gaussian_blur(values * known, (0.6, 0.6)) / support) * known


def _rehearsed(
    burst: Burst, fuse: Callable[[Burst], np.ndarray]
) -> tuple[Burst, np.ndarray, np.ndarray, np.ndarray]:
    """A made-up burst, its result, the errors, and where they count.

    Its truth is the real result halved, which is about as rich in fine detail as the real truth.
    """
    estimate, (count, *plane) = fuse(burst), burst.observation.values.shape[1:]
    middle = [slice(length // 4, length // 4 + length // 2) for length in plane]
    like = burst.observation.crop((slice(0, count), *middle))
    sampling = burst.sampling.crop((slice(0, 1), *middle))
    halving = Sampling.of(sampling.shape, tuple(np.divide(estimate.shape[1:], sampling.shape)))
    truth, random = halving.forward(estimate), np.random.default_rng(_SEED)
    truth = truth + _grain(burst, estimate, random) * random.standard_normal(
        truth.shape, np.float32
    )
    values = like.predicted(truth) + like.noise.draw(like.values.shape, random)
    start = sampling.interpolate(values.mean(axis=1, keepdims=True))
    rehearsal = Burst(replace(like, values=values), sampling, start)
    result, scored = fuse(rehearsal), np.zeros(values[:, :1].shape, bool)
    scored[..., _RIM:-_RIM, _RIM:-_RIM] = True
    return rehearsal, result, result - truth, sampling.replicate(scored)
