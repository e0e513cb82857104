"""Exact Gaussian-process regression."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize

from .covariance import SMOOTHNESSES, correlation, decay, distances
from .likelihood import log_density, sensitivity

MAX_SAMPLES = 5000
_JITTER = 1e-10  # times the variance: keeps repeated inputs solvable without noise
_BLOCK = 2**22  # covariances held at once while predicting


class Hyperparameters(NamedTuple):
    length: float
    amplitude: float
    noise: Any  # one standard deviation, or one for each sample


@dataclass(frozen=True, eq=False)
class _Posterior:
    inputs: np.ndarray
    mean: float
    smoothness: float
    hyperparameters: Hyperparameters
    factor: np.ndarray
    whitened: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, x: np.ndarray, y: np.ndarray, mean: float, smoothness: float, at: Hyperparameters
    ) -> "_Posterior":
        matrix = _covariance(x, x, smoothness, at)
        matrix[np.diag_indices(len(x))] += at.noise**2 + _JITTER * at.amplitude**2
        factor = linalg.cholesky(matrix, lower=True, overwrite_a=True)
        whitened = linalg.solve_triangular(factor, y - mean, lower=True)
        weights = linalg.solve_triangular(factor, whitened, lower=True, trans="T")
        return cls(x, mean, smoothness, at, factor, whitened, weights)

    def covariance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _covariance(first, second, self.smoothness, self.hyperparameters)

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        return linalg.solve_triangular(self.factor, columns, lower=True, check_finite=False)

    def log_likelihood(self) -> float:
        return log_density(np.diag(self.factor), self.whitened)

    def gradient(self) -> np.ndarray:
        length, amplitude, noise = self.hyperparameters
        inverse = linalg.cho_solve((self.factor, True), np.eye(len(self.inputs)))
        slope = sensitivity(inverse, self.weights)
        apart = distances(self.inputs, self.inputs) / length
        by_length = np.vdot(slope, decay(apart, self.smoothness) * apart**2)
        by_variance = np.vdot(slope, correlation(apart, self.smoothness)) + _JITTER * slope.trace()
        by_noise = 2 * np.sum(np.diag(slope) * noise**2)
        return np.array([amplitude**2 * by_length, 2 * amplitude**2 * by_variance, by_noise])


def _covariance(
    first: np.ndarray, second: np.ndarray, smoothness: float, at: Hyperparameters
) -> np.ndarray:
    return at.amplitude**2 * correlation(distances(first, second) / at.length, smoothness)


class GaussianProcess:
    """Exact regression by Cholesky factorisation, for up to 5,000 samples in any dimension.

    Parameters
    ----------
    smoothness : 0.5, 1.5 or 2.5 for a Matérn covariance, `np.inf` for the squared exponential
    length : the length scale, in the units of the inputs
    amplitude : the prior standard deviation of the function
    noise : the standard deviation of the targets: one number, or one for each sample
    mean : the prior mean; "auto" is the mean of the targets
    prior : for any of "length", "amplitude" and "noise", a log-normal prior, given as
        (median, standard deviation of the logarithm)

    Each of `length`, `amplitude` and `noise` that is "auto" is fitted by maximising the marginal
    likelihood, times its prior if it has one.

    >>> x = np.linspace(0, 6, 20)
    >>> process = GaussianProcess(noise=0).fit(x, np.sin(x))
    >>> process.predict([np.pi / 2]).round(3)
    array([1.])
    """

    def __init__(
        self,
        smoothness: float = 2.5,
        *,
        length: float | Literal["auto"] = "auto",
        amplitude: float | Literal["auto"] = "auto",
        noise: ArrayLike | Literal["auto"] = "auto",
        mean: float | Literal["auto"] = "auto",
        prior: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        if smoothness not in SMOOTHNESSES:
            raise ValueError(f"smoothness must be 0.5, 1.5, 2.5 or np.inf, not {smoothness!r}")
        self._smoothness = smoothness
        self._mean = None if _is_auto(mean) else _number("mean", mean)
        self._given: tuple[Any, ...] = (
            None if _is_auto(length) else _number("length", length, positive=True),
            None if _is_auto(amplitude) else _number("amplitude", amplitude, positive=True),
            None if _is_auto(noise) else _deviations(noise),
        )
        self._log_medians, self._precisions = _log_normals(prior or {})
        self._fitted: _Posterior | None = None

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Condition on targets `y` at inputs `x`, of shape (n, dimensions) or (n,)."""
        inputs, targets, noise = _inputs(x), _finite("y", y), self._given[2]
        if not len(inputs) or targets.shape != (len(inputs),):
            raise ValueError(
                f"x has shape {np.shape(x)} and y {targets.shape}; "
                "y needs one number for each row of x, and at least one"
            )
        _check_count(len(inputs), "an exact solve; pixelfit.fit_surface takes millions")
        if np.shape(noise) not in ((), targets.shape):
            raise ValueError(
                f"noise has shape {np.shape(noise)}; give one number, or one for each of the "
                f"{len(targets)} samples"
            )
        mean = float(targets.mean()) if self._mean is None else self._mean
        self._fitted = self._most_probable(inputs, targets, mean)
        return self

    @property
    def hyperparameters(self) -> Hyperparameters:
        """The length, amplitude and noise in use, whether given or fitted."""
        return self._posterior.hyperparameters

    def log_marginal_likelihood(self) -> float:
        """The log density of the targets, at `hyperparameters`."""
        return self._posterior.log_likelihood()

    def log_marginal_likelihood_gradient(self) -> np.ndarray:
        """Its derivatives by the logarithms of length, amplitude and noise."""
        return self._posterior.gradient()

    def predict(self, x: ArrayLike, return_std: bool = False) -> Any:
        """The function's posterior mean at `x`, or (mean, standard deviation without the noise)."""
        posterior, query = self._posterior, self._query(x)
        means, explained = np.empty((2, len(query)))
        step = _BLOCK // len(posterior.inputs)
        for start in range(0, len(query), step):
            block = slice(start, start + step)
            cross = posterior.covariance(posterior.inputs, query[block])
            means[block] = posterior.mean + posterior.weights @ cross
            if return_std:
                explained[block] = np.sum(posterior.whiten(cross) ** 2, axis=0)
        if not return_std:
            return means
        return means, np.sqrt(np.maximum(self.hyperparameters.amplitude**2 - explained, 0))

    def covariance(self, x: ArrayLike) -> np.ndarray:
        """The function's posterior covariance between all pairs of `x`."""
        posterior, query = self._posterior, self._query(x)
        _check_count(len(query), "a joint covariance; predict gives each one's deviation")
        whitened = posterior.whiten(posterior.covariance(posterior.inputs, query))
        return posterior.covariance(query, query) - whitened.T @ whitened

    def sample(self, x: ArrayLike, count: int = 1, seed: Any = None) -> np.ndarray:
        """`count` draws of the function from the posterior, as (count, len(x))."""
        return np.random.default_rng(seed).multivariate_normal(
            self.predict(x), self.covariance(x), count, check_valid="ignore", method="eigh"
        )

    @property
    def _posterior(self) -> _Posterior:
        if self._fitted is None:
            raise ValueError("this GaussianProcess has no data yet: call fit(x, y) first")
        return self._fitted

    def _query(self, x: ArrayLike) -> np.ndarray:
        query, dimensions = _inputs(x), self._posterior.inputs.shape[1]
        if query.shape[1] != dimensions:
            raise ValueError(f"x has shape {np.shape(x)}; it must be (n, {dimensions}), as in fit")
        return query

    def _most_probable(self, x: np.ndarray, y: np.ndarray, mean: float) -> _Posterior:
        free = np.array([given is None for given in self._given])

        def condition(logs: np.ndarray) -> _Posterior:
            fitted = iter(np.exp(logs).tolist())
            at = Hyperparameters(*(next(fitted) if g is None else g for g in self._given))
            return _Posterior.of(x, y, mean, self._smoothness, at)

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            posterior, offsets = condition(logs), logs - self._log_medians[free]
            pull = self._precisions[free] * offsets
            value = 0.5 * pull @ offsets - posterior.log_likelihood()
            # By sample, so that the optimiser's first step has a sensible length.
            return value / len(y) - np.log(spread), (pull - posterior.gradient()[free]) / len(y)

        if not free.any():
            return condition(np.empty(0))
        radius = float(np.sqrt(x.var(axis=0).sum())) or 1.0
        spread = float(np.sqrt(np.mean((y - mean) ** 2))) or abs(mean) or 1.0
        units = np.log([radius, spread, spread])
        # The likelihood can have a peak for "all noise" and one for "all signal": try both sides.
        grid = [(length, 1, noise) for length in (1, 0.2, 0.04) for noise in (0.5, 0.05)]
        starts = np.unique((units + np.log(grid))[:, free], axis=0)
        start = max(starts, key=lambda logs: condition(logs).log_likelihood())
        bounds = (units + np.log([[1e-5, 1e-6, 1e-6], [1e4, 1e4, 1e2]])).T[free]
        best = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds)
        return condition(best.x)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _number(name: str, value: Any, positive: bool = False) -> float:
    if not (isinstance(value, Real) and (0 if positive else -np.inf) < float(value) < np.inf):
        raise ValueError(f"{name} must be a finite number{' above 0' * positive}, not {value!r}")
    return float(value)


def _finite(name: str, value: ArrayLike) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must hold integers or floats, not {array.dtype}")
    if np.ma.is_masked(value) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite and unmasked: leave out the samples that are not")
    return array.astype(float)


def _deviations(noise: ArrayLike) -> np.ndarray:
    deviations = _finite("noise", noise)
    if np.any(deviations < 0):
        raise ValueError("noise is a standard deviation, so it must be 0 or more")
    return deviations[()]


def _inputs(x: ArrayLike) -> np.ndarray:
    inputs = _finite("x", x)
    if inputs.ndim > 2 or 0 in inputs.shape[1:]:
        raise ValueError(f"x has shape {inputs.shape}; it must be (n, dimensions) or (n,)")
    return inputs if inputs.ndim == 2 else inputs.reshape(-1, 1)


def _check_count(count: int, purpose: str) -> None:
    if count > MAX_SAMPLES:
        raise ValueError(f"{count:,} points are above the limit of {MAX_SAMPLES:,} for {purpose}")


def _log_normals(prior: Mapping[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Each hyperparameter's log median and precision; a precision of 0 is no prior."""
    log_medians, precisions = np.zeros((2, 3))
    for name, pair in prior.items():
        if name not in Hyperparameters._fields or np.shape(pair) != (2,):
            raise ValueError(
                'prior maps "length", "amplitude" or "noise" to (median, standard deviation of '
                f"the logarithm), not {name!r} to {pair!r}"
            )
        median, spread = (_number(f"each part of {name}'s prior", v, positive=True) for v in pair)
        index = Hyperparameters._fields.index(name)
        log_medians[index], precisions[index] = np.log(median), spread**-2
    return log_medians, precisions
