"""Video through `time_axis`, and frame-rate conversion, on clips with known motion."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.report.scores import psnr

CAMERA, COINS = data.camera()[60:300, 120:400] * 1.0, data.coins()[60:, 100:] * 1.0


def pan(picture, step, times, side=64):
    moved = (ndimage.shift(picture, np.multiply(step, -time)) for time in times)
    return np.array([frame[40 : 40 + side, 40 : 40 + side] for frame in moved])


def frame_by_frame(task, clip, **options):
    return np.array([task(frame, **options) for frame in clip])


@pytest.mark.parametrize("method", ["patch", "steering"])
@pytest.mark.parametrize("step", [(0.3, 0.7), (2, 5)])
def test_denoising_gains_from_neighbouring_frames_even_in_a_fast_pan(method, step):
    truth = pan(CAMERA, step, range(8), 96)
    clip, options = degrade.noisy(truth, 20), {"noise": 20, "method": method}
    alone = psnr(frame_by_frame(pf.denoise, clip, **options), truth)
    assert psnr(pf.denoise(clip, time_axis=0, **options), truth) > alone + 1.2


def test_upscaling_gains_from_a_known_sub_pixel_translation():
    truth = pan(CAMERA, (0.6, 1.3), range(7), 96)
    clip, options = truth.reshape(7, 48, 2, 48, 2).mean(axis=(2, 4)), {"scale": 2, "noise": 0}
    alone = psnr(frame_by_frame(pf.upscale, clip, sampling="area", **options), truth)
    assert psnr(pf.upscale(clip, time_axis=0, sampling="area", **options), truth) > alone + 1


def test_a_blotch_is_filled_from_the_frames_around_it():
    truth = pan(CAMERA, (0, 1), range(7))
    clip = truth.copy()
    clip[3, 24:36, 24:36] = np.nan
    alone = psnr(pf.fill(clip[3]), truth[3])
    assert psnr(pf.fill(clip, time_axis=0)[3], truth[3]) > alone + 5


@pytest.mark.parametrize("method", ["patch", "steering"])
def test_nothing_bleeds_across_a_cut(method):
    first, second = pan(CAMERA, (0, 1), range(4)), pan(COINS, (1, 0), range(4))
    truth = np.concatenate([first, second])
    error = pf.denoise(degrade.noisy(truth, 15), noise=15, time_axis=0, method=method) - truth
    # Mixing the shots would leave an error that points from one to the other.
    towards = (second[0] - first[3]) / np.sum(np.square(second[0] - first[3]))
    assert abs(np.sum(error[3] * towards)) < 0.01 and abs(np.sum(error[4] * towards)) < 0.01


def test_a_still_scene_does_not_flicker():
    truth = pan(CAMERA, (0, 0), range(8))
    clip = degrade.noisy(truth, 15)
    flicker = np.diff(pf.denoise(clip, noise=15, time_axis=0), axis=0).std()
    assert flicker < 0.5 * np.diff(frame_by_frame(pf.denoise, clip, noise=15), axis=0).std()
    assert np.diff(pf.upscale(truth, 2, time_axis=0, noise=0), axis=0).std() < 0.3


@pytest.mark.parametrize("factor", [2, 3])
def test_new_frames_follow_the_motion_and_old_ones_stay(factor):
    truth = pan(CAMERA, (1.5, -2.5), np.arange(3 * factor + 1) / factor)
    result = pf.interpolate_frames(truth[::factor], factor)
    assert np.array_equal(result[::factor], truth[::factor])
    assert psnr(result[:, 6:-6, 6:-6], truth[:, 6:-6, 6:-6]) > 38


def test_the_nearer_frame_is_repeated_across_a_cut():
    clip = np.concatenate([pan(CAMERA, (0, 1), range(3)), pan(COINS, (1, 0), range(3))])
    result = pf.interpolate_frames(clip, 3)
    assert np.array_equal(result[7], clip[2]) and np.array_equal(result[8], clip[3])


def test_colour_integers_and_another_time_axis_work():
    clip = np.clip(pan(CAMERA, (0, 2), range(3)), 0, 255).astype(np.uint8)
    colour = np.stack([clip, clip, 255 - clip], axis=-1).transpose(1, 2, 0, 3)
    result = pf.interpolate_frames(colour, 2, time_axis=2)
    assert result.shape == (64, 64, 5, 3) and result.dtype == np.uint8
    assert np.abs(result[..., 0] + result[..., 2].astype(int) - 255).max() <= 1


@pytest.mark.parametrize("factor", [0, 1.5, "2", None])
def test_a_factor_must_be_a_whole_number(factor):
    with pytest.raises((ValueError, TypeError), match="whole number"):
        pf.interpolate_frames(np.zeros((2, 8, 8)), factor)
