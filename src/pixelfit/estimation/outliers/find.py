"""Finding impulses, hot pixels and cosmic-ray hits.

A clear outlier stands far from the median around it, is sharper than a star can be, and is no part
of a long line. Tracks, and impulses so common that they hide each other, have tests of their own.
"""

from collections.abc import Sequence

import numpy as np

from ...observation.gaps import smooth_guess
from ...observation.mosaic import colour_mask, evened, pattern_of
from .impulses import random_impulses, salt_and_pepper
from .stars_and_lines import SOFT, is_star, without_lines
from .surroundings import Surroundings
from .tracks import find_tracks, track_limit

_FEWEST_PIXELS = 9  # of a plane in which one can stand out
_SIGNIFICANT = 5.0  # standard deviations


def track_limits(samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Each channel's `track_limit`, from (C, Z, Y, X) values and where they are known."""
    samples = [(smooth_guess(values, known), known) for values, known in samples]
    if all(pattern_of(known) for _, known in samples):
        samples = [_as_grey(*sample) for sample in samples]
    channels = zip(*(zip(v, k, strict=True) for v, k in samples), strict=True)
    return np.array(
        [track_limit([(v, Surroundings.of(v, k, _least(v[k]))) for v, k in c]) for c in channels]
    )


def find_outliers(
    values: np.ndarray, known: np.ndarray, temporal: bool, limits: np.ndarray | float = 0
) -> np.ndarray:
    """True at the known (C, Z, Y, X) values that their neighbours cannot explain.

    Each plane is judged alone, as a hot pixel is the same in all of them.
    """
    if np.prod(values.shape[2:]) < _FEWEST_PIXELS:
        return np.zeros(values.shape, bool)
    if pattern_of(known):
        return known & _in_mosaic(values, known, temporal, np.max(limits))
    channels = zip(values, known, np.broadcast_to(limits, len(values)), strict=True)
    return np.stack([_in_channel(*channel, temporal) for channel in channels])


def _in_mosaic(values: np.ndarray, known: np.ndarray, temporal: bool, limit: float) -> np.ndarray:
    """Fine detail stands out within its own colour, and saturated colour among the others.

    An outlier does both.
    """
    grey, given = _as_grey(values, known)
    found, mask = (
        find_outliers(grey, given, temporal, limit),
        colour_mask(str(pattern_of(known)), values.shape),
    )
    for y, x in np.ndindex(2, 2):
        cell = np.s_[..., y::2, x::2]
        own = values[mask[:, 0, y, x]][cell]
        found[cell] &= find_outliers(own, given[cell], temporal, limit)
    return found


def _as_grey(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mask = colour_mask(str(pattern_of(known)), values.shape)
    return evened(values, mask), np.asarray(known.any(axis=0, keepdims=True))


def _in_channel(values: np.ndarray, known: np.ndarray, limit: float, temporal: bool) -> np.ndarray:
    least = _least(values[known])
    stuck = salt_and_pepper(values, known, least)
    if stuck.any():
        known = known & ~stuck
        values = smooth_guess(values[:, None], known[:, None])[:, 0]
    around = Surroundings.of(values, known, least)
    # On a ridge, the median itself is off by a share of the height.
    doubt = np.maximum(around.spread, 0.07 * (around.median - around.sky))
    clear = known & (np.abs(values - around.median) > _SIGNIFICANT * doubt)
    # Where the optics are seen to be sharp, stars are too.
    sharp = ~is_star(values, values, around, min(0.8 * limit or SOFT, SOFT))
    clear = without_lines(clear & sharp, values, around.median, not temporal)
    if limit:
        clear |= known & find_tracks(values, around, limit)
    return stuck | clear | (known & random_impulses(values, sharp, around, not temporal))


def _least(values: np.ndarray) -> float:
    """The smallest difference that means anything."""
    return max(_quantum(values), 1e-3)


def _quantum(values: np.ndarray) -> float:
    """The step between the values of counted or rounded data, else 0: one count is no outlier."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 3:
        return 0.0
    steps = np.diff(levels)
    repeats = np.sum(steps < 1.01 * steps.min())
    rare_photons = repeats == 2 and counts[0] > counts[1] > counts[2]
    return float(steps.min()) if repeats > 2 or rare_photons else 0.0
