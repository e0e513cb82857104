"""Cosmic-ray tracks: bright lines that are sharper than the optics draw. Arrays are (Z, Y, X).

A line's softness is the geometric mean of its two sides over its own height. Across a Gaussian of
w pixels at half height that is 2 ** (-4 / w ** 2), wherever its centre lies.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from ...runtime.filters import dilated
from .surroundings import Surroundings, local_median

_SIGNIFICANT = 10.0  # standard deviations
_OPTICAL = 0.25  # the softness at 1.4 pixels; optics seldom draw anything finer
_SOFTEST_TRACK = 0.45  # charge spreads to 1.85 pixels at most
_FEWEST = 3  # features, for any evidence


def track_limit(planes: Sequence[tuple[np.ndarray, Surroundings]]) -> float:
    """The softness below which a bright line is a track, or 0 if the scene may hold such lines.

    Particles only add charge, so sharp dark lines show that the scene itself is sharp.
    """
    soft, (hits, bright, dark) = [], np.zeros(3, int)
    for values, around in planes:
        if np.median(around.spread) <= around.least:  # drawn, not measured
            return 0.0
        across, along = _crests(values, around, 1, _SIGNIFICANT)
        soft.append(across[np.isfinite(across) & (across >= _OPTICAL)])
        lines = _lines(across, along, _OPTICAL)
        hits += np.count_nonzero((across < _OPTICAL) & ~dilated(lines, (4, 4)))
        bright += np.count_nonzero(lines)
        dark += np.count_nonzero(_lines(*_crests(values, around, -1, _SIGNIFICANT / 2), _OPTICAL))
    optical = np.concatenate(soft)
    if dark > max(bright / 10, _FEWEST):
        return 0.0
    if len(optical) < max(bright / 2, _FEWEST):  # a dark frame: short hits vouch for long ones
        return _SOFTEST_TRACK * (hits >= _FEWEST)
    return min(0.6 * float(np.quantile(optical, 0.25)), _SOFTEST_TRACK)


def find_tracks(values: np.ndarray, around: Surroundings, limit: float) -> np.ndarray:
    """True on the lines below the `limit` of softness, and on the charge that spread from them."""
    lines = _lines(*_crests(values, around, 1, _SIGNIFICANT), limit)
    if not lines.any():
        return lines
    darkest = -dilated(-around.sky, (3, 3))  # a track raises the sky beside it
    lit = values - darkest > 3 * _noise(around)
    for _ in range(3):
        lines = dilated(lines, (1, 1)) & lit
    return lines


def _lines(across: np.ndarray, along: np.ndarray, limit: float) -> np.ndarray:
    """Sharp crests that run on, further than those of a star or a pair of stars."""
    sharp = (across < limit) & (along > np.maximum(1.5 * across, 0.5))
    return sharp & (uniform_filter(49 * sharp.astype(np.float32), (1, 7, 7)) > 3.5)


def _crests(
    values: np.ndarray, around: Surroundings, sign: int, significance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The softness across each clear crest, or trough, and along it. Elsewhere it is infinite."""
    heights, noise = sign * (values - around.sky), _noise(around)
    z, y, x = own = np.nonzero(heights > significance * noise)
    padded = np.pad(values, [(0, 0), (2, 2), (2, 2)], "reflect")
    near = np.array([[padded[z, y + i, x + j] for j in range(5)] for i in range(5)])
    shares = np.maximum(sign * (near - around.sky[own]) + noise[own], 0) / (heights + noise)[own]
    across, along = (np.full(values.shape, np.inf, np.float32) for _ in range(2))
    for rows in (shares, shares.swapaxes(0, 1)):
        softness, (before, after) = np.sqrt(rows[2, 1] * rows[2, 3]), rows[1::2, 1:4].max(axis=1)
        # The top of a step is no crest: two pixels away, both sides must have fallen.
        crest = (rows[2].argmax(axis=0) == 2) & (
            rows[2, ::4].max(axis=0) < np.maximum(softness, 0.5)
        )
        sharper = crest & (softness < across[own])
        across[own] = np.where(sharper, softness, across[own])
        along[own] = np.where(sharper, np.sqrt(before * after), along[own])
    return across, along


def _noise(around: Surroundings) -> np.ndarray:
    """The spread, from far enough away that a wide track does not raise it."""
    return local_median(around.spread, 3)
