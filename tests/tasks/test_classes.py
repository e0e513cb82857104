"""Maps of classes."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import cKDTree

import pixelfit as pf


def cover(shape=(144, 144), seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 5)
    return np.array([10, 80, 50, 3], np.uint8)[np.digitize(field / field.std(), [-0.7, 0, 0.7])]


def cells(count=300, side=144):
    seeds = np.random.default_rng(0).uniform(0, side, (count, 2))
    numbers = cKDTree(seeds).query(np.moveaxis(np.indices((side, side)), 0, -1))[1]
    return numbers.astype(np.uint64) + np.uint64(2**60)  # more digits than any float has


@pytest.mark.parametrize("truth", [cover(), cells(), cover((36, 48, 48))])
def test_enlarged_borders_are_smoother_than_nearest_neighbours(truth):
    small = truth[(slice(1, None, 3),) * truth.ndim]
    large = pf.upscale(small, 3, classes=True)
    assert large.dtype == truth.dtype and np.array_equal(np.unique(large), np.unique(small))
    nearest = np.kron(small, np.ones((3,) * truth.ndim, truth.dtype))
    assert np.mean(large != truth) < 0.8 * np.mean(nearest != truth)


@pytest.mark.parametrize("scale", [1.5, 2, 5])
def test_specks_and_thin_lines_survive_enlargement(scale):
    small = 7 * np.eye(20, dtype=np.int16)
    small[3, 15] = -2
    large = pf.upscale(small, scale, classes=True)
    assert 0.4 < np.sum(large == -2) / scale**2 < 1.8
    assert ndimage.label(large == 7, np.ones((3, 3)))[1] == 1


@pytest.mark.parametrize("truth", [cover(), cells()])
def test_filling_continues_the_classes_around_a_gap(truth):
    missing = np.random.default_rng(0).random(truth.shape) < 0.7
    filled = pf.fill(truth, missing, classes=True)
    assert np.array_equal(filled[~missing], truth[~missing]) and np.mean(filled != truth) < 0.1


def test_denoising_removes_specks_but_no_class_and_no_line():
    truth, random = cover(), np.random.default_rng(0)
    truth[70], truth[20, 20] = 50, 99
    wrong = random.choice([10, 80, 50, 3], truth.shape).astype(np.uint8)
    shot = np.where((random.random(truth.shape) < 0.05) & (truth != 99), wrong, truth)
    clean = pf.denoise(shot, classes=True)
    assert np.mean(clean != truth) < 0.3 * np.mean(shot != truth)
    assert clean[20, 20] == 99 and np.mean(clean[70] == 50) > 0.9
    assert np.array_equal(pf.denoise(shot, classes=True, noise=0), shot)
    assert np.array_equal(pf.deblur(shot, 1, classes=True), shot)


@pytest.mark.parametrize("task", [pf.fill, pf.denoise, partial(pf.upscale, scale=2.5)])
def test_chunks_agree_with_memory_even_in_a_hole_wider_than_they_are(task):
    holed = np.ma.masked_array(cover((256, 200)), False)
    holed[20:220, 30:170] = np.ma.masked
    whole, chunked = task(holed, classes=True), task(da.from_array(holed, 64), classes=True)
    assert set(whole.compressed()) == {3, 10, 50, 80}
    assert np.ma.is_masked(whole) == (task is not pf.fill)
    assert np.array_equal(chunked.compute().filled(0), whole.filled(0))


def test_colours_are_classes_as_a_whole():
    colours = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]], np.uint8)
    picture = colours[np.unique(cover((48, 48)), return_inverse=True)[1].reshape(48, 48)]
    large = pf.upscale(picture, 2, classes=True)
    assert np.array_equal(np.unique(large.reshape(-1, 3), axis=0), np.unique(colours, axis=0))


def test_frames_do_not_vote_for_each_other():
    frames = np.stack([cover((40, 40), seed) for seed in range(3)]).astype(float)
    frames[:, 10:14, 10:30] = np.nan
    for task in (pf.fill, partial(pf.upscale, scale=2)):
        together = task(frames, time_axis=0, classes=True)
        np.testing.assert_array_equal(together[1], task(frames[1], classes=True))


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2, 5)])
def test_any_size_works(shape):
    tiny = np.arange(np.prod(shape)).reshape(shape)
    assert set(pf.upscale(tiny, 2, classes=True).flat) == set(tiny.flat)
    assert np.array_equal(pf.denoise(tiny, classes=True), tiny)
    assert not pf.fill(tiny, tiny > 0, classes=True).any()


@pytest.mark.parametrize("option", [{"return_std": True}, {"keep_flux": True}, {"bounds": (0, 9)}])
def test_what_classes_do_not_have_is_refused(option):
    with pytest.raises(ValueError, match="classes have no"):
        pf.upscale(cover(), 2, classes=True, **option)
