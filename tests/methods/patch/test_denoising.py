"""Noise as instruments make it, with nothing told."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import data

import pixelfit as pf
from pixelfit.observation.rician import Rician
from pixelfit.observation.spectrum import STEPS, Spectrum

SCENE = data.astronaut()[20:276:2, 120:376:2].mean(axis=2)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def normal(shape, std=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, std, shape)


def magnitudes(signal, sigma):
    return np.hypot(signal + normal(signal.shape, sigma), normal(signal.shape, sigma, 1))


def test_blotches_go_at_low_frequencies_too():
    noise = ndimage.gaussian_filter(normal((160, 160), 60), 0.9)
    left = pf.denoise(100 + noise) - 100
    assert rms(left) < 0.25 * rms(noise)
    assert rms(ndimage.gaussian_filter(left, 2)) < 0.55 * rms(ndimage.gaussian_filter(noise, 2))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("noise", [0, 5])
def test_stripes_go(axis, noise):
    shot = SCENE + normal(SCENE.shape, noise)
    stripes = np.expand_dims(normal(len(SCENE), 8, 1), 1 - axis)
    found = pf.estimate_noise(shot + stripes).stripes[0]
    assert found[axis] == pytest.approx(8, rel=0.25) and found[1 - axis] == 0
    left = (pf.denoise(shot + stripes) - SCENE).mean(axis=1 - axis)
    assert left.std() < 0.35 * stripes.std()


@pytest.mark.parametrize("lines", [np.sin(2.1 * np.arange(128)), np.arange(128) % 17 == 3])
def test_the_scenes_own_lines_are_no_stripes(lines):
    assert pf.estimate_noise(SCENE + 30 * lines[:, None] + normal(SCENE.shape, 3)).stripes is None


@pytest.mark.parametrize("photons", [0.01, 0.1, 1])
def test_low_counts_keep_their_flux_and_stay_positive(photons):
    light = photons * (1 + 0.6 * np.sin(np.arange(160) / 20)) * np.ones((160, 1))
    counts = np.random.default_rng(0).poisson(light).astype(np.float32)
    result = pf.denoise(counts)
    assert result.sum() == pytest.approx(counts.sum(), rel=0.03) and result.min() >= 0
    assert rms(result - light) < 1.2 * rms(ndimage.gaussian_filter(counts, 4) - light)


def test_a_black_background_is_no_count_of_photons():
    assert pf.estimate_noise(data.astronaut()[::2, ::2]).std.max() < 4


def test_the_truth_under_magnitudes_is_that_of_rices_distribution():
    signals = np.array([0.5, 1, 2, 5, 12])
    means = 7 + stats.rice.mean(signals, scale=3).reshape(1, 1, 1, -1)
    truth = Rician(np.array([7.0]), np.array([3.0])).truth(means)
    assert truth.ravel() == pytest.approx(7 + 3 * signals, abs=0.02)


def test_magnitudes_lose_their_floor():
    truth = np.tile(np.repeat([0.0, 20, 100], 40), (96, 1))
    result, std = pf.denoise(magnitudes(truth, 15), noise="rician", return_std=True)
    dark, dim, bright = result.reshape(96, 3, 40)[..., 6:-6].mean(axis=(0, 2))
    assert 0 <= dark < 6 and dim == pytest.approx(20, rel=0.08)
    assert bright == pytest.approx(100, rel=0.01)
    assert np.mean(np.abs(result - truth) <= 1.645 * std) > 0.8


def test_a_file_of_magnitudes_is_rician_by_default(tmp_path):
    np.save(tmp_path / "scan.npy", magnitudes(np.tile(np.repeat([20.0, 100], 48), (96, 1)), 15))
    plain = pf.read(tmp_path / "scan.npy")
    marked = replace(plain, metadata={**plain.metadata, "magnitude": True})
    lifted, true = (pf.denoise(r, effort="fast").pixels[:, :40].mean() for r in (plain, marked))
    assert lifted > 25 and true == pytest.approx(20, rel=0.08)


def test_a_series_of_volumes_is_denoised_jointly():
    truth = 100 + np.tensordot(normal((16, 2), 1, 1), normal((2, 6, 16, 16), 30, 2), 1)
    shot = truth + normal(truth.shape, 10)
    for noise in ("auto", 10):
        assert rms(pf.denoise(shot, noise=noise, time_axis=0, effort="fast") - truth) < 6


def test_repeats_show_the_noise_under_a_scene_that_looks_like_it():
    frames = normal((96, 96), 20, 1) + normal((6, 96, 96), 5)
    model = pf.estimate_noise(frames, time_axis=0)
    assert model.std == pytest.approx(5, rel=0.1)


def test_noise_that_varies_across_the_frame_is_mapped():
    sigma = np.tile(np.linspace(5, 20, 192), (192, 1))
    shot = data.astronaut()[:192, 150:342].mean(axis=2) + sigma * normal(sigma.shape)
    found = pf.estimate_noise(shot).at(shot[None, None].astype(np.float32))
    assert np.abs(np.log(found.std[0, 0] / found.margin / sigma)).mean() < 0.1


@pytest.mark.parametrize("wrap", [np.asarray, lambda frame: da.from_array(frame, 500)])
def test_a_small_specimen_on_an_empty_frame_is_found(wrap):
    frame = 100 + normal((1500, 1500), 3)
    frame[1100:1228, 200:328] += 2 * np.random.default_rng(0).poisson(2 * SCENE)
    variances = pf.estimate_noise(wrap(frame)).curve(0)(np.array([100, 700]))
    assert np.sqrt(variances) == pytest.approx([3, (9 + 2 * 600) ** 0.5], rel=0.2)


def test_a_draw_has_its_spectrums_correlations():
    box = np.square(1 + 2 * np.cos(np.linspace(0, np.pi, STEPS + 1)))
    powers = np.array([np.outer(box, box), np.ones((STEPS + 1,) * 2)])
    spectrum = Spectrum.of(np.array([[0.3, 0.5], [0.3, -0.5]]), powers, slices=0.4)
    draw = spectrum.shaped(normal((2, 12, 64, 64)))
    assert draw.std() == pytest.approx(1, rel=0.05)
    assert np.mean(draw[0] * draw[1]) == pytest.approx(spectrum.between_channels[0, 1], abs=0.06)
    neighbours = np.mean(draw[..., 1:] * draw[..., :-1])
    assert neighbours == pytest.approx(spectrum.between_neighbours, abs=0.06)
    assert np.mean(draw[:, 1:] * draw[:, :-1]) == pytest.approx(0.4, abs=0.08)


def test_an_estimate_never_means_exact():
    drawing = 100.0 * (np.hypot(*np.indices((48, 48)) - 24) < 15)
    result, std = pf.denoise(drawing, return_std=True)
    assert np.array_equal(result, drawing) and 0 < std.min() <= std.max() < 1


def test_hundreds_of_bands_go_in_groups():
    truth = SCENE[:24, :24, None] * np.linspace(0.5, 1, 300)
    result = pf.denoise(truth + normal(truth.shape, 10), channel_axis=-1, effort="fast")
    assert rms(result - truth) < 3
