"""The two methods through the public tasks, on generated scenes."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.sampling import Sampling
from pixelfit.observation.spectrum import STEPS, Spectrum

METHODS = ["classic", "steering"]


def scene(*shape, seed=0):
    """Smooth regions with curved edges between them, from about 40 to 220."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4)
    field /= field.std()
    return 130 + 55 * np.tanh(5 * field) + 10 * field


def noisy(image, sigma):
    return image + sigma * np.random.default_rng(1).normal(size=image.shape)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def chance(shape, share):
    return np.random.default_rng(2).random(shape) < share


def pan(frames, step):
    wide = scene(64, 64 + frames * step)
    return np.stack([wide[:, t * step : t * step + 64] for t in range(frames)])


def test_steering_beats_the_round_kernel_on_edges():
    truth = scene(96, 96)
    for task in (
        partial(pf.denoise, noisy(truth, 20), noise=20),
        partial(pf.fill, truth, chance(truth.shape, 0.8)),
        partial(pf.upscale, truth[::2, ::2], 2, sampling="decimate", noise=0),
    ):
        assert rmse(task(method="steering"), truth) < 0.95 * rmse(task(method="classic"), truth)


@pytest.mark.parametrize("sigma", [3, 30])
def test_the_chosen_smoothing_is_near_the_best(sigma):
    truth = scene(128, 128)

    def error(method):
        return rmse(pf.denoise(noisy(truth, sigma), noise=sigma, method=method), truth)

    assert error("classic") < 1.05 * min(
        error(pf.Classic(bandwidth=h)) for h in (0.5, 1, 1.5, 2, 3)
    )
    fixed = (pf.Steering(bandwidth=2.65, passes=n) for n in (1, 3, 6, 12))
    assert error("steering") < 1.08 * min(map(error, fixed))


@pytest.mark.parametrize("method", METHODS)
def test_texture_that_no_kernel_fits_is_not_made_worse(method):
    truth = np.random.default_rng(5).uniform(0, 255, (96, 96))
    assert rmse(pf.denoise(noisy(truth, 3), noise=3, method=method), truth) < 3.05


@pytest.mark.parametrize("method", METHODS)
def test_a_fill_reproduces_a_quadratic(method):
    y, x = np.indices((48, 48))
    truth = 0.05 * y**2 - 0.03 * x * y + x
    assert np.abs(pf.fill(truth, chance(truth.shape, 0.5), method=method) - truth).max() < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_upscaling_beats_bicubic_and_agrees_with_the_input(method):
    truth = scene(96, 96)
    small = truth.reshape(48, 2, 48, 2).mean(axis=(1, 3))
    result = pf.upscale(small, 2, sampling="area", noise=0, method=method)
    bicubic = Sampling.of((1, 48, 48), (1, 2, 2)).interpolate(small[None, None])[0, 0]
    assert rmse(result, truth) < 0.9 * rmse(bicubic, truth)
    assert rmse(result.reshape(48, 2, 48, 2).mean(axis=(1, 3)), small) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_each_pixels_noise_is_honoured(method):
    truth = scene(96, 96)
    std = np.where(chance(truth.shape, 0.3), 50.0, 4.0)
    denoise = partial(pf.denoise, noisy(truth, std), method=method)
    assert rmse(denoise(noise=std), truth) < 0.7 * rmse(denoise(noise=rmse(std, 0)), truth)


@pytest.mark.parametrize("method", METHODS)
def test_correlated_noise_is_smoothed_harder(method):
    truth, grain = scene(128, 128), ndimage.gaussian_filter(noisy(np.zeros((128, 128)), 50), 0.8)
    line = np.exp(-np.square(0.8 * np.linspace(0, np.pi, STEPS + 1)))
    spectrum = Spectrum.of(np.ones((1, 1)), np.outer(line, line)[None])
    model = pf.NoiseModel(np.array([grain.std()]), spectrum=spectrum)
    denoise = partial(pf.denoise, truth + grain, method=method)
    assert rmse(denoise(noise=model), truth) < 0.97 * rmse(denoise(noise=grain.std()), truth)


@pytest.mark.parametrize("method", METHODS)
def test_a_bright_star_neither_spreads_nor_stops_the_denoising(method):
    truth = np.full((64, 64), 30.0)
    truth[30, 30] = 60_000
    image = np.random.default_rng(6).poisson(truth).astype(float)
    result = pf.denoise(image, noise=pf.NoiseModel.camera(1), method=method)
    assert result[30, 30] == pytest.approx(image[30, 30], rel=0.01)
    assert rmse(result[truth == 30], 30) < 0.6 * rmse(image[truth == 30], 30)


@pytest.mark.parametrize("method", METHODS)
def test_low_counts_keep_their_mean(method):
    counts = np.random.default_rng(7).poisson(0.2, (96, 96)).astype(float)
    result = pf.denoise(counts, noise=pf.NoiseModel.camera(1), method=method)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.01)
    assert result.std() < 0.3 * counts.std()


def test_an_edge_of_colour_alone_survives():
    edge = np.sign(np.indices((48, 48))[1] - 23.5)[..., None]
    truth = 128 + edge * np.array([60, -60 * 0.299 / 0.587, 0])
    result = pf.denoise(noisy(truth, 5), noise=5, method="steering")
    assert rmse(result[:, 22:26], truth[:, 22:26]) < 5 and rmse(result, truth) < 2


@pytest.mark.parametrize("settings", [pf.Classic, pf.Steering])
def test_the_l1_fit_ignores_impulses(settings):
    truth = scene(64, 64)
    image = np.where(chance(truth.shape, 0.1), 255, truth)
    robust, plain = (pf.denoise(image, noise=35, method=settings(l1_steps=n)) for n in (15, 0))
    assert rmse(robust, truth) < 0.6 * rmse(plain, truth)


@pytest.mark.parametrize("shape", [(80, 80), (20, 32, 32)])
def test_deblurring_sharpens_up_to_the_border(shape):
    inner = (slice(6, -6),) * len(shape)
    wide = scene(*(n + 12 for n in shape))
    truth, blurred = wide[inner], noisy(ndimage.gaussian_filter(wide, 1.5)[inner], 1)
    result = pf.deblur(blurred, 1.5, noise=1, method="steering")
    assert rmse(result, truth) < 0.6 * rmse(blurred, truth)
    assert rmse(result[..., :2], truth[..., :2]) < rmse(blurred[..., :2], truth[..., :2])


def test_slices_inform_each_other_even_when_thick():
    truth = scene(16, 40, 40)
    image, denoise = noisy(truth, 20), partial(pf.denoise, noise=20, method="steering")
    alone = np.stack([denoise(plane) for plane in image])
    assert rmse(denoise(image), truth) < 0.85 * rmse(alone, truth)
    thick = partial(denoise, image[::3])
    assert rmse(thick(spacing=(3, 1, 1)), truth[::3]) < rmse(alone[::3], truth[::3])


def test_a_round_kernel_is_round_in_units_of_spacing():
    image, method = noisy(np.zeros((15, 31, 31)), 10), pf.Classic(bandwidth=2, window=21, order=0)
    result = pf.denoise(image, noise=10, spacing=(2, 1, 1), method=method)
    assert abs(result - ndimage.gaussian_filter(image, (1, 2, 2)))[5:-5, 9:-9, 9:-9].max() < 0.01


def test_a_missing_slice_is_filled_from_its_neighbours():
    truth = scene(9, 32, 32)
    result = pf.fill(truth, np.indices(truth.shape)[0] == 4, method="steering")
    assert rmse(result[4], truth[4]) < rmse((truth[3] + truth[5]) / 2, truth[4])


def test_frames_inform_each_other_along_their_motion():
    truth = pan(6, 4)
    image, denoise = noisy(truth, 20), partial(pf.denoise, noise=20, method="steering")
    alone = np.stack([denoise(frame) for frame in image])
    assert rmse(denoise(image, time_axis=0), truth) < 0.85 * rmse(alone, truth)


def test_a_wide_hole_that_lasts_many_frames_stays_tame():
    truth = pan(9, 1)
    hole = np.zeros(truth.shape, bool)
    hole[1:8, 4:60, 4:60] = True
    result = pf.fill(truth, hole, time_axis=0, method="steering")
    assert np.abs(result - truth.mean()).max() < np.ptp(truth)


def test_wrong_motion_does_little_harm(monkeypatch):
    from pixelfit.methods.kernel import tracks

    truth = pan(5, 4)
    image, denoise = noisy(truth, 10), partial(pf.denoise, noise=10, method="steering")
    monkeypatch.setattr(tracks, "estimate_flow", lambda a, b: np.full((2, *a.shape), 9, "f4"))
    alone = np.stack([denoise(frame) for frame in image])
    assert rmse(denoise(image, time_axis=0), truth) < 1.15 * rmse(alone, truth)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_every_order_serves_every_task(order):
    truth, method = scene(48, 48), pf.Steering(order=order, passes=2)
    assert rmse(pf.denoise(noisy(truth, 20), noise=20, method=method), truth) < 15
    assert rmse(pf.fill(truth, chance(truth.shape, 0.5), method=method), truth) < 6
    larger = pf.upscale(truth[::2, ::2], 2, sampling="decimate", noise=0, method=method)
    assert rmse(larger, truth) < 8


def test_the_toolbox_conventions_mirror_the_border():
    image = scene(20, 20)
    method = pf.Classic(bandwidth=1.5, window=7, order=0, toolbox=True)
    expected = ndimage.gaussian_filter(image, 1.5, mode="mirror", radius=3)
    np.testing.assert_allclose(pf.denoise(image, noise=1, method=method), expected, atol=1e-3)


def test_a_fitted_method_survives_pickling():
    values = noisy(scene(32, 32), 9).astype("f4")[None, None]
    observation = Observation(values, None, Sampling.of((1, 32, 32)), Noise.white(9, 1))
    restorer = pf.Steering().fit([observation], "fast")
    assert np.array_equal(pickle.loads(pickle.dumps(restorer))(observation), restorer(observation))


@pytest.mark.parametrize(
    "wrong",
    [
        {"bandwidth": 0},
        {"window": 4},
        {"order": 3},
        {"passes": 1.5},
        {"damping": np.nan},
        {"ridge": "a"},
    ],
)
def test_bad_settings_are_refused_by_name(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must be"):
        pf.Steering(**wrong)


def test_the_classic_method_refuses_to_deblur():
    with pytest.raises(ValueError, match="cannot deblur"):
        pf.deblur(np.eye(9), 1, method="classic")
