"""A sharper or cleaner image of the same scene steers a task."""

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.methods.guided.edges import among_the_alike

FAST = {"effort": "fast"}
AREA = {"effort": "fast", "sampling": "area", "noise": 0}


def field(seed, sigma, side=96):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), sigma)
    return smooth / smooth.std()


PAN = 100 + 20 * field(0, 0.6) + 30 * field(1, 3)
BANDS = np.dstack([2 * PAN + 30 * field(2, 6), 900 - PAN + 20 * field(3, 6)])


def binned(image, scale=2):
    rows, columns, *rest = image.shape
    return image.reshape(rows // scale, scale, columns // scale, scale, *rest).mean(axis=(1, 3))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("method", ["patch", "steering"])
def test_bands_take_the_guides_detail_and_keep_their_own_values(method):
    small = binned(BANDS)
    sharp = pf.upscale(small, guide=PAN, method=method, **AREA)
    assert rms(sharp - BANDS) < 0.1 * rms(pf.upscale(small, 2, **AREA) - BANDS)
    assert rms(binned(sharp) - small) < 0.2


def test_the_guides_units_do_not_matter():
    results = [pf.upscale(binned(BANDS), 2, guide=g, **AREA) for g in (PAN, 7 - 1e-4 * PAN)]
    assert rms(results[0] - results[1]) < 0.05


@pytest.mark.parametrize("task", ["upscale", "denoise", "fill"])
def test_a_guide_helps_and_an_unrelated_one_changes_nearly_nothing(task):
    truth, rows = BANDS[..., 0], np.indices(PAN.shape)[0]
    noisy = np.random.default_rng(11).normal(truth, 40)

    def error(guide):
        if task == "upscale":
            return rms(pf.upscale(binned(truth), 2, guide=guide, **AREA) - truth)
        if task == "denoise":
            return rms(pf.denoise(noisy, guide=guide, noise=40, **FAST) - truth)
        return rms(pf.fill(truth, rows % 24 < 6, guide=guide, **FAST) - truth)

    plain = error(None)
    assert error(PAN) < 0.5 * plain
    assert error(field(9, 1)) < 1.02 * plain


def test_edges_follow_a_photographs_without_its_texture():
    random, places = np.random.default_rng(3), np.indices((160, 160)) + 2 * field(5, 1.5, 160)
    seeds = random.uniform(0, 160, (40, 2, 1, 1))
    regions = np.square(places - seeds).sum(axis=1).argmin(axis=0)
    depth, colours = random.uniform(20, 140, 40)[regions], random.uniform(0, 255, (40, 3))
    photograph = colours[regions] + 6 * field(7, 1, 160)[..., None]
    guided, plain = (pf.upscale(binned(depth, 4), 4, guide=g, **AREA) for g in (photograph, None))
    assert rms(guided - depth) < 0.8 * rms(plain - depth)
    inside = ndimage.maximum_filter(regions, 13) == ndimage.minimum_filter(regions, 13)
    assert rms((guided - depth)[inside]) < 0.05 * rms(photograph - colours[regions]) + rms(
        (plain - depth)[inside]
    )


@pytest.mark.parametrize("as_band", [False, True])
def test_the_middle_of_a_wide_hole_gets_detail_too(as_band):
    truth, hole = BANDS[..., 0], np.zeros(PAN.shape, bool)
    hole[25:70, 25:70] = True
    if as_band:
        filled = pf.fill(np.dstack([truth, PAN]), np.dstack([hole, 0 * hole]), **FAST)[..., 0]
    else:
        filled = pf.fill(truth, hole, guide=PAN, **FAST)
    assert np.array_equal(filled[~hole], truth[~hole])
    assert rms(np.diff(filled - truth)[38:57, 38:57]) < 0.2 * rms(np.diff(truth))


def test_error_bars_know_of_the_guide():
    truth = BANDS + 3 * field(8, 0.6)[..., None]
    sharp, std = pf.upscale(binned(truth), 2, guide=PAN, return_std=True, **AREA)
    assert np.mean(np.abs(sharp - truth) < 1.645 * std) > 0.8
    assert rms(std) < 0.5 * rms(pf.upscale(binned(truth), 2, return_std=True, **AREA)[1])


def test_chunks_are_guided_alike():
    lazy = pytest.importorskip("dask.array").from_array(binned(BANDS), (24, 24, 2))
    assert rms(pf.upscale(lazy, 2, guide=PAN, **AREA).compute() - BANDS) < 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (13, 14)])
def test_a_flat_image_of_any_size_stays_flat(shape):
    guide = np.random.default_rng(0).random((2 * shape[0], 2 * shape[1]))
    assert (pf.upscale(np.full(shape, 5.0), guide=guide, **FAST) == 5).all()


def _map(pixels, size, west=1000.0, north=5000.0, crs=32632):
    return pf.Raster.georeferenced(np.float32(pixels), (size, 0, west, 0, -size, north), crs)


def test_georeferences_give_the_scale_and_the_overlap(tmp_path):
    pf.write(tmp_path / "bands.tif", _map(binned(BANDS[12:84, 6:90], 3), 30, 1060, 4880))
    pf.write(tmp_path / "pan.tif", _map(PAN, 10))
    paths = [str(tmp_path / name) for name in ("bands.tif", "pan.tif", "out.tif")]
    options = ["--sampling", "area", "--noise", "0", "--effort", "fast"]
    assert main(["upscale", paths[0], "--guide", paths[1], "-o", paths[2], *options]) == 0
    result = pf.read(paths[2])
    assert result.transform == pytest.approx((10, 0, 1060, 0, -10, 4880))
    assert rms(result.pixels - BANDS[12:84, 6:90]) < 1.5


def test_a_guide_may_lie_off_the_grid_and_cover_only_a_part():
    fine = 100 + 30 * field(0, 2.5, 192)
    pan = _map(binned(fine[1:-1, 1:121]), 10, 1005, 4995)
    truth, small = 2 * binned(fine), _map(2 * binned(fine, 8), 40)
    errors = [pf.upscale(small, 4, guide=g, **AREA).pixels - truth for g in (pan, None)]
    assert rms(errors[0][4:-4, 4:52]) < 0.25 * rms(errors[1][4:-4, 4:52])
    assert rms(errors[0][:, 72:]) < 1.1 * rms(errors[1][:, 72:])


@pytest.mark.parametrize(
    ("guide", "message"),
    [
        (_map(PAN, 10, crs=32633), "EPSG:32633, not EPSG:32632"),
        (_map(PAN, 10, west=90_000), "do not overlap"),
        (_map(PAN, 60), "coarser"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(guide, message):
    with pytest.raises(ValueError, match=message):
        pf.upscale(_map(binned(PAN), 20), guide=guide)


def test_an_array_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match=r"\(96, 96\) and the result \(144, 144\)"):
        pf.upscale(binned(PAN), 3, guide=PAN)
    with pytest.raises(TypeError, match="scale must be"):
        pf.upscale(PAN)


def test_means_among_the_alike_are_those_of_their_formula():
    random = np.random.default_rng(0)
    values, estimate, guide = (random.normal(0, 20, (n, 1, 9, 11)) for n in (2, 2, 3))
    around = np.s_[:, 0, 1:8, 2:9]

    def apart(image):
        return np.square(image[around] - image[:, 0, 4, 5, None, None]).sum(axis=0)

    weights = np.exp(-np.square(np.indices((7, 7)) - 3).sum(axis=0) / (2 * 1.5**2))
    weights /= (1 + apart(guide) / 20**2) ** 2 * (1 + apart(estimate) / 2 / 12**2)
    expected = (values[around] * weights).sum(axis=(1, 2)) / weights.sum()
    assert np.allclose(
        among_the_alike(values, estimate, guide, 1.5)[:, 0, 4, 5], expected, atol=1e-3
    )
