import numpy as np
import pytest

from pixelfit.observation.noise import Curve, NoiseModel


def test_white_noise_takes_the_fast_forms():
    noise = NoiseModel.white([2, 0, 3]).at(np.zeros((3, 1, 5, 6), np.float32))
    assert noise.spectrum is None
    assert noise.std.dtype == np.float32 and noise.std.tolist() == [[[[2]]], [[[0]]], [[[3]]]]


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (30, 20)])
@pytest.mark.parametrize("signal", [50, 100, 700, 60000])
def test_camera_follows_its_formula(signal, shape):
    std = NoiseModel.camera(2, 3, 100).at(np.full((1, 1, *shape), signal, np.float32)).std
    assert np.allclose(std**2, 2 * max(signal - 100, 0) + 9, rtol=1e-3)


def test_camera_takes_one_gain_a_channel():
    model = NoiseModel.camera([1, 0], read_noise=[0, 2])
    std = model.at(np.full((2, 1, 4, 4), 9, np.float32)).std
    assert np.allclose(std[0], 3) and np.allclose(std[1], 2)


def test_darkness_is_not_exact():
    assert NoiseModel.camera(1).at(np.zeros((1, 1, 9, 9), np.float32)).std.min() > 0


@pytest.mark.parametrize("mean", [0.2, 2])
def test_weighting_by_the_variance_keeps_the_mean_of_low_counts(mean):
    counts = np.random.default_rng(0).poisson(mean, (1, 1, 400, 400)).astype(np.float32)
    weights = NoiseModel.camera(1).at(counts).std ** -2
    assert np.average(counts, weights=weights) == pytest.approx(counts.mean(), rel=0.015)


def test_rescaling_commutes_with_evaluation():
    model = NoiseModel.camera([2, 5], 3, 10)
    values = np.random.default_rng(0).uniform(0, 99, (2, 1, 20, 20)).astype(np.float32)
    gain, offset = np.array([0.1, 7]), np.array([-3.0, 40])
    a, b = (part.reshape(2, 1, 1, 1).astype(np.float32) for part in (gain, offset))
    moved = model.rescaled(gain, offset).at(a * values + b)
    assert np.allclose(moved.std, a * model.at(values).std, rtol=1e-3)


def test_a_falling_curve_levels_off():
    curve = Curve(np.array([0.0, 10, 20]), np.array([1.0, 5, 3]))
    assert curve(np.array([-5, 5, 15, 900])).tolist() == [1, 3, 4, 3]


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (NoiseModel.white(0), "no noise"),
        (NoiseModel.white(2.5), "white noise, std 2.5"),
        (NoiseModel.white([1, 2]), "white noise, std [1, 2]"),
        (NoiseModel.white(np.arange(1, 201)), "white noise, std [1 to 200]"),
        (NoiseModel.camera(2, 4), "photon noise, variance 2 * (signal + 8)"),
    ],
)
def test_prints_one_line(model, text):
    assert str(model) == text


@pytest.mark.parametrize(
    "arguments", [(-1,), (np.nan,), ("high",), ([],), (1, -2), (1, 1, np.inf), ([1, 2], [1, 2, 3])]
)
def test_camera_refuses_bad_numbers(arguments):
    with pytest.raises(ValueError, match="must"):
        NoiseModel.camera(*arguments)
