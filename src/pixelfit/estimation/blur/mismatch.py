"""How wrong a point-spread function is, as far as the image's spectrum gives that away."""

import numpy as np

from ...observation.psf import transfer
from .lens import ring_means, windowed_power

_SIDE, _FEWEST = 256, 48
_PASSED = 0.25  # of the power: up to here the blur hides nothing of the scene's spectrum
_STEEPEST = 1.5  # the power of frequency by which a scene's spectrum is sure to go on falling
_SLACK = 2.0


def unexplained_power(plane: np.ndarray, psf: np.ndarray, noise: float) -> float:
    """The most power at any frequency that neither the noise nor a plausible scene explains.

    Undoing too wide a blur, or one that grain was added to, would make the scene's spectrum rise
    where that of a real scene falls: a maze. Both powers are variances, as of white noise.
    """
    plane = plane[:_SIDE, :_SIDE]
    if min(plane.shape) < _FEWEST:
        return 0.0
    frequency, power, _ = ring_means(np.log(windowed_power(plane)), plane.shape)
    power = np.exp(power + np.euler_gamma)  # a mean of logarithms ignores single patterns
    gain = ring_means(np.square(np.abs(transfer(psf, plane.shape))), plane.shape)[1]
    clear = max(int(np.argmax(gain < _PASSED)) or len(gain), 3)
    logs = np.log(frequency), np.log(power / np.maximum(gain, 1e-12))
    slope = np.clip(np.polyfit(logs[0][:clear], logs[1][:clear], 1)[0] + 0.5, -_STEEPEST, 0)
    last = slice(clear // 2, clear)
    scene = np.exp(np.mean(logs[1][last] - slope * logs[0][last]) + slope * logs[0])
    return float(np.max((power - _SLACK * (scene * gain + noise))[clear:], initial=0))
