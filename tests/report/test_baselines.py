import numpy as np
import pytest
from PIL import Image

from pixelfit.observation.sampling import Sampling
from pixelfit.report import degrade
from pixelfit.report.baselines import baselines
from pixelfit.report.nedi import nedi
from pixelfit.report.scores import rmse

ROWS, COLUMNS = np.indices((64, 64))
INNER = np.s_[12:-12, 12:-12]


def upscalers(small, scale, kind="bicubic"):
    return baselines("upscale", Sampling.of((1, *small.shape), (1, scale, scale), kind))


@pytest.mark.parametrize("name", ["bicubic", "Lanczos"])
def test_interpolation_agrees_with_pillow(name):
    small = np.random.default_rng(0).uniform(0, 255, (20, 24)).astype(np.float32)
    expected = Image.fromarray(small).resize((72, 60), Image.Resampling[name.upper()])
    assert np.allclose(
        upscalers(small, 3)[name](small)[INNER], np.array(expected)[INNER], atol=1e-2
    )


def test_nedi_keeps_its_samples_and_follows_a_slanted_edge():
    truth = 100 * np.tanh((ROWS - 0.8 * COLUMNS - 6) / 1.2)
    small = truth[::2, ::2]
    assert np.allclose(nedi(small)[::2, ::2], small)
    plain = upscalers(small, 2, "decimate")["bicubic"](small)
    assert rmse(nedi(small)[INNER], truth[INNER]) < 0.6 * rmse(plain[INNER], truth[INNER])


@pytest.mark.parametrize("kind", ["bicubic", "decimate"])
@pytest.mark.parametrize("scale", [2, 4])
def test_nedi_does_not_shift_the_picture(scale, kind):
    truth, small = degrade.reduced(3.0 * ROWS + COLUMNS, scale, kind)
    assert rmse(upscalers(small, scale, kind)["NEDI"](small)[INNER], truth[INNER]) < 0.3


def test_nedi_is_for_powers_of_two_and_leaves_a_flat_image_flat():
    assert "NEDI" not in upscalers(ROWS, 3)
    assert np.array_equal(nedi(np.full((5, 1), 7.0)), np.full((10, 2), 7.0))


def test_fills_keep_known_pixels_and_denoisers_reduce_noise():
    truth, same = np.dstack([ROWS, COLUMNS]) * 1.0, Sampling.of((1, 64, 64))
    holed = degrade.punctured(truth, 0.5)
    for fill in baselines("fill", same).values():
        assert np.array_equal(fill(holed)[~np.isnan(holed)], truth[~np.isnan(holed)])
        assert np.abs(fill(holed) - truth).mean() < 0.5
    for denoise in baselines("denoise", same).values():
        assert rmse(denoise(degrade.noisy(truth, 10)), truth) < 5
