"""Each frame's noise, from how well the frames of a burst agree. Texture cannot pass for it."""

import numpy as np

from ...motion.merging import Burst, Merging

_STEPS, _RIM = 12, 3
_FEW = 300  # samples of a frame
_CHECKED = 0.63  # the misfit, in standard deviations, that is left of 40% of the noise
_RANGE = (0.1, 10.0)


def _typical(scores: np.ndarray) -> float:
    """A standard deviation. The median alone would miss it where most pixels count no photon."""
    middle, top = np.quantile(scores, [0.5, 0.995])
    return float(max(middle / 0.6745, np.sqrt(np.mean(np.square(scores.clip(0, top)))), 1e-9))


def noise_factors(burst: Burst) -> np.ndarray:
    """For each frame, its true noise over the noise that the burst claims.

    The misfit that least squares leaves is compared with what it leaves of such noise alone.
    """
    observation, weights = burst.observation, burst.weights
    operator, firmness = observation.operator, np.float32(0.3) * burst.precision

    def misfit(samples: np.ndarray, start: np.ndarray) -> np.ndarray:
        merging = Merging(operator, samples, weights, start)
        scene = merging(start, firmness / 100, _STEPS, firmness)
        scores = np.abs(samples - operator.forward(scene)) * np.sqrt(weights)
        return scores[..., _RIM:-_RIM, _RIM:-_RIM]

    start, random = operator.extend(burst.start), np.random.default_rng(0x5EED_F4A3)
    real = misfit(observation.values, start)
    pure = misfit(observation.noise.draw(weights.shape, random), np.zeros_like(start))
    known, factors = observation.measured[..., _RIM:-_RIM, _RIM:-_RIM], np.ones(weights.shape[1])
    for frame in np.flatnonzero(known.sum(axis=(0, 2, 3)) >= _FEW):
        sizes = [_typical(each[:, frame][known[:, frame]]) for each in (real, pure)]
        # Where the others cannot check a frame, its misfit is mostly detail that was not reached.
        most = _RANGE[1] if sizes[1] > _CHECKED else 1
        factors[frame] = np.clip(observation.noise.margin * sizes[0] / sizes[1], _RANGE[0], most)
    return factors
