import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

import pixelfit as pf


def waves(points):
    return np.sin(5 * points[..., 0]) * np.cos(4 * points[..., -1])


def samples(count=150, dimensions=2, noise=0.02):
    random = np.random.default_rng(0)
    points = random.random((count, dimensions))
    return points, waves(points) + noise * random.standard_normal(count)


QUERY = np.random.default_rng(1).uniform(0.1, 0.9, (60, 2))


@pytest.fixture(params=["gp", "classic", "steering"])
def fit(request):
    return partial(pf.fit_surface, method=request.param)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_recovers_values_and_gradients(fit, dimensions):
    surface = fit(*samples(200 * dimensions, dimensions))
    query = np.random.default_rng(1).uniform(0.1, 0.9, (100, dimensions))
    steps = 1e-6 * np.eye(dimensions)
    slopes = (waves(query[:, None] + steps) - waves(query[:, None] - steps)) / 2e-6
    assert np.std(surface(query) - waves(query)) < 0.03
    assert np.std(surface.gradient(query) - slopes) < 0.15 * slopes.std()


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (-1e200, 0), (3, 1e9)])
def test_units_do_not_matter(fit, gain, offset):
    points, values = samples()
    plain, moved = fit(points, values), fit(100 * points + 5e6, gain * values + offset)
    mean, std = moved(100 * QUERY + 5e6, return_std=True)
    np.testing.assert_allclose((mean - offset) / gain, plain(QUERY), atol=1e-3)
    np.testing.assert_allclose(std / abs(gain), plain(QUERY, return_std=True)[1], rtol=0.01)
    slopes = moved.gradient(100 * QUERY + 5e6) * 100 / gain
    np.testing.assert_allclose(slopes, plain.gradient(QUERY), atol=0.02)


def test_nan_and_masked_samples_are_left_out(fit):
    points, values = samples()
    expected = fit(points[3:], values[3:], noise=0.02)(QUERY)
    values[0], points[1, 0], errors = np.nan, np.inf, np.r_[np.nan, np.full(149, 0.02)]
    masked = np.ma.masked_where(np.arange(150) == 2, values)
    np.testing.assert_array_equal(fit(points, masked, noise=errors)(QUERY), expected)


def test_a_precise_sample_outweighs_a_vague_one(fit):
    assert abs(fit([[0, 0], [0, 0]], [0, 10], noise=[1, 100])([0, 0])) < 0.2
    points, values = samples(300)
    errors = np.where(np.arange(300) % 2, 0.02, 5.0)
    values += errors * np.random.default_rng(2).standard_normal(300)
    assert np.std(fit(points, values, noise=errors)(QUERY) - waves(QUERY)) < 0.05


def test_a_worthless_sample_does_no_harm(fit):
    points, values = samples()
    values[0], errors = 1e7, np.r_[1e7, np.full(149, 0.02)]
    surface = fit(points, values, noise=errors)
    mean, std = surface(np.r_[QUERY, points[:1] + 1e-4, [[3, 3]]], return_std=True)
    assert np.std(mean[:-1] - waves(np.r_[QUERY, points[:1]])) < 0.03
    assert std[:-1].max() < 0.1 and abs(mean[-1]) < 3 and std[-1] < 10


def test_exact_samples_are_met(fit):
    points, values = samples(noise=0.1)
    mean, std = fit(points, values, noise=0)(points, return_std=True)
    np.testing.assert_allclose(mean, values, atol=2e-3)
    assert std.max() < 0.01


@pytest.mark.parametrize(
    "points",
    [[[1, 1]] * 3, [[0, 0], [1, 0]], [[0, 0], [1, 1], [2, 2], [2, 2]], np.eye(2)[[0, 1] * 40]],
)
def test_degenerate_places_give_bounded_results(fit, points):
    points = np.array(points) + 5e6
    surface = fit(points, np.linspace(0, 2, len(points)))
    query = 5e6 + np.array([[0, 0], [0.5, 0], [1, 1], [1e9, -1e9]])
    mean, std = surface(query, return_std=True)
    assert np.abs(mean - 1).max() < 3
    assert np.isfinite(std).all() and np.isfinite(surface.gradient(query)).all()


def test_one_sample_has_no_error_bar_unless_it_is_given(fit):
    assert np.isnan(fit([[0, 0]], [5])([0, 0], return_std=True)[1])
    assert fit([[0, 0]], [5], noise=2)([0, 0], return_std=True)[1] >= 2


def test_a_constant_stays_constant(fit):
    surface = fit(samples()[0], np.full(150, 7))
    assert (surface(QUERY) == 7).all() and not surface.gradient(QUERY).any()


def test_intervals_cover_new_measurements_and_widen_outside(fit):
    points, values = samples(2000, noise=0.1)
    surface = fit(points[:500], values[:500])
    mean, std = surface(points[500:], return_std=True)
    assert 0.85 < np.mean(np.abs(mean - values[500:]) < 1.645 * std) < 0.95
    assert surface([2, 2], return_std=True)[1] > 3 * np.median(std)


def test_same_bits_with_any_workers_and_after_pickling(fit):
    query = np.random.default_rng(1).random((20000, 2))
    one, three = (fit(*samples(), workers=workers) for workers in (1, 3))
    np.testing.assert_array_equal(one(query), pickle.loads(pickle.dumps(three))(query))


def test_many_points_need_little_memory():
    points, values = samples(200_000)
    pf.fit_surface(points[:2000], values[:2000])(QUERY)  # compiling is not counted
    tracemalloc.start()
    estimate = pf.fit_surface(points, values)(QUERY)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6 and np.std(estimate - waves(QUERY)) < 0.005


def test_query_shapes():
    surface = pf.fit_surface(*samples(), method="classic")
    flat = surface(QUERY)
    np.testing.assert_array_equal(surface(QUERY.reshape(3, 4, 5, 2)), flat.reshape(3, 4, 5))
    assert surface.gradient(QUERY.reshape(6, 10, 2)).shape == (6, 10, 2)
    assert surface(QUERY[0]) == flat[0]
    assert surface(np.empty((0, 2))).shape == (0,)
    np.testing.assert_array_equal(surface([[np.nan, 0], QUERY[0]]), [np.nan, flat[0]])
    with pytest.raises(ValueError, match="last axis"):
        surface(QUERY.T)


def test_a_plain_vector_of_places():
    line = pf.fit_surface(range(20), 3 * np.arange(20), method="classic")
    np.testing.assert_allclose(line([[2.5, 7.5]]), [[7.5, 22.5]], atol=0.01)
    np.testing.assert_allclose(line.gradient([2.5, 7.5]), [3, 3], atol=0.01)
    assert np.ndim(line(4.0)) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": np.zeros((2, 5))}, "one row"),
        ({"points": np.zeros((5, 4))}, "1 to 3"),
        ({"values": np.zeros((5, 2))}, r"must be \(5,\)"),
        ({"values": np.full(5, np.nan)}, "no sample"),
        ({"values": list("abcde")}, "integers or floats"),
        ({"method": "patch"}, "gp, classic, steering"),
        ({"noise": -1}, "at least 0"),
        ({"noise": [1, 2]}, "one for each"),
        ({"noise": "some"}, "auto"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pf.fit_surface(**{"points": np.zeros((5, 2)), "values": np.zeros(5)} | change)


@pytest.mark.parametrize("method", ["gp", "classic"])
def test_rain_is_not_negative_between_dry_gauges(method):
    gauges, places = np.random.default_rng(0).uniform(0, 100, (2, 150, 2))
    rain = np.maximum(60 * np.exp(-np.square(gauges - 40).sum(axis=1) / 300) - 3, 0)
    free, found, given = (
        pf.fit_surface(gauges, rain, method=method, bounds=b) for b in (None, "auto", (None, 20))
    )
    assert free(places).min() < 0
    assert np.array_equal(found(places), np.maximum(free(places), 0))
    assert np.array_equal(given(places), np.minimum(free(places), 20))
    assert not found.gradient(places)[free(places) < 0].any()


def test_the_first_row_of_a_lattice_is_no_floor():
    lattice = np.indices((8, 8)).reshape(2, -1).T
    assert pf.fit_surface(lattice, lattice[:, 0])([[-0.5, 3]]) == pytest.approx(-0.5, abs=0.05)
