import numpy as np
import pytest
from skimage import data, metrics

from pixelfit.report import degrade
from pixelfit.report.scores import Scores, mssim, psnr, rmse


@pytest.mark.parametrize("image", [data.camera()[:90, 200:280], data.astronaut()[80:150, 180:260]])
def test_scores_agree_with_scikit_image(image):
    truth = image.astype(float)
    estimate = degrade.noisy(truth, 12)
    similarity = metrics.structural_similarity(
        truth,
        estimate,
        data_range=255,
        gaussian_weights=True,
        use_sample_covariance=False,
        channel_axis=2 if image.ndim == 3 else None,
    )
    assert Scores.of(estimate, truth) == pytest.approx(
        (
            metrics.peak_signal_noise_ratio(truth, estimate, data_range=255),
            metrics.mean_squared_error(truth, estimate) ** 0.5,
            similarity,
        )
    )


def test_unsigned_pixels_do_not_wrap():
    assert rmse(np.zeros((2, 2), np.uint8), np.full((2, 2), 200, np.uint8)) == 200


def test_gaps_are_skipped():
    truth = data.camera()[:60, 200:260].astype(float)
    estimate = degrade.noisy(truth, 5)
    expected = Scores.of(estimate[:40], truth[:40])
    truth[40:] = np.nan
    assert Scores.of(estimate, truth) == pytest.approx(expected)


def test_a_perfect_estimate_and_one_too_small_for_a_window():
    assert psnr(np.eye(4), np.eye(4)) == np.inf
    assert np.isnan(mssim(np.eye(4), np.eye(4)))
