"""Small dense float32 algebra for compiled code, on matrices whose rows are whole vectors."""

import numpy as np

from .compile import helper
from .simd import (
    LANES,
    SUMS,
    if_less,
    lane_numbers,
    load,
    load_one,
    spaced,
    stacked,
    store,
    transpose_block,
)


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
    """Invert the positive-definite a[:size, :size] in place, by Gauss-Jordan elimination."""
    step = a.shape[1]
    for pivot in range(size):
        reciprocal = 1.0 / load_one(a, pivot * step + pivot)
        home = pivot // LANES * LANES
        # The pivot's own column holds the multipliers, so it is overwritten last.
        for j in range(0, size, LANES):
            if j != home:
                row = load(a, pivot * step + j) * reciprocal
                for i in range(size):
                    store(
                        a, i * step + j, load(a, i * step + j) - load_one(a, i * step + pivot) * row
                    )
                store(a, pivot * step + j, row)
        away = lane_numbers() - (pivot - home)
        others = if_less(away * away, 0.5, 0.0, 1.0)
        row = (load(a, pivot * step + home) * others + (1.0 - others)) * reciprocal
        for i in range(size):
            kept = load(a, i * step + home) * others
            store(a, i * step + home, kept - load_one(a, i * step + pivot) * row)
        store(a, pivot * step + home, row)
