import numpy as np
import pytest
from scipy import ndimage, optimize, special

from pixelfit.observation.blur import Blur
from pixelfit.observation.deconvolution import Deconvolution
from pixelfit.observation.optics import Optics
from pixelfit.observation.psf import cropped, resampled, widths
from pixelfit.observation.sampling import Sampling


def binned_bell(sigma, radius):
    line = np.diff(special.ndtr((np.arange(-radius, radius + 2) - 0.5) / sigma))
    return np.outer(line, line)


@pytest.mark.parametrize("step", [0.5, 2, 2.7])
def test_resampling_gives_the_light_on_the_new_pixels(step):
    found = resampled(binned_bell(3, 16), (step, step))
    expected = binned_bell(3 / step, len(found) // 2)
    np.testing.assert_allclose(found, expected, atol=0.02 * expected.max())


def test_cropping_keeps_the_centre():
    psf = np.zeros((9, 9))
    psf[4, 4:7] = 1
    np.testing.assert_allclose(3 * cropped(psf), [[0, 0, 1, 1, 1]])


def test_a_low_aperture_gives_airys_pattern_and_the_known_depth():
    psf = Optics(0.2, 500).psf((2.5, 0.1, 0.1), (12, 64, 64))
    z, y, x = np.array(psf.shape) // 2
    phase = 2 * np.pi * 0.2 / 0.5 * 0.1 * np.arange(1, 30)
    airy = (2 * special.j1(phase) / phase) ** 2
    np.testing.assert_allclose(psf[z, y, x + 1 : x + 30] / psf.max(), airy, atol=0.01)
    assert psf[z + 10, y, x] < 0.002 * psf.max()  # dark at 2 n wavelength / na ** 2


@pytest.mark.parametrize("confocal", [False, True])
def test_optics_agree_with_the_psf_library(confocal):
    library = pytest.importorskip("psf")
    ours = Optics(1.2, 520, 1.333, confocal, excitation=488).psf((0.1, 0.02, 0.02), (16, 64, 64))
    z, y, x = np.array(ours.shape) // 2
    theirs = library.PSF(
        library.ISOTROPIC | (library.CONFOCAL if confocal else library.EMISSION),
        shape=(32, 64), dims=(3.2, 1.28), ex_wavelen=488, em_wavelen=520, num_aperture=1.2,
        refr_index=1.333, pinhole_radius=0.61 * 0.52 / 1.2, pinhole_shape="round",
    ).data  # fmt: skip
    np.testing.assert_allclose(
        ours[z : z + 9, y, x : x + 32] / ours.max(), theirs[:9, :32], atol=0.1
    )


def test_a_pinhole_narrows_the_psf():
    wide, confocal = (
        Optics(1.2, 520, confocal=c).psf((0.1, 0.05, 0.05), (24, 32, 32)) for c in (0, 1)
    )
    assert np.all(widths(confocal) < 0.8 * widths(wide))


@pytest.mark.parametrize("settings", [(0, 500), (1.6, 500), (1.2, 500, 1.0), (1, 20), (1, np.nan)])
def test_impossible_optics_are_refused(settings):
    with pytest.raises(ValueError, match=r"na must|nanometres"):
        Optics(*settings)


def test_deconvolution_reaches_the_bounded_least_squares_solution():
    random = np.random.default_rng(0)
    psf, samples = random.random((1, 3, 3)), random.normal(size=(1, 1, 6, 7)).astype("f4")
    psf /= psf.sum()
    weights = (random.uniform(0.3, 3, samples.shape) * (random.random(samples.shape) > 0.2)).astype(
        "f4"
    )
    clipped = samples > 1
    data = Deconvolution(Blur(psf), Sampling.of((1, 6, 7)), samples, weights, clipped, 0.1)
    estimate = data.on_grid(0.1 * samples)
    softness = random.uniform(0.03, 0.3, estimate.shape).astype("f4")

    def cost(flat):
        scene = flat.reshape(estimate.shape)
        residual = samples - ndimage.convolve(scene, psf[None], mode="wrap")[data.frame]
        residual = np.where(clipped, np.maximum(residual, 0), residual)
        return np.sum(weights * residual**2) + np.sum(softness * (scene - estimate) ** 2)

    best = optimize.minimize(
        cost, np.zeros(estimate.size), bounds=[(-0.5, 1.5)] * estimate.size, tol=1e-12
    )
    data.start(estimate)
    found = data(estimate, softness, (np.float32(-0.5), np.float32(1.5)), 200)
    np.testing.assert_allclose(found.ravel(), best.x, atol=2e-3)
