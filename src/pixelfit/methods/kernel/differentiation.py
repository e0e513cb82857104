"""Value, gradient and Hessian from one round quadratic fit, and the bandwidth that suits them."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ...observation.model import Observation
from ...observation.samples import crops, sample_density
from ...runtime.threads import parallel_map
from . import choice, stages
from .fit import Field, Window, fit
from .risk import Probe
from .tuning import NARROWEST, Tuning, steps

# What filled gaps count. At a measured sample they only settle what is left open; inside a hole
# they must also keep the fit from running wild.
_GAP_WEIGHT, _WEIGHT_IN_GAPS = 1e-3, 0.05
_RATIO = 2 ** (1 / 3)
_MOST_MEMBERS = 20_000  # of a window chosen from the data


def window_for(observation: Observation, bandwidth: float) -> Window:
    return Tuning(False, bandwidth).main(observation)


def coefficients(observation: Observation, bandwidth: float) -> np.ndarray:
    """The (terms, C, Z, Y, X) quadratic at each sample, per sample. Gaps must hold good guesses."""
    values, window = observation.values, window_for(observation, bandwidth)
    measured, known = Field(values, _weights(observation)), observation.known
    if known is None:
        return fit(measured, window, 2).coefficients
    guessed = Field(values, _weights(observation, _WEIGHT_IN_GAPS))
    at_samples = fit(measured, window, 2, wanted=np.asarray(known.any(axis=0)))
    in_gaps = fit(guessed, window, 2, wanted=np.asarray(~known.all(axis=0)))
    return np.where(known, at_samples.coefficients, in_gaps.coefficients)


def choose_bandwidth(samples: Sequence[Observation]) -> float:
    """Widen the kernel for as long as the gradient's estimated error falls.

    Each step is judged against the gradient at about half the width, which has little bias; what
    the two share of the noise is measured with a probe. The best width for the value is larger.
    """
    filling = choice.for_filling(samples, False, "balanced")
    distance = sample_density(samples) ** (-1 / len(steps(samples[0])))
    bandwidth = NARROWEST + 0.8 * max(distance - 1, 0) ** 0.5
    parts = [crop for crop in crops(samples, 3, 192 * 192) if crop.noise.std.any()]
    if not parts:
        return bandwidth
    parts = [replace(crop, values=stages.filled(crop, filling, None)) for crop in parts]

    def slopes(bandwidth: float) -> np.ndarray:
        found = parallel_map(lambda n: _probed_slopes(parts[n], n, bandwidth), range(len(parts)))
        return np.concatenate(list(found), axis=1).astype(float)

    history = [slopes(bandwidth)]
    while prod(2 * r + 1 for r in window_for(parts[0], bandwidth * _RATIO).radii) < _MOST_MEMBERS:
        (sharp, _, coloured), now, wider = history[0], history[-1], slopes(bandwidth * _RATIO)
        misfit = np.square(wider[0] - sharp) - np.square(now[0] - sharp)
        if np.sum(misfit + 2 * (wider[1] - now[1]) * coloured) >= 0:
            break
        bandwidth, history = bandwidth * _RATIO, [*history[-3:], wider]
    return bandwidth


def _probed_slopes(crop: Observation, seed: int, bandwidth: float) -> np.ndarray:
    """The slopes of the values and of the probe's two parts, away from the crop's own border."""
    spacing, window = np.reshape(steps(crop), (-1, 1, 1, 1, 1)), window_for(crop, bandwidth)
    inner = (..., *(slice(n // 8, n - n // 8) for n in crop.values.shape[1:]))
    measured = np.float32(1) if crop.known is None else crop.known
    weights = _weights(crop)
    fits = (fit(Field(part, weights), window, 1) for part in (crop.values, *Probe.of(crop, seed)))
    return np.stack([(f.coefficients[1:] * measured / spacing)[inner].ravel() for f in fits])


def _weights(observation: Observation, gaps: float = _GAP_WEIGHT) -> np.ndarray | None:
    weights = stages.sample_weights(observation)
    return None if weights is None else np.where(weights > 0, weights, np.float32(gaps))
