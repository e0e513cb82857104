import numpy as np
import pytest
from scipy.spatial import KDTree

from pixelfit.methods.kernel.polynomial import powers
from pixelfit.methods.kernel.scattered import fit_kernel_surface
from pixelfit.methods.kernel.scattered_fit import Bandwidth, fit_near


def dense_fit(points, values, variance, scale, matrices, place, bandwidth):
    """Weighted least squares in float64, over all samples."""
    axes = len(place)
    radius = np.sort(np.linalg.norm(points - place, axis=1))[bandwidth.neighbours - 1]
    u = (points - place) / radius
    squared = np.sum(u**2, axis=1)
    weights = np.maximum(1 - squared, 0) ** 2 * scale / (variance + bandwidth.roughness * squared)
    weights *= np.exp(-bandwidth.sharpness * np.einsum("ni,nij,nj->n", u, matrices, u))
    basis = np.prod(u[:, None] ** powers(axes, 2), axis=2)
    shares = np.linalg.solve(basis.T * weights @ basis, basis.T * weights)
    return shares[0] @ values, shares[0] ** 2 @ variance, shares[1 : 1 + axes] @ values / radius


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("steered", [False, True])
def test_fits_agree_with_dense_least_squares(axes, steered):
    random = np.random.default_rng(axes)
    points, query = random.random((600, axes)), random.uniform(0.35, 0.65, (21, axes))
    values, variance = random.normal(size=600), random.uniform(0.5, 2, 600)
    rows = np.column_stack([points, values, variance])
    scale, matrices = np.ones(600), np.tile(np.eye(axes), (600, 1, 1))
    if steered:
        scale, normals = random.uniform(0.5, 2, 600), random.normal(size=(600, axes))
        matrices += 0.3 * normals[:, None] * normals[..., None]
        rows = np.column_stack([rows, scale, matrices.reshape(600, -1)])
    bandwidth = Bandwidth(100, sharpness=1.5, roughness=2.0, ridge=0.0)
    fits = fit_near(rows, query, KDTree(points).query(query, 100)[1], bandwidth)
    dense = [dense_fit(points, values, variance, scale, matrices, at, bandwidth) for at in query]
    for ours, theirs in zip(fits, map(np.array, zip(*dense, strict=True)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())


def test_steering_sharpens_an_edge():
    random = np.random.default_rng(0)
    points, query = random.normal(size=(2, 1500, 2))
    values, truth = (np.tanh(20 * (at[:, 0] + at[:, 1] / 2)) for at in (points, query))
    values += 0.1 * random.standard_normal(1500)
    classic, steering = (
        np.std(
            fit_kernel_surface(points, values, None, steer=steer).evaluate(query, 0, 0)[0] - truth
        )
        for steer in (False, True)
    )
    assert steering < 0.9 * classic


def test_more_noise_gets_a_wider_kernel():
    random = np.random.default_rng(0)
    points, noise = random.uniform(-2, 2, (800, 2)), random.standard_normal(800)
    quiet, loud = (
        fit_kernel_surface(points, np.sin(2 * points[:, 0]) + level * noise, None, steer=False)
        for level in (0.01, 0.5)
    )
    assert loud.bandwidth.neighbours > 2 * quiet.bandwidth.neighbours
    assert loud.noise_variance == pytest.approx(0.25, rel=0.15)


def test_the_kernel_follows_the_density():
    random = np.random.default_rng(0)
    points = np.r_[random.uniform(0, 0.01, 200), random.uniform(0.01, 2, 200)][:, None]
    query = np.r_[np.linspace(0.001, 0.009, 50), np.linspace(0.5, 1.8, 50)][:, None]
    values, truth = (np.sin(np.where(at < 0.01, 1000 * at, 5 * at))[:, 0] for at in (points, query))
    surface = fit_kernel_surface(points, values + 0.02 * random.normal(size=400), None, steer=False)
    assert np.abs(surface.evaluate(query, False, False)[0] - truth).max() < 0.08


@pytest.mark.parametrize("steer", [False, True])
def test_no_steps_where_the_neighbours_change(steer):
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 2))
    values = np.sin(2 * points[:, 0]) + 0.2 * random.normal(size=200)
    surface = fit_kernel_surface(points, values, None, steer=steer)
    line = np.linspace((-1.5, -1), (1.5, 1), 20000)
    assert np.abs(np.diff(surface.evaluate(line, False, False)[0])).max() < 2e-3
