import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf


def relative_error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2)) / truth.std()


def waves(spacing, shape=(80, 80)):
    y, x = np.indices(shape) * np.reshape(spacing, (2, 1, 1))
    gradient = [np.cos(y / 7) * np.cos(x / 10) / 7, -np.sin(y / 7) * np.sin(x / 10) / 10]
    return np.sin(y / 7) * np.cos(x / 10), np.stack(gradient)


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize(("shape", "spacing"), [((20, 23), (2, 1.5)), ((9, 10, 11), (1.5, 1, 1.2))])
def test_a_quadratic_is_exact_per_unit_of_spacing(shape, spacing, gaps):
    random = np.random.default_rng(0)
    slope, root = random.normal(size=len(shape)), random.normal(0, 0.1, (len(shape),) * 2)
    hessian, x = root + root.T, np.moveaxis(np.indices(shape), 0, -1) * spacing
    truth = 1e6 + x @ slope + np.sum(x @ hessian * x, axis=-1) / 2
    image = np.where(random.random(shape) < gaps, np.nan, truth)
    found = pf.derivatives(image, spacing=spacing, bandwidth=2.5)
    np.testing.assert_allclose(found.value, truth, atol=0.01, rtol=0)
    np.testing.assert_allclose(np.moveaxis(found.gradient, 0, -1), slope + x @ hessian, atol=0.01)
    assert np.abs(np.moveaxis(found.hessian, (0, 1), (-2, -1)) - hessian).max() < 0.01


def test_exact_data_agree_with_finite_differences():
    image = waves((1, 1))[0]
    found = pf.derivatives(image, noise=0).gradient
    assert relative_error(found, np.stack(np.gradient(image, edge_order=2))) < 0.01


@pytest.mark.parametrize(("sigma", "gaps"), [(0.02, 0), (0.05, 0.6), (0.5, 0)])
def test_the_chosen_bandwidth_is_near_the_best(sigma, gaps):
    random, (truth, gradient) = np.random.default_rng(1), waves((1, 1), (128, 128))
    image, missing = random.normal(truth, sigma), random.random(truth.shape) < gaps

    def error(bandwidth):
        found = pf.derivatives(image, missing=missing, noise=sigma, bandwidth=bandwidth)
        return relative_error(found.gradient, gradient)

    assert error(None) < 1.3 * min(map(error, (1, 1.5, 2, 3, 4, 6)))


def test_the_kernel_is_round_in_units_of_spacing():
    image = np.random.default_rng(2).normal(size=(60, 120))
    found = pf.derivatives(image, spacing=(2, 1), bandwidth=4).gradient[0]
    expected = ndimage.gaussian_filter(image, (2, 4), order=(1, 0)) / 2
    assert relative_error(found[9:-9, 16:-16], expected[9:-9, 16:-16]) < 0.1


def test_a_wide_hole_continues_the_slope_around_it():
    plane = np.add.outer(2 * np.arange(90.0), np.arange(90.0))
    hole = np.zeros(plane.shape, bool)
    hole[25:65, 25:65] = True
    found = pf.derivatives(np.ma.MaskedArray(plane, hole)).gradient
    assert np.abs(found - np.array([2, 1])[:, None, None]).max() < 0.2


def test_channels_and_frames_are_fitted_one_by_one():
    image = np.random.default_rng(3).integers(0, 255, (5, 12, 14, 3), np.uint8)
    found = pf.derivatives(image, time_axis=0, bandwidth=1)
    assert found.hessian.shape == (2, 2, *image.shape) and found.value.dtype == np.float32
    alone = pf.derivatives(image[2, ..., 1], bandwidth=1)
    np.testing.assert_allclose(found.gradient[:, 2, ..., 1], alone.gradient, atol=1e-3)


def test_units_do_not_matter():
    image = np.random.default_rng(4).normal(waves((1, 1))[0], 0.05)
    plain, scaled = pf.derivatives(image), pf.derivatives(1e-9 * image + 1, spacing=1e3)
    assert scaled.bandwidth == pytest.approx(1e3 * plain.bandwidth)
    np.testing.assert_allclose(scaled.gradient * 1e12, plain.gradient, atol=1e-4)


def test_tiles_leave_no_seams(monkeypatch):
    from pixelfit.tasks import derivatives

    image = np.random.default_rng(5).normal(size=(90, 100))
    whole = pf.derivatives(image, bandwidth=1.2)
    monkeypatch.setattr(derivatives, "_TILE", 900)
    np.testing.assert_allclose(
        pf.derivatives(image, bandwidth=1.2).hessian, whole.hessian, atol=1e-4
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (1, 9, 9)])
def test_a_flat_input_of_any_size_has_no_slope(shape):
    found = pf.derivatives(np.full(shape, 7.25))
    assert np.all(found.value == 7.25) and not found.gradient.any() and not found.hessian.any()


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.eye(5), {"spacing": (1, 2, 3)}, "spacing must be"),
        (np.eye(5), {"bandwidth": -1}, "bandwidth must be"),
        (np.eye(5), {"bandwidth": 1e4}, "bandwidth must be"),
        (np.eye(5) * np.nan, {}, "needs a known pixel"),
    ],
)
def test_bad_arguments_are_refused(image, options, message):
    with pytest.raises(ValueError, match=message):
        pf.derivatives(image, **options)


def test_a_hole_does_not_widen_the_kernel_elsewhere():
    terrain = np.random.default_rng(0).normal(size=(80, 80)).cumsum(0).cumsum(1)
    holed = terrain.copy()
    holed[20:50, 20:50] = np.nan
    whole, around = pf.derivatives(terrain), pf.derivatives(holed)
    assert around.bandwidth == pytest.approx(whole.bandwidth, rel=0.3)
