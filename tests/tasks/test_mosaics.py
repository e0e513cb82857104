"""Bayer mosaics through every task, as arrays and as files that declare one."""

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.cli.app import main

fits = pytest.importorskip("astropy.io.fits")


def _scene(rows=48, columns=56):
    random = np.random.default_rng(0)
    grey = ndimage.gaussian_filter(random.normal(size=(rows, columns)), 2) > 0
    return ndimage.gaussian_filter(1.0 * grey, 0.8)[..., None] * [500, 900, 300] + [900, 400, 200]


def _mosaic(colour, pattern):
    raw = np.empty(colour.shape[:2])
    for letter, (y, x) in zip(pattern, np.ndindex(2, 2), strict=True):
        raw[y::2, x::2] = colour[y::2, x::2, "RGB".index(letter)]
    return raw


def _rms(values):
    return np.sqrt(np.mean(np.square(values)))


def _noisy(raw, sigma=30):
    return np.random.default_rng(1).normal(raw, sigma)


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "gbrg"])
def test_exact_samples_are_kept_and_the_rest_interpolated(pattern):
    truth = _scene(47, 55)
    raw = _mosaic(truth, pattern.upper())
    colour = pf.demosaic(raw, pattern, noise=0, effort="fast")
    assert np.array_equal(_mosaic(colour, pattern.upper()), raw)
    assert _rms(colour - truth) < 10


def test_noise_is_measured_and_removed_and_the_error_bars_cover():
    truth = _scene(96, 96)
    raw = _noisy(_mosaic(truth, "RGGB"), 100)
    colour, std = pf.demosaic(raw, "RGGB", effort="fast", return_std=True)
    assert _rms(colour - truth) < 65
    assert 0.8 < np.mean(np.abs(colour - truth) < 1.645 * std) < 0.99


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (2, 2), (3, 5)])
def test_a_flat_mosaic_of_any_size_stays_flat(shape):
    colour = pf.demosaic(np.full(shape, 7, np.uint8), "RGGB")
    assert colour.shape == (*shape, 3) and colour.dtype == np.uint8 and (colour == 7).all()


@pytest.mark.parametrize("kind", ["nan", "masked", "dask"])
def test_gaps_stay_gaps(kind):
    truth = _scene()
    raw, lost = _mosaic(truth, "RGGB"), np.zeros(truth.shape[:2], bool)
    lost[10:13, 20:22] = True
    holed = np.ma.masked_where(lost, raw) if kind == "masked" else np.where(lost, np.nan, raw)
    if kind == "dask":
        holed = pytest.importorskip("dask.array").from_array(holed, (25, 31))
    colour = pf.demosaic(holed, "RGGB", noise=0, effort="fast")
    colour = np.ma.masked_invalid(colour.compute() if kind == "dask" else colour)
    assert (colour.mask == lost[..., None]).all()
    assert _rms(colour - truth) < 12


def test_a_labelled_mosaic_gains_a_dimension():
    xr = pytest.importorskip("xarray")
    raw = xr.DataArray(_mosaic(_scene(), "RGGB"), dims=("y", "x"))
    colour = pf.demosaic(raw, "RGGB", noise=0, effort="fast")
    assert np.array_equal(colour.sel(band="blue")[1::2, 1::2], raw[1::2, 1::2])


@pytest.mark.parametrize(
    ("raw", "pattern", "message"),
    [
        (np.ones((4, 4)), None, "give its pattern"),
        (np.ones((4, 4)), "RGBW", "one of RGGB"),
        (np.ones((4, 4, 3)), "RGGB", r"\(Y, X\)"),
    ],
)
def test_what_is_no_mosaic_is_refused(raw, pattern, message):
    with pytest.raises(ValueError, match=message):
        pf.demosaic(raw, pattern)


def _through(tmp_path, raw, *words, **cards):
    source, output = tmp_path / "raw.fits", tmp_path / "out.fits"
    fits.writeto(source, raw.astype(np.float32), fits.Header({"BAYERPAT": "RGGB"} | cards))
    assert main([words[0], str(source), "-o", str(output), "--effort", "fast", *words[1:]]) == 0
    return fits.getdata(output, header=True)


def test_denoise_keeps_a_mosaic(tmp_path):
    truth = _mosaic(_scene(63, 65), "RGGB")
    result, header = _through(tmp_path, _noisy(truth, 100), "denoise", "--noise", "100")
    assert header["BAYERPAT"] == "RGGB" and _rms(result - truth) < 75


def test_hot_pixels_leave_a_mosaic(tmp_path):
    truth = _mosaic(_scene(64, 64), "RGGB")
    hot = np.random.default_rng(0).random(truth.shape) < 0.005
    result, _ = _through(tmp_path, _noisy(truth) + 8000 * hot, "denoise", "--robust")
    assert _rms((result - truth)[hot]) < 200 and _rms((result - truth)[~hot]) < 30


def test_fill_keeps_a_mosaic(tmp_path):
    truth = _mosaic(_scene(), "RGGB").astype(np.float32)
    lost = np.random.default_rng(0).random(truth.shape) < 0.03
    result, header = _through(tmp_path, np.where(lost, np.nan, truth), "fill")
    assert header["BAYERPAT"] == "RGGB" and np.array_equal(result[~lost], truth[~lost])
    assert _rms((result - truth)[lost]) < 40


@pytest.mark.parametrize("words", ["demosaic", "upscale -s 2", "deblur --psf 0.4"])
def test_the_other_tasks_give_colour(tmp_path, words):
    truth = _scene()
    result, header = _through(tmp_path, _mosaic(truth, "GRBG"), *words.split(), XBAYROFF=1)
    assert "BAYERPAT" not in header and len(result) == 3
    step = result.shape[1] // len(truth)
    binned = result.reshape(3, len(truth), step, -1, step).mean(axis=(2, 4))
    assert _rms(np.moveaxis(binned, 0, -1) - truth) < 25
