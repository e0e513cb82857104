"""Separable filters and resamplers, applied along one axis at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .compile import kernel, plain
from .linalg import transpose
from .simd import LANES, load, load_one, splat, store


@dataclass(frozen=True)
class Banded:
    """A matrix whose row i holds `weights[i]` from column `first[i]` on."""

    first: np.ndarray
    weights: np.ndarray
    columns: int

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
        out = np.empty((*before, len(self.first), *after), np.float32)
        count = int(np.prod(before))
        if after:
            shape = (count, -1, int(np.prod(after)))
            _mix_rows(values.reshape(shape), self.first, self.weights, out.reshape(shape))
        else:
            _mix_columns(
                values.reshape(count, -1), self.first, self.weights, out.reshape(count, -1)
            )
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
    if length == 1 or sigma == 0:
        return None
    offsets = np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1, dtype=int)
    bell = np.exp(-0.5 * (offsets / sigma) ** 2)
    taps = np.arange(length)[:, None] + offsets
    return Banded.from_taps(taps, np.broadcast_to(bell / bell.sum(), taps.shape), length)


@kernel
def _mix_rows(values: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    count, rows, length = values.shape
    width, whole = weights.shape[1], length // LANES * LANES
    for plane in range(count):
        for i in range(len(first)):
            source, target = (plane * rows + first[i]) * length, (plane * len(first) + i) * length
            for x in range(0, whole, LANES):
                mixed = splat(0.0)
                for tap in range(width):
                    mixed += load_one(weights, i * width + tap) * load(
                        values, source + tap * length + x
                    )
                store(out, target + x, mixed)
            for x in range(whole, length):
                last = np.float32(0)
                for tap in range(width):
                    last += weights[i, tap] * values[plane, first[i] + tap, x]
                out[plane, i, x] = last


@kernel
def _mix_columns(
    values: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Turn 16 lines at a time on their side, so that each is a lane."""
    old, new = values.shape[1], out.shape[1]
    room = (max(old, new) + LANES - 1) // LANES * LANES
    lines = np.zeros((LANES, room), np.float32)
    turned, mixed = np.zeros((1, room, LANES), np.float32), np.zeros((1, room, LANES), np.float32)
    for top in range(0, len(values), LANES):
        count = min(LANES, len(values) - top)
        for line in range(count):
            for x in range(old):
                lines[line, x] = values[top + line, x]
        transpose(lines, turned[0], LANES, old)
        _mix_rows(turned, first, weights, mixed)
        transpose(mixed[0], lines, new, LANES)
        for line in range(count):
            for x in range(new):
                out[top + line, x] = lines[line, x]
