import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.observation.blur import Blur
from pixelfit.observation.gaps import smooth_guess
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY
from pixelfit.observation.sampling import Sampling
from pixelfit.observation.spectrum import STEPS, Spectrum
from pixelfit.report import degrade
from pixelfit.runtime.filters import gaussian_blur
from pixelfit.uncertainty import calibrate

PHOTO = data.astronaut()[40:200, 140:300].mean(axis=2)


def observed(values, sigma=0.0, scale=1, known=None, blur=IDENTITY, **fields):
    values = np.array(values, np.float32, ndmin=4)
    if known is not None:
        known = np.broadcast_to(known, values.shape).copy()
        values = smooth_guess(values, known)
    sampling = Sampling.of(values.shape[1:], (1, scale, scale))
    return Observation(values, known, sampling @ blur, Noise.white(sigma, len(values)), **fields)


def smoother(observation):
    """A linear method, whose errors can be worked out."""
    return observation.sampling.interpolate(gaussian_blur(observation.values, (1.0, 1.0)))


def std_of(observation, restore=smoother):
    return calibrate([observation], restore)(observation, restore(observation))


def cover(errors, std):
    return np.mean(np.abs(errors) <= 1.645 * std)


def test_the_error_of_a_linear_filter_on_pure_noise():
    std = std_of(observed(degrade.noisy(np.zeros((200, 200)), 20), 20))
    assert np.sqrt(np.mean(std**2)) == pytest.approx(20 / np.sqrt(4 * np.pi), rel=0.2)


def test_correlated_noise_is_harder_to_average_away():
    noise = 20 * 3 * ndimage.uniform_filter(degrade.noisy(np.zeros((200, 200)), 1), 3)
    box = np.square(1 + 2 * np.cos(np.linspace(0, np.pi, STEPS + 1)))
    spectrum = Spectrum.of(np.ones((1, 1)), np.outer(box, box)[None])
    white = observed(noise, 20)
    told = replace(white, noise=Noise(white.noise.std, spectrum))
    assert np.sqrt(np.mean(std_of(told) ** 2)) == pytest.approx(smoother(told).std(), rel=0.2)


def test_the_error_follows_a_map_of_the_noise():
    sigma = np.tile(np.repeat(np.float32([0, 5, 30]), 60), (1, 1, 120, 1))
    observation = replace(observed(sigma * degrade.noisy(0 * sigma, 1)), noise=Noise(sigma))
    std = std_of(observation)
    assert not std[..., :60].any()
    assert std[..., 130:].mean() / std[..., 70:110].mean() == pytest.approx(6, rel=0.3)


CASES = {
    "denoise": {"sigma": 10},
    "upscale": {"scale": 2},
    "upscale a little": {"scale": 1.25},
    "upscale with noise and gaps": {"scale": 3, "sigma": 10, "gaps": 0.1},
    "fill": {"gaps": 0.5},
    "fill a volume with noise": {"gaps": 0.5, "sigma": 10},
    "deblur": {"sigma": 2, "blur": Blur(np.full((1, 3, 3), 1 / 9))},
    "video": {"sigma": 10, "temporal": True},
}


def case_of(shape, gaps=0, contrast=50, **fields):
    random = np.random.default_rng(1)
    known = random.random(shape[1:]) >= gaps
    known.flat[0] = True
    values = contrast * random.normal(size=shape)
    return observed(values, known=None if known.all() else known, **fields)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 1, 1, 9), (3, 1, 3, 2), (2, 5, 40, 31)])
@pytest.mark.parametrize("contrast", [0, 50])
def test_any_size_is_finite_repeatable_and_within_budget(case, shape, contrast):
    observation, made = case_of(shape, contrast=contrast, **CASES[case]), []

    def counting(part):
        made.append(np.prod(part.shape))
        return smoother(part)

    model, estimate = calibrate([observation], counting), smoother(observation)
    std = model(observation, estimate)
    assert (std.shape, std.dtype) == (estimate.shape, np.float32)
    assert np.all((std >= 0) & (std < 1000))
    assert np.array_equal(pickle.loads(pickle.dumps(model))(observation, estimate), std)
    assert np.array_equal(std_of(observation), std)
    assert sum(made) <= 1.1 * estimate.size + 30


@pytest.mark.parametrize("case", ["denoise", "upscale", "fill", "video"])
def test_a_tile_needs_a_margin_of_twenty_pixels(case):
    whole = case_of((1, 1, 60, 60), **CASES[case])
    model, estimate = calibrate([whole], smoother), smoother(whole)
    window, core = ((slice(0, 1), slice(0, 60), slice(0, stop)) for stop in (40, 20))
    tile = model(whole.crop(window), estimate[:, *whole.sampling.span(window)])
    inner = (0, *whole.sampling.span(core))
    assert np.allclose(tile[inner], model(whole, estimate)[inner], rtol=1e-3)


def test_gaps_that_no_sample_window_shows_still_get_their_error():
    model = calibrate([observed(PHOTO)], smoother)
    known = ~np.isnan(degrade.holed(PHOTO, 5, 20))
    tile = observed(PHOTO, known=known)
    std = model(tile, smoother(tile))[0, 0]
    assert not std[known].any()
    assert 0.8 < cover((smoother(tile)[0, 0] - PHOTO)[~known], std[~known]) < 0.97


@pytest.mark.parametrize("method", ["patch", "steering"])
@pytest.mark.parametrize(
    ("task", "image", "arguments"),
    [
        (pf.upscale, np.rint(degrade.reduced(PHOTO, 2)[1]), (2,)),
        (pf.denoise, degrade.noisy(PHOTO, 20), ()),
        (pf.fill, degrade.punctured(PHOTO, 0.7), ()),
        (pf.deblur, degrade.noisy(ndimage.gaussian_filter(PHOTO, 1.5), 2), (1.5,)),
    ],
    ids=["upscale", "denoise", "fill", "deblur"],
)
def test_intervals_cover_a_photograph_and_rank_its_errors(method, task, image, arguments):
    result, std = task(image, *arguments, method=method, return_std=True)
    errors, std = (result - PHOTO)[std > 0], std[std > 0]
    assert 0.82 < cover(errors, std) < 0.96
    doubtful = std > np.median(std)
    assert errors[doubtful].std() > 1.3 * errors[~doubtful].std()


def test_the_error_grows_towards_the_middle_of_a_hole_wider_than_a_tile():
    image = ndimage.gaussian_filter(degrade.noisy(np.zeros((60, 4000)), 1).cumsum(axis=1), 1)
    image[:, 1000:3000] = np.nan
    profile = pf.fill(image, method="classic", return_std=True)[1].mean(axis=0)
    assert not profile[:1000].any()
    assert np.all(np.diff(profile[[1000, 1003, 1015, 1060, 1250, 2000]]) > 0)


@pytest.mark.parametrize("scale", [2, 4])
def test_intervals_fit_enlarged_terrain(scale):
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(192)] * 2))
    white = np.fft.fft2(np.random.default_rng(0).normal(size=frequency.shape))
    land = np.fft.ifft2(white / (frequency**2 + 1e-4)).real
    small = land.reshape(192 // scale, scale, -1, scale).mean((1, 3))
    large, std = pf.upscale(small, scale, noise=0, return_std=True)
    assert 0.84 < cover(large - land, std) < 0.96
