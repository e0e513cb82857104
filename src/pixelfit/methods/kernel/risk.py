"""How wrong a fit is, estimated from a few noisy crops alone (Stein's unbiased risk estimate)."""

from typing import NamedTuple

import numpy as np

from ...observation.model import Observation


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
        if noise.spectrum is not None:
            mixed = noise.spectrum.shaped(noise.spectrum.shaped(signs))
            if observation.known is not None:
                mixed *= observation.known
        return cls(signs * noise.std, mixed * noise.std)
