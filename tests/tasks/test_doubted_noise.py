"""Noise that may be the scene's own relief."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import pixelfit as pf


def test_enlarging_keeps_more_of_what_may_be_the_scene():
    rng = np.random.default_rng(0)
    relief = sum(s**1.5 * ndimage.gaussian_filter(rng.normal(size=(96, 96)), s) for s in (1, 3, 9))
    small = relief.reshape(48, 2, 48, 2).mean(axis=(1, 3))
    sure = pf.NoiseModel.white(np.array([0.3]))

    def error(noise):
        return np.std(pf.upscale(small, 2, noise=noise, effort="fast") - relief)

    assert error(0) < error(replace(sure, doubt=sure.std)) < 0.9 * error(sure)
