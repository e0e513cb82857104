import logging

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

import pixelfit as pf
from pixelfit.cli.app import main
from pixelfit.formats.raster import Microscope

CAMERA = data.camera()[60:316:2, 130:386:2].astype(float)


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


def noisy(image, sigma):
    return np.random.default_rng(0).normal(image, sigma)


def bell(sigma, side=25):
    line = signal.windows.gaussian(side, sigma)
    return np.outer(line, line) / line.sum() ** 2


def likeness(found, psf):
    return signal.correlate(found, psf).max() / np.linalg.norm(found) / np.linalg.norm(psf)


def points(shape, count, flux):
    scene, random = np.zeros(shape), np.random.default_rng(2)
    scene[*random.integers(6, np.subtract(shape, 6), (count, len(shape))).T] = flux
    return scene


def photons(light):
    return np.random.default_rng(0).poisson(np.maximum(light, 0)).astype(np.float32)


@pytest.mark.parametrize("flux", [3e3, 3e5, 3e7])
def test_stars_keep_their_flux_and_get_no_dark_rings(flux):
    scene = 100 + ndimage.gaussian_filter(points((96, 96), 5, flux), 0.9)
    seen = photons(ndimage.gaussian_filter(scene, 1.6))
    result = pf.deblur(seen, 1.6, noise=pf.NoiseModel.camera(1))
    assert result.min() > 50
    assert (result - 100).sum() == pytest.approx((seen - 100).sum(), rel=0.03, abs=0.3 * seen.size)
    assert rms(result - scene) < 0.5 * rms(seen - scene)


def test_a_bright_source_changes_nothing_far_away():
    seen = noisy(ndimage.gaussian_filter(np.hstack([CAMERA] * 2), 1.5), 2)
    lit = seen.copy()
    lit[20:45, 10:35] += 1e6 * bell(1.8)
    calm, dazzled = (pf.deblur(each, 1.5, noise=2, effort="fast") for each in (seen, lit))
    errors = [rms(each[:, 128:] - CAMERA) for each in (calm, dazzled)]
    assert errors[1] == pytest.approx(errors[0], rel=0.02)


def test_a_clipped_lamp_does_not_ring():
    scene, psf = 0.6 * CAMERA, np.eye(9) / 9
    scene[50:75, 50:75] += 5e4 * bell(1.5)
    seen = np.clip(noisy(ndimage.convolve(scene, psf), 1), 0, 255).round().astype(np.uint8)
    distance = ndimage.distance_transform_edt(seen < 255)
    near = (distance > 2) & (distance < 12)
    assert rms((pf.deblur(seen, psf) - scene)[near]) < 0.6 * rms((seen - scene)[near])


def test_a_guess_that_is_too_wide_gives_no_maze():
    scene = data.coins()[80:208, 100:228].astype(float)
    seen = noisy(ndimage.gaussian_filter(scene, 1.6), 0.5)
    assert rms(pf.deblur(seen, 2) - scene) < 1.1 * rms(seen - scene)


def test_upscaling_undoes_a_blur_too():
    small = ndimage.gaussian_filter(CAMERA, 1.6).reshape(64, 2, 64, 2).mean((1, 3)).round()
    told, untold = (pf.upscale(small, 2, sampling="area", psf=psf) for psf in (0.8, None))
    assert rms(told - CAMERA) < 0.8 * rms(untold - CAMERA)
    as_array = pf.upscale(small, 2, sampling="area", psf=bell(0.85, 9))
    assert rms(as_array - CAMERA) < 1.05 * rms(told - CAMERA)


def test_the_psf_of_stars_ignores_hot_pixels_and_clipped_stars():
    psf = ndimage.rotate(np.outer(bell(1.2)[12], bell(2.2)[12]), 30, reshape=False, order=1)
    psf /= psf.sum()
    stars = points((200, 200), 30, np.geomspace(1e4, 3e6, 30))
    seen = np.minimum(photons(300 + ndimage.convolve(stars, psf)), 30000)
    seen[5::40, 7::40] = 20000
    found = pf.estimate_psf(seen)
    assert found.sum() == pytest.approx(1) and likeness(found, psf) > 0.995


def test_the_psf_of_beads_has_depth():
    beads = ndimage.gaussian_filter(points((28, 80, 80), 8, 2e5), (2.0, 1.2, 1.2))
    psf = signal.windows.gaussian(17, 2.0)[:, None, None] * bell(1.2, 11)
    assert likeness(pf.estimate_psf(photons(100 + beads)), psf) > 0.99


def shake():
    psf, turn = np.zeros((15, 15)), np.linspace(-1, 1, 200)
    np.add.at(psf, (np.rint(7 + 5 * turn).astype(int), np.rint(5 + 6 * turn**2).astype(int)), 1)
    return ndimage.gaussian_filter(psf, 0.5)


@pytest.mark.parametrize(
    ("psf", "cause"),
    [
        (bell(1.6), "soft focus"),
        (np.hypot(*np.indices((9, 9)) - 4) < 3.7, "defocus"),
        (shake(), "shake"),
    ],
)
def test_a_blur_is_found_from_edges(psf, cause, caplog):
    caplog.set_level(logging.INFO, "pixelfit")
    psf = psf / psf.sum()
    seen = noisy(ndimage.convolve(data.camera()[::2, ::2][20:212, 40:232] * 1.0, psf), 1)
    # Edges cannot tell where between two pixels the kernel lies.
    pair = (ndimage.zoom(np.pad(each, 2), 4, order=1) for each in (pf.estimate_psf(seen), psf))
    assert likeness(*pair) > 0.9
    assert cause in caplog.text


@pytest.mark.parametrize(
    "image",
    [CAMERA, data.checkerboard(), np.pad(np.ones((60, 40)), 30), np.ones((40, 40)), np.eye(3)],
)
def test_a_sharp_picture_has_no_blur(image):
    assert pf.estimate_psf(image).shape == (1, 1)


@pytest.mark.parametrize(
    "image", [data.brick()[:200, :200], photons(0.05 * data.cell()[200:400, 200:400])]
)
def test_neither_a_pattern_nor_noise_is_taken_for_a_shake(image, caplog):
    caplog.set_level(logging.INFO, "pixelfit")
    pf.estimate_psf(image)
    assert "found" in caplog.text and "shake" not in caplog.text


def test_a_long_real_shake_leaves_the_wall_plain():
    result = pf.deblur(data.clock(), effort="fast").astype(float)
    wall = result[90:200, 20:110]
    assert rms(wall - ndimage.gaussian_filter(wall, 8)) < 1.5


def test_the_doubt_about_an_estimate_widens_the_error_bars():
    seen = noisy(ndimage.gaussian_filter(CAMERA, 1.5), 1)
    found, told = (
        pf.deblur(seen, psf, return_std=True, effort="fast")
        for psf in ("auto", pf.estimate_psf(seen))
    )
    np.testing.assert_allclose(found[0], told[0], atol=0.5)
    assert found[1].mean() > 1.02 * told[1].mean()


def test_chunks_find_the_same_psf():
    seen = photons(100 + ndimage.gaussian_filter(points((96, 96), 8, 1e5), 1.4))
    lazy = pf.deblur(da.from_array(seen), effort="fast")
    np.testing.assert_array_equal(lazy.compute(), pf.deblur(seen, effort="fast"))


def saved_psf(folder, image, *options):
    pf.write(folder / "in.tif", image)
    paths = "-o", folder / "out.tif", "--save-psf", folder / "used.tif", *options
    assert main(["deblur", str(folder / "in.tif"), "--effort", "fast", *map(str, paths)]) == 0
    return pf.read(folder / "used.tif")


def in_microns(pixels, size):
    axes = "ZYX"[-pixels.ndim :]
    return pf.Raster(pixels.astype("f4"), axes, spacing=dict.fromkeys(axes, size), unit="µm")


def test_a_recorded_bead_is_cleaned_centred_and_resampled(tmp_path, capsys):
    bead = noisy(photons(100 + 4e5 * np.roll(bell(3, 41), (3, -2), (0, 1))), 2)
    pf.write(tmp_path / "bead.tif", in_microns(bead, 0.05))
    used = saved_psf(tmp_path, in_microns(CAMERA[:48, :48], 0.1), "--psf", tmp_path / "bead.tif")
    middle = used.pixels[*(slice(n // 2 - 4, n // 2 + 5) for n in used.shape)]
    np.testing.assert_allclose(middle, bell(1.5)[8:17, 8:17], atol=0.06 * bell(1.5).max())
    assert used.spacing == pf.read(tmp_path / "in.tif").spacing
    notes = capsys.readouterr().err
    assert "background of" in notes and "resampled" in notes


@pytest.mark.parametrize(
    "psf", [np.eye(9), np.ones((9, 9)), bell(3, 13), pf.Optics(1.4, 520).psf((0.1, 0.1), (9, 9))]
)
def test_a_clean_psf_stays_as_given(psf, tmp_path):
    np.save(tmp_path / "psf.npy", psf)
    used = saved_psf(tmp_path, CAMERA[:32, :32], "--psf", tmp_path / "psf.npy")
    np.testing.assert_allclose(used.pixels, psf / psf.sum(), rtol=1e-5)


def test_the_command_computes_a_microscopes_psf(tmp_path):
    stack = in_microns(photons(np.full((6, 24, 24), 50)), 0.15)
    used = saved_psf(tmp_path, stack, "--na", "1.2", "--wavelength", "600", "--confocal")
    expected = pf.Optics(1.2, 600, confocal=True).psf((0.15,) * 3, stack.shape)
    np.testing.assert_allclose(used.pixels, expected, rtol=1e-4, atol=1e-9)


def test_each_channel_gets_the_optics_that_its_file_states():
    scene = 50 + ndimage.gaussian_filter(points((64, 64), 2, 2e5), 1)
    psfs = [pf.Optics(1.0, light).psf((0.08, 0.08), scene.shape) for light in (420, 700)]
    seen = photons(np.array([ndimage.convolve(scene, psf) for psf in psfs]))
    microscope = Microscope(1.0, emission=(420, 700))
    image = pf.Raster(seen, "CYX", spacing={"Y": 80, "X": 80}, unit="nm", microscope=microscope)
    result = pf.deblur(image, pf.Optics()).pixels
    shared = pf.deblur(image, pf.Optics(wavelength=560)).pixels
    assert rms(result - scene) < 0.7 * rms(shared - scene)


@pytest.mark.parametrize(
    ("psf", "message"),
    [
        (np.zeros((0, 3)), "at least one entry"),
        (np.zeros((9, 9)), "sum above 0"),
        (np.full((9, 9), np.nan), "finite"),
        (np.ones((3000, 3000)), "far wider"),
        ("bead.tif", "pixelfit.read"),
        (pf.Optics(1.2, 500), "voxel size"),
    ],
)
def test_a_bad_psf_gets_one_clear_line(psf, message):
    with pytest.raises(ValueError, match=message):
        pf.deblur(np.eye(16), psf)
