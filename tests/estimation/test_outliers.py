from itertools import product

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.estimation.outliers.find import find_outliers, track_limits
from pixelfit.estimation.outliers.surroundings import local_median
from pixelfit.observation.gaps import smooth_guess

PHOTO = data.camera()[80:208, 180:308].astype(float)


def found(image, known=None, temporal=False):
    values = np.asarray(image, np.float32).reshape((1,) * (4 - np.ndim(image)) + np.shape(image))
    known = np.ones(values.shape, bool) if known is None else known.reshape(values.shape)
    limits = track_limits([(values, known)])
    outliers = find_outliers(smooth_guess(values, known), known, temporal, limits)
    return outliers.reshape(np.shape(image))


def sky(shape=(96, 96)):
    return np.random.default_rng(0).normal(20, 1, shape)


def test_median_matches_scipy():
    values = sky((2, 21, 37)).astype(np.float32)
    assert np.array_equal(
        local_median(values), ndimage.median_filter(values, (1, 5, 5), mode="mirror")
    )


@pytest.mark.parametrize("share", [0.02, 0.2, 0.4])
def test_salt_and_pepper(share):
    rng = np.random.default_rng(1)
    hit = rng.random(PHOTO.shape) < share
    image = np.where(hit, 255 * rng.integers(0, 2, hit.shape), PHOTO)
    outliers = found(image)
    assert outliers[np.abs(image - PHOTO) > 60].mean() > 0.93
    assert outliers[~hit].mean() < 0.01


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_impulses_of_any_value(share):
    rng = np.random.default_rng(1)
    hit = rng.random(PHOTO.shape) < share
    image = np.where(hit, rng.integers(0, 256, hit.shape), PHOTO)
    outliers = found(image)
    assert outliers[np.abs(image - PHOTO) > 60].mean() > 0.9
    assert outliers[~hit].mean() < 0.03


@pytest.mark.parametrize("height", [-15, 15, 1e4])
def test_hot_pixels_and_short_tracks(height):
    hit = np.zeros((96, 96), bool)
    hit[0, 0] = hit[10, 10] = hit[30, 20:26] = True
    hit[70:72, 70:72] = height > 100  # a faint one could be a star
    hit[np.arange(50, 56), np.arange(40, 46)] = True
    outliers = found(sky() + height * hit)
    assert outliers[hit].all()
    assert outliers[~hit].mean() < 0.003


def test_hot_pixel_on_a_flat_image():
    image = np.zeros((20, 20))
    image[5, 7] = 9
    assert np.array_equal(found(image), image > 0)


@pytest.mark.parametrize(
    ("peak", "width"), [*product([8, 40, 5000], [2, 3]), (40, 1.5), (5000, 1.5)]
)
def test_stars_are_spared(peak, width):
    rng = np.random.default_rng(2)
    centres = np.mgrid[8:96:16, 8:96:16].reshape(2, -1).T + rng.uniform(-0.5, 0.5, (36, 2))
    y, x = np.indices((96, 96))
    stars = sum(2.0 ** (-4 * ((y - v) ** 2 + (x - u) ** 2) / width**2) for v, u in centres)
    assert found(sky() + peak * stars)[stars > 0.3].mean() < (0.03 if peak < 10 else 1e-9)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("slope", [0, 0.3, 1])
def test_thin_lines_are_spared(slope, noise):
    line = np.zeros((96, 96), bool)
    line[np.rint(20 + slope * np.arange(60)).astype(int), 20 + np.arange(60)] = True
    assert not found(noise * sky() + 60 * line)[line].any()


def test_corners_and_saturated_areas_are_spared():
    image = sky()
    image[20:50, 30:60] = 255
    assert not found(image)[20:50, 30:60].any()


def test_a_line_through_slices_is_spared_but_a_hot_pixel_is_not():
    volume, z = sky((8, 32, 32)), np.arange(8)
    volume[z, 5 + z, 6] = volume[z, 25, 25] = 90
    outliers = found(volume)
    assert not outliers[z, 5 + z, 6].any() and outliers[z, 25, 25].all()
    assert found(volume, temporal=True)[z, 5 + z, 6].all()


@pytest.mark.parametrize("mean", [0.02, 0.3, 3, 50])
def test_photons_are_not_outliers(mean):
    counts = np.random.default_rng(3).poisson(mean, (128, 128))
    assert counts[found(counts)].sum() < 0.005 * counts.sum()


def test_gaps_are_never_outliers_and_make_none():
    image, known = sky(), np.random.default_rng(4).random((96, 96)) < 0.5
    image[40, 40], known[40, 40] = 200, True
    outliers = found(image, known)
    assert outliers[40, 40] and outliers.mean() < 0.003 and not outliers[~known].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (9, 1), (3, 3)])
def test_any_size(shape):
    assert not found(np.ones(shape)).any()
    assert found(sky(shape)).mean() < 0.5


def star_field(width):
    """Stars on the left, and a thin trail on the right that went through the same optics."""
    y, x = np.indices((128, 192))
    centres = np.mgrid[10:128:18, 10:90:18].reshape(2, -1).T + np.array([0.3, -0.2])
    squares = [(y - v) ** 2 + (x - u) ** 2 for v, u in centres] + [(x - 180 + y / 9) ** 2 / 1.01]
    return 300 * sum(2.0 ** (-4 * square / width**2) for square in squares)


def tracks(height):
    hits, random = np.zeros((128, 192)), np.random.default_rng(5)
    for left, slope, length in ((100, 0, 110), (110, 0.4, 60), (104, 0.05, 12), (125, 1, 25)):
        steps = np.arange(length)
        hits[5 + steps, left + (slope * steps).astype(int)] = random.uniform(0.6, 1.4, length)
    hits[120, 110:150:12] = 1
    return height * hits


@pytest.mark.parametrize("width", [None, 1.5, 2, 4])
@pytest.mark.parametrize("height", [40, 1e4])
def test_tracks_of_any_length_go_and_what_the_optics_drew_stays(width, height):
    scene, hits = star_field(width) if width else np.zeros((128, 192)), tracks(height)
    outliers = found(sky(scene.shape) + scene + hits)
    assert outliers[hits > 0].mean() > 0.98
    assert not outliers[2:-2][scene[2:-2] > 60].any()  # mirrored, the trail has a corner


def test_a_sharp_scene_keeps_its_sharp_lines():
    image, lines = sky((128, 192)) + star_field(2), tracks(200) > 0
    image[123, 100:160] = 0
    assert not found(image + 200 * lines)[10:110, 100].any()


def test_a_chunk_without_stars_loses_its_tracks_too():
    scene, hits = star_field(2), tracks(3000)
    image = da.from_array(sky(scene.shape) + scene + hits, 64)
    result = pf.denoise(image, robust=True, effort="fast").compute()
    assert np.abs(result - 20 - scene)[hits > 0].max() < 10
