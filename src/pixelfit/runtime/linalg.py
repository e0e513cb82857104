"""Small dense float32 algebra for compiled code, on matrices whose rows are whole vectors."""

import numpy as np

from .compile import helper, inline
from .shuffles import transpose_block
from .simd import (
    LANES,
    SUMS,
    Vector,
    if_less,
    lane_numbers,
    less_products,
    load,
    load_one,
    spaced,
    stacked,
    store,
)

_PIVOTS = 4


@helper
def multiply(
    a: np.ndarray, b: np.ndarray, out: np.ndarray, rows: int, inner: int, columns: int
) -> None:
    """out = a[:rows, :inner] @ b[:inner, :columns], rounded up to `SUMS` rows and 16 columns."""
    for j in range(0, columns, LANES):
        _multiply_strip(a, b, out, j, 0, rows, inner)


@helper
def multiply_symmetric(
    a: np.ndarray, b: np.ndarray, out: np.ndarray, size: int, inner: int
) -> None:
    """`multiply` for a symmetric product, whose upper blocks are copies."""
    step = out.shape[1]
    for j in range(0, size, LANES):
        _multiply_strip(a, b, out, j, j, size, inner)
        for i in range(j + LANES, size, LANES):
            transpose_block(out, i * step + j, step, out, j * step + i, step)


@helper
def _multiply_strip(
    a: np.ndarray, b: np.ndarray, out: np.ndarray, j: int, top: int, rows: int, inner: int
) -> None:
    a_step, b_step, out_step = a.shape[1], b.shape[1], out.shape[1]
    for i in range(top, rows, SUMS):
        sums = stacked(0.0, SUMS)
        for m in range(inner):
            sums += load_one(a, spaced(i * a_step + m, a_step, SUMS)) * load(b, m * b_step + j)
        store(out, spaced(i * out_step + j, out_step, SUMS), sums)


@helper
def transpose(a: np.ndarray, out: np.ndarray, rows: int, columns: int) -> None:
    """out = a[:rows, :columns].T, with both counts rounded up to 16."""
    a_step, out_step = a.shape[1], out.shape[1]
    for i in range(0, rows, LANES):
        for j in range(0, columns, LANES):
            transpose_block(a, i * a_step + j, a_step, out, j * out_step + i, out_step)


@helper
def trace(a: np.ndarray, size: int) -> np.float32:
    total = np.float32(0)
    for i in range(size):
        total += a[i, i]
    return total


@helper
def invert(a: np.ndarray, size: int) -> None:
    """Invert the positive-definite a[:size, :size] in place, by Gauss-Jordan elimination.

    It takes four pivots at a time, so that the other rows are read and written a quarter as often.
    The rest of the last four rows and columns is overwritten.
    """
    step, rounded = a.shape[1], (size + _PIVOTS - 1) // _PIVOTS * _PIVOTS
    for i in range(size, rounded):
        for j in range(rounded):
            a[i, j] = a[j, i] = i == j
    for first in range(0, rounded, _PIVOTS):
        home, top = first // LANES * LANES, first * step
        for pivot in range(first, first + _PIVOTS):
            factors = load_one(a, spaced(top + pivot, step, _PIVOTS))
            reciprocal = 1.0 / load_one(a, pivot * step + pivot)
            for j in range(0, size, LANES):
                others, rows = _outside(j, pivot, 1), spaced(top + j, step, _PIVOTS)
                row = (load(a, pivot * step + j) * others + (1.0 - others)) * reciprocal
                store(a, rows, load(a, rows) * others - factors * row)
                store(a, pivot * step + j, row)
        # The pivots' own columns hold the multipliers, so they are overwritten last.
        for j in range(0, size, LANES):
            if j != home:
                _eliminate(a, first, j, rounded, None)
        _eliminate(a, first, home, rounded, _outside(home, first, _PIVOTS))


@inline
def _outside(j: int, first: int, count: int) -> Vector:
    """For the 16 columns from j on: 0 in the `count` columns from `first` on, else 1."""
    return if_less(lane_numbers(), first - j, 1.0, if_less(lane_numbers(), first + count - j, 0, 1))


@inline
def _eliminate(a: np.ndarray, first: int, j: int, size: int, kept: Vector | None) -> None:
    """Take the pivots' rows off all others, in the 16 columns from j on."""
    step = a.shape[1]
    rows = load(a, spaced(first * step + j, step, _PIVOTS))
    for other in range(size - _PIVOTS):
        at = (other if other < first else other + _PIVOTS) * step
        old = load(a, at + j) if kept is None else load(a, at + j) * kept
        store(a, at + j, less_products(old, load_one(a, spaced(at + first, 1, _PIVOTS)), rows))
