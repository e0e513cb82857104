"""Every kind of noise, from faint to louder than the picture: nothing may jump."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf

SIDE = 128
SCENES = {
    "portrait": data.astronaut()[20:276:2, 120:376:2].mean(axis=2),
    "coins": data.coins()[20:276:2, 40:296:2] * 1.0,
    "ramp": np.add.outer(np.linspace(40, 120, SIDE), np.linspace(0, 80, SIDE)),
}
STRENGTHS = 8 * 1.6 ** np.arange(7)  # up to twice the scenes' contrast and more


def grain(shape, width, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    noise = ndimage.gaussian_filter(noise, width, axes=(0, 1))
    return noise / noise.std()


def photons(truth, std):
    gain = std**2 / truth.mean()
    return gain * np.random.default_rng(0).poisson(truth / gain) - truth


def vignetted(truth, std):
    factor = 0.6 + 0.8 * np.linspace(0, 1, SIDE)[:, None, None]
    return std * factor * grain(truth.shape, 0)


KINDS = {
    "white": lambda truth, std: std * grain(truth.shape, 0),
    "grain": lambda truth, std: std * grain(truth.shape, 0.7),
    "photons": photons,
    "speckle": lambda truth, std: std * truth / truth.mean() * grain(truth.shape, 0.6),
    "vignetted": vignetted,
}
UNEVEN = ("speckle", "vignetted")


def in_bands(scene, bands):
    return SCENES[scene][..., None] * np.linspace(1, 0.7, bands)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def share_found(truth, noise):
    return rms(pf.estimate_noise(truth + noise, channel_axis=-1).std) / rms(noise)


def assert_steady(shares, kind="grain"):
    """The floor of noise that differs from place to place lies further below its mean."""
    most = np.log(1.55 if kind in UNEVEN else 1.35)
    assert np.abs(np.log(shares)).max() < most, np.round(shares, 2)
    assert np.abs(np.diff(np.log(shares))).max() < 0.85 * most, np.round(shares, 2)


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("kind", KINDS)
def test_any_strength(kind, scene):
    truth = in_bands(scene, 1)
    assert_steady([share_found(truth, KINDS[kind](truth, std)) for std in STRENGTHS], kind)


@pytest.mark.parametrize("kind", KINDS)
def test_any_number_of_bands(kind):
    truths = [in_bands("portrait", bands) for bands in (1, 2, 3, 4, 5, 6, 9, 20)]
    assert_steady([share_found(truth, KINDS[kind](truth, 15)) for truth in truths], kind)


@pytest.mark.parametrize("scene", SCENES)
def test_from_white_to_coarse_grain(scene):
    truth, widths = in_bands(scene, 1), (0, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9)
    assert_steady([share_found(truth, 15 * grain(truth.shape, width)) for width in widths])


@pytest.mark.parametrize(
    ("kind", "std"), [(k, s) for k in KINDS for s in (12, 50, 150) if s < 100 or k not in UNEVEN]
)
def test_the_result_is_no_worse_than_the_best_blur(kind, std):
    truth = in_bands("portrait", 1)
    shot = truth + KINDS[kind](truth, std)
    blurs = (ndimage.gaussian_filter(shot, w, axes=(0, 1)) for w in (0.5, 0.7, 1, 1.4, 2, 2.8, 4))
    best = min(rms(blur - truth) for blur in blurs)
    assert rms(pf.denoise(shot, channel_axis=-1) - truth) < 1.1 * best
