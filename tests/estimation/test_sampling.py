import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import pixelfit as pf
from pixelfit.estimation.sampling import estimate_kernel
from pixelfit.observation.model import Observation
from pixelfit.observation.noise import Noise
from pixelfit.observation.operator import IDENTITY
from pixelfit.observation.sampling import Mixture
from pixelfit.report.scores import psnr

PHOTO = data.camera()[60:300, 150:390]
NEAREST, BOX, BILINEAR, BICUBIC = (
    Image.Resampling[name] for name in ("NEAREST", "BOX", "BILINEAR", "BICUBIC")
)


def resized(image, side, kernel):
    return np.array(Image.fromarray(image).resize((side, side), kernel))


def kernel_of(image, noise=0):
    values = image[None, None].astype(np.float32)
    return estimate_kernel([Observation(values, None, IDENTITY, Noise.white(noise, 1))])


def test_kernels_are_told_apart():
    point, area, cubic = (kernel_of(resized(PHOTO, 80, k)) for k in (NEAREST, BOX, BICUBIC))
    assert point.point > 0.8 > 0.5 > area.point and cubic.point == 0
    assert area.box > 0.5 > cubic.box


def test_noise_and_stars_are_not_taken_for_aliasing():
    random = np.random.default_rng(0)
    assert kernel_of(random.normal(resized(PHOTO, 80, BICUBIC), 8), 8).point == 0
    stars = ndimage.gaussian_filter(1e3 * (random.random((240, 240)) < 0.001), 1.0)
    assert kernel_of(stars.reshape(80, 3, 80, 3).mean((1, 3))).point == 0


def test_jpeg_damage_and_antialiased_print_are_not_taken_for_aliasing(tmp_path):
    small = resized(data.astronaut()[20:308, 100:388], 96, Image.Resampling.LANCZOS)
    Image.fromarray(small).save(tmp_path / "a.jpg", quality=85)
    assert kernel_of(np.mean(Image.open(tmp_path / "a.jpg"), axis=2), 3).point == 0
    screen = Image.new("L", (96, 96), 255)
    for top in range(0, 96, 16):
        ImageDraw.Draw(screen).text((2, top), "File Edit View 42", 0, ImageFont.load_default(11))
    assert kernel_of(np.array(screen)).point < 0.5


@pytest.mark.parametrize("image", [np.ones((40, 40)), np.eye(5)])
def test_without_evidence_the_compromise_stands(image):
    assert kernel_of(image) == Mixture()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_an_aliased_picture_enlarges_no_worse_than_by_plain_interpolation(scale):
    small = resized(PHOTO, 240 // scale, NEAREST)
    plain = max(psnr(resized(small, 240, kernel), PHOTO) for kernel in (BILINEAR, BICUBIC))
    assert psnr(pf.upscale(small, scale), PHOTO) > plain - 0.2


@pytest.mark.parametrize("method", ["patch", "steering"])
@pytest.mark.parametrize("scale", [1.5, 2, 3])
def test_point_samples_keep_the_outer_edges_in_place(method, scale):
    spot = np.exp(-np.square(np.indices((32, 32)) - 10).sum(axis=0) / 8)
    large = pf.upscale(spot, scale, sampling="point", method=method, noise=0, effort="fast")
    centroid = (np.indices(large.shape) * large).sum(axis=(1, 2)) / large.sum()
    assert centroid == pytest.approx(10.5 * scale - 0.5, abs=0.05)
