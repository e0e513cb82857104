"""How wrong a point-spread function is, as far as the image's spectrum gives that away."""

import numpy as np

from ...observation.psf import transfer
from .lens import ring_means, windowed_power

# Errors are shares of the local contrast: for a function that the spectrum bears out, for one of
# which it says nothing, and at most.
_LEAST_ERROR, USUAL_ERROR, _WORST_ERROR = 0.03, 0.14, 1.0
_SIDE, _FEWEST = 256, 48
_PASSED = 0.25  # of the power: up to here the blur hides nothing of the scene's spectrum
_STEEPEST = 1.5  # the power of frequency by which a scene's spectrum is sure to go on falling
_NATURAL = (-3.0, -2.2)  # slopes at fine scales: surely a scene's own, and suspiciously flat
_SLACK = 2.0
_UNSEEN = 2.5  # the whole error, over the part that shows


def psf_error(plane: np.ndarray, psf: np.ndarray, noise: float, contrast: float) -> float:
    """The size of the function's error, as noise, over the root of `contrast`.

    Undoing too wide a blur, or one that grain was added to, would make the scene's spectrum rise
    where that of a real scene falls: a maze. `noise` and `contrast` are variances.
    """
    plane = plane[:_SIDE, :_SIDE]
    if min(plane.shape) < _FEWEST:
        return USUAL_ERROR
    frequency, logs, _ = ring_means(np.log(windowed_power(plane)), plane.shape)
    power = np.exp(logs + np.euler_gamma)  # a mean of logarithms ignores single patterns
    passed = transfer(psf, plane.shape)
    gain = np.maximum(ring_means(np.square(np.abs(passed)), plane.shape)[1], 1e-12)
    octaves, implied = np.log(frequency), np.log(np.maximum(power - noise, 0.1 * power) / gain)

    clear = max(int(np.argmax(gain < _PASSED)) or len(gain), 3)
    slope = np.clip(np.polyfit(octaves[:clear], implied[:clear], 1)[0] + 0.5, -_STEEPEST, 0)
    last = slice(clear // 2, clear)
    most = np.exp(np.mean(implied[last] - slope * octaves[last]) + slope * octaves)
    unexplained = np.max((power - _SLACK * (most * gain + noise))[clear:], initial=0)

    # A shake or a disc stops some frequencies in every ring, and errors there do not show.
    error, is_bell = USUAL_ERROR, np.abs(passed - np.abs(passed)).max() < 0.02
    measured = slice(2 * clear // 3, int(np.argmax(power < 4 * noise)) or len(power))
    if is_bell and measured.stop > 1.3 * clear:
        fine = np.polyfit(octaves[measured], implied[measured], 1)[0]
        error = float(np.interp(fine, _NATURAL, (_LEAST_ERROR, USUAL_ERROR)))
    return min(float(np.hypot(error, _UNSEEN * np.sqrt(unexplained / contrast))), _WORST_ERROR)
