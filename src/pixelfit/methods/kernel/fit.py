"""One local polynomial fit at every output pixel: the core that every task calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...observation.gaps import DEEP, near
from ...runtime.checks import check_shape
from ...runtime.compile import plain
from ...runtime.simd import LANES, LOG2_E, aligned_zeros, padded
from ...runtime.threads import parallel_run
from . import loops
from .polynomial import powers

# Window members summed in one compiled call: some tens of milliseconds, for Ctrl-C's sake.
_WORK = 3e7
# A fit with less support than this is blended with a wider one.
_ENOUGH = 0.4


@dataclass(frozen=True)
class Window:
    """How samples are weighed and what is fitted to them. Lengths are in samples."""

    widths: tuple[float, ...]  # the Gaussian's standard deviation along each spatial axis
    radii: tuple[int, ...]
    order: int = 2
    ridge: float = 0.0  # penalises slope and curvature, as a share of the total weight
    reweightings: int = 0  # steps from least squares towards least absolute deviations
    corner: float = 1.0  # the residual at which the loss turns from square to absolute
    toolbox_ridge: float | None = None  # if set, follow the authors' toolbox with this ridge

    def widened(self) -> "Window":
        widths, radii = tuple(2 * w for w in self.widths), tuple(2 * r for r in self.radii)
        return replace(self, widths=widths, radii=radii)


class Field(NamedTuple):
    """What a fit reads, on the input's (Z, Y, X) grid."""

    values: np.ndarray  # (C, Z, Y, X), finite
    weights: np.ndarray | None = None  # (1 or C, Z, Y, X); 0 in gaps
    matrices: np.ndarray | None = None  # (axes, axes, Z, Y, X): each sample's steering
    motion: np.ndarray | None = None  # see `tracks.follow`


class Fit(NamedTuple):
    coefficients: np.ndarray  # (terms, C, Z, Y, X), in the order of `polynomial.powers`
    support: np.ndarray  # (1 or C, Z, Y, X), see `polynomial.solve`

    @property
    def value(self) -> np.ndarray:
        return self.coefficients[0]

    def over(self, fallback: "Fit", enough: float) -> "Fit":
        """This fit, giving way gradually to another where its support runs out."""
        doubt = np.maximum(1 - self.support / np.float32(enough), 0)
        change = fallback.coefficients[: len(self.coefficients)] - self.coefficients
        return Fit(self.coefficients + doubt * change, self.support + doubt * fallback.support)


def fit(
    field: Field,
    window: Window,
    degree: int = 0,
    positions: Sequence[np.ndarray] | None = None,
    wanted: np.ndarray | None = None,
) -> Fit:
    """The coefficients up to `degree`, at `positions` along Z, Y and X (by default the samples').

    Pixels that are not `wanted` are left at 0.
    """
    values, weights = field.values, field.weights
    if len(values) > 1 and (window.reweightings or (weights is not None and len(weights) > 1)):
        each = [None] * len(values) if weights is None else np.broadcast_to(weights, values.shape)
        fields = (
            field._replace(values=v[None], weights=None if w is None else w[None])
            for v, w in zip(values, each, strict=True)
        )
        terms, supports = zip(
            *(fit(f, window, degree, positions, wanted) for f in fields), strict=True
        )
        return Fit(np.concatenate(terms, axis=1), np.concatenate(supports))

    if positions is None:
        positions = [np.arange(length) for length in values.shape[1:]]
    shape, axes = tuple(map(len, positions)), len(window.widths)
    _check(field, window, degree)
    samples = _samples(field, window)
    targets = _targets(positions, values.shape[1:], window, wanted)
    model = _model(window, 0 if field.motion is None else field.motion.shape[1] // 2)
    rows, terms = shape[0] * shape[1], len(model.powers)
    coefficients = np.zeros((len(powers(axes, degree)), len(values), rows, shape[2]), np.float32)
    support = np.zeros((rows, shape[2]), np.float32)
    members = np.maximum(2 * model.spans + 1, 0).sum() + 100
    band = int(_WORK / (members * (window.reweightings + 1) * targets.columns.size)) + 1

    def run(start: int) -> None:
        memory = aligned_zeros(*loops.scratch_shape(len(values), window.radii[-1]))
        system = aligned_zeros(terms, terms + len(values), LANES)
        stop, fitted = min(start + band, rows), coefficients[:terms]
        loops.fit_rows(samples, targets, model, memory, system, start, stop, fitted, support)

    parallel_run(run, range(0, rows, band))
    return Fit(coefficients.reshape(-1, len(values), *shape), support.reshape(1, *shape))


def fit_across_gaps(
    field: Field, window: Window, degree: int = 0, wanted: np.ndarray | None = None
) -> Fit:
    """A fit at the samples, whose window doubles wherever it holds too few known ones.

    Out of reach of all known samples, the guess that the gap holds is kept.
    """
    result = fit(field, window, degree, None, wanted)
    if field.weights is None or window.toolbox_ridge is not None:
        return result
    reachable = near(field.weights > 0, DEEP) & (True if wanted is None else wanted)
    while (weak := ((result.support < _ENOUGH) & reachable).any(axis=0)).any():
        if window.radii[-1] >= 2 * DEEP:
            break
        window = window.widened()
        result = result.over(fit(field, window, degree, None, weak), _ENOUGH)
    guess = np.zeros_like(result.coefficients)
    guess[0] = field.values
    return result.over(Fit(guess, np.zeros(1, np.float32)), _ENOUGH / 20)


def _check(field: Field, window: Window, degree: int) -> None:
    """What the loops trust, beyond the padded copies that are made for them here."""
    check_shape(field.values, None, None, None, None)
    if len(window.radii) != len(window.widths) or max(window.order, degree) > 2:
        raise ValueError("a fit is at most quadratic, and needs a radius for each width")
    if field.motion is not None:
        frames = 2 * window.radii[0] + 1 if len(window.radii) == 3 else None
        check_shape(field.motion, field.values.shape[1], frames, 3, *field.values.shape[2:])


def _samples(field: Field, window: Window) -> loops.Samples:
    _, depth, height, width = field.values.shape
    mirror = window.toolbox_ridge is not None
    top = window.radii[-2] if mirror else 0
    left = window.radii[-1] + (0 if field.motion is None else LANES)
    grid = (depth, height + 2 * top, padded(width) + 2 * left)

    def pad(array: np.ndarray, out: np.ndarray) -> np.ndarray:
        if mirror:
            margins = [(top, top), (left, grid[2] - width - left)]
            out[...] = np.pad(array, [(0, 0)] * (array.ndim - 2) + margins, "reflect")
        else:
            out[..., left : left + width] = array
        return out

    def room(*leading: int) -> np.ndarray:
        return np.zeros((*leading, *grid), np.float32)

    weights = (
        np.ones(field.values.shape[1:], np.float32) if field.weights is None else field.weights[0]
    )
    axes = len(window.widths)
    pairs = [(-1, -1), (-2, -1), (-2, -2), (-3, -1), (-3, -2), (-3, -3)][: 3 * axes - 3]
    steered = field.matrices is not None
    forms = room(len(pairs)) if steered else np.zeros((len(pairs), LANES), np.float32)
    for form, (i, j) in zip(forms, pairs, strict=True):
        factor = LOG2_E * (-0.5 if i == j else -1) / (window.widths[i] * window.widths[j])
        if field.matrices is not None:
            pad(field.matrices[i, j] * np.float32(factor), form)
        elif i == j:
            form[:] = factor
    motion = np.zeros((0, 0, 0, 0, 0), np.float32)
    if field.motion is not None:
        motion = pad(field.motion, np.zeros((*field.motion.shape[:3], *grid[1:]), np.float32))
    values = pad(field.values, room(len(field.values)))
    return loops.Samples(
        values, pad(weights, room()), forms.reshape(len(pairs), -1), motion, top, left
    )


def _targets(
    positions: Sequence[np.ndarray], shape: Sequence[int], window: Window, wanted: np.ndarray | None
) -> loops.Targets:
    nudge = 0.5 if window.toolbox_ridge is None else 1e-9
    anchors = [
        np.clip(np.floor(places + nudge), 0, length - 1).astype(np.int64)
        for places, length in zip(positions, shape, strict=True)
    ]
    offsets = [(p - a).astype(np.float32) for p, a in zip(positions, anchors, strict=True)]
    # Output columns that share an anchor go to different phases, so lanes read adjacent samples.
    numbers = np.arange(len(anchors[2]))
    phases = numbers - np.searchsorted(anchors[2], anchors[2])
    columns = np.full((phases.max() + 1, padded(shape[2])), -1)
    column_offsets = np.zeros(columns.shape, np.float32)
    columns[phases, anchors[2]], column_offsets[phases, anchors[2]] = numbers, offsets[2]
    rows = [np.stack([z.repeat(len(y)), np.tile(y, len(z))], 1) for z, y, _ in (anchors, offsets)]
    size = (len(rows[0]), len(numbers))
    chosen = np.ones(size, bool) if wanted is None else plain(wanted.reshape(size), bool)
    return loops.Targets(rows[0], rows[1], columns, column_offsets, chosen)


@lru_cache(maxsize=64)
def _model(window: Window, frames: int) -> loops.Model:
    axes, exact = len(window.widths), window.toolbox_ridge is not None
    # The box's corners carry almost no weight, so the window is the ellipsoid inside it.
    *across, along = window.radii
    distances = np.ix_(*(np.arange(-r, r + 1) / (r + 0.7) for r in across))
    room = 1 - sum((0 if exact else 1) * d**2 for d in distances)
    spans = np.where(room < 0, -1, (along + 0.7) * np.sqrt(np.abs(room))).astype(np.int64)
    exponents = powers(axes, window.order)
    penalties = window.ridge * np.prod(np.square(window.widths) ** exponents, axis=1)
    penalties[0] = 0
    return loops.Model(
        spans=spans if axes == 3 else np.tile(spans, (2 * frames + 1, 1)),
        powers=np.pad(exponents, [(0, 0), (3 - axes, 0)]),
        penalties=penalties.astype(np.float32),
        floor=max(window.toolbox_ridge or 0.0, 1e-12),
        sink=float(window.toolbox_ridge or 0),
        reweightings=window.reweightings,
        corner=float(window.corner),
    )
