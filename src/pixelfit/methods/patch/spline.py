"""Wide holes in smooth data, such as terrain: a spline in tension that is fitted to their spectrum.

The prior is a Gaussian field whose precision is `tension * L + L^2 + stiffness * L^3`, where L is
the Laplacian. With neither it gives the biharmonic spline. Tension levels off the slopes that run
into a hole, as they do in rough land; stiffness carries curvature in too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from ...observation.gaps import DEEP, near
from ...observation.model import Observation
from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import kernel

_LAGS = (1, 2, 4, 8, 16, 32)
_CANDIDATES = list(product([0, *np.geomspace(1e-3, 4, 10).tolist()], [0, 0.1, 0.3, 1, 3]))
_LEAST_TRIPLES = 100
_NARROW = 2  # pixels from data, within which the patches need no help
_RADIUS, _STEPS = 3, 200


@dataclass(frozen=True)
class Spline:
    tension: float = 0.02
    stiffness: float = 0.3

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Spline":
        """Match how second differences grow with distance. Every octave counts the same."""
        sums, counts = np.sum([_curvatures(sample) for sample in samples], axis=0)
        seen = (counts >= _LEAST_TRIPLES) & (sums > 0)
        if seen.sum() < 3:
            return cls()
        misfits = np.log(_expected_curvatures()[:, seen] * counts[seen] / sums[seen])
        return cls(*_CANDIDATES[int(misfits.var(axis=1).argmin())])

    def blended(self, filled: np.ndarray, observation: Observation) -> np.ndarray:
        """In wide holes, the mean of `filled` and the spline: their errors partly cancel."""
        if observation.known is None:
            return filled
        measured = observation.measured
        # The coarse fill knew less of the rim, so it holds only far from there.
        loose = ~measured & (near(measured, 2 * DEEP) | ~observation.known)
        loose &= near(~near(measured, _NARROW), 2 * _NARROW)
        result, stencil = filled.copy(), self._stencil(observation.binning)
        for plane, gaps in zip(result[:, 0], loose[:, 0], strict=True):
            if gaps.any() and not gaps.all():
                plane[gaps] += _change(plane, gaps, stencil) / 2
        return result

    def _stencil(self, binning: int) -> np.ndarray:
        """A row of the precision, on pixels that are so many times as wide as those of the fit."""
        term = np.pad([[1.0]], _RADIUS)
        stencil = np.zeros_like(term)
        for weight in (self.tension * binning**2, 1, self.stiffness / binning**2):
            term = 4 * term - sum(np.roll(term, step, axis) for step in (-1, 1) for axis in (0, 1))
            stencil += weight * term
        return stencil


def _curvatures(sample: Observation) -> np.ndarray:
    """For each lag, the sum of squared second differences among known pixels, and their number."""
    plane = sample.values[0, 0]
    plane = plane if sample.known is None else np.where(sample.known[0, 0], plane, np.nan)
    totals = np.zeros((2, len(_LAGS)))
    for (number, lag), lines in product(enumerate(_LAGS), (plane[:, ::2], plane[::2].T)):
        if len(lines) > 2 * lag:
            squares = np.square(lines[2 * lag :] - 2 * lines[lag:-lag] + lines[: -2 * lag])
            totals[:, number] += np.nansum(squares), np.isfinite(squares).sum()
    return totals


@cache
def _expected_curvatures() -> np.ndarray:
    """The mean squared second difference at each lag, under each candidate, up to a factor."""
    frequencies = np.pi * (np.arange(128) + 0.5) / 128
    along = 2 - 2 * np.cos(frequencies)
    laplacian = np.add.outer(along, along)
    spectra = [
        (1 / (laplacian * (a + laplacian * (1 + b * laplacian)))).mean(0) for a, b in _CANDIDATES
    ]
    return np.einsum("ck,lk->cl", spectra, np.square(2 - 2 * np.cos(np.outer(_LAGS, frequencies))))


def _change(plane: np.ndarray, gaps: np.ndarray, stencil: np.ndarray) -> np.ndarray:
    """What turns the values in the gaps into the spline, by conjugate gradients."""
    count = np.count_nonzero(gaps)
    numbers = np.full(gaps.shape, -1)
    numbers[gaps] = range(count)
    numbers = np.pad(numbers, _RADIUS, "symmetric")  # the borders are mirrors
    copies, places = np.flatnonzero(numbers >= 0), np.flatnonzero(np.pad(gaps, _RADIUS))
    originals, weights = numbers.ravel()[copies], stencil[stencil != 0]
    steps = np.arange(-_RADIUS, _RADIUS + 1)
    offsets = np.add.outer(steps * (len(gaps[0]) + 2 * _RADIUS), steps)[stencil != 0]
    check_indices(places, numbers.size - offsets.max(), -offsets.min())

    def forces(image: np.ndarray) -> np.ndarray:
        check_shape(image, numbers.size)
        out = np.empty(count)
        _apply(image, places, offsets, weights, out)
        return out

    residual = -forces(np.pad(plane.astype(float), _RADIUS, "symmetric").ravel())
    change, direction, spread = np.zeros(count), residual.copy(), np.zeros(numbers.size)
    first = energy = np.square(residual).sum()
    for _ in range(_STEPS):
        if energy <= 1e-12 * first:
            break
        spread[copies] = direction[originals]
        pull = forces(spread)
        step = energy / np.einsum("i,i", direction, pull)
        change += step * direction
        residual -= step * pull
        previous, energy = energy, np.einsum("i,i", residual, residual)
        direction = residual + energy / previous * direction
    return change


@kernel
def _apply(
    image: np.ndarray, places: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for i, place in enumerate(places):
        total = 0.0
        for tap in range(len(offsets)):
            total += weights[tap] * image[np.uint64(place + offsets[tap])]
        out[i] = total
