"""How wrong a fit is, estimated from a few noisy crops alone (Stein's unbiased risk estimate)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...observation.model import Observation
from ...runtime.tiles import sides_for, split

CROP = 96 * 96  # samples


class Probe(NamedTuple):
    """White noise b, and S b for the noise's covariance S: (S b)' J b estimates trace(S J)."""

    white: np.ndarray
    coloured: np.ndarray

    @classmethod
    def of(cls, observation: Observation, seed: int) -> "Probe":
        noise, shape = observation.noise, observation.values.shape
        signs = np.random.default_rng(seed).integers(0, 2, shape).astype(np.float32) * 2 - 1
        if observation.known is not None:
            signs *= observation.known
        mixed = signs
        if noise.correlation is not None:
            radius, mixed = noise.correlation.shape[-1] // 2, np.zeros_like(signs)
            margin = np.pad(signs, [(0, 0), (0, 0), (radius, radius), (radius, radius)])
            for dy, dx in np.ndindex(noise.correlation.shape[2:]):
                shifted = margin[..., dy : dy + shape[2], dx : dx + shape[3]]
                mixed += np.einsum("ab,b...->a...", noise.correlation[..., dy, dx], shifted)
            if observation.known is not None:
                mixed *= observation.known
        return cls(signs * noise.std, mixed * noise.std)


def crops(samples: Sequence[Observation], count: int, size: int = CROP) -> list[Observation]:
    """Up to `count` small parts that hold data, spread over the samples."""
    parts = [
        (sample, region)
        for sample in samples
        for region in split(sample.values.shape[1:], sides_for(sample.values.shape[1:], size))
        if sample.known is None or sample.known[(slice(None), *region)].any()
    ]
    order = np.argsort(np.arange(len(parts)) * 0.6180339887 % 1)
    spread = np.argsort(order)[:count]
    return [parts[i][0].crop(parts[i][1]) for i in spread]
