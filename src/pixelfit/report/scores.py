"""How close a (Y, X) or (Y, X, C) estimate is to the truth. NaN in either is skipped."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage


class Scores(NamedTuple):
    psnr: float
    rmse: float
    mssim: float

    @classmethod
    def of(
        cls, estimate: np.ndarray, truth: np.ndarray, peak: float = 255, where: Any = ...
    ) -> "Scores":
        pair = estimate[where], truth[where]
        return cls(psnr(*pair, peak), rmse(*pair), mssim(estimate, truth, peak, where))


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    return _finite_mean(np.subtract(estimate, truth, dtype=float) ** 2) ** 0.5


def psnr(estimate: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """In dB; `peak` is the range of possible values."""
    error = rmse(estimate, truth)
    return float(20 * np.log10(peak / error)) if error else np.inf


def mssim(estimate: np.ndarray, truth: np.ndarray, peak: float = 255, where: Any = ...) -> float:
    """Wang et al.'s mean structural similarity, over the 11 x 11 windows that are whole."""

    def mean(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(
            values, 1.5, radius=5, axes=(0, 1), mode="constant", cval=np.nan
        )

    # Centring keeps the variances accurate for data with a large offset.
    level = _finite_mean(truth)
    x, y = (np.subtract(image, level, dtype=float) / peak for image in (estimate, truth))
    mean_x, mean_y = mean(x), mean(y)
    spread = mean(x * x + y * y) - mean_x**2 - mean_y**2
    structure = (2 * (mean(x * y) - mean_x * mean_y) + 0.03**2) / (spread + 0.03**2)
    mean_x, mean_y = mean_x + level / peak, mean_y + level / peak
    brightness = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    return _finite_mean((brightness * structure)[where])


def _finite_mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if finite.size else np.nan
