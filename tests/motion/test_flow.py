import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from pixelfit.motion.cuts import shots
from pixelfit.motion.flow import coarse_motion, estimate_flow
from pixelfit.motion.warping import read, spread, warp

PICTURE = data.camera().astype(np.float32) - 128


def moved(shift):
    return ndimage.shift(PICTURE, shift)[100:228, 160:320]


@pytest.mark.parametrize("shift", [(0.3, -0.4), (5.5, 8.25)])
def test_the_flow_of_a_translation(shift):
    flow = estimate_flow(moved(0), moved(shift))
    assert np.median(flow, axis=(1, 2)) == pytest.approx(shift, abs=0.05)


def test_coarse_motion_is_in_pixels_of_the_frames():
    clip = np.array([moved((2 * time, -6 * time)) for time in range(3)])
    assert np.median(coarse_motion(clip[None]), axis=(0, 1, 2)) == pytest.approx((2, -6), abs=0.3)


def test_warping_equals_scipys_spline_and_has_its_adjoint():
    random = np.random.default_rng(0)
    image, other = random.normal(size=(2, 1, 30, 40)).astype(np.float32)
    flow = random.uniform(-2, 2, (2, 30, 40)).astype(np.float32)
    expected = ndimage.map_coordinates(image[0], np.indices((30, 40)) + flow, mode="reflect")
    assert warp(image, flow)[0, 4:-4, 4:-4] == pytest.approx(expected[4:-4, 4:-4], abs=1e-4)
    back = np.zeros_like(image)
    spread(other, flow, back)
    assert np.sum(back * image) == pytest.approx(np.sum(read(image, flow) * other), rel=1e-3)


@pytest.mark.parametrize("sigma", [0, 30])
def test_cuts_are_found_and_pans_and_noise_are_no_cuts(sigma):
    other = data.coins().astype(np.float32)[:128, :160] - 100
    clip = np.array([*(moved((0, 4 * time)) for time in range(5)), other, other, other])
    clip += np.random.default_rng(0).normal(0, sigma, clip.shape).astype(np.float32)
    assert shots(clip[None]) == [slice(0, 5), slice(5, 8)]
