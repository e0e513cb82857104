import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import pixelfit as pf

GREY = data.camera()[::2, ::2].astype(float)
COLOUR = data.astronaut()[:256, 100:356].astype(float)


def gaussian(shape, std=1.0, blur=0.0):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), blur)
    return std * noise / noise.std()


def reduced(image, factor):
    size = (image.shape[1] // factor, image.shape[0] // factor)
    return np.array(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def jpeg(image, quality):
    buffer = io.BytesIO()
    Image.fromarray(image.astype(np.uint8)).save(buffer, "JPEG", quality=quality)
    return np.array(Image.open(buffer))


def is_white(model):
    return model.curves is None and model.spectrum is None


@pytest.mark.parametrize("std", [5, 15, 50])
@pytest.mark.parametrize("image", [GREY, COLOUR])
def test_white_noise(image, std):
    model = pf.estimate_noise(image + gaussian(image.shape, std))
    assert model.spectrum is None or abs(model.spectrum.between_neighbours) < 0.02
    assert model.std == pytest.approx(std, rel=0.04, abs=0.6)


def test_each_of_many_channels_has_its_own_level():
    stds = np.linspace(4, 30, 40)
    cube = GREY[:96, :96, None] + stds * gaussian((96, 96, 40))
    assert pf.estimate_noise(cube, channel_axis=-1).std == pytest.approx(stds, rel=0.1)


@pytest.mark.parametrize("time_axis", [None, 0])
def test_volumes_and_frames(time_axis):
    model = pf.estimate_noise(GREY[:90, :70] + gaussian((30, 90, 70), 8), time_axis=time_axis)
    assert is_white(model) and model.std == pytest.approx(8, rel=0.04)


@pytest.mark.parametrize("photons", [0.01, 0.25, 2])
def test_photon_noise(photons):
    truth = photons * (GREY + 20)
    model = pf.estimate_noise(100 + 3 * np.random.default_rng(0).poisson(truth))
    counts = photons * np.array([60, 130, 220])
    assert np.sqrt(model.curves[0](100 + 3 * counts)) == pytest.approx(3 * counts**0.5, rel=0.08)
    assert str(model).startswith("photon noise")


def test_noise_that_falls_with_the_signal():
    truth = np.tile(np.linspace(0, 255, 384), (256, 1))
    signals, stds = np.array([30, 128, 225]), np.array([4, 8, 3])
    model = pf.estimate_noise(truth + np.interp(truth, signals, stds) * gaussian(truth.shape))
    assert np.sqrt(model.curves[0](signals)) == pytest.approx(stds, rel=0.15)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.7])
def test_scattered_gaps(share):
    image = GREY + gaussian(GREY.shape, 10)
    image[np.random.default_rng(1).random(image.shape) < share] = np.nan
    assert pf.estimate_noise(image).std == pytest.approx(10, rel=0.08)


@pytest.mark.parametrize("value", [0, 130, 255, np.nan])
def test_constant_regions_and_holes(value):
    image = GREY + gaussian(GREY.shape, 10)
    image[:, :149] = value
    model = pf.estimate_noise(image)
    assert is_white(model) and model.std == pytest.approx(10, rel=0.05)


def test_clipping_lowers_the_curve_at_its_ends():
    truth = np.tile(np.linspace(0, 255, 384), (256, 1))
    image = np.clip(truth + gaussian(truth.shape, 20), 20, 205)
    columns = image[:, [60, 100, 170, 240, 280]]
    stds = np.sqrt(pf.estimate_noise(image).curve(0)(columns.mean(axis=0)))
    assert stds == pytest.approx(columns.std(axis=0), rel=0.15)


@pytest.mark.parametrize("factor", [2, 4])
@pytest.mark.parametrize("name", ["astronaut", "brick", "camera", "chelsea", "coffee", "text"])
def test_clean_photographs_stay_as_they_are(name, factor):
    image = reduced(getattr(data, name)(), factor)
    change = pf.denoise(image, effort="fast") - image.astype(float)
    assert np.sqrt(np.mean(change**2)) < 1.5


@pytest.mark.parametrize("name", ["grass", "gravel"])
def test_texture_is_not_noise(name):
    image = reduced(getattr(data, name)(), 2)
    assert pf.estimate_noise(image).std < 0.06 * image.std()


def test_a_smooth_random_field_is_signal():
    field = gaussian((128, 128), 30, blur=1.5)
    assert pf.estimate_noise(field).std < 0.1
    model = pf.estimate_noise(field + 5 * np.random.default_rng(1).normal(size=field.shape))
    assert is_white(model) and model.std == pytest.approx(5, rel=0.06)


Y, X = np.indices((64, 72))
DRAWINGS = {
    "flat": np.full((40, 33), 7.25),
    "ramp": 0.3 * Y + 1.7 * X,
    "diagonal": np.eye(40),
    "disc": np.hypot(Y - 30, X - 30) < 20,
    "squares": (Y // 12 + X // 12) % 2,
    "unknown": np.where(X + Y == 0, 1, np.nan),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_drawings_have_no_noise(name):
    assert pf.estimate_noise(DRAWINGS[name].astype(float)).std == 0


@pytest.mark.parametrize("blur", [0, 0.7])
def test_a_flat_channel_beside_noisy_ones(blur):
    image = COLOUR + gaussian(COLOUR.shape, 10, (blur, blur, 0))
    image[..., 1] = 3
    std = pf.estimate_noise(image).std
    assert std[1] == 0 and std[0] > 8 and std[2] > 8


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (9, 3), (8, 8), (5, 5, 3), (5, 2, 6)])
def test_any_size(shape):
    std = pf.estimate_noise(np.random.default_rng(0).normal(size=shape)).std
    assert ((std >= 0) & (std < 2.5)).all()


@pytest.mark.parametrize("shape", [(1, 4000), (4000, 1), (3, 900), (24, 24)])
def test_thin_and_small_images(shape):
    assert pf.estimate_noise(gaussian(shape, 4)).std == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize("truth", [GREY, np.zeros((200, 200))])
def test_grain(truth):
    grain = gaussian(truth.shape, 10, blur=0.7)
    model = pf.estimate_noise(truth + grain)
    neighbours = np.mean(grain[1:] * grain[:-1]) / grain.var()
    assert model.spectrum.between_neighbours == pytest.approx(neighbours, abs=0.08)
    assert 8.5 < model.std[0] < 16
    assert str(model).startswith("correlated noise")


def test_noise_shared_by_channels():
    model = pf.estimate_noise(COLOUR + gaussian((256, 256, 1), 10))
    assert model.spectrum.between_channels.min() > 0.9


@pytest.mark.parametrize("corner", [(0, 0), (3, 5)])
@pytest.mark.parametrize("image", [GREY, COLOUR])
def test_jpeg_damage_grows_as_quality_falls(image, corner):
    models = [pf.estimate_noise(jpeg(image, q)[corner[0] :, corner[1] :]) for q in (90, 75, 40, 10)]
    assert all(str(model).startswith("JPEG") for model in models)
    assert (np.diff([model.std.mean() for model in models]) > 0).all()


@pytest.mark.parametrize("side", [2, 4, 8])
def test_blocks_alone_are_not_jpeg(side):
    assert not pf.estimate_noise(np.kron(GREY[60:124, 90:154], np.ones((side, side)))).compressed


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e6, -1e9), (1, 1e7)])
@pytest.mark.parametrize(
    "image",
    [np.random.default_rng(0).poisson(GREY), GREY + gaussian(GREY.shape, 9, 0.7), jpeg(GREY, 50)],
)
def test_units_do_not_matter(image, gain, offset):
    moved = pf.estimate_noise(gain * image.astype(float) + offset)
    assert moved.std == pytest.approx(gain * pf.estimate_noise(image).std, rel=1e-3)


def test_grey_stored_as_colour_has_the_noise_of_grey():
    image = GREY + gaussian(GREY.shape, 10, blur=0.7)
    grey, colour = pf.estimate_noise(image), pf.estimate_noise(np.dstack([image] * 3))
    assert colour.std == pytest.approx(grey.std[0], rel=0.03)
    assert colour.spectrum.between_channels == pytest.approx(1)
