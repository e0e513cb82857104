"""Gaps that differ between channels, and Bayer mosaics."""

import numpy as np
import pytest
from scipy import ndimage

import pixelfit as pf
from pixelfit.estimation.bands import Bands
from pixelfit.observation.mosaic import PATTERNS, colour_mask, pattern_of


def _mixture(channels, sources=3, side=48):
    """Bands that are mixtures of a few rough fields."""
    random = np.random.default_rng(0)
    fields = ndimage.gaussian_filter(random.normal(size=(sources, side, side)), (0, 0.7, 0.7))
    bands = np.tensordot(random.uniform(20, 100, (channels, sources)), fields, 1)
    return (bands + random.normal(0, 0.5, bands.shape)).astype(np.float32)


def _rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("gaps", ["one band", "staggered", "random"])
def test_gaps_are_filled_from_all_the_other_bands(gaps):
    truth = _mixture(20)
    band, row, _ = np.indices(truth.shape)
    lost = {
        "one band": (band == 13) & (row % 24 < 8),
        "staggered": (row + 5 * band) % 24 < 8,
        "random": np.random.default_rng(1).random(truth.shape) < 0.4,
    }[gaps]
    filled = pf.fill(truth, lost, channel_axis=0, effort="fast")
    assert np.array_equal(filled[~lost], truth[~lost])
    assert _rms((filled - truth)[lost]) < 0.1 * truth.std()


def test_a_run_of_bands_is_predicted_as_by_gaussian_conditioning():
    values = _mixture(7).astype(float)
    covariance = np.cov(values.reshape(7, -1))
    run, others = slice(2, 5), [0, 1, 5, 6]
    gains = covariance[run, others] @ np.linalg.inv(covariance[np.ix_(others, others)])
    predicted, left = Bands.of(covariance).from_the_others(values, run)
    assert np.allclose(predicted, np.tensordot(gains, values[others], 1), atol=0.02)
    assert np.allclose(left, covariance[run, run] - gains @ covariance[others, run], atol=0.02)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_mosaic_is_recognised_and_other_masks_are_not(pattern):
    mask = colour_mask(pattern, (9, 12))
    assert "".join("RGB"[c] for c in mask[:, 0, :2, :2].argmax(axis=0).ravel()) == pattern
    assert pattern_of(mask) == pattern
    assert pattern_of(np.random.default_rng(0).random(mask.shape) < 0.33) is None


def test_detail_that_the_colours_share_survives_a_mosaic():
    y, x = np.indices((48, 48))
    stripes = 40 * np.sin(2.2 * np.where(y < 24, x, y))  # too fine for red or blue alone
    truth = np.float32(np.dstack([stripes + 150, stripes + 100 + x, stripes + 60]))
    lost = ~colour_mask("GRBG", (48, 48))[:, 0].transpose(1, 2, 0)
    assert _rms((pf.fill(truth, lost) - truth)[4:18, 4:-4]) < 1
