import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.motion import steps
from pixelfit.motion.cuts import shots
from pixelfit.motion.flow import estimate_flow
from pixelfit.motion.steps import coarse_motion, neighbour_flows
from pixelfit.motion.warping import read, spread, warp
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY

PICTURE = data.camera().astype(np.float32) - 128


def moved(shift):
    return ndimage.shift(PICTURE, shift)[100:228, 160:320]


@pytest.mark.parametrize("shift", [(0.3, -0.4), (5.5, 8.25)])
def test_the_flow_of_a_translation(shift):
    flow = estimate_flow(moved(0), moved(shift))
    assert np.median(flow, axis=(1, 2)) == pytest.approx(shift, abs=0.05)


def shot(shifts):
    clip = np.array([moved(shift) for shift in shifts])
    return Observation(clip[None], None, IDENTITY, Noise.white(0, 1), temporal=True)


def test_coarse_motion_is_in_pixels_of_the_frames():
    motion = coarse_motion(shot([(2 * time, -6 * time) for time in range(3)]))
    assert np.median(motion, axis=(0, 1, 2)) == pytest.approx((2, -6), abs=0.3)


def test_the_flows_from_each_frames_neighbours():
    shifts = np.array([(0, 0), (1.3, -2.2), (0.6, -5.1), (3.2, -5.5)])
    for z, flows in enumerate(neighbour_flows(shot(shifts), 2)):
        assert set(flows) == {other for other in range(4) if 0 < abs(other - z) <= 2}
        for other, flow in flows.items():
            assert np.median(flow, axis=(1, 2)) == pytest.approx(
                shifts[z] - shifts[other], abs=0.05
            )


def test_a_shots_motion_is_estimated_once_for_all_stages(monkeypatch):
    clip = shot([(0, time) for time in range(5)]).values[0, :, :32, :32]
    calls = []

    def counted(a, *others):
        calls.append(len(a))
        return estimate_flow(a, *others)

    monkeypatch.setattr(steps, "estimate_flow", counted)
    pf.upscale(clip, 2, time_axis=0, noise=3, effort="fast")
    assert calls == [4, 4]  # once to fit the method, and once to restore


def test_warping_equals_scipys_spline_and_has_its_adjoint():
    random = np.random.default_rng(0)
    image, other = random.normal(size=(2, 1, 30, 40)).astype(np.float32)
    flow = random.uniform(-2, 2, (2, 30, 40)).astype(np.float32)
    expected = ndimage.map_coordinates(image[0], np.indices((30, 40)) + flow, mode="reflect")
    assert warp(image, flow)[0, 4:-4, 4:-4] == pytest.approx(expected[4:-4, 4:-4], abs=1e-4)
    back = np.zeros_like(image)
    spread(other, flow, back)
    assert np.sum(back * image) == pytest.approx(np.sum(read(image, flow) * other), rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (2, 17), (19, 3), (5, 32)])
def test_a_stack_warps_with_repeated_edges_whatever_the_flow(shape):
    random = np.random.default_rng(0)
    planes, other = random.normal(size=(2, 2, 3, *shape)).astype(np.float32)
    flow = random.normal(0, 3, (2, 3, *shape)).astype(np.float32)
    places = np.clip(np.indices(shape)[:, None] + flow, 0, np.reshape(shape, (2, 1, 1, 1)) - 1)
    found, back = read(planes, flow), np.zeros_like(planes)
    for c, z in np.ndindex(2, 3):
        exact = ndimage.map_coordinates(planes[c, z], places[:, z], mode="nearest", prefilter=False)
        assert found[c, z] == pytest.approx(exact, abs=1e-4)
    spread(other, flow, back)
    assert np.sum(back * planes) == pytest.approx(np.sum(found * other), abs=1e-3)
    assert np.isfinite(read(planes, flow * np.float32([np.nan, np.inf])[:, None, None, None])).all()
    with pytest.raises(ValueError, match="needs the shape"):
        read(planes, flow[:, :2])


def test_each_pair_of_a_stack_has_the_flow_that_it_has_alone():
    clip = np.array([moved((time**2, -3 * time)) for time in range(6)])
    flows = estimate_flow(clip[:-1], clip[1:])
    for z in (0, 4):
        assert np.abs(flows[:, z] - estimate_flow(clip[z], clip[z + 1])).mean() < 1e-3


@pytest.mark.parametrize("sigma", [0, 30])
def test_cuts_are_found_and_pans_and_noise_are_no_cuts(sigma):
    other = data.coins().astype(np.float32)[:128, :160] - 100
    clip = np.array([*(moved((0, 4 * time)) for time in range(5)), other, other, other])
    clip += np.random.default_rng(0).normal(0, sigma, clip.shape).astype(np.float32)
    assert shots(clip[None]) == [slice(0, 5), slice(5, 8)]
