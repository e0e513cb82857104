"""Weighted quadratic fits to the nearest of some scattered samples, 16 places at a time."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import helper, kernel
from ...runtime.simd import LANES, aligned_zeros, exp, load, maximum, minimum, splat, store
from .polynomial import powers, solve


@dataclass(frozen=True)
class Bandwidth:
    """A sample at offset u, in units of the kernel's radius, has the weight

    (1 - |u|^2)^2 gamma exp(-sharpness u'Cu) / (its variance + roughness |u|^2).

    The first factor takes each sample in and out smoothly. The last lets the polynomial's own
    error grow with distance, so that the surface passes through exact samples.
    """

    neighbours: int  # the radius reaches this many samples
    sharpness: float = 1.0
    roughness: float = 1.0
    ridge: float = 1e-5  # on the quadratic terms; a large one leaves a plane
    caution: float = 0.0  # how soon the surface levels off beyond the last sample


class Fits(NamedTuple):
    values: np.ndarray
    variance: np.ndarray  # that the samples' noise passes on to the values
    gradient: np.ndarray


def fit_near(
    rows: np.ndarray, query: np.ndarray, nearest: np.ndarray, bandwidth: Bandwidth
) -> Fits:
    """Fit at each place to the `rows` that `nearest` lists for it, the closest first.

    A sample's row holds its coordinates, value and variance, then, to steer, its gamma and C.
    """
    places, axes = query.shape
    count, terms = min(bandwidth.neighbours, nearest.shape[1]), len(powers(axes, 2))
    check_shape(rows, None, axes + 2 if rows.shape[1] <= axes + 2 else axes + 3 + axes**2)
    check_shape(nearest, places, None)
    check_indices(nearest[:, :count], len(rows))
    # With too few samples, the radius is what it would be if they went on as densely.
    stretch = (bandwidth.neighbours / count) ** (1 / axes)
    out = np.empty((places, 2 + axes))
    _fit(
        rows,
        np.array(query, order="C"),
        np.ascontiguousarray(nearest[:, :count]),
        np.array([stretch, *astuple(bandwidth)[1:]]),
        aligned_zeros(count, rows.shape[1], LANES),
        aligned_zeros(count, terms + 1, LANES),
        aligned_zeros(terms, terms + 2, LANES),
        out,
    )
    return Fits(out[:, 0], out[:, 1], out[:, 2:])


@kernel
def _fit(
    rows: np.ndarray,
    query: np.ndarray,
    nearest: np.ndarray,
    settings: np.ndarray,
    local: np.ndarray,
    basis: np.ndarray,
    system: np.ndarray,
    out: np.ndarray,
) -> None:
    places, axes = query.shape
    terms = len(system)
    for start in range(0, places, LANES):
        for lane in range(LANES):
            place = min(start + lane, places - 1)
            out[place, 0], out[place, 1] = _gather(
                rows, query[place], nearest[place], settings[0], local, lane
            )
        _weigh(local, axes, settings[1], settings[2], basis)
        _normal_equations(local, axes, basis, system)
        _add_ridge(system, axes, settings[3], settings[4])
        solve(system)
        _pass_on_noise(local, axes, basis, system)
        for lane in range(min(LANES, places - start)):
            place = start + lane
            level, radius = out[place, 0], out[place, 1]
            out[place, 0] = level + system[0, terms, lane]
            out[place, 1] = system[0, 0, lane]
            for axis in range(axes):
                out[place, 2 + axis] = system[1 + axis, terms, lane] / radius


@helper
def _gather(
    rows: np.ndarray,
    place: np.ndarray,
    nearest: np.ndarray,
    stretch: float,
    local: np.ndarray,
    lane: int,
) -> tuple[float, float]:
    """Copy one place's samples to a lane, relative to the level and radius that are returned."""
    axes, squared = len(place), 1e-60
    for axis in range(axes):
        squared += (rows[nearest[len(nearest) - 1], axis] - place[axis]) ** 2
    radius = stretch * np.sqrt(squared)
    # Differences from the surest value are small, which suits float32.
    surest = nearest[0]
    for row in nearest:
        if rows[row, axes + 1] < rows[surest, axes + 1]:
            surest = row
    level = rows[surest, axes]
    for k in range(len(nearest)):
        row = nearest[k]
        for axis in range(axes):
            local[k, axis, lane] = (rows[row, axis] - place[axis]) / radius
        local[k, axes, lane] = rows[row, axes] - level
        for column in range(axes + 1, rows.shape[1]):
            local[k, column, lane] = rows[row, column]
    return level, radius


@helper
def _weigh(
    local: np.ndarray, axes: int, sharpness: float, roughness: float, basis: np.ndarray
) -> None:
    """Fill `basis` with each sample's polynomial terms and, after them, its share of the weight."""
    steered, terms = local.shape[1] > axes + 2, basis.shape[1] - 1
    weights = splat(0.0)
    for k in range(len(local)):
        sample, row = local[k], basis[k]
        squared, stretched, term = splat(0.0), splat(0.0), 1 + axes
        store(row, 0, splat(1.0))
        for i in range(axes):
            offset = load(sample, i * LANES)
            store(row, (1 + i) * LANES, offset)
            squared += offset * offset
            for j in range(i, axes):
                product = offset * load(sample, j * LANES)
                store(row, term * LANES, product)
                term += 1
                if steered:
                    entry = load(sample, (axes + 3 + i * axes + j) * LANES)
                    stretched += (1.0 if i == j else 2.0) * entry * product
        # The floors keep some weight where all samples are equally far, or all steer away.
        taper = maximum(1.0 - squared, splat(1e-4))
        falloff = exp(-1.0 * minimum(sharpness * (stretched if steered else squared), splat(30.0)))
        weight = taper * taper * falloff
        if steered:
            weight *= load(sample, (axes + 2) * LANES)
        weight /= load(sample, (axes + 1) * LANES) + roughness * squared + 1e-9
        store(row, terms * LANES, weight)
        weights += weight
    for k in range(len(local)):
        store(basis[k], terms * LANES, load(basis[k], terms * LANES) / weights)


@helper
def _normal_equations(local: np.ndarray, axes: int, basis: np.ndarray, system: np.ndarray) -> None:
    """The right-hand sides are the data, and the unit vector that picks out the constant term."""
    terms = len(system)
    for i in range(terms):
        for j in range(terms + 2):
            store(system[i], j * LANES, splat(1.0 if i == 0 and j == terms + 1 else 0.0))
    for k in range(len(local)):
        row, value = basis[k], load(local[k], axes * LANES)
        for i in range(terms):
            weighted, sums = load(row, terms * LANES) * load(row, i * LANES), system[i]
            for j in range(i + 1):
                store(sums, j * LANES, load(sums, j * LANES) + weighted * load(row, j * LANES))
            store(sums, terms * LANES, load(sums, terms * LANES) + weighted * value)


@helper
def _add_ridge(system: np.ndarray, axes: int, ridge: float, caution: float) -> None:
    """Hold the polynomial back where samples lie to one side, so that it levels off outside."""
    spread, shift = splat(1e-20), splat(0.0)
    for i in range(1, 1 + axes):
        spread += load(system[i], i * LANES)
        shift += load(system[i], 0) * load(system[i], 0)
    outside = shift * shift * shift * (shift + caution)
    for i in range(1, len(system)):
        share = ridge + 10.0 * outside if i > axes else min(ridge, 2e-3) + outside
        store(system[i], i * LANES, load(system[i], i * LANES) + share * spread)


@helper
def _pass_on_noise(local: np.ndarray, axes: int, basis: np.ndarray, system: np.ndarray) -> None:
    """Leave in system[0, 0] the variance of the constant term, a weighted sum of the samples."""
    terms, variance = len(system), splat(0.0)
    for k in range(len(local)):
        share = splat(0.0)
        for i in range(terms):
            share += load(system[i], (terms + 1) * LANES) * load(basis[k], i * LANES)
        share *= load(basis[k], terms * LANES)
        variance += share * share * load(local[k], (axes + 1) * LANES)
    store(system, 0, variance)
