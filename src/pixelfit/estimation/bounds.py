"""Floors and ceilings: levels that the samples pile up against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.filters import dilated

_WIDTHS = 0.5 ** np.arange(2, 11)  # of a pile, as shares of the range
_PILE = 3  # times the samples of the next band. A sine wave's crests have up to 2.5.
_LEAST_COUNT, _LEAST_SHARE, _LEAST_FLAT = 4, 0.01, 0.003
_SAMPLE = 16384


class Floor(NamedTuple):
    """The lowest sample of a pile, and how far the pile reaches above it."""

    level: float = -np.inf
    width: float = 0.0

    def under(self, lowest: float) -> float:
        """The floor for other samples of the same data, which may refine it or disprove it."""
        return min(self.level, lowest) if lowest >= self.level - self.width else -np.inf


def find_floor(windows: Sequence[np.ndarray], radii: Sequence[int] = ()) -> Floor:
    """The floor of one channel's samples, with NaN in the gaps. Negate them for the ceiling.

    On a grid, some of the pile must lie in level areas of these `radii`: the troughs of a fine
    pattern pile up too, but the truth goes deeper than they do.
    """
    low, high = (
        float(end.reduce([end.reduce(window, None) for window in windows]))
        for end in (np.fmin, np.fmax)
    )
    if not 0 < high - low < np.inf:
        return Floor()
    step = sum(window.size for window in windows) // _SAMPLE | 1
    widths = (high - low) * _WIDTHS

    def heights(parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.sort(np.concatenate([part.ravel()[::step] for part in parts], dtype=float) - low)

    sample = heights(windows)
    total, near = (np.searchsorted(sample, tops, "right") for tops in (np.inf, widths))
    bands = 2 * widths
    if not radii:  # a slope that is sampled on a lattice has as many samples on its next level
        following = sample[np.minimum(near, total - 1)]
        bands = np.where(following > (high - low) / 2, bands, np.maximum(bands, following))
    further = np.searchsorted(sample, bands, "right") - near
    piled = near >= np.maximum(_PILE * further + _LEAST_COUNT, _LEAST_SHARE * total)
    if piled.any() and radii:
        # Adding 0 * w puts the gaps back.
        tops = heights([dilated(np.fmax(w, low), radii) + 0 * w for w in windows])
        piled &= np.searchsorted(tops, widths, "right") >= _LEAST_FLAT * total
    return Floor(low, float(widths[piled][-1])) if piled.any() else Floor()
