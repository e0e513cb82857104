from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.uncertainty.white import white_noise

PHOTO = data.astronaut()[40:200, 140:300].mean(axis=2)
QUICK = {"effort": "fast", "workers": 1, "bounds": None}
CALLS = {
    "denoise": partial(pf.denoise, degrade.noisy(PHOTO, 20), noise=20, **QUICK),
    "fill": partial(pf.fill, degrade.punctured(PHOTO, 0.7), **QUICK),
    "upscale": partial(
        pf.upscale, PHOTO.reshape(80, 2, 80, 2).mean((1, 3)), 2, sampling="area", noise=0, **QUICK
    ),
    "deblur": partial(
        pf.deblur, degrade.noisy(ndimage.gaussian_filter(PHOTO, 1.5), 2), 1.5, noise=2, **QUICK
    ),
}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_white_noise_depends_on_key_and_place_alone():
    whole = white_noise((3, 1), (-1, -20, 5), (2, 3, 100, 100))
    part = white_noise((3, 1), (0, 10, 50), (2, 2, 30, 20))
    np.testing.assert_array_equal(part, whole[:, 1:, 30:60, 45:65])
    assert whole.mean() == pytest.approx(0, abs=0.02)
    assert whole.std() == pytest.approx(1, abs=0.02)
    other = white_noise((3, 2), (-1, -20, 5), whole.shape)
    for unrelated in (other, *(np.roll(whole, 1, axis) for axis in range(4))):
        assert abs(np.mean(whole * unrelated)) < 0.02


@pytest.mark.parametrize("task", CALLS)
def test_the_spread_of_draws_is_the_error_of_a_mean(task):
    draws, std = CALLS[task](draws=20, return_std=True)
    assert 0.8 < rms(np.std(draws, axis=0, ddof=1)) / rms(std) < 1.2
    assert rms(np.mean(draws, axis=0) - CALLS[task]()) < 0.6 * rms(std)
    for side in (3, 7, 15):
        means = ndimage.uniform_filter(np.array(draws) - PHOTO, side, axes=(1, 2))
        cover = np.mean(np.abs(means.mean(axis=0)) < 1.645 * means.std(axis=0, ddof=1))
        assert 0.8 < cover < 0.97


def test_a_draw_spoilt_as_the_input_was_looks_like_the_input():
    first = {task: call(draws=1)[0] for task, call in CALLS.items()}
    given = {task: call.args[0] for task, call in CALLS.items()}
    known = ~np.isnan(given["fill"])
    np.testing.assert_array_equal(first["fill"][known], given["fill"][known])
    assert rms(first["upscale"].reshape(80, 2, 80, 2).mean((1, 3)) - given["upscale"]) < 0.01
    assert rms(first["denoise"] - given["denoise"]) == pytest.approx(20, rel=0.05)
    blurred = ndimage.gaussian_filter(first["deblur"], 1.5)
    assert rms(blurred - given["deblur"]) == pytest.approx(2, rel=0.1)


def test_a_draw_depends_on_its_seed_and_number_alone():
    draws = CALLS["denoise"](draws=3, seed=5)
    np.testing.assert_array_equal(CALLS["denoise"](draws=2, seed=5, workers=3), draws[:2])
    others = [*draws[1:], *CALLS["denoise"](draws=1, seed=6)]
    assert all(rms(draws[0] - other) > 3 for other in others)


@pytest.mark.parametrize("task", CALLS)
def test_chunks_draw_what_the_whole_does(task):
    call = CALLS[task]
    whole, std = call(draws=1, return_std=True)
    lazy = call.func(da.from_array(call.args[0], 80), *call.args[1:], **call.keywords, draws=1)
    # Independent draws would differ by 1.4 standard errors, and so would the sides of a seam.
    difference = lazy[0].compute(scheduler="sync") - whole[0]
    assert rms(difference) < 0.6 * rms(std)
    assert rms(difference[78:82]) < 0.7 * rms(std[78:82])


def test_channels_err_together_as_they_did_in_the_rehearsal():
    grey = np.dstack([CALLS["fill"].args[0]] * 3)
    (draw,) = pf.fill(grey, draws=1, **QUICK)
    assert rms(draw[..., 0] - draw[..., 2]) < 0.25 * rms(draw[..., 0] - PHOTO)


def test_bounds_hold_without_lifting_sums():
    truth = np.maximum(PHOTO - 150, 0) + 3
    noisy = degrade.noisy(truth, 20)
    draws = np.array(pf.denoise(noisy, noise=20, draws=4, **QUICK | {"bounds": (0, None)}))
    assert draws.min() == 0
    assert draws.mean() == pytest.approx(noisy.mean(), abs=0.25)


def test_units_do_not_matter():
    image = CALLS["fill"].args[0].astype(float)
    plain, scaled = (pf.fill(each, draws=1, **QUICK)[0] for each in (image, 1e-3 * image + 7))
    assert rms((scaled - 7) * 1e3 - plain) < 0.2


def test_every_container_gives_a_list_of_its_own_kind():
    image = np.clip(degrade.noisy(data.astronaut()[:48, :48], 9), 1, 255).astype(np.uint8)
    call = partial(pf.denoise, draws=2, noise=9, **QUICK)
    expected = call(image)
    assert type(expected) is list and expected[0].dtype == np.uint8
    rasters, std = call(pf.Raster(image, "YXC"), return_std=True)
    assert std.dtype == np.float32 and "draws=2" in rasters[1].history[-1]
    rgba = pf.Raster(np.dstack([image, np.full((48, 48), 200, np.uint8)]), "YXC", alpha="straight")
    for results in (
        [each.pixels for each in rasters],
        [each.pixels[..., :3] for each in call(rgba)],
        [each.values for each in call(xr.DataArray(image, dims=("y", "x", "band")))],
        da.compute(*call(da.from_array(image))),
    ):
        np.testing.assert_array_equal(results, expected)
    masked = np.ma.masked_greater(image, 220)
    assert all(np.array_equal(each.mask, masked.mask) for each in call(masked))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (30, 1), (6, 20, 24), (3, 20, 24, 2)])
@pytest.mark.parametrize("task", CALLS)
def test_any_shape_has_finite_draws(task, shape):
    image = np.random.default_rng(0).normal(100, 5, shape)
    if task == "fill":
        image.flat[1::3] = np.nan
    more = {"upscale": [1.5], "deblur": [0.3]}.get(task, [])
    draws = getattr(pf, task)(image, *more, draws=2, **QUICK)
    assert np.abs(np.array(draws) - 100).max() < 80


def test_a_flat_image_stays_flat():
    assert np.ptp(pf.upscale(np.full((20, 20), 7.0), 2, draws=2)) < 1e-3


@pytest.mark.parametrize(
    "bad", [{"draws": 0}, {"draws": 2.0}, {"draws": True}, {"seed": -1}, {"seed": None}]
)
def test_bad_counts_and_seeds_are_refused(bad):
    with pytest.raises(ValueError, match="must be a whole number"):
        pf.denoise(PHOTO, **bad)


def test_a_burst_and_a_mosaic_have_draws():
    shifts = [(0, 0), (0, 1), (1, 0), (1, 1)]
    frames = [np.roll(PHOTO, shift, (0, 1)).reshape(80, 2, 80, 2).mean((1, 3)) for shift in shifts]
    frames = [degrade.noisy(frame, 5, seed) for seed, frame in enumerate(frames)]
    colour = 1.0 * data.astronaut()[40:168, 140:268]
    rows, columns = np.indices((128, 128))
    raw = degrade.noisy(colour[rows, columns, rows % 2 + columns % 2], 8)
    for truth, draws in (
        (PHOTO, pf.fuse(frames, 2, draws=16, **QUICK)),
        (colour, pf.demosaic(raw, "RGGB", draws=16, **QUICK)),
    ):
        for side in (3, 7):
            means = ndimage.uniform_filter(np.array(draws) - truth, side, axes=(1, 2))
            cover = np.mean(np.abs(means.mean(axis=0)) < 1.645 * means.std(axis=0, ddof=1))
            assert 0.78 < cover < 0.97
