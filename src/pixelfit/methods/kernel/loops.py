"""The compiled weighted least-squares fit. Each lane is an output pixel.

The normal equations hold only the moments sum(w dz^i dy^j dx^k), so a window is summed along x,
each row's sums are folded in with powers of dy, and each plane's with powers of dz.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.compile import helper, inline, kernel
from ...runtime.simd import LANES, Vector, exp2, load, maximum, splat, store, total
from .polynomial import solve

# Strides of the moment tables, whose exponents run from 0 to 4.
_X, _Y, _Z, _TABLE = LANES, 5 * LANES, 25 * LANES, 125 * LANES


class Samples(NamedTuple):
    """Float32 fields on the input grid, padded along Y and X."""

    values: np.ndarray  # (C, Z, Y, X)
    weights: np.ndarray  # (Z, Y, X)
    forms: np.ndarray  # log2 kernel's factors of xx, yx, yy, zx, zy, zz; LANES long if constant
    motion: np.ndarray  # (Z, frames, 3, Y, X): shift along y and x, and weight; may be empty
    top: int
    left: int


class Targets(NamedTuple):
    """Output pixels, by their anchor (the sample that their window is centred on) and offset."""

    row_anchors: np.ndarray  # (rows, 2): z and y
    row_offsets: np.ndarray
    columns: np.ndarray  # (phases, X): the output columns anchored at each sample, or -1
    column_offsets: np.ndarray
    wanted: np.ndarray  # (rows, output columns)


class Model(NamedTuple):
    spans: np.ndarray  # (planes, rows) of the window: the radius along x, or -1
    powers: np.ndarray  # (terms, 3)
    penalties: np.ndarray  # on each coefficient, as a share of the total weight
    floor: float  # an absolute penalty on every coefficient
    sink: float  # the part of the floor that pulls the value towards 0, not towards the anchor's
    reweightings: int  # steps towards the L1 fit; for one channel only
    corner: float  # residuals below this keep their full weight


class _Scratch(NamedTuple):
    row: np.ndarray  # the weights along one row of the window
    offsets: np.ndarray  # dx along a row
    bell: np.ndarray  # the factor that dx gives a kernel that is not steered
    plane: np.ndarray  # moments of the weights, then of each channel
    moments: np.ndarray
    system: np.ndarray


@kernel
def fit_rows(
    samples: Samples,
    targets: Targets,
    model: Model,
    memory: np.ndarray,
    system: np.ndarray,
    start: int,
    stop: int,
    coefficients: np.ndarray,
    support: np.ndarray,
) -> None:
    """Fill these rows of (terms, C, rows, columns) `coefficients` and of `support`."""
    channels, terms = len(samples.values), len(model.powers)
    scratch = _Scratch(memory[0], memory[1], memory[2], memory[3], memory[4], system)
    for row in range(start, stop):
        z, y = targets.row_anchors[row, 0], targets.row_anchors[row, 1] + samples.top
        off_z, off_y = targets.row_offsets[row, 0], targets.row_offsets[row, 1]
        for first in range(0, targets.columns.shape[1], LANES):
            for phase in range(len(targets.columns)):
                needed = False
                for lane in range(LANES):
                    column = targets.columns[phase, first + lane]
                    if column >= 0 and targets.wanted[row, column]:
                        needed = True
                        break
                if not needed:
                    continue
                x = first + samples.left
                off_x = load(targets.column_offsets, phase * targets.columns.shape[1] + first)
                for step in range(model.reweightings + 1):
                    _sum_window(samples, model, scratch, z, y, x, off_z, off_y, off_x, step > 0)
                    _assemble(model, scratch)
                    store(scratch.row, 0, solve(system))
                for lane in range(LANES):
                    column = targets.columns[phase, first + lane]
                    if column >= 0 and targets.wanted[row, column]:
                        support[row, column] = scratch.row[lane]
                        for c in range(channels):
                            level = samples.values[c, z, y, x + lane]
                            for term in range(len(coefficients)):
                                coefficients[term, c, row, column] = system[term, terms + c, lane]
                            coefficients[0, c, row, column] += level


@inline
def _sum_window(
    samples: Samples,
    model: Model,
    scratch: _Scratch,
    z: int,
    y: int,
    x: int,
    off_z: float,
    off_y: float,
    off_x: Vector,
    reweight: bool,
) -> None:
    """The moments of the windows anchored at (z, y, x) to (z, y, x + 15)."""
    values, motion = samples.values, samples.motion
    channels, depth, height, width = values.shape
    area, volume = height * width, depth * height * width
    steered, solid = samples.forms.shape[1] > LANES, len(samples.forms) > 3
    radius_z, radius_y = model.spans.shape[0] // 2, model.spans.shape[1] // 2
    anchor, radius_x = z * area + y * width + x, model.spans[radius_z, radius_y]
    fresh = True
    for plane in range(max(z - radius_z, 0), min(z + radius_z + 1, depth)):
        dz = splat(plane - z - off_z)
        centre_y, centre_x, trust, shift_y, shift_x = splat(off_y), off_x, splat(1.0), 0, 0
        if len(motion):
            # Each lane follows its own track; the window they share follows the mean.
            at = (z * motion.shape[1] + plane - z + radius_z) * 3 * area + y * width + x
            centre_y, centre_x = centre_y + load(motion, at), centre_x + load(motion, at + area)
            trust = load(motion, at + 2 * area)
            shift_y = round(total(trust * centre_y) / (total(trust) + 1e-20))
            shift_x = round(total(trust * centre_x) / (total(trust) + 1e-20))
            shift_x = min(max(shift_x, radius_x - x), width - LANES - radius_x - x)
        for tap in range(2 * radius_x + 1):
            dx = (shift_x + tap - radius_x) - centre_x
            store(scratch.offsets, tap * LANES, dx)
            if not steered:
                store(scratch.bell, tap * LANES, _bell(load(samples.forms, 0) * dx * dx))
        for line in range(max(y + shift_y - radius_y, 0), min(y + shift_y + radius_y + 1, height)):
            span = model.spans[plane - z + radius_z, line - y - shift_y + radius_y]
            if span < 0:
                continue
            start, dy = plane * area + line * width + x + shift_x - radius_x, (line - y) - centre_y
            taps = range(radius_x - span, radius_x + span + 1)
            if steered:
                _weigh_steered(samples, scratch, start, taps, dz, dy)
            else:
                _weigh_round(samples, scratch, start, taps, dz, dy)
            if reweight:
                _reweigh(values, model, scratch, start, taps, dz, dy, load(values, anchor))
            # Apart, these loops each fit in the registers of AVX2.
            m0 = m1 = m2 = m3 = m4 = splat(0.0)
            for tap in taps:
                w, dx = load(scratch.row, tap * LANES), load(scratch.offsets, tap * LANES)
                w1 = w * dx
                w2 = w1 * dx
                w3 = w2 * dx
                m0, m1, m2, m3, m4 = m0 + w, m1 + w1, m2 + w2, m3 + w3, m4 + w3 * dx
            _fold_row(scratch.plane, 0, (m0, m1, m2, m3, m4), dy)
            for c in range(channels):
                # Differences from the anchor keep float32 accurate, and a flat image flat.
                level = load(values, c * volume + anchor)
                m0 = m1 = m2 = splat(0.0)
                for tap in taps:
                    w, dx = load(scratch.row, tap * LANES), load(scratch.offsets, tap * LANES)
                    w *= load(values, c * volume + start + tap) - level
                    m0, m1, m2 = m0 + w, m1 + w * dx, m2 + w * dx * dx
                _fold_row(scratch.plane, (c + 1) * _TABLE, (m0, m1, m2), dy)
        for table in range(channels + 1):
            _fold_plane(scratch, table * _TABLE, 3 if table else 5, dz, trust, solid, fresh)
        fresh = False
    for c in range(channels):
        at, pull = (c + 1) * _TABLE, model.sink * load(values, c * volume + anchor)
        store(scratch.moments, at, load(scratch.moments, at) - pull)


@inline
def _bell(exponent: Vector) -> Vector:
    """One factor of a weight; the product of two is never denormal."""
    return exp2(maximum(exponent, -50.0))


@inline
def _weigh_round(
    samples: Samples, scratch: _Scratch, start: int, taps: range, dz: Vector, dy: Vector
) -> None:
    """The weights along a row of the window, under a kernel that is a product over the axes."""
    exponent = load(samples.forms, 2 * LANES) * dy * dy
    if len(samples.forms) > 3:
        exponent += load(samples.forms, 5 * LANES) * dz * dz
    across = _bell(exponent)
    for tap in taps:
        bell = load(scratch.bell, tap * LANES) * across
        store(scratch.row, tap * LANES, bell * load(samples.weights, start + tap))


@inline
def _weigh_steered(
    samples: Samples, scratch: _Scratch, start: int, taps: range, dz: Vector, dy: Vector
) -> None:
    """The weights along a row of the window, each by its own sample's kernel."""
    forms, field = samples.forms, samples.forms.shape[1]
    for tap in taps:
        at, dx = start + tap, load(scratch.offsets, tap * LANES)
        by_x, by_y = (
            load(forms, at) * dx + load(forms, field + at) * dy,
            load(forms, 2 * field + at),
        )
        exponent = by_x * dx + by_y * (dy * dy)
        if len(forms) > 3:
            by_z = load(forms, 3 * field + at) * dx + load(forms, 4 * field + at) * dy
            exponent += (by_z + load(forms, 5 * field + at) * dz) * dz
        store(scratch.row, tap * LANES, exp2(exponent) * load(samples.weights, at))


@inline
def _reweigh(
    values: np.ndarray,
    model: Model,
    scratch: _Scratch,
    start: int,
    taps: range,
    dz: Vector,
    dy: Vector,
    level: Vector,
) -> None:
    """Lower the weights of the samples that the last fit missed by more than the corner."""
    f0, f1, f2 = _along_row(model, scratch, dz, dy)
    for tap in taps:
        dx = load(scratch.offsets, tap * LANES)
        miss = load(values, start + tap) - level - (f0 + (f1 + f2 * dx) * dx)
        share = model.corner / maximum(maximum(miss, 0.0 - miss), model.corner)
        store(scratch.row, tap * LANES, load(scratch.row, tap * LANES) * share)


@inline
def _fold_row(plane: np.ndarray, table: int, sums: tuple[Vector, ...], dy: Vector) -> None:
    for k in range(len(sums)):
        moment = sums[k]
        for j in range(len(sums) - k):
            at = table + j * _Y + k * _X
            store(plane, at, load(plane, at) + moment)
            moment *= dy


@inline
def _fold_plane(
    scratch: _Scratch, table: int, count: int, dz: Vector, trust: Vector, solid: bool, fresh: bool
) -> None:
    """Move a plane's moments into the window's, which they replace if `fresh`."""
    for j in range(count):
        for k in range(count - j):
            at = table + j * _Y + k * _X
            moment = load(scratch.plane, at) * trust
            store(scratch.plane, at, 0.0)
            for i in range(count - j - k if solid else 1):
                before = splat(0.0) if fresh else load(scratch.moments, at + i * _Z)
                store(scratch.moments, at + i * _Z, before + moment)
                moment *= dz


@helper
def _along_row(
    model: Model, scratch: _Scratch, dz: Vector, dy: Vector
) -> tuple[Vector, Vector, Vector]:
    """The polynomial last fitted, on one row: its coefficients of 1, dx and dx squared."""
    terms = len(model.powers)
    f0 = f1 = f2 = splat(0.0)
    for term in range(terms):
        part = load(scratch.system, (term * (terms + 1) + terms) * LANES)
        for _ in range(model.powers[term, 0]):
            part *= dz
        for _ in range(model.powers[term, 1]):
            part *= dy
        if model.powers[term, 2] == 0:
            f0 += part
        elif model.powers[term, 2] == 1:
            f1 += part
        else:
            f2 += part
    return f0, f1, f2


@inline
def _assemble(model: Model, scratch: _Scratch) -> None:
    """Lay the moments out as normal equations."""
    system, moments, powers = scratch.system, scratch.moments, model.powers
    terms, width = system.shape[0], system.shape[1]
    for i in range(terms):
        own = powers[i, 0] * _Z + powers[i, 1] * _Y + powers[i, 2] * _X
        for j in range(i):
            other = powers[j, 0] * _Z + powers[j, 1] * _Y + powers[j, 2] * _X
            store(system, (i * width + j) * LANES, load(moments, own + other))
        penalty = model.penalties[i] * load(moments, 0) + model.floor
        store(system, (i * width + i) * LANES, load(moments, 2 * own) + penalty)
        for c in range(width - terms):
            store(system, (i * width + terms + c) * LANES, load(moments, (c + 1) * _TABLE + own))


def scratch_shape(channels: int, radius: int) -> tuple[int, int]:
    """Of `memory`."""
    return 5, max((channels + 1) * _TABLE, (2 * radius + 1) * LANES)
