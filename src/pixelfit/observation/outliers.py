"""Finding impulses, hot pixels and cosmic-ray hits.

A clear outlier stands far from the median around it, is sharper than a star can be, and is no part
of a long line. Impulses so common that they hide each other have tests of their own.
"""

import numpy as np

from ..runtime.compile import kernel
from ..runtime.filters import gaussian_blur
from .gaps import smooth_guess
from .impulses import random_impulses, salt_and_pepper
from .shapes import is_star, without_lines

_RADIUS = 2  # of the median
_SIGNIFICANT = 5.0  # standard deviations


def find_outliers(values: np.ndarray, known: np.ndarray, temporal: bool) -> np.ndarray:
    """True at the known (C, Z, Y, X) values that their neighbours cannot explain.

    Each plane is judged alone, as a hot pixel is the same in all of them.
    """
    if np.prod(values.shape[2:]) < 2 * _RADIUS + 1:
        return np.zeros(values.shape, bool)
    return np.stack([_in_channel(*pair, temporal) for pair in zip(values, known, strict=True)])


def _in_channel(values: np.ndarray, known: np.ndarray, temporal: bool) -> np.ndarray:
    least = max(_quantum(values[known]), 1e-3)
    stuck = salt_and_pepper(values, known, least)
    if stuck.any():
        known = known & ~stuck
        values = smooth_guess(values[:, None], known[:, None])[:, 0]
    background = _median(values)
    excess = np.abs(values - background)
    spread = 1.5 * gaussian_blur(_median(excess), (1.5, 1.5))
    if not known.all():  # the guesses in gaps are too smooth
        spread /= np.maximum(gaussian_blur(known.astype(np.float32), (2, 2)), 0.2) ** 2
    spread = np.maximum(spread, np.float32(least))
    clear = known & (excess > _SIGNIFICANT * spread) & ~is_star(values, values, background, spread)
    clear = without_lines(clear, values, background, not temporal)
    common = random_impulses(values, background, spread, least)
    return stuck | clear | (common & known)


def _quantum(values: np.ndarray) -> float:
    """The step between the values of counted or rounded data, else 0: one count is no outlier."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return 0.0
    steps = np.diff(levels)
    repeats = np.sum(steps < 1.01 * steps.min())
    rare_photons = repeats == 2 and counts[0] > counts[1] > counts[2]
    return float(steps.min()) if repeats > 2 or rare_photons else 0.0


def _median(values: np.ndarray) -> np.ndarray:
    out = np.empty(values.shape, np.float32)
    _medians(np.pad(values, [(0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)], "reflect"), out)
    return out


@kernel
def _medians(padded: np.ndarray, out: np.ndarray) -> None:
    """Sort half of each window by exchanges, which a whole row of windows can make at once."""
    side, width = 2 * _RADIUS + 1, out.shape[2]
    count = side * side
    window, least = np.empty((count, width), np.float32), np.empty(width, np.float32)
    for z in range(len(out)):
        for y in range(out.shape[1]):
            for i in range(count):
                row = padded[z, y + i // side, i % side :]
                for x in range(width):
                    window[i, x] = row[x]
            for i in range(count // 2 + 1):
                for x in range(width):
                    least[x] = window[i, x]
                for j in range(i + 1, count):
                    for x in range(width):
                        a, b = least[x], window[j, x]
                        least[x], window[j, x] = min(a, b), max(a, b)
            for x in range(width):
                out[z, y, x] = least[x]
