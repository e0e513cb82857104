"""Rough guesses inside gaps, and how far the gaps reach."""

import numpy as np

from ..runtime.filters import dilated, gaussian_blur
from .sampling import Sampling

# Pixels further than this from every known one are filled at a coarser level, then count as known.
DEEP = 8


def smooth_guess(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(C, Z, Y, X) values whose gaps hold local means, taken over as wide a window as they need."""
    weight = known.astype(np.float32)
    return np.where(known, values, _local_mean(np.where(known, values, np.float32(0)), weight))


def _local_mean(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    weighted, weight = (gaussian_blur(part, (0.8, 0.8, 0.8)) for part in (weighted, weight))
    trace = np.float32(0.02 * weight.mean() + 1e-20)
    if weight[0].size == 1 or weight.min() > 10 * trace:
        return weighted / (weight + np.float32(1e-20))
    shape = weight.shape[1:]
    halving = Sampling.of(
        tuple((n + 1) // 2 for n in shape), tuple(n / ((n + 1) // 2) for n in shape), "area"
    )
    wider = halving.interpolate(_local_mean(halving.forward(weighted), halving.forward(weight)))
    return (weighted + trace * wider) / (weight + trace)


def near(mask: np.ndarray, distance: int) -> np.ndarray:
    """True within `distance` of a True entry, along each of the last three axes."""
    return dilated(mask, (distance,) * 3)
