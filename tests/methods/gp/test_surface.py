import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from pixelfit.methods.gp.surface import fit_gp_surface
from pixelfit.runtime.threads import threads


def places(count, dimensions=2, seed=0):
    return np.random.default_rng(seed).uniform(-1.7, 1.7, (count, dimensions))


def waves(points):
    return np.sin(3 * points[:, 0]) + np.cos(2 * points[:, -1] + points[:, len(points.T) // 2])


def noisy(values, sigma, seed=5):
    return values + sigma * np.random.default_rng(seed).normal(size=len(values))


def drawn(points, smoothness, noise=0.05):
    covariance = Matern(0.5, nu=smoothness)(points) + noise**2 * np.eye(len(points))
    return np.linalg.cholesky(covariance) @ np.random.default_rng(3).normal(size=len(points))


def dense(model, points, values, query):
    """Scikit-learn's regression on all the samples, with the model's covariance."""
    (smoothness, variance), transform, noise = model.covariance
    kernel = variance * Matern(nu=smoothness) + ConstantKernel(1.0)
    process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)
    mean, std = process.fit(points @ transform.T, values).predict(query @ transform.T, True)
    return mean, np.sqrt(std**2 + noise)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_few_points_are_exact(dimensions):
    points, query = places(90, dimensions), 1.5 * places(50, dimensions, 1)
    values = drawn(points, 1.5)
    model = fit_gp_surface(points, values, None)
    (mean, std, _), expected = model.evaluate(query, std=True), dense(model, points, values, query)
    np.testing.assert_allclose(mean, expected[0], atol=1e-6)
    noise = model.covariance.noise
    assert np.ptp((std**2 - noise) / (expected[1] ** 2 - noise)) < 1e-5
    np.testing.assert_allclose(std, expected[1], rtol=0.1)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_many_points_stay_near_the_exact_result(dimensions):
    points, query = places(1200, dimensions), places(300, dimensions, 1)
    values = drawn(points, 0.5 if dimensions == 1 else 1.5)
    model = fit_gp_surface(points, values, None)
    assert model.division.neighbours < len(model.tree.children) / 2
    mean, std = dense(model, points, values, query)
    assert rms((model.evaluate(query)[0] - mean) / std) < 0.2


@pytest.mark.parametrize("smoothness", [0.5, 1.5, np.inf])
def test_recovers_smoothness_and_rotated_anisotropy(smoothness):
    points, along = places(1500), np.array([0.8, 0.6])
    values = drawn(points @ np.array([along / 3, [-0.6, 0.8]]).T, smoothness)
    covariance = fit_gp_surface(points, values, None).covariance
    _, rates, axes = np.linalg.svd(covariance.transform)
    assert covariance.prior.smoothness == smoothness
    assert rates[0] / rates[1] == pytest.approx(3, rel=0.25) and abs(axes[1] @ along) > 0.99
    if smoothness > 0.5:  # under a rough covariance, so little noise cannot be told from signal
        assert covariance.noise**0.5 == pytest.approx(0.05, rel=0.2)


def test_axes_in_different_units_are_found():
    points, query, units = places(200, 3), places(100, 3, 1), [1, 1, 0.01]
    model = fit_gp_surface(points * units, noisy(waves(points), 0.02), None)
    assert rms(model.evaluate(query * units)[0] - waves(query)) < 0.1


@pytest.mark.parametrize(("count", "dimensions"), [(60, 2), (2000, 1), (2000, 2), (2000, 3)])
def test_gradient_equals_finite_differences(count, dimensions):
    points, query = places(count, dimensions), 1.3 * places(60, dimensions, 1)
    model = fit_gp_surface(points, noisy(waves(3 * points), 0.02), None)
    differences = [
        (model.evaluate(query + step)[0] - model.evaluate(query - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(dimensions)
    ]
    np.testing.assert_allclose(model.evaluate(query, gradient=True)[2].T, differences, atol=1e-3)


def test_no_steps_through_samples_a_hole_and_beyond():
    points = places(6000)
    points = points[np.hypot(*points.T) > 0.7]
    model = fit_gp_surface(points, noisy(waves(points), 0.05), None)
    line = np.linspace([-12, -5], [12, 5.1], 200_001)
    values, stds, _ = model.evaluate(line, std=True)
    # A jump of any size would stand out from the function's own second differences, about 2e-7.
    assert np.abs(np.diff(values, 2)).max() < 1e-5 and np.abs(np.diff(stds)).max() < 1e-3


def test_reaches_across_the_gaps_between_survey_lines():
    x, y = np.meshgrid(np.linspace(-1.7, 1.7, 1500), np.linspace(-1.7, 1.7, 12))
    points, query = np.c_[x.ravel(), y.ravel()], places(300, seed=1)
    model = fit_gp_surface(points, noisy(waves(points), 0.01), None)
    assert rms(model.evaluate(query)[0] - waves(query)) < 0.02


def test_dense_noise_is_averaged_and_the_intervals_cover():
    points, query = places(50_000), places(3000, seed=1)
    mean, std, _ = fit_gp_surface(points, noisy(waves(points), 0.3), None).evaluate(query, True)
    assert rms(mean - waves(query)) < 0.3 / 10
    covered = np.abs(mean - noisy(waves(query), 0.3, seed=6)) < 1.645 * std
    assert covered.mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("count", [200, 3000])
def test_pure_noise_gives_a_flat_surface(count):
    points = places(count)
    model = fit_gp_surface(points, noisy(np.zeros(count), 1), None)
    assert rms(model.evaluate(points)[0]) < 0.25


@pytest.mark.parametrize("count", [200, 3000])
def test_given_errors_are_honoured(count):
    points, errors = places(count), np.resize([0, 1.0], count)
    values = noisy(waves(points), errors)
    result = fit_gp_surface(points, values, errors).evaluate(points)[0]
    np.testing.assert_allclose(result[::2], values[::2], atol=1e-3)
    assert rms(result - waves(points)) < 0.05


@pytest.mark.parametrize("count", [100, 2000])
def test_copied_rows_do_not_hide_the_noise(count):
    points = places(count)
    values = noisy(waves(points), 0.2)
    model = fit_gp_surface(np.tile(points, (2, 1)), np.tile(values, 2), None)
    assert model.covariance.noise**0.5 == pytest.approx(0.2, rel=0.3)


@pytest.mark.parametrize("count", [1, 2, 50, 1000])
@pytest.mark.parametrize("given", [False, True])
def test_coincident_collinear_and_constant_samples(count, given):
    noise, line = np.zeros(count) if given else None, places(count, 1) * [1, 2]
    query = np.array([[0.1, 0.2], [3, -1], [1e200, 0]])
    for points, values in ((0 * line, line[:, 0]), (line, line[:, 0]), (line, np.zeros(count))):
        model = fit_gp_surface(points, values, noise)
        assert all(np.isfinite(part).all() for part in model.evaluate(query, True, True))
    np.testing.assert_array_equal(model.evaluate(query)[0], 0)


def test_a_value_depends_neither_on_threads_nor_on_the_other_queries():
    points, query = places(3000), places(40_000, seed=1)
    model = fit_gp_surface(points, noisy(waves(points), 0.01), None)
    with threads(2):
        together = model.evaluate(query)[0]
    np.testing.assert_array_equal(together[::97], model.evaluate(query[::97])[0])
