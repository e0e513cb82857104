"""What the channels that a pixel has say about those that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..observation.model import Observation
from ..observation.samples import crops
from ..runtime.filters import gaussian_blur

_FACTORS = 16
_GUESSED = 1e-3  # what a difference between guesses counts, beside one between measurements
_WIDTHS = (6.0, 4.0, 4.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0)  # of the local means, round by round
_VALUES = 2**19  # about so many values are enough for the covariance
_AT_ONCE = 2**14  # pixels


def differ(known: np.ndarray | None) -> bool:
    """Some pixel is known in one channel and not in another."""
    return known is not None and not (known == known[0]).all()


@dataclass(frozen=True, eq=False)
class Bands:
    """The channels' detail as a few shared factors, and a part of each channel's own."""

    loadings: np.ndarray  # (C, factors)
    own: np.ndarray  # a variance for each channel

    @classmethod
    def fit(cls, samples: Sequence[Observation]) -> "Bands":
        steps, measured = _steps(samples)
        if (whole := measured.all(axis=0)).sum() >= 200 + 10 * min(len(steps), _FACTORS):
            return cls.of(steps[:, whole] @ steps[:, whole].T / whole.sum())
        rough, parts = cls.of(_pairwise_covariance(steps, measured)), crops(samples, 4)
        if not parts:
            return rough
        steps = _steps([replace(p, values=rough.guess(p.values, p.measured)) for p in parts])[0]
        return cls.of(steps @ steps.T / max(steps.shape[1], 1))

    @classmethod
    def of(cls, covariance: np.ndarray) -> "Bands":
        covariance = covariance + (1e-8 * covariance.trace() + 1e-12) * np.eye(len(covariance))
        sizes = np.sqrt(covariance.diagonal())
        energies, directions = np.linalg.eigh(covariance / np.outer(sizes, sizes))
        # Pairs measured in different places disagree by about as much as the matrix is negative.
        floor = max(-2 * energies[0], 1e-5)
        energies, rest = np.maximum(energies, floor), max(len(sizes) - _FACTORS, 1)
        level = energies[:rest].mean()
        loadings = directions[:, rest:] * np.sqrt(energies[rest:] - level)
        own = np.maximum(1 - np.square(loadings).sum(axis=1), max(level / 4, floor))
        return cls(loadings * sizes[:, None], own * sizes**2)

    def guess(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Co-kriging, from coarse to fine: a gap's detail is conditioned on the pixel's others."""
        flat, values = known.reshape(len(known), -1), values.copy()
        partial = np.flatnonzero(~flat.all(axis=0))
        parts = np.array_split(partial, len(partial) // _AT_ONCE + 1)
        posteriors = [self._posteriors(flat[:, part]) for part in parts]
        loadings = self.loadings.astype(np.float32)
        weighted = (self.loadings / self.own[:, None]).astype(np.float32)
        for width in _WIDTHS:
            means = gaussian_blur(values, (width, width)).reshape(flat.shape)
            for part, (inverses, kinds) in zip(parts, posteriors, strict=True):
                given, mean, has = (
                    values.reshape(flat.shape)[:, part],
                    means[:, part],
                    flat[:, part],
                )
                evidence = np.einsum("ck,cp->pk", weighted, (given - mean) * has)
                factors = np.einsum("pjk,pk->pj", inverses[kinds], evidence)
                expected = mean + np.einsum("ck,pk->cp", loadings, factors)
                values.reshape(flat.shape)[:, part] = np.where(has, given, expected)
        return values

    def _posteriors(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors' covariance under each set of known channels, and each pixel's set."""
        packed = np.ascontiguousarray(np.packbits(known, axis=0).T)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        squares = np.einsum("cj,ck->cjk", self.loadings, self.loadings / self.own[:, None])
        precisions = np.tensordot(known[:, first].T, squares, 1) + np.eye(squares.shape[1])
        return np.linalg.inv(precisions).astype(np.float32), kinds

    def from_the_others(self, values: np.ndarray, run: slice) -> tuple[np.ndarray, np.ndarray]:
        """A run of channels as all the others predict it, and the covariance of what is left."""
        weighted, mine = self.loadings / self.own[:, None], self.loadings[run]
        weighted[run] = 0
        gains = mine @ np.linalg.inv(np.eye(weighted.shape[1]) + self.loadings.T @ weighted)
        predicted = np.einsum("rc,c...->r...", (gains @ weighted.T).astype(np.float32), values)
        return predicted, gains @ mine.T + np.diag(self.own[run])


def _steps(samples: Sequence[Observation]) -> tuple[np.ndarray, np.ndarray]:
    """(C, n) differences between nearby pixels, and whether both were measured."""
    steps, masks = [], []
    stride = sum(sample.values.size for sample in samples) // _VALUES | 1
    for sample, turn in product(samples, (2, 3)):
        values, has = (
            a.swapaxes(turn, 3)[:, :, ::stride] for a in (sample.values, sample.measured)
        )
        steps.append((values[..., 2:] - values[..., :-2]).reshape(len(values), -1))
        masks.append((has[..., 2:] & has[..., :-2]).reshape(len(values), -1))
    return np.concatenate(steps, axis=1, dtype=float), np.concatenate(masks, axis=1)


def _pairwise_covariance(steps: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each pair of channels, from the places where both were measured."""
    weights, squares = np.where(measured, 1, _GUESSED), np.square(steps)
    sizes = np.sqrt((weights * squares).sum(axis=1) / (weights.sum(axis=1) + 1e-20))
    # A few strong edges, each seen by only some pairs, would make the pairs disagree.
    contrast = np.mean(squares / (np.square(sizes[:, None]) + 1e-20), axis=0) + 0.1
    powers, evened = (
        (weights * squares / contrast) @ weights.T + 1e-20,
        weights * steps / contrast**0.5,
    )
    correlation = evened @ evened.T / np.sqrt(powers * powers.T)
    np.fill_diagonal(correlation, 1)
    return correlation * np.outer(sizes, sizes)
