"""Vectors, small matrices and filters against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from scipy import ndimage

from pixelfit.runtime import linalg, shuffles, simd, target
from pixelfit.runtime.filters import Banded, gaussian_blur
from pixelfit.runtime.tables import interpolated


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@numba.njit
def algebra(a, b, product, turned, square, size):
    linalg.multiply(a, b, product, 24, 19, 32)
    linalg.transpose(a, turned, 32, 48)
    linalg.invert(square, size)


@pytest.mark.parametrize("size", [1, 13, 16, 32, 40])
def test_product_transpose_and_inverse(size):
    a, b, product, turned, square = noise(5, 48, 48)
    square[:] = a @ a.T / 48 + np.eye(48)
    inverse = np.linalg.inv(square[:size, :size])
    algebra(a, b, product, turned, square, size)
    assert product[:24, :32] == pytest.approx(a[:24, :19] @ b[:19, :32], abs=1e-4)
    assert np.array_equal(turned[:, :32], a[:32].T)
    assert square[:size, :size] == pytest.approx(inverse, abs=1e-5)


@numba.njit
def exponentials_and_small_ones(values, exponentials, small):
    found = 0
    for at in range(0, len(values), simd.LANES):
        simd.store(exponentials, at, simd.exp(simd.load(values, at)))
        found += shuffles.store_up_to(small, found, simd.load(values, at), -3.0)
    return found


def test_exp_and_packing():
    values, exponentials, small = -8 * np.abs(noise(256)), *np.zeros((2, 272), np.float32)
    found = exponentials_and_small_ones(values, exponentials, small)
    assert exponentials[:256] == pytest.approx(np.exp(values), rel=1e-5)
    assert np.array_equal(small[:found], values[values <= -3])


@pytest.mark.parametrize("rows", [3, 17, 40])
@pytest.mark.parametrize("shape", [(21, 21, 21), (33, 16, 1), (1, 31, 47), (2, 19, 5)])
@pytest.mark.parametrize("axis", range(3))
def test_a_banded_matrix_along_any_axis(axis, shape, rows):
    values = noise(*shape)
    matrix = np.triu(np.tril(noise(rows, shape[axis]), 5), -2)
    expected = np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
    assert Banded.from_dense(matrix).along(values, axis) == pytest.approx(expected, abs=1e-5)


def test_a_banded_matrix_refuses_to_read_beyond_the_values():
    with pytest.raises(ValueError, match="needs the shape"):
        Banded.from_dense(np.eye(20)).along(noise(19, 40), 0)
    with pytest.raises(ValueError, match="needs indices"):
        Banded(np.array([18]), noise(1, 3), 20)


@pytest.mark.parametrize(
    ("machine", "features", "expected"),
    [
        ("x86_64", {"+avx", "+avx2", "+avx512f"}, (32, 16)),
        ("AMD64", {"+avx", "+avx2", "-avx512f"}, (16, 8)),
        ("x86_64", {""}, (16, 4)),
        ("arm64", {"+neon"}, (32, 4)),
    ],
)
def test_registers_of_each_target(machine, features, expected):
    assert target.registers(machine, features) == expected


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (37, 18)])
def test_gaussian_blur_equals_scipys(shape):
    expected = ndimage.gaussian_filter(noise(*shape), (1, 2), truncate=3)
    assert gaussian_blur(noise(*shape), (1, 2)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("count", [2, 7, 512])
def test_a_table_is_interpolated_as_by_numpy(count):
    values, knots, table = 2 * noise(3, 201), np.linspace(-1, 1.2, count) ** 3, noise(count)
    expected = np.interp(values, knots, table)
    assert interpolated(values, knots, table) == pytest.approx(expected, abs=1e-5)
