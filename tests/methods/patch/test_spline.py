import numpy as np
import pytest
from skimage.restoration import inpaint_biharmonic

import pixelfit as pf
from pixelfit.methods.patch.spline import Spline
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY


def land(tension, side=192, seed=0):
    """A draw from the prior."""
    along = 2 - 2 * np.cos(2 * np.pi * np.fft.fftfreq(side))
    laplacian = np.add.outer(along, along)
    laplacian[0, 0] = np.inf
    white = np.fft.fft2(np.random.default_rng(seed).normal(size=(side, side)))
    return np.fft.ifft2(white / np.sqrt(laplacian * (laplacian + tension))).real


def observed(values, known=None):
    known = None if known is None else known[None, None]
    return Observation(values[None, None].astype(np.float32), known, IDENTITY, Noise.white(0, 1))


@pytest.mark.parametrize("tension", [0.02, 0.5])
def test_the_tension_is_recovered(tension):
    assert 1 / 3 < Spline.fit([observed(land(tension))]).tension / tension < 3


def test_without_tension_the_spline_is_biharmonic():
    heights, hole = land(0.1, 48), np.pad(np.ones((12, 14), bool), ((18, 18), (17, 17)))
    holed = observed(heights * ~hole, ~hole)
    spline = 2 * Spline(0, 0).blended(holed.values, holed) - holed.values
    assert spline[0, 0] == pytest.approx(inpaint_biharmonic(heights * ~hole, hole), abs=1e-3)


def test_voids_in_rough_land_are_filled_better_than_by_a_biharmonic_spline():
    heights = land(0.5)
    holes = np.kron(np.indices((7, 7)).prod(axis=0) % 2, np.ones((28, 28)))[:192, :192] > 0
    ours = pf.fill(heights, holes, effort="fast")
    theirs = inpaint_biharmonic(heights * ~holes, holes)
    assert np.std(ours - heights) < np.std(theirs - heights)
