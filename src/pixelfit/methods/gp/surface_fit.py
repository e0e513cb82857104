"""The covariance of scattered samples, fitted by likelihood under weak priors."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .covariance import SQUARED_EXPONENTIAL, distances
from .kriging import NOISE, VALUE, Prior, whiten_groups
from .likelihood import log_density

EXACT = 300  # up to so many samples, nothing is approximated
_GROUPS, _GROUP_SIZE = 96, 32
_THINNING = 4  # from one scale of groups to the next

# The parameters: the logarithms of variance, noise variance and length, then those of anisotropy.
_CENTRES = np.log([1.0, 0.01, 0.5])
_SPREADS = np.array([2.5, 4.0, 2.0])
_ANISOTROPY_SPREAD = 0.3
_LIMITS = np.log([[1e-8, 1e-14, 1e-9], [1e5, 10.0, 1e3]])
_ANISOTROPY_LIMIT = 7.0


class Covariance(NamedTuple):
    prior: Prior
    transform: np.ndarray  # (3, d): from the points' coordinates to units of the length scale
    noise: float  # the fitted variance; 0 where the noise was given


def fit_covariance(points: np.ndarray, values: np.ndarray, noise: np.ndarray | None) -> Covariance:
    """Climb from Matérn 3/2 to rougher or smoother covariances while the posterior improves."""
    posterior = _Posterior.of(points, values, noise)
    best = middle = posterior.maximise(1.5, posterior.start(1.5))
    for ladder in ((2.5, SQUARED_EXPONENTIAL), (0.5,)):
        for smoothness in ladder:
            trial = posterior.maximise(smoothness, best.parameters)
            # The squared exponential overshoots in gaps, so it has to win clearly.
            if trial.score <= best.score + (3 if smoothness == SQUARED_EXPONENTIAL else 0):
                break
            best = trial
        if best is not middle:
            break
    return posterior.covariance(best.smoothness, best.parameters)


def _groups(points: np.ndarray) -> np.ndarray:
    """Rows of indices: neighbours among all the points, among a quarter of them, and so on."""
    if len(points) <= EXACT:
        return np.arange(len(points))[None]
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    scales = int(np.log(len(points) / _GROUP_SIZE) / np.log(_THINNING)) + 1
    # Fine scales decide most predictions, so they get the most groups.
    shares = 1 / np.arange(1, scales + 1)
    counts = np.ceil(_GROUPS * shares / shares.sum()).astype(int)
    pool, groups = np.arange(len(points)), []
    for count in counts:
        tree = KDTree(points[pool], 512, compact_nodes=False, balanced_tree=False)
        centres = random.choice(pool, min(count, 2 * len(pool) // _GROUP_SIZE), replace=False)
        groups.append(pool[tree.query(points[centres], _GROUP_SIZE)[1]])
        pool = random.choice(pool, len(pool) // _THINNING, replace=False, shuffle=False)
    return np.concatenate(groups)


@cache
def _stretches(dimensions: int) -> np.ndarray:
    """An orthonormal basis of the symmetric matrices without trace, so that no axis is special."""
    unit = np.eye(dimensions)
    pairs = [np.outer(unit[i], unit[j]) for i in range(dimensions) for j in range(i)]
    basis = [pair + pair.T for pair in pairs]
    basis += [np.diag(unit[:i].sum(axis=0) - i * unit[i]) for i in range(1, dimensions)]
    return np.reshape([each / np.linalg.norm(each) for each in basis], (-1, *unit.shape))


class _Trial(NamedTuple):
    smoothness: float
    parameters: np.ndarray
    score: float
    pivots: np.ndarray
    whitened: np.ndarray


@dataclass(frozen=True, eq=False)
class _Posterior:
    """The product of the groups' likelihoods and the parameters' prior."""

    points: np.ndarray  # (groups, d, size)
    values: np.ndarray
    known_noise: np.ndarray
    fits_noise: bool
    radius: float

    @classmethod
    def of(cls, points: np.ndarray, values: np.ndarray, noise: np.ndarray | None) -> "_Posterior":
        groups = _groups(points)
        places, heights = points[groups], values[groups]
        repeats = np.tril(distances(places, places) == 0, -1)
        if noise is None:  # only a copied row says nothing about the noise
            repeats &= heights[:, :, None] == heights[:, None, :]
        variances = np.where(repeats.any(axis=2), 1e12, 0 if noise is None else noise[groups] ** 2)
        radius = float(np.sqrt(places.var(axis=(0, 1)).sum())) or 1.0
        return cls(places.mT.copy(), heights, variances, noise is None, radius)

    def covariance(self, smoothness: float, parameters: np.ndarray) -> Covariance:
        variance, noise, length = np.exp(parameters[:3]).tolist()
        dimensions = self.points.shape[1]
        logs, axes = np.linalg.eigh(np.tensordot(parameters[3:], _stretches(dimensions), 1))
        transform = np.eye(3, dimensions) @ (axes * np.exp(logs)) @ axes.T / (length * self.radius)
        return Covariance(Prior(smoothness, variance), transform, noise * self.fits_noise)

    def start(self, smoothness: float) -> np.ndarray:
        """The best of a few guesses: all noise or mostly signal, in one unit or one an axis."""
        grid = [(0.02, 1, 0.5)] + [(1, noise, 4.0**-k) for noise in (0.3, 1e-3) for k in range(7)]
        extents = self.points.std(axis=(0, 2))
        basis = _stretches(len(extents))
        shapes = [np.zeros(len(basis))]
        if 0 < 3 * extents.min() < extents.max():
            shapes.append(-np.diagonal(basis, 0, 1, 2) @ np.log(extents))
        guesses = (_limited(np.r_[np.log(each), shape]) for each in grid for shape in shapes)
        return max(guesses, key=lambda guess: self._try(smoothness, guess).score)

    def maximise(self, smoothness: float, parameters: np.ndarray) -> _Trial:
        """Fisher scoring, which needs a few steps where a quasi-Newton method needs dozens."""
        best = self._try(smoothness, parameters)
        for _ in range(30):
            before, step = best, self._scoring_step(best)
            step /= max(np.abs(step).max() / 2, 1)
            # Scoring shrinks a variance only slowly, so a step that helps is tried longer.
            for factors in ((1, 2, 4, 8), (0.4,), (0.1,), (0.02,)):
                for factor in factors:
                    trial = self._try(smoothness, _limited(before.parameters + factor * step))
                    if not trial.score > best.score:
                        break
                    best = trial
                if best is not before:
                    break
            if best.score - before.score < 1e-4 * best.pivots.size:
                break
        return best

    def _try(self, smoothness: float, parameters: np.ndarray) -> _Trial:
        prior, transform, noise = self.covariance(smoothness, parameters)
        count, size = self.values.shape
        samples = np.empty((count, 5, size))
        samples[:, :3] = transform @ self.points
        samples[:, VALUE], samples[:, NOISE] = self.values, self.known_noise + noise
        pivots, whitened = np.empty((2, count, size))
        whiten_groups(samples, prior, np.zeros((size, size + 1)), pivots, whitened)
        score = log_density(pivots, whitened) + _log_prior(parameters)[0]
        return _Trial(smoothness, parameters, score, pivots.ravel(), whitened.ravel())

    def _scoring_step(self, at: _Trial) -> np.ndarray:
        """Each sample is normal given those before it; see how its error and spread respond."""
        nudge = 1e-3
        nudged = at.parameters + nudge * np.eye(len(at.parameters))
        trials = [self._try(at.smoothness, parameters) for parameters in nudged]
        ratios = np.array([trial.pivots for trial in trials]) / at.pivots
        errors = (np.array([trial.whitened for trial in trials]) * ratios - at.whitened) / nudge
        spreads = np.log(ratios) / nudge
        _, slope, curvature = _log_prior(at.parameters)
        gradient = spreads @ (at.whitened**2 - 1) - errors @ at.whitened + slope
        information = errors @ errors.T + 2 * spreads @ spreads.T + np.diag(curvature)
        free = _limited(at.parameters + 1e-9 * np.sign(gradient)) != at.parameters
        step = np.zeros_like(gradient)
        step[free] = np.linalg.lstsq(information[np.ix_(free, free)], gradient[free])[0]
        return step


def _limited(parameters: np.ndarray) -> np.ndarray:
    anisotropy = np.clip(parameters[3:], -_ANISOTROPY_LIMIT, _ANISOTROPY_LIMIT)
    return np.concatenate([np.clip(parameters[:3], *_LIMITS), anisotropy])


def _log_prior(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Value, slope and curvature. Anisotropy has heavy tails: none is likely, any is possible."""
    offsets, anisotropy = parameters[:3] - _CENTRES, parameters[3:]
    width = _ANISOTROPY_SPREAD**2 + anisotropy @ anisotropy
    power = 1 + len(anisotropy)
    curvature = np.concatenate([_SPREADS**-2, np.full(len(anisotropy), power / width)])
    value = -0.5 * (np.sum((offsets / _SPREADS) ** 2) + power * np.log(width))
    return float(value), -curvature * np.concatenate([offsets, anisotropy]), curvature
