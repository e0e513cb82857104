import numpy as np
import pytest

from pixelfit.methods.kernel.steering import from_tensor, steer, steering_matrices


def by_singular_values(rows, count, damping, adaptation):
    _, (large, small), (across, along) = np.linalg.svd(rows, full_matrices=False)
    stretch = (large + damping) / (small + damping)
    scale = ((large * small + 1e-7) / count) ** adaptation
    return scale * (stretch * np.outer(across, across) + np.outer(along, along) / stretch)


def test_matches_the_published_formula_over_a_disc():
    gradient = np.random.default_rng(0).normal(0, 9, (2, 1, 1, 6, 70)).astype("f4")
    corner, side = 0.078787, 0.456611
    disc = np.array([[corner, side, corner], [side, 1, side], [corner, side, corner]])
    matrices, scale = steer(gradient, (1, 1), 1.0, 0.3)
    for y, x in ((1, 1), (3, 40), (4, 68)):
        rows = (gradient[:, 0, 0, y - 1 : y + 2, x - 1 : x + 2] * disc).reshape(2, -1).T
        expected = by_singular_values(rows, np.pi, 1.0, 0.3)
        np.testing.assert_allclose(matrices[:, :, 0, y, x], expected, atol=2e-3)
        assert scale[0, y, x] == pytest.approx(np.sqrt(np.linalg.det(expected)), rel=1e-3)


def test_a_sheet_in_a_volume_gets_a_flat_kernel():
    normal = np.array([1.0, 2.0, 2.0]) / 3
    matrix = from_tensor(400 * np.outer(normal, normal)[..., None], 1.0, 5.0, 0.0)[0][..., 0]
    sizes, directions = np.linalg.eigh(matrix)
    np.testing.assert_allclose(sizes, np.array([1, 1, 25]) / 25 ** (1 / 3), rtol=0.01)
    assert abs(directions[:, 2] @ normal) == pytest.approx(1)


def test_displayed_kernels_lie_along_an_edge_and_are_round_elsewhere():
    matrices = steering_matrices(100.0 * (np.indices((30, 40))[1] >= 20))
    assert matrices[15, 20, 1, 1] > 50 * matrices[15, 20, 0, 0]
    np.testing.assert_allclose(matrices[15, 3] / matrices[15, 3, 0, 0], np.eye(2), atol=1e-3)
