import numpy as np
import pytest
from PIL import Image

from pixelfit.report import degrade

IMAGE = np.random.default_rng(0).uniform(0, 255, (50, 61))


def test_reduction_agrees_with_pillow():
    truth, small = degrade.reduced(IMAGE, 3)
    assert np.array_equal(truth, IMAGE[:48, :60])
    expected = Image.fromarray(truth.astype(np.float32)).resize((20, 16), Image.Resampling.BICUBIC)
    assert np.allclose(small[2:-2, 2:-2], np.asarray(expected)[2:-2, 2:-2], atol=1e-3)


def test_reduction_keeps_gaps_in_place_and_a_large_offset():
    image = 1e12 + IMAGE
    image[10:20, 10:20] = np.nan
    small = degrade.reduced(image, 2, "area")[1]
    expected = image[:, :60].reshape(25, 2, 30, 2).mean(axis=(1, 3))
    assert np.allclose(small, expected, rtol=0, atol=1e-2, equal_nan=True)


def test_too_small_an_image_is_refused():
    with pytest.raises(ValueError, match="too few"):
        degrade.reduced(IMAGE[:2], 3)


def test_noise_and_gaps_have_the_size_asked_for():
    assert np.std(degrade.noisy(IMAGE, 7) - IMAGE) == pytest.approx(7, rel=0.05)
    gaps = np.isnan(degrade.punctured(np.dstack([IMAGE, IMAGE]), 0.8))
    assert gaps.mean() == pytest.approx(0.8, abs=0.03)
    assert np.array_equal(gaps[..., 0], gaps[..., 1])
    assert np.isnan(degrade.holed(IMAGE[:40, :60], 4, 20)).sum() == 6 * 16
