"""Bounds, the result's type, and extreme values."""

import logging
from functools import partial

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf

FAST = {"effort": "fast"}
PHOTO = data.camera()[120:216, 200:296].astype(float)


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def field(shape, width, seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return smooth / smooth.std()


def holed(image):
    return np.where(np.random.default_rng(1).random(image.shape) < 0.6, np.nan, image)


@pytest.mark.parametrize("method", ["patch", "steering"])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (-3, 50)])
@pytest.mark.parametrize(
    "task",
    [partial(pf.upscale, scale=3, sampling="area"), lambda x, **k: pf.fill(holed(x), **k)],
)
def test_a_level_that_the_samples_pile_up_against_is_not_passed(task, gain, offset, method):
    rain = gain * np.maximum(field((48, 48), 1.5) - 0.5, 0) + offset
    bounded, free = (
        (task(rain, noise=0, method=method, bounds=b, **FAST) - offset) / gain
        for b in ("auto", None)
    )
    assert bounded.min() >= 0 > free.min()


def test_the_crests_of_a_wave_are_no_ceiling():
    wave = np.tile(np.cos(2 * np.pi * np.arange(96) / 12), (48, 1))
    blurred = ndimage.gaussian_filter(wave, 1.5)
    task = partial(pf.deblur, blurred, 1.5, noise=0.001, **FAST)
    assert np.array_equal(task(), task(bounds=None)) and task().max() > 1.2 * blurred.max()


def test_a_floor_gives_way_to_samples_below_it(monkeypatch):
    land = np.maximum(field((64, 256), 3), 0)
    land[:, 200:] = field((64, 56), 3) - 5
    monkeypatch.setattr(
        "pixelfit.execution.restoring.survey",
        lambda _, source: [source.crop((slice(0, 1), slice(0, 1), slice(0, 64), slice(0, 128)))],
    )
    large = pf.upscale(da.from_array(land, 64), 2, noise=0, **FAST).compute()
    assert large[:, :256].min() == 0
    assert rms(large[:, 420:].reshape(64, 2, -1, 2).mean((1, 3)) - land[:, 210:]) < 0.02


def test_given_bounds_hold_and_the_data_are_still_met():
    share = np.clip(0.5 + 0.8 * field((40, 40, 2), (1.5, 1.5, 0)), 0.1, 0.9).astype(np.float32)
    large = pf.upscale(share, 3, sampling="area", noise=0, bounds=(0.1, [0.9, 0.95]), **FAST)
    assert large.astype(float).min() >= 0.1
    assert large[..., 0].max() <= 0.9 < large[..., 1].max() <= 0.95
    assert rms(large.reshape(40, 3, 40, 3, 2).mean((1, 3)) - share) < 0.002


def test_no_light_is_the_floor_of_a_camera():
    stars = 3 + 4000.0 * (np.random.default_rng(0).random((64, 64)) < 0.003)
    shot = 100.0 + np.random.default_rng(1).poisson(ndimage.gaussian_filter(stars, 1.5))
    assert pf.deblur(shot, 1.5, noise=pf.NoiseModel.camera(1, 0, 100), **FAST).min() >= 99.999


@pytest.mark.parametrize("bounds", [(1, 0), "0,1", "01", 3, (0, 1, 2), (np.nan, 1), ([0, 0], 1)])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="bounds must be"):
        pf.denoise(PHOTO, bounds=bounds)


@pytest.mark.parametrize(("dtype", "pedestal"), [("u1", 0), ("u2", 0), ("i2", 100)])
def test_integers_keep_the_means_of_low_counts(dtype, pedestal, caplog):
    levels = np.array([0.1, 0.3, 0.7, 1.3])
    counts = np.random.default_rng(0).poisson(np.tile(levels.repeat(48), (96, 1)))
    shot = (counts + pedestal).astype(dtype)
    with caplog.at_level(logging.INFO, "pixelfit"):
        exact = pf.denoise(shot, dtype="float32", **FAST)
        assert exact.dtype == np.float32 and "rounding" not in caplog.text
        whole = pf.denoise(shot, **FAST)
    assert whole.dtype == dtype and "--dtype float32" in caplog.text
    assert np.abs((whole - exact).reshape(4, 24, 8, 24).mean((1, 3))).max() < 0.02


def test_level_parts_keep_their_means_at_any_brightness():
    plateaus = np.tile(np.repeat([100.3, 3000.7], 48), (64, 1))
    shot = np.rint(np.random.default_rng(0).normal(plateaus, 1)).astype(np.uint16)
    assert pf.denoise(shot, **FAST)[:, 56:].mean() == pytest.approx(3000.7, abs=0.06)


def test_pictures_are_rounded_plainly_away_from_black(caplog):
    picture = PHOTO.astype(np.uint8)
    with caplog.at_level(logging.INFO, "pixelfit"):
        whole, exact = (pf.upscale(picture, 2, dtype=kind, **FAST) for kind in (None, float))
    lit = exact > picture.min() + 32
    assert np.array_equal(whole[lit], np.rint(exact[lit])) and "rounding" not in caplog.text
    assert np.abs(whole - exact).max() < 1


@pytest.mark.parametrize("keep_flux", [False, True])
def test_rounding_is_the_same_on_any_tiling(keep_flux):
    counts = np.random.default_rng(0).poisson(0.5, (80, 96)).astype(np.uint16)
    task = partial(pf.upscale, scale=2, method="classic", noise=0, keep_flux=keep_flux)
    chunked = task(da.from_array(counts, 32)).compute()
    assert np.mean(chunked != task(counts)) < 0.002


def test_gaps_survive_a_change_of_type_or_are_refused():
    image = np.where(np.eye(96) > 0, np.nan, PHOTO)
    with pytest.raises(ValueError, match="cannot hold the gaps"):
        pf.denoise(image, dtype="uint8", **FAST)
    assert np.array_equal(pf.fill(image, dtype="uint8", **FAST)[0, 1:], PHOTO[0, 1:])
    raster = pf.Raster(np.nan_to_num(image, nan=-9999).astype(np.int16), "YX", nodata=-9999)
    for dtype in ("float32", "uint8"):
        result = pf.denoise(raster, dtype=dtype, **FAST)
        assert result.dtype == dtype and np.array_equal(result.pixels.mask, np.isnan(image))
    with pytest.raises(ValueError, match="dtype must be"):
        pf.denoise(image, dtype="complex")


def test_opaque_stays_opaque_in_another_type():
    pixels = np.dstack([PHOTO] * 3 + [np.full_like(PHOTO, 255)]).astype(np.uint8)
    picture = pf.Raster(pixels, "YXC", "rgb", "straight")
    assert np.all(pf.upscale(picture, 2, dtype="float32", **FAST).pixels[..., 3] == 1)


@pytest.mark.parametrize("value", [-99999, 1e12, -1e30])
@pytest.mark.parametrize("spot", [np.s_[5, 5], np.s_[:12, :30]])
@pytest.mark.parametrize(
    "task",
    [
        pf.denoise,
        partial(pf.upscale, scale=2),
        partial(pf.deblur, psf=0.7),
        partial(pf.fill, missing=np.pad(np.ones((30, 30)), 33)),
    ],
)
def test_an_extreme_value_stays_and_harms_nothing_else(task, spot, value):
    shot = np.random.default_rng(0).normal(PHOTO, 10).astype(np.float32) / 4
    spoilt, gapped = shot.copy(), shot.copy()
    spoilt[spot], gapped[spot] = value, np.nan
    result, usual = task(spoilt, **FAST), task(gapped, **FAST)
    scale = len(result) // len(shot)
    there = (spoilt != shot).repeat(scale, 0).repeat(scale, 1)
    assert np.all(result[there] == np.float32(value))
    assert rms((result - usual)[~there]) < 0.05


@pytest.mark.parametrize("sky", [0, 1])
def test_a_bright_star_is_not_an_extreme_value(sky):
    star = 1e7 * np.exp(-np.square(np.indices((128, 128)) - 60.2).sum(0) / 0.8)
    star += sky * np.random.default_rng(0).normal(size=star.shape)
    assert pf.upscale(star, 2, sampling="area", **FAST).max() > 1.05 * star.max()


def test_an_undeclared_marker_round_a_terrain_model_does_not_ring():
    heights = np.rint(1500 + 400 * field((64, 64), 3)).astype(np.int16)
    heights[:, :20] = -9999
    large = pf.upscale(heights, 2, **FAST)
    assert np.array_equal(large, pf.upscale(np.ma.masked_equal(heights, -9999), 2, **FAST).data)


def test_a_plateau_is_part_of_the_scene():
    rows, columns = np.indices((64, 64))
    truth = np.where(rows < 34, 50 + 30 * np.sin(columns * 0.53), 200)
    hole = (np.abs(rows - 40) < 9) & (np.abs(columns - 30) < 4)
    assert pf.fill(truth, hole, **FAST)[38:] == pytest.approx(200, abs=5)
