"""Surfaces through scattered samples: arguments and units, once for every method."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..estimation.bounds import find_floor
from ..runtime.threads import threads
from . import checks
from .request import BoundsChoice

METHODS = ("gp", "classic", "steering")


class Model(Protocol):
    """A fit to centred and scaled samples."""

    def evaluate(
        self, query: np.ndarray, std: bool, gradient: bool
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """Values at (m, d) places and, if asked for, a new measurement's std and the gradient."""


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A fitted surface. Call it for values and standard errors; `gradient` gives slopes."""

    _model: Model
    _centre: np.ndarray
    _length: float
    _level: float
    _spread: float
    _std_unit: float  # `_spread`, or NaN if nothing tells how large errors are
    _plain_vector: bool  # places are bare numbers, with no axis of coordinates
    _workers: int
    _bounds: tuple[float, float]

    def __repr__(self) -> str:
        return f"<Surface in {len(self._centre)}-D>"

    def __call__(self, query: Any, return_std: bool = False) -> Any:
        """Values at places of shape (..., dimensions), as an array of shape (...).

        With `return_std`, also the standard deviation of a new measurement at each place: the
        surface's own uncertainty and the noise together.
        """
        values, std, _ = self._evaluate(query, std=bool(return_std), gradient=False)
        values = np.clip(self._level + self._spread * values, *self._bounds)
        return (values, self._std_unit * std) if return_std else values

    def gradient(self, query: Any) -> np.ndarray:
        """The change in value per unit of each coordinate, in the shape of `query`."""
        values, _, gradient = self._evaluate(query, std=False, gradient=True)
        values, (low, high) = self._level + self._spread * values, self._bounds
        gradient = gradient * self._spread / self._length
        gradient[(values < low) | (values > high)] = 0
        return gradient[..., 0] if self._plain_vector else gradient

    def _evaluate(self, query: Any, std: bool, gradient: bool) -> list[Any]:
        """The model's answers in the query's shape, with NaN at places that are not finite."""
        dimensions = len(self._centre)
        places = _floats("query", query) if np.size(query) else np.empty(np.shape(query))
        if self._plain_vector:
            places = places[..., None]
        if places.shape[-1:] != (dimensions,):
            raise ValueError(
                f"query has shape {places.shape}, but its last axis must hold the {dimensions} "
                "coordinates of each place; np.stack([x, y], axis=-1) builds such an array"
            )
        finite = np.isfinite(places).all(axis=-1)
        results = [
            np.full(finite.shape, np.nan),
            np.full(finite.shape, np.nan) if std else None,
            np.full(places.shape, np.nan) if gradient else None,
        ]
        if finite.any():
            scaled = (places[finite] - self._centre) / self._length
            with threads(self._workers):
                answers = self._model.evaluate(scaled, std, gradient)
            for result, answer in zip(results, answers, strict=True):
                if result is not None:
                    result[finite] = answer
        return results


def fit_surface(
    points: Any,
    values: Any,
    *,
    method: str = "gp",
    noise: Any = "auto",
    bounds: BoundsChoice = "auto",
    workers: int | None = None,
) -> Surface:
    """Fit a surface to samples at arbitrary places in one to three dimensions.

    Parameters
    ----------
    points
        Shape (n, dimensions), or (n,) for places along a line.
    values
        Shape (n,). A sample is left out if its value or a coordinate is NaN, infinite or masked.
    method
        ``"gp"``: a Gaussian process whose covariance is fitted by likelihood. ``"classic"``: a
        local polynomial under a round kernel. ``"steering"``: the same, with each sample's kernel
        stretched along the local edge.
    noise
        ``"auto"``, or the standard deviation of the values: one number, or one for each sample.
    bounds
        ``"auto"``: the surface does not pass a level that the samples pile up against, such as
        no rain. Otherwise ``(low, high)``, with None for an open side, or None for no bounds.
    workers
        Threads, for the fit and for later queries; by default all that the process may use.
    """
    checks.choice("method", method, METHODS)
    workers = checks.workers(workers)
    points, values = _floats("points", points), _floats("values", values)
    plain_vector = points.ndim == 1
    points = points[:, None] if plain_vector else points
    _check_shapes(points, values)
    usable = np.isfinite(values) & np.isfinite(points).all(axis=1)
    if not usable.any():
        raise ValueError("no sample has both a finite value and finite coordinates")
    errors, ends = _errors(noise, usable), _bounds(bounds, values[usable])
    points, centre, length = _standardised(points[usable])
    values, level, spread = _standardised(values[usable], _trust(errors))
    if errors is not None:
        spread = spread or float(errors.max())
        errors = errors / (spread or 1.0)
    with threads(workers):
        model = _fit(method, points, values, errors)
    std_unit = np.nan if errors is None and len(values) == 1 else spread
    return Surface(
        model, centre, length or 1.0, float(level), spread, std_unit, plain_vector, workers, ends
    )


def _fit(method: str, points: np.ndarray, values: np.ndarray, noise: np.ndarray | None) -> Model:
    if method == "gp":
        from ..methods.gp.surface import fit_gp_surface

        return fit_gp_surface(points, values, noise)
    from ..methods.kernel.scattered import fit_kernel_surface

    return fit_kernel_surface(points, values, noise, steer=method == "steering")


def _bounds(bounds: BoundsChoice, values: np.ndarray) -> tuple[float, float]:
    if isinstance(given := checks.bounds(bounds, 1), str):
        return find_floor([values]).level, -find_floor([-values]).level
    return given.low.item(), given.high.item()


def _floats(name: str, value: Any) -> np.ndarray:
    """`value` as float64, with NaN where it is masked."""
    array = checks.real_array(name, value).astype(np.float64, copy=False)
    return array.filled(np.nan) if np.ma.isMaskedArray(array) else np.asarray(array)


def _check_shapes(points: np.ndarray, values: np.ndarray) -> None:
    if points.ndim != 2 or points.shape[1] > 3 or len(points) != len(np.atleast_1d(values)):
        raise ValueError(
            f"points has shape {points.shape} and values {values.shape}; points must have one row "
            "of 1 to 3 coordinates for each value, as np.column_stack([x, y]) gives"
        )
    if values.ndim != 1:
        raise ValueError(f"values has shape {values.shape}; it must be ({len(points)},)")


def _errors(noise: Any, usable: np.ndarray) -> np.ndarray | None:
    """The standard deviation of each usable sample, or None if it is to be fitted."""
    if isinstance(noise, str):
        if noise != "auto":
            raise ValueError(f'noise must be "auto" or standard deviations, not {noise!r}')
        return None
    errors = _floats("noise", noise)
    if errors.shape not in ((), usable.shape):
        raise ValueError(
            f"noise has shape {errors.shape}; give one number, or one for each of {len(usable)}"
        )
    errors = np.broadcast_to(errors, usable.shape)[usable]
    wrong = ~(np.isfinite(errors) & (errors >= 0))
    if wrong.any():
        raise ValueError(f"noise must be finite and at least 0, not {errors[wrong][0]:g}")
    return errors


def _trust(errors: np.ndarray | None) -> np.ndarray | None:
    """Weights that keep samples with outsize errors from setting the level and the scale."""
    if errors is None or not errors.any():
        return None
    usual = np.quantile(errors[errors > 0], 0.5, method="lower")
    return np.square(usual / np.maximum(errors, usual))


def _standardised(
    array: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """`array` with mean 0 and root mean square 1, then the mean and the scale (0 if constant)."""
    # Sums are taken within [-1, 1], so that neither huge nor tiny units lose anything.
    origin = array[0 if weights is None else weights.argmax()].copy()
    array = np.ascontiguousarray(array - origin)
    extent = float(np.abs(array).max())
    if extent == 0:
        return array, origin, 0.0
    array /= extent
    mean = np.average(array, axis=0, weights=weights)
    array -= mean
    scale = float(np.sqrt(np.average(np.square(array), weights=weights)))
    return array / scale, origin + extent * mean, extent * scale
