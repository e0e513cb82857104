"""The operators and the return to the data, against Pillow, SciPy and dense algebra."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, optimize

import pixelfit as pf
from pixelfit.motion.warp import Warp
from pixelfit.observation.blur import Blur
from pixelfit.observation.gaps import near, smooth_guess
from pixelfit.observation.inversion import Inversion
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY, Mask, Operator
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
    assert (Inversion(blur, values)(scene, 0.05) - scene).ravel() == pytest.approx(step, abs=0.02)


@pytest.mark.parametrize("distance", [0, 1, 6])
def test_near_is_a_dilation(distance):
    mask = noise(5, 30, 30) > 2.8
    assert np.array_equal(near(mask, distance), ndimage.maximum_filter(mask, 2 * distance + 1))


def test_a_guess_stays_within_the_known_values_however_few():
    values, known = noise(1, 1, 90, 70), noise(1, 1, 90, 70, seed=1) > 3
    guess = smooth_guess(values, known)
    assert np.array_equal(guess[known], values[known])
    assert values[known].min() - 0.1 <= guess.min() and guess.max() <= values[known].max() + 0.1


def operators(side):
    """Each operator and some products, all of which give samples of `side` x `side`."""
    blur = Blur(np.outer([1, 2, 4], [1, 3, 2, 1, 1])[None] / 56)
    sampling, mask = Sampling.of((1, side, side), (1, 2, 1.5)), Mask(noise(1, 1, side, side) > -0.5)
    flows = ndimage.gaussian_filter(3 * noise(2, 2, side, side), 2, axes=(2, 3))
    return {
        "identity": IDENTITY,
        "mask": mask,
        "blur": blur,
        "sampling": sampling,
        "warp": Warp(flows),
        "sampling after blur": sampling @ blur,
        "all but warp": mask @ sampling @ blur,
        "all": mask @ Warp(flows, sampling) @ blur,
    }


def scene_for(operator, side):
    extent = operator.span((slice(0, 1), slice(0, side), slice(0, side)))
    return noise(1, *(part.stop + 2 * m for part, m in zip(extent, operator.margin, strict=True)))


every_operator = pytest.mark.parametrize("name", operators(4))


@every_operator
def test_the_adjoint_identity(name):
    operator = operators(12)[name]
    scene = scene_for(operator, 12)
    samples = noise(*operator.forward(scene).shape, seed=1)
    there, back = operator.forward(scene) * samples, scene * operator.adjoint(samples)
    assert there.sum() == pytest.approx(back.sum(), rel=1e-3, abs=1e-3)


@every_operator
def test_a_crop_gives_the_same_samples_beyond_its_reach(name):
    operator, region = operators(40)[name], np.s_[0:2, 4:36, 6:38]
    whole = operator.forward(scene := scene_for(operator, 40))
    region = (slice(0, whole.shape[1]), *region[1:])
    pairs = zip(operator.span(region), operator.margin, strict=True)
    part = scene[(slice(None), *(slice(s.start, s.stop + 2 * m) for s, m in pairs))]
    inner = (slice(None), *(slice(r, -r or None) for r in operator.reach))
    found = operator.crop(region).forward(part)
    assert found[inner] == pytest.approx(whole[(slice(None), *region)][inner], abs=5e-3)


@every_operator
@pytest.mark.parametrize("bounds", [None, (-0.3, 0.8)])
def test_the_return_to_the_data_is_the_bounded_weighted_least_squares_fit(name, bounds):
    operator = operators(8)[name]
    estimate = scene_for(operator, 8)
    basis = np.eye(estimate.size, dtype=np.float32).reshape(-1, *estimate.shape)
    matrix = np.transpose([operator.forward(each).ravel() for each in basis])
    samples = noise(*operator.forward(estimate).shape, seed=1)
    softness = np.where(np.arange(8) < 4, 0.03, 0.6) * np.ones_like(samples)
    softness[..., 2, 3] = np.inf
    weights = softness.ravel() ** -0.5
    expected = optimize.lsq_linear(
        np.vstack([np.eye(estimate.size), weights[:, None] * matrix]),
        np.r_[estimate.ravel(), weights * samples.ravel()],
        bounds or (-np.inf, np.inf),
        "bvls",
    ).x
    found = Inversion(operator, samples, steps=120)(estimate, softness, bounds)
    assert found.dtype == np.float32 and found.ravel() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("method", [pf.Patch(), pf.Steering()])
def test_an_operator_that_the_methods_have_never_seen_is_undone(method):
    class Echo(Operator):
        reach = (0, 0, 5)

        def forward(self, scene):
            return 0.7 * scene + 0.3 * np.roll(scene, 5, -1)

        def adjoint(self, samples):
            return 0.7 * samples + 0.3 * np.roll(samples, -5, -1)

    truth = 150 * ndimage.gaussian_filter(noise(1, 1, 48, 48), 1.5)
    seen = Observation(Echo().forward(truth), None, Echo(), Noise.white(0.5, 1))
    assert np.std(method.fit([seen], "fast")(seen) - truth) < 0.2 * np.std(seen.values - truth)
