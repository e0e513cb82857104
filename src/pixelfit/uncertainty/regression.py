"""Learn from a rehearsal how far, and where, a first guess at the error's variance is off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_PIXELS = 30_000  # enough for a dozen weights
# What the guess is worth, in pixels of evidence, for the weights and for the level.
_RIDGE, _LEVEL_RIDGE = 300.0, 15.0
_FREEDOM = 8.0  # of the Student likelihood, which keeps a few wild errors from steering the fit
_STEPS = 12
_NORMAL_90 = 1.645


class Clues(NamedTuple):
    """A first guess at each pixel's log variance, and logarithms of ratios that may improve it."""

    guess: np.ndarray
    features: list[np.ndarray]

    def table(self, errors: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Rows of errors (in units of the guess) and features, at a bounded number of pixels."""
        places = np.flatnonzero(where)
        if len(places) > _PIXELS:
            places = places[np.random.default_rng(0).integers(len(places), size=_PIXELS)]
        index = np.unravel_index(places, where.shape)
        errors, guess, *features = (
            np.broadcast_to(part, where.shape)[index]
            for part in (errors, self.guess, *self.features)
        )
        return np.array([errors * np.exp(-guess / 2), *features], float)


@dataclass(frozen=True)
class Correction:
    """log variance = guess + level + weights . features, each held to the range that was seen."""

    level: float = 0.0
    weights: tuple[float, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()

    @classmethod
    def fit(cls, tables: Sequence[np.ndarray], trust: float = 1.0) -> "Correction":
        """Penalised maximum likelihood. With little evidence, or `trust` 0, the guess stands."""
        if not sum(table.shape[1] for table in tables):
            return cls()
        table = np.concatenate(tables, axis=1)
        table = table[:, :: -(-table.shape[1] // _PIXELS)]
        squares, features = table[0] ** 2 + 1e-6, table[1:]
        centres = features.mean(axis=1)
        design = np.vstack([np.ones_like(squares), features - centres[:, None]])
        weights = _student_fit(design, squares)[1:]
        ratios = squares * np.exp(-np.einsum("k,kn->n", weights, design[1:]))
        level = _level(ratios) * len(ratios) / (len(ratios) + _LEVEL_RIDGE) - weights @ centres
        ranges = zip(features.min(axis=1).tolist(), features.max(axis=1).tolist(), strict=True)
        return cls(float(trust * level), tuple((trust * weights).tolist()), tuple(ranges))

    def variance(self, clues: Clues) -> np.ndarray:
        total = clues.guess + np.float32(self.level)
        for weight, limits, feature in zip(self.weights, self.ranges, clues.features, strict=False):
            total += weight * np.clip(feature, *limits)
        return np.exp(total, out=total)


def _student_fit(design: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Fisher scoring for log variance = weights . design; the first row is the constant."""
    ridge = np.r_[0, np.full(len(design) - 1, _RIDGE)]
    inverse = np.linalg.inv(np.einsum("in,jn->ij", design, design) + np.diag(ridge))
    weights = np.r_[np.log(squares.mean()), np.zeros(len(design) - 1)]
    for _ in range(_STEPS):
        ratios = squares * np.exp(-np.einsum("k,kn->n", weights, design))
        surprise = (_FREEDOM + 1) * ratios / (_FREEDOM + ratios) - 1
        weights += inverse @ (np.einsum("kn,n->k", design, surprise) - ridge * weights)
    return weights


def _level(ratios: np.ndarray) -> float:
    """The log variance midway between the right mean square and the right 90% interval.

    They agree for normal errors; real ones have heavier tails.
    """
    interval = np.quantile(ratios, 0.9) / _NORMAL_90**2
    return float(np.log(interval * ratios.mean()) / 2)
