"""Counts so low that many pixels hold none. Their noise is not Gaussian, but known outright."""

from collections.abc import Sequence

import numpy as np

from ...observation.model import Observation
from ...observation.noise import Curve, NoiseModel

_FEWEST_DARK = 0.05  # of the pixels: three photons each leave so many without any
_FEWEST_SINGLES = 0.15  # of the others, which then hold just one
_FEWEST_LIT = 0.003
_FEWEST_COUNTS = 30
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


def counting_curve(windows: Sequence[Observation], channel: int) -> Curve | None:
    """Poisson's line, if neighbours share their counts as coin tosses would."""
    planes = [
        np.where(True if w.known is None else w.known[channel, :2], w.values[channel, :2], np.nan)
        for w in windows
    ]
    values = np.concatenate([plane[np.isfinite(plane)] for plane in planes])
    dark = values.min(initial=np.inf)
    lit = values[values > dark] - dark
    fewest = max(_FEWEST_LIT * len(values), _FEWEST_COUNTS)
    if not fewest <= len(lit) <= (1 - _FEWEST_DARK) * len(values):
        return None
    step = lit.min()
    if np.mean(lit < 1.5 * step) < _FEWEST_SINGLES:
        return None
    counts = [np.rint((plane - dark) / step) for plane in planes]
    # A drawing's lines have no scatter along themselves.
    if not 0.85 < min(_scatter(counts, *offset) for offset in _NEIGHBOURS) < 1.25:
        return None
    return NoiseModel.camera(float(step), offset=float(dark)).curve(0)


def _scatter(counts: list[np.ndarray], down: int, across: int) -> float:
    """The squared difference of two neighbours over their sum, whose mean is 1 for photons."""
    first = np.concatenate([plane.ravel() for plane in counts])
    second = np.concatenate([np.roll(plane, (down, across), (1, 2)).ravel() for plane in counts])
    lit = first + second > 0
    ratios = np.square(first - second)[lit] / (first + second)[lit]
    return float(np.minimum(ratios, 9).mean()) if lit.any() else 0.0
