"""What blurred a picture that has no stars: nothing, a lens, or a shaken camera."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ...observation.psf import transfer
from .lens import nearest_lens, ring_means, windowed_power, with_dark_rings
from .shake import busiest, kernel_from_edges

_FEWEST = 24  # pixels a side
_SPECTRUM_SIDE = 512
# A kernel with this share of its energy in one pixel passes the finest detail.
_POINTLIKE = 0.6
_RINGING = 0.2  # of the picture's range
# The share of its effect that an estimate typically gets wrong.
_DOUBTS = {"defocus": 0.15, "soft focus": 0.25, "shake": 0.25}
_POOR = 0.65  # that of a shake which leaves the scene's spectrum unnaturally flat


class Estimate(NamedTuple):
    kernel: np.ndarray  # (Y, X)
    cause: str | None
    doubt: float


def blur_from_edges(
    plane: np.ndarray, usable: np.ndarray, noise: float, steady: bool = False
) -> Estimate:
    """A `steady` instrument cannot have been shaken."""
    sharp = Estimate(np.ones((1, 1)), None, 0.0)
    if min(plane.shape) < _FEWEST or not usable.any() or not np.ptp(plane[usable]):
        return sharp
    kernel = kernel_from_edges(plane, usable, noise)
    if kernel.max() ** 2 > _POINTLIKE * np.square(kernel).sum():
        return sharp
    activity = np.hypot(*np.gradient(plane)) * usable
    plane = plane[busiest(activity, _SPECTRUM_SIDE)]
    lens, is_round = nearest_lens(kernel)
    cause = "shake"
    if is_round or steady:
        lens = with_dark_rings(lens, plane)
        kernel, cause = lens.kernel(), "defocus" if lens.radius else "soft focus"
    finest, slope = _implied_spectrum(plane, kernel, noise)
    # Noise can hide all edges. And a picture with fine detail has had no blur that stops it.
    is_hidden = finest < (0.6 if cause == "shake" else 0.35)
    if (
        is_hidden
        or slope > np.interp(finest, (1.2, 2), (-0.6, -1.7))
        or _rings(plane, kernel, noise)
    ):
        return sharp
    worst = _POOR if cause == "shake" else _DOUBTS[cause]
    return Estimate(kernel, cause, float(np.interp(slope, (-2.1, -1.4), (_DOUBTS[cause], worst))))


def _implied_spectrum(plane: np.ndarray, kernel: np.ndarray, noise: float) -> tuple[float, float]:
    """The highest frequency above the noise, and the slope of the unblurred spectrum up to it.

    The power of natural scenes falls as the second or third power of frequency.
    """
    frequency, logs, _ = ring_means(np.log(windowed_power(plane)), plane.shape)
    power, gain = np.exp(logs + np.euler_gamma), np.abs(transfer(kernel, plane.shape))
    passed = ring_means(np.log(np.square(gain) + 1e-6), plane.shape)[1]
    end = max(int(np.argmax(np.append(power, -1) < 3 * noise**2)), 3)
    implied = np.log(np.maximum(power - noise**2, 0.1 * power)) - passed
    slope = np.polyfit(np.log(frequency[:end]), implied[:end], 1, w=frequency[:end] ** -0.5)[0]
    return float(frequency[end - 1]), float(slope)


def _rings(plane: np.ndarray, kernel: np.ndarray, noise: float) -> bool:
    """Whether undoing the kernel overshoots both ways, as it does if it is the scene's pattern.

    A true blur may have dimmed thin lines a good deal, but they are either bright or dark.
    """
    margin = max(kernel.shape)
    padded = np.pad(plane, margin, "symmetric")
    gain = transfer(kernel, padded.shape)
    softness = 0.005 + 10 * noise**2 / plane.var()
    inverse = gain.conj() * (1 + softness) / (np.square(np.abs(gain)) + softness)
    undone = fft.irfft2(fft.rfft2(padded) * inverse, padded.shape)[margin:-margin, margin:-margin]
    (low, high), (lower, higher) = np.percentile(plane, (1, 99)), np.percentile(undone, (1, 99))
    return bool(min(low - lower, higher - high) > _RINGING * (high - low))
