import numpy as np
import pytest
from scipy import ndimage

from pixelfit.motion.registration import Pyramid, lie_within, register

SIDE = 256  # of the scenes; frames are binned to half that


def _texture(seed=0):
    noise = np.random.default_rng(seed).normal(size=(SIDE, SIDE))
    return 500 * (ndimage.gaussian_filter(noise, 1.5) + 3 * ndimage.gaussian_filter(noise, 6))


def _stars():
    random, sky = np.random.default_rng(0), np.zeros((SIDE, SIDE))
    sky[*random.integers(SIDE, size=(2, 25))] = np.geomspace(2e3, 2e5, 25)
    return ndimage.gaussian_filter(sky, 1.3)


def _frame(scene, seed):
    frame = scene.reshape(SIDE // 2, 2, -1, 2).mean(axis=(1, 3))
    random = np.random.default_rng(seed)
    frame = np.where(random.random(frame.shape) < 0.002, 3000, random.normal(frame, 5))
    frame = 50 * (frame - np.median(frame)) / frame.std()
    return Pyramid(frame.astype(np.float32), np.ones(frame.shape, bool))


def _moved(places, turn=0, shift=(3.3, -4.7), tilt=0, ripple=0):
    centred, angle = places - (SIDE - 1) / 2, np.radians(turn)
    y, x = centred / (1 + tilt * centred[0] / SIDE)
    turned = np.array(
        [y * np.cos(angle) - x * np.sin(angle), y * np.sin(angle) + x * np.cos(angle)]
    )
    return (
        turned + (SIDE - 1) / 2 + np.reshape(shift, (2, 1, 1)) + ripple * np.sin(places[::-1] / 25)
    )


@pytest.mark.parametrize(
    ("scene", "motion", "tolerance"),
    [
        (_texture, {"shift": (70.3, -41.1)}, 0.02),
        (_texture, {"turn": 3}, 0.02),
        (_texture, {"turn": 130}, 0.02),
        (_texture, {"tilt": 0.05}, 0.03),
        (_texture, {"ripple": 1.5}, 0.2),
        (_stars, {}, 0.03),
        (_stars, {"turn": 181}, 0.03),
    ],
)
def test_motion_is_found_to_a_fraction_of_a_pixel(scene, motion, tolerance):
    grid = np.indices((SIDE, SIDE), float)
    other = ndimage.map_coordinates(2 * scene(), _moved(grid, **motion), mode="mirror")
    placement = register(_frame(scene(), 0), _frame(other, 1), None)
    pixels = grid[:, : SIDE // 2, : SIDE // 2]
    found = placement(pixels)
    back = (_moved(2 * found + 0.5, **motion) - 0.5) / 2
    assert (
        np.sqrt(np.mean((back - pixels)[:, lie_within(found, pixels.shape[1:], 3)] ** 2))
        < tolerance
    )


def test_frames_that_stand_still_get_no_motion_at_all():
    placement = register(_frame(_texture(), 0), _frame(_texture(), 1), None)
    assert np.allclose(placement.matrix, np.eye(3), atol=1e-9) and placement.flow is None


@pytest.mark.parametrize("other", [_texture(1), np.zeros((SIDE, SIDE))])
def test_another_scene_or_a_blank_does_not_register(other):
    assert register(_frame(_texture(), 0), _frame(other, 1), None) is None
