import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.methods.patch.faint import with_faint_spots
from pixelfit.observation.bands import noise_in_band
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY
from pixelfit.observation.spectrum import STEPS, Spectrum


def field(width, ratio, depth=1):
    """Spots of this signal-to-noise ratio in noise of 1, their apertures, and their peaks."""
    peaks = np.zeros((depth, 168, 168))
    peaks[depth // 2, 12::24, 12::24] = 1
    spots = ndimage.gaussian_filter(peaks, (1, width, width))
    spots *= ratio * 7 / np.linalg.norm(spots)
    return (
        spots.squeeze(),
        (np.abs(spots) > 0.03 * np.abs(spots).max()).squeeze(),
        peaks.squeeze() > 0,
    )


def seen(truth):
    return np.random.default_rng(1).normal(truth).astype(np.float32)


def restored(estimate, values, noise):
    estimate, values = (np.array(a, np.float32, ndmin=4) for a in (estimate, values))
    return with_faint_spots(estimate, Observation(values, None, IDENTITY, noise)).squeeze()


@pytest.mark.parametrize(("width", "sign", "depth"), [(1.3, 1, 1), (2.5, -1, 1), (1.3, 1, 9)])
def test_a_spot_that_was_halved_gets_its_flux_back(width, sign, depth):
    spots, apertures, _ = field(width, 8 * sign, depth)
    result = restored(spots / 2, seen(spots), Noise.white(1, 1))
    assert result[apertures].sum() / spots[apertures].sum() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("coloured", [False, True])
def test_noise_makes_hardly_any_spots(coloured):
    power = np.exp(-np.square(np.linspace(0, np.pi, STEPS + 1)))
    spectrum = Spectrum.of(np.eye(1), np.outer(power, power)[None]) if coloured else None
    noise = Noise(np.ones((1, 1, 1, 1), np.float32), spectrum)
    values = noise.draw((1, 1, 400, 400), np.random.default_rng(0))
    assert np.mean(np.abs(restored(0 * values, values, noise)) > 0.1) < 0.005
    fine, coarse = (0, 1.5, 1.5), (0, 4, 4)
    band = ndimage.gaussian_filter(values[0], fine) - ndimage.gaussian_filter(values[0], coarse)
    assert noise_in_band(noise, fine, coarse).item() == pytest.approx(band.var(), rel=0.1)


def test_corners_and_edges_get_next_to_no_noise():
    truth = data.camera()[100:300, 200:400] / 15
    assert np.std(restored(truth, seen(truth), Noise.white(1, 1)) - truth) < 0.02


def test_faint_spots_keep_their_flux_and_have_honest_errors():
    spots, apertures, peaks = field(1.3, 6)
    result, std = pf.denoise(seen(spots), noise=1, return_std=True)
    assert result[apertures].sum() / spots[apertures].sum() > 0.88
    assert np.mean((np.abs(result - spots) < 1.645 * std)[peaks]) > 0.8
    draws = np.array(pf.denoise(seen(spots), noise=1, draws=16))
    fluxes = ((draws - spots) * apertures).reshape(16, 7, 24, 7, 24).sum(axis=(2, 4))
    assert abs(fluxes.mean()) < 0.07 * spots.sum() / 49
    assert fluxes.std(axis=0).mean() == pytest.approx(np.sqrt(apertures.sum() / 49), rel=0.25)


def test_stripes_that_were_lost_raise_the_error_bar():
    across = np.indices((120, 120))[1]
    stripes = 0.45 * np.sin(2.1 * across) * (across < 60)
    result, std = pf.denoise(seen(stripes), noise=1, return_std=True, effort="fast")
    assert np.mean((np.abs(result - stripes) < 1.645 * std)[:, :60]) > 0.75
    assert np.median(std[:, :48]) > 1.3 * np.median(std[:, 72:])
