"""Sampling and blur against Pillow, SciPy and dense algebra."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from pixelfit.observation.blur import Blur
from pixelfit.observation.gaps import near, smooth_guess
from pixelfit.observation.sampling import Sampling

KINDS = ("auto", "bicubic", "area", "decimate")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize(("kind", "pillows"), [("bicubic", Image.BICUBIC), ("area", Image.BOX)])
def test_reduction_equals_pillows(kind, pillows):
    image = noise(36, 48)
    expected = np.array(Image.fromarray(image).resize((12, 18), pillows))
    found = Sampling.of((1, 18, 12), (1, 2, 4), kind).forward(image[None])[0]
    assert found[2:-2, 2:-2] == pytest.approx(expected[2:-2, 2:-2], abs=1e-5)


def test_decimation_picks_every_third_pixel():
    image = noise(1, 12, 15)
    found = Sampling.of((1, 4, 5), (1, 3, 3), "decimate").forward(image)
    assert found == pytest.approx(image[:, ::3, ::3])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scales", [(1, 2, 2), (3, 1, 1.6), (1, 2.5, 7)])
def test_sampling_has_its_adjoint_and_returns_to_the_data(kind, scales):
    sampling = Sampling.of((4, 10, 15), scales, kind)
    image, samples = noise(*sampling.shape), noise(4, 10, 15, seed=1)
    there, back = sampling.forward(image) * samples, image * sampling.adjoint(samples)
    assert there.sum() == pytest.approx(back.sum(), rel=1e-3, abs=1e-3)
    assert sampling.forward(sampling.correct(image, samples)) == pytest.approx(samples, abs=5e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_crop_is_the_same_operator_on_a_part(kind):
    sampling, region = Sampling.of((1, 30, 30), (1, 1.7, 2.3), kind), np.s_[0:1, 7:25, 11:29]
    image = noise(*sampling.shape)
    part = sampling.crop(region).forward(image[sampling.span(region)])
    assert part[:, 3:-3, 3:-3] == pytest.approx(
        sampling.forward(image)[region][:, 3:-3, 3:-3], abs=1e-5
    )


def test_blur_is_scipys_convolution_and_has_its_adjoint():
    psf = np.abs(noise(3, 5, 3)) / np.abs(noise(3, 5, 3)).sum()
    blur, image, other = Blur(psf), noise(1, 6, 11, 13, seed=1), noise(1, 6, 11, 13, seed=2)
    scene = blur.extend(image)
    assert blur.forward(scene)[0] == pytest.approx(ndimage.convolve(image[0], psf), abs=1e-5)
    there, back = blur.forward(scene) * other, scene * blur.adjoint(other)
    assert there.sum() == pytest.approx(back.sum(), rel=1e-3)


def test_the_wiener_step_is_close_to_the_dense_solution():
    blur = Blur(np.outer([1, 2, 1], [1, 3, 1])[None] / 20)
    scene, values = noise(1, 1, 14, 14), noise(1, 1, 12, 12, seed=1)
    matrix = blur.forward(np.eye(196, dtype=np.float32).reshape(196, 1, 14, 14)).reshape(196, -1).T
    misfit = values.ravel() - matrix @ scene.ravel()
    step = matrix.T @ np.linalg.solve(matrix @ matrix.T + 0.05 * np.eye(144), misfit)
    assert (blur.correct(scene, values, 0.05) - scene).ravel() == pytest.approx(step, abs=0.02)


@pytest.mark.parametrize("distance", [0, 1, 6])
def test_near_is_a_dilation(distance):
    mask = noise(5, 30, 30) > 2.8
    assert np.array_equal(near(mask, distance), ndimage.maximum_filter(mask, 2 * distance + 1))


def test_a_guess_stays_within_the_known_values_however_few():
    values, known = noise(1, 1, 90, 70), noise(1, 1, 90, 70, seed=1) > 3
    guess = smooth_guess(values, known)
    assert np.array_equal(guess[known], values[known])
    assert values[known].min() - 0.1 <= guess.min() and guess.max() <= values[known].max() + 0.1
