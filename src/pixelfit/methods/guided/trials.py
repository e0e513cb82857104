"""Harder versions of an observation, whose answers the data themselves hold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...observation.gaps import near, smooth_guess
from ...observation.model import Observation
from ...observation.noise import Noise
from ...observation.sampling import Sampling

_SMALLEST = 12  # samples along Y and X


class Trial(NamedTuple):
    observation: Observation
    truth: np.ndarray  # its noise, if any, is independent of the observation's
    scored: np.ndarray


def harder(observation: Observation) -> Trial | None:
    """None if the window is too small."""
    if min(observation.values.shape[2:]) < _SMALLEST:
        return None
    if not observation.is_direct:
        return _smaller(observation)
    random = np.random.default_rng(0x6A1DE)
    return (
        _with_holes(observation, random) if observation.is_exact else _noisier(observation, random)
    )


def _smaller(observation: Observation) -> Trial:
    """The samples are the truth, and are reduced once more."""
    depth, *plane = observation.values.shape[1:]
    # A method may have learnt from this very reduction; a shift makes it a new problem.
    window = observation.crop((slice(0, depth), *(slice(1, n - 1 + n % 2) for n in plane)))
    assert window.guide is not None
    half = (depth, *(length // 2 for length in window.values.shape[2:]))
    halving = Sampling.of(half, (1, 2, 2), observation.sampling.kind)
    known = halving.forward(window.measured.astype(np.float32)) > 0.99
    smaller = Observation(
        values=halving.forward(window.values),
        known=None if known.all() else known,
        operator=halving,
        noise=Noise.white(0, len(known)),
        spacing=window.spacing,
        temporal=window.temporal,
        void=~known,
        guide=window.predicted(window.guide),
    )
    return Trial(smaller, window.values, halving.replicate(known))


def _with_holes(observation: Observation, random: np.random.Generator) -> Trial | None:
    given = observation.measured
    hidden = given & near(random.random(given.shape[1:]) < 0.004, 3)
    if not hidden.any() or not (known := given & ~hidden).any(axis=(1, 2, 3)).all():
        return None
    values = smooth_guess(observation.values, known)
    return Trial(replace(observation, values=values, known=known), observation.values, hidden)


def _noisier(observation: Observation, random: np.random.Generator) -> Trial:
    """Fresh noise is added to one copy and taken from another, which makes theirs independent."""
    noise, values = observation.noise, observation.values
    fresh = noise.draw(values.shape, random)
    louder = replace(noise, std=noise.std * np.float32(1.25**0.5), curves=None)
    noisier = replace(observation, values=values + fresh / 2, noise=louder)
    return Trial(noisier, values - 2 * fresh, observation.measured)
