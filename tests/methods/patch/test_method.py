"""The default method against SciPy and scikit-image, on each kind of data."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data, restoration

import pixelfit as pf
from pixelfit.report import degrade
from pixelfit.report.scores import psnr

GREY = data.camera()[90:210, 180:300].astype(float)
COLOUR = data.astronaut()[60:156, 170:266].astype(float)
EFFORTS = ("fast", "balanced", "best")


def spline(image, scale):
    return ndimage.zoom(image, scale, mode="reflect", grid_mode=True)


def biharmonic(image):
    return restoration.inpaint_biharmonic(np.nan_to_num(image), np.isnan(image))


def blobs(shape=(24, 40, 40)):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    return 120 + 80 * np.tanh(3 * field / field.std())


def rising(task, image, **options):
    scores = [psnr(task(image, effort=effort, **options), GREY) for effort in EFFORTS]
    assert scores[0] < scores[1] < scores[2] + 0.15  # on one small picture, best may tie
    return scores[0]


def test_each_effort_upscales_better_than_the_last():
    small = degrade.reduced(GREY, 3)[1]
    assert rising(pf.upscale, small, scale=3, noise=0) > psnr(spline(small, 3), GREY) + 0.7


def test_each_effort_denoises_better_than_the_last():
    noisy = degrade.noisy(GREY, 25)
    means = restoration.denoise_nl_means(noisy, 5, 6, h=15, sigma=25)
    assert rising(pf.denoise, noisy, noise=25) > psnr(means, GREY) + 0.2


def test_each_effort_fills_better_than_the_last():
    sparse = degrade.punctured(GREY, 0.7)
    assert rising(pf.fill, sparse) > psnr(biharmonic(sparse), GREY) + 0.5


def test_each_effort_deblurs_better_than_the_last_and_than_wiener():
    psf = np.tri(5) / 15
    blurred = degrade.noisy(ndimage.convolve(GREY, psf), 2)
    padded = np.pad(blurred, 30, "symmetric")
    tried = [restoration.wiener(padded, psf, b, clip=False) for b in (0.001, 0.003, 0.01, 0.03)]
    wiener = max(psnr(each[30:-30, 30:-30], GREY) for each in tried)
    assert rising(pf.deblur, blurred, psf=psf, noise=2) > wiener + 1


@pytest.mark.parametrize("sampling", ["bicubic", "area", "decimate"])
@pytest.mark.parametrize("scale", [1.5, 2, 5])
def test_an_enlargement_reduces_to_its_input(sampling, scale):
    small = GREY[:40, :40]
    large = pf.upscale(small, scale, sampling=sampling, noise=0)
    assert degrade.reduced(large, scale, sampling)[1] == pytest.approx(small, abs=0.5)


def test_shading_does_not_turn_into_facets_at_x8():
    cheek = data.astronaut()[112:136, 190:214].mean(axis=2)
    bends = [ndimage.laplace(large) for large in (pf.upscale(cheek, 8, noise=0), spline(cheek, 8))]
    assert bends[0].std() < 3.5 * bends[1].std()


def test_a_step_does_not_ring():
    step = degrade.reduced(100.0 * (np.tensordot([0.3, 1], np.indices((160, 160)), 1) > 101), 4)[1]
    large = pf.upscale(step, 4, noise=0, sampling="bicubic")
    ripple = np.maximum(np.abs(large - 50) - 50, 0)
    assert np.sum(ripple**2) < np.sum(np.maximum(np.abs(spline(step, 4) - 50) - 50, 0) ** 2) / 5


def test_noise_gaps_and_upscaling_are_one_call():
    small = degrade.noisy(degrade.reduced(GREY, 2)[1], 12)
    result = pf.upscale(degrade.holed(small, 3, 12), 2)
    plain = np.where(np.isnan(result), np.nan, spline(small, 2))
    assert psnr(result, GREY) > psnr(plain, GREY) + 1


def test_colours_are_denoised_together():
    noisy = degrade.noisy(COLOUR, 25)
    apart = np.dstack([pf.denoise(noisy[..., channel], noise=25) for channel in range(3)])
    assert psnr(pf.denoise(noisy, noise=25), COLOUR) > psnr(apart, COLOUR) + 1


def test_a_channel_is_filled_from_the_others():
    sparse = np.where(np.random.default_rng(0).random(COLOUR.shape) < 0.6, np.nan, COLOUR)
    apart = np.dstack([pf.fill(sparse[..., channel]) for channel in range(3)])
    assert psnr(pf.fill(sparse), COLOUR) > psnr(apart, COLOUR) + 2


def test_a_noise_map_is_honoured():
    std = np.where(np.arange(120) < 60, 3.0, 30.0) * np.ones((120, 1))
    noisy = GREY + std * np.random.default_rng(0).normal(size=GREY.shape)
    result = pf.denoise(noisy, noise=std)
    for half, sigma in ((np.s_[:, :56], 3), (np.s_[:, 64:], 30)):
        told = pf.denoise(noisy[half], noise=sigma)
        assert psnr(result[half], GREY[half]) > psnr(told, GREY[half]) - 0.5


def test_a_few_very_noisy_pixels_do_not_blur_their_neighbours():
    random = np.random.default_rng(0)
    std = np.where(random.random(GREY.shape) < 0.02, 300.0, 8.0)
    even = psnr(pf.denoise(degrade.noisy(GREY, 8), noise=8), GREY)
    assert psnr(pf.denoise(random.normal(GREY, std), noise=std), GREY) > even - 1


def test_texture_that_looks_like_camera_noise_survives_upscaling():
    truth, small = degrade.reduced(data.immunohistochemistry()[100:292, 100:292] * 1.0, 2)
    assert psnr(pf.upscale(small, 2), truth) > psnr(spline(small, (2, 2, 1)), truth) - 0.5


def test_rounding_that_texture_hides_is_not_deconvolved():
    truth = data.gravel()[:128, :128] * 1.0
    blurred = ndimage.gaussian_filter(truth, 0.8).round().astype(np.uint8)
    assert psnr(pf.deblur(blurred, 0.8), truth) > psnr(blurred, truth) + 8


def test_the_blocks_of_a_smooth_jpeg_are_not_deconvolved(tmp_path):
    truth = data.cell()[:192, :192]
    blurred = ndimage.gaussian_filter(truth * 1.0, 2).round().astype(np.uint8)
    Image.fromarray(blurred).save(tmp_path / "smooth.jpg", quality=75)
    damaged = pf.read(tmp_path / "smooth.jpg").pixels
    assert psnr(pf.deblur(damaged, 2), truth) > psnr(damaged, truth) - 0.5


def test_a_smooth_field_is_filled_better_than_by_a_thin_plate():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 300, (96, 96)), 4)
    sparse = degrade.punctured(field, 0.8)
    assert psnr(pf.fill(sparse), field) > psnr(biharmonic(sparse), field)


def test_stripes_continue_through_a_hole():
    stripes = 100 * np.sin(np.tensordot([0.5, 0.9], np.indices((64, 64)), 1))
    assert psnr(pf.fill(degrade.holed(stripes, 8, 64)), stripes) > 45


def test_slices_inform_each_other():
    truth = blobs()
    noisy = degrade.noisy(truth, 25)
    apart = np.array([pf.denoise(plane, noise=25) for plane in noisy])
    assert psnr(pf.denoise(noisy, noise=25), truth) > psnr(apart, truth) + 2


def test_missing_slices_are_filled_better_than_linearly():
    truth, lost = blobs(), [5, 12, 13]
    volume = truth.copy()
    volume[lost] = np.nan
    kept = np.setdiff1d(np.arange(24), lost)
    linear = np.apply_along_axis(lambda line: np.interp(lost, kept, line[kept]), 0, volume)
    assert psnr(pf.fill(volume)[lost], truth[lost]) > psnr(linear, truth[lost]) + 3


def test_thick_slices_are_enlarged_better_than_by_a_spline():
    truth = blobs()
    thick = truth.reshape(8, 3, 40, 40).mean(axis=1)
    result = pf.upscale(thick, (3, 1, 1), sampling="area", spacing=(3, 1, 1), noise=0)
    assert psnr(result, truth) > psnr(spline(thick, (3, 1, 1)), truth) + 2


def test_a_volume_is_deblurred_along_every_axis():
    truth = blobs()
    blurred = degrade.noisy(ndimage.gaussian_filter(truth, (2, 1, 1)), 2)
    assert psnr(pf.deblur(blurred, (2, 1, 1)), truth) > psnr(blurred, truth) + 8
