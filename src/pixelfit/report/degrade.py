"""Repeatable ways to spoil a (Y, X) or (Y, X, C) image. Results are float64; NaN marks gaps."""

import numpy as np

from ..observation.sampling import Kind, Sampling
from ..runtime.filters import gaussian_blur
from .planes import through_canonical


def reduced(
    image: np.ndarray, scale: float, sampling: Kind = "bicubic"
) -> tuple[np.ndarray, np.ndarray]:
    """The image cropped to a whole number of samples, and those samples."""
    extent = (1, *(int(length / scale) for length in image.shape[:2]))
    if not all(extent):
        raise ValueError(f"{image.shape[:2]} pixels are too few to reduce {scale:g} times")
    operator = Sampling.of(extent, (1, scale, scale), sampling)
    truth = image[: operator.shape[1], : operator.shape[2]]
    small = through_canonical(truth, operator.forward)
    if np.isnan(truth).any():
        small[through_canonical(np.isnan(truth) * 1.0, operator.forward) > 0.25] = np.nan
    return truth, small


def noisy(image: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    """With white Gaussian noise, not clipped."""
    return image + np.random.default_rng(seed).normal(0, sigma, image.shape)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    smooth = through_canonical(image, lambda values: gaussian_blur(values, (sigma, sigma)))
    return np.where(np.isnan(image), np.nan, smooth)


def punctured(image: np.ndarray, share: float, seed: int = 0) -> np.ndarray:
    """With a random `share` of the pixels missing, in every channel."""
    result = image.astype(float)
    result[np.random.default_rng(seed).random(image.shape[:2]) < share] = np.nan
    return result


def holed(image: np.ndarray, side: int, step: int) -> np.ndarray:
    """With a square hole in the middle of every `step` x `step` cell."""
    rows, columns = ((np.arange(n) - (step - side) // 2) % step < side for n in image.shape[:2])
    result = image.astype(float)
    result[np.ix_(rows, columns)] = np.nan
    return result
