"""Whether integers look like the names of classes rather than measurements."""

from collections.abc import Sequence

import numpy as np

# How much likelier than chance a pixel's neighbour has its very value, from 0 to 1. Repeating each
# pixel of a picture gives a half.
_PATCHY, _FRAGMENTED = 0.55, 0.25
_FEW_LEVELS = 8  # so few may well be classes in their natural order
_LEGEND = 64  # the classes of a long legend
_LEAST_PIXELS = 16


def looks_like_classes(windows: Sequence[np.ma.MaskedArray]) -> bool:
    """Values come in flat patches, and are not the steps of a slope. Windows are (..., Y, X)."""
    pairs = []
    for lines in (each for window in windows for each in (window, window.swapaxes(-1, -2))):
        both = np.ma.stack([lines[..., ::2, :-1], lines[..., ::2, 1:]]).reshape(2, -1)
        pairs.append(both.data[:, ~np.ma.getmaskarray(both).any(axis=0)])
    values = np.concatenate(pairs, axis=1)
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return False
    own, next_ = np.searchsorted(levels, values)
    # A blank background is flat in any kind of data.
    shown = own != counts.argmax()
    if shown.sum() < _LEAST_PIXELS:
        return False
    chance = np.mean(counts[own[shown]]) / counts.sum()
    patchiness = (np.mean(own[shown] == next_[shown]) - chance) / (1 - chance)
    heights = levels.astype(float)
    steps = np.abs(heights[own] - heights[next_])[own != next_]
    if np.sum(steps <= 2 * np.diff(heights).min()) > 0.7 * steps.size:  # as on a slope
        return bool(len(levels) <= _FEW_LEVELS and patchiness > _PATCHY)
    return bool(patchiness > (_FRAGMENTED if len(levels) <= _LEGEND else _PATCHY))
