"""Finding impulses, hot pixels and cosmic-ray hits.

A clear outlier stands far from the median around it, is sharper than a star can be, and is no part
of a long line. Impulses so common that they hide each other have tests of their own.
"""

import numpy as np

from ...observation.gaps import smooth_guess
from .impulses import random_impulses, salt_and_pepper
from .stars_and_lines import is_star, without_lines
from .surroundings import Surroundings

_FEWEST_PIXELS = 9  # of a plane in which one can stand out
_SIGNIFICANT = 5.0  # standard deviations


def find_outliers(values: np.ndarray, known: np.ndarray, temporal: bool) -> np.ndarray:
    """True at the known (C, Z, Y, X) values that their neighbours cannot explain.

    Each plane is judged alone, as a hot pixel is the same in all of them.
    """
    if np.prod(values.shape[2:]) < _FEWEST_PIXELS:
        return np.zeros(values.shape, bool)
    return np.stack([_in_channel(*pair, temporal) for pair in zip(values, known, strict=True)])


def _in_channel(values: np.ndarray, known: np.ndarray, temporal: bool) -> np.ndarray:
    least = max(_quantum(values[known]), 1e-3)
    stuck = salt_and_pepper(values, known, least)
    if stuck.any():
        known = known & ~stuck
        values = smooth_guess(values[:, None], known[:, None])[:, 0]
    around = Surroundings.of(values, known, least)
    clear = known & (np.abs(values - around.median) > _SIGNIFICANT * around.spread)
    sharp = ~is_star(values, values, around)
    clear = without_lines(clear & sharp, values, around.median, not temporal)
    return stuck | clear | (known & random_impulses(values, sharp, around, not temporal))


def _quantum(values: np.ndarray) -> float:
    """The step between the values of counted or rounded data, else 0: one count is no outlier."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return 0.0
    steps = np.diff(levels)
    repeats = np.sum(steps < 1.01 * steps.min())
    rare_photons = repeats == 2 and counts[0] > counts[1] > counts[2]
    return float(steps.min()) if repeats > 2 or rare_photons else 0.0
