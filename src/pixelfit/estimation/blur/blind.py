"""What blurred a picture that has no stars: nothing, a lens, or a shaken camera."""

from typing import Literal

import numpy as np
from scipy import fft

from ...observation.psf import transfer
from .lens import nearest_lens, with_dark_rings
from .shake import busiest, kernel_from_edges

Cause = Literal["none", "soft focus", "defocus", "shake"]

_FEWEST = 24  # pixels a side
_SPECTRUM_SIDE = 512
# A kernel with this share of its energy in one pixel passes the finest detail.
_POINTLIKE = 0.6
_RINGING = 0.2  # of the picture's range


def blur_from_edges(
    plane: np.ndarray, usable: np.ndarray, noise: float, steady: bool = False
) -> tuple[np.ndarray, Cause]:
    """A (Y, X) kernel and its cause. A `steady` instrument cannot have been shaken."""
    sharp: tuple[np.ndarray, Cause] = np.ones((1, 1)), "none"
    if min(plane.shape) < _FEWEST or not usable.any() or not np.ptp(plane[usable]):
        return sharp
    kernel = kernel_from_edges(plane, usable, noise)
    if kernel.max() ** 2 > _POINTLIKE * np.square(kernel).sum():
        return sharp
    activity = np.hypot(*np.gradient(plane)) * usable
    plane = plane[busiest(activity, _SPECTRUM_SIDE)]
    lens, is_round = nearest_lens(kernel)
    cause: Cause = "shake"
    if is_round or steady:
        lens = with_dark_rings(lens, plane)
        kernel, cause = lens.kernel(), "defocus" if lens.radius else "soft focus"
    return sharp if _rings(plane, kernel, noise) else (kernel, cause)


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
