"""Separable filters and resamplers, applied along one axis at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from .checks import check_indices, check_shape
from .compile import helper, kernel, plain
from .shuffles import transpose_block
from .simd import (
    LANES,
    SUMS,
    aligned_zeros,
    load,
    load_one,
    spaced,
    stacked,
    store,
)

_VECTORS = min(SUMS, 4)
_LINES = _VECTORS * LANES


@dataclass(frozen=True)
class Banded:
    """A matrix whose row i holds `weights[i]` from column `first[i]` on."""

    first: np.ndarray
    weights: np.ndarray
    columns: int

    def __post_init__(self) -> None:
        check_shape(self.weights, len(self.first), None)
        check_indices(self.first, self.columns - self.weights.shape[1] + 1)

    @classmethod
    def from_taps(cls, taps: np.ndarray, weights: np.ndarray, columns: int) -> "Banded":
        """Row i has `weights[i]` in columns `taps[i]`; taps beyond either end are mirrored."""
        taps = taps % (2 * columns)
        taps = np.minimum(taps, 2 * columns - 1 - taps)
        used = weights != 0
        first = np.where(used, taps, columns - 1).min(axis=1)
        width = int(np.where(used, taps - first[:, None], 0).max()) + 1
        first = np.minimum(first, columns - width)
        places = np.arange(len(taps))[:, None] * width + taps - first[:, None]
        band = np.bincount(places[used], weights[used], len(taps) * width)
        return cls(first, band.reshape(-1, width).astype(np.float32), columns)

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> "Banded":
        taps = np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape)
        return cls.from_taps(taps, matrix, matrix.shape[1])

    def dense(self) -> np.ndarray:
        matrix = np.zeros((len(self.first), self.columns))
        taps = self.first[:, None] + np.arange(self.weights.shape[1])
        np.put_along_axis(matrix, taps, self.weights, axis=1)
        return matrix

    def along(self, values: np.ndarray, axis: int) -> np.ndarray:
        """Multiply every line of `values` along `axis` by the matrix."""
        values = plain(values)
        axis %= values.ndim
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        check_shape(values, *before, self.columns, *after)
        count, rows = prod(before), len(self.first)
        if prod(after) != 1:
            mixed = self._rows(values.reshape(count, self.columns, prod(after)))
        elif count < _LINES or min(rows, self.columns) < LANES:
            mixed = plain(self._rows(plain(values.reshape(count, self.columns).T[None]))[0].T)
        else:
            mixed = np.empty((count, rows), np.float32)
            scratch = aligned_zeros(1, self.columns, _LINES), aligned_zeros(1, rows, _LINES)
            _mix_columns(values.reshape(count, -1), self.first, self.weights, *scratch, mixed)
        return mixed.reshape(*before, rows, *after)

    def _rows(self, values: np.ndarray) -> np.ndarray:
        out = np.empty((len(values), len(self.first), values.shape[2]), np.float32)
        _mix_rows(values, self.first, self.weights, out)
        return out


def separable(values: np.ndarray, matrices: Sequence[Banded | None]) -> np.ndarray:
    """Apply one matrix to each of the last axes; None leaves an axis as it is."""
    steps = [(axis, m) for axis, m in enumerate(matrices, -len(matrices)) if m is not None]
    # The last axis costs most, so it goes when the array is smallest.
    if steps and len(steps[-1][1].first) > steps[-1][1].columns:
        steps.reverse()
    for axis, matrix in steps:
        values = matrix.along(values, axis)
    return values


def gaussian_blur(values: np.ndarray, sigmas: Sequence[float]) -> np.ndarray:
    """Blur the last axes, with mirrored edges. With nothing to do it returns `values` itself."""
    lengths = values.shape[-len(sigmas) :]
    return separable(values, [_bell(n, sigma) for n, sigma in zip(lengths, sigmas, strict=True)])


def dilated(values: np.ndarray, radii: Sequence[int]) -> np.ndarray:
    """The largest value within so many entries along each of the last axes."""
    larger = np.logical_or if values.dtype == bool else np.maximum
    for axis, radius in enumerate(radii, -len(radii)):
        values, covered = np.moveaxis(values, axis, 0), 0
        while covered < radius and len(values) > 1:
            step = min(covered + 1, radius - covered)
            wider = values.copy(order="K")
            larger(wider[step:], values[:-step], out=wider[step:])
            larger(wider[:-step], values[step:], out=wider[:-step])
            values, covered = wider, covered + step
        values = np.moveaxis(values, 0, axis)
    return values


@lru_cache(maxsize=128)
def _bell(length: int, sigma: float) -> Banded | None:
    return None if length == 1 or sigma == 0 else bell(length, sigma, np.arange(length))


def bell(length: int, sigma: float, centres: np.ndarray) -> Banded:
    """Gaussian means around these entries of an axis, with mirrored edges."""
    offsets = np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1, dtype=int)
    weights, taps = np.exp(-0.5 * (offsets / sigma) ** 2), centres[:, None] + offsets
    return Banded.from_taps(taps, np.broadcast_to(weights / weights.sum(), taps.shape), length)


@kernel
def _mix_rows(values: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    count, rows, length = values.shape
    width, whole = weights.shape[1], length // _LINES * _LINES
    for plane in range(count):
        for i in range(len(first)):
            if length < LANES:
                for x in range(length):
                    single = np.float32(0)
                    for tap in range(width):
                        single += weights[i, tap] * values[plane, first[i] + tap, x]
                    out[plane, i, x] = single
                continue
            source, target = (plane * rows + first[i]) * length, (plane * len(first) + i) * length
            for x in range(0, whole, _LINES):
                sums = stacked(0.0, _VECTORS)
                for tap in range(width):
                    line = load(values, spaced(source + tap * length + x, LANES, _VECTORS))
                    sums += load_one(weights, i * width + tap) * line
                store(out, spaced(target + x, LANES, _VECTORS), sums)
            for x in range(whole, length, 2 * LANES):
                # The last vectors step back from the row's end, and compute some values twice.
                left, right = min(x, length - LANES), min(x + LANES, length - LANES)
                pair = stacked(0.0, 2)
                for tap in range(width):
                    at = source + tap * length
                    pair += load_one(weights, i * width + tap) * load(
                        values, (at + left, at + right)
                    )
                store(out, (target + left, target + right), pair)


@kernel
def _mix_columns(
    values: np.ndarray,
    first: np.ndarray,
    weights: np.ndarray,
    turned: np.ndarray,
    mixed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn some lines at a time on their side, so that each is a lane."""
    old, new = values.shape[1], out.shape[1]
    for block in range(0, len(values), _LINES):
        top = min(block, len(values) - _LINES)
        _turn(values, top * old, _LINES, old, turned, 0)
        _mix_rows(turned, first, weights, mixed)
        _turn(mixed, 0, new, _LINES, out, top * new)


@helper
def _turn(a: np.ndarray, start: int, rows: int, columns: int, out: np.ndarray, to: int) -> None:
    """Transpose a matrix of at least 16 x 16 that lies at `start`, touching nothing around it."""
    for down in range(0, rows, LANES):
        for across in range(0, columns, LANES):
            i, j = min(down, rows - LANES), min(across, columns - LANES)
            transpose_block(a, start + i * columns + j, columns, out, to + j * rows + i, rows)
