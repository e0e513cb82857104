import dask.array as da
import numpy as np
import pytest
import rasterio

import pixelfit as pf

DISC = np.hypot(*(np.indices((32, 32)) - 15.5)) < 9


@pytest.fixture
def sticker():
    """A red disc on transparent green."""
    pixels = np.where(DISC[..., None], (255, 0, 0, 255), (0, 255, 0, 0)).astype(np.uint8)
    return pf.Raster.picture(pixels)


@pytest.mark.parametrize("lazy", [False, True])
def test_hidden_colour_never_shows(sticker, plainly, lazy):
    image = pf.Raster.picture(da.from_array(sticker.pixels, (16, 16, 2))) if lazy else sticker
    pixels = np.asarray(pf.upscale(image, 3, **plainly))
    assert np.all(pixels[pixels[..., 3] > 0][:, :3] == (255, 0, 0))
    assert abs(pixels[..., 3].sum() / 255 / 9 - DISC.sum()) < 0.02 * DISC.sum()


def test_a_fourth_band_is_not_alpha(sticker, plainly):
    bands = pf.upscale(pf.Raster(sticker.pixels), 2, **plainly).pixels
    assert bands[0, 0].tolist() == [0, 255, 0, 0] and bands[32, 14, 1] > 0


def test_denoising_leaves_opacity_alone(speckle, plainly):
    image = pf.Raster.picture(speckle((16, 16, 4)))
    result = pf.denoise(image, **plainly | {"noise": 10})
    assert np.array_equal(result.pixels[..., 3], image.pixels[..., 3])


def test_without_a_mask_the_transparent_pixels_are_filled(sticker, plainly):
    assert np.all(pf.fill(sticker, **plainly).pixels == (255, 0, 0, 255))


def test_with_a_mask_only_its_pixels_change(sticker, plainly):
    missing, spotted = np.zeros((32, 32), bool), sticker.pixels.copy()
    missing[15:17, 15:17], spotted[15:17, 15:17] = True, (0, 0, 255, 9)
    assert np.array_equal(pf.fill(pf.Raster.picture(spotted), missing, **plainly), sticker.pixels)


def test_keeping_flux_does_not_fade_the_image(sticker, plainly):
    assert pf.upscale(sticker, 2, keep_flux=True, **plainly).pixels[32, 32, 3] == 255


def test_the_noise_of_an_image_with_alpha_can_be_passed_back(speckle, plainly):
    image = pf.Raster.picture(speckle((32, 32, 4)))
    result, std = pf.upscale(
        image, 2, return_std=True, **plainly | {"noise": pf.estimate_noise(image)}
    )
    assert result.shape == std.shape == (64, 64, 4)


def test_premultiplied_colours_are_straightened_for_png(tmp_path):
    pixels = np.full((4, 4, 4), (50, 25, 0, 51), np.uint8)
    pf.write(tmp_path / "a.png", pf.Raster(pixels, colour="rgb", alpha="premultiplied"))
    assert np.all(pf.read(tmp_path / "a.png").pixels == (250, 125, 0, 51))


@pytest.mark.parametrize("nodata", [0, 255])
def test_a_map_with_alpha_and_nodata_keeps_its_collar(tmp_path, enlarged, nodata):
    pixels = np.where(DISC[..., None], (90, 80, 70, 255), (nodata,) * 3 + (0,)).astype(np.uint8)
    profile = {"nodata": nodata, "photometric": "RGB", "alpha": "YES", "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 32, 32, 4, **profile) as made:
        made.write(np.moveaxis(pixels, -1, 0))
    with rasterio.open(enlarged(tmp_path / "a.tif")) as after:
        bands = np.moveaxis(after.read(), 0, -1)
    assert bands[0, 0, 3] == 0 and bands[32, 32, 3] == 255
    assert np.all(bands[bands[..., 3] > 0][:, :3] == (90, 80, 70))
