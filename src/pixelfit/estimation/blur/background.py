"""How dark the scene under a blurred image can be, place by place."""

import numpy as np
from scipy import ndimage

from ...runtime.filters import dilated, gaussian_blur

_DEEPER = 6.0  # times that blur may have made a dark line shallower
_USUAL = 50  # percentile
_NOISE = 2.5  # standard deviations by which the least of many samples lies below their level
_WIDEST_STEP = 8


def local_floor(image: np.ndarray, noise: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The floor under (C, Z, Y, X) values that a blur of these `widths` has spread.

    Blur makes dark detail shallow, but does not hide it. So where nothing is much darker than the
    usual level, as on the sky between stars, the scene is no darker either: a dark ring there would
    be the method's own.
    """
    along = np.array([widths[0] > 0, True, True])
    smooth = gaussian_blur(image, 1.0 * along)
    steps = np.where(along, np.clip(np.rint(2.5 * widths), 3, _WIDEST_STEP), 1).astype(int)
    darkest = -dilated(-smooth, 3 * steps * along)
    coarse = smooth[:, *(slice(None, None, step) for step in steps)]
    sides = (1, 3, 5, 5) if along[0] else (1, 1, 7, 7)
    usual = ndimage.percentile_filter(coarse, _USUAL, sides, mode="mirror")
    for axis, step in enumerate(steps, 1):
        usual = usual.take(np.arange(image.shape[axis]) // step, axis)
    left = noise / np.float32((2 * np.sqrt(np.pi)) ** (along.sum() / 2))
    depth = np.maximum(usual - darkest - np.float32(_NOISE) * left, 0)
    return gaussian_blur(darkest - np.float32(_DEEPER) * depth, steps * along / 1.5)
