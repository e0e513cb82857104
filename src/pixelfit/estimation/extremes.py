"""Values so far from all others that they would set every scale: faults and undeclared markers."""

import numpy as np

from ..runtime.nodata import is_usual_marker

_GAP = 30.0  # the brightest star has neighbours within this factor of it
_MARKER_GAP = 4.0  # for a number such as -9999; any other plateau is part of the scene
_REPEATS = 4  # one number in so many pixels may be extreme however common it is
_RICH, _POOR_GAP = 32, 1000.0  # fewer distinct values may be a drawing, so need this wider gap
_RARE = 0.001
_SAMPLE = 8192


def extremes(values: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """True at the extreme values of a (C, Z, Y, X) block; None if there are none."""
    if values.dtype.itemsize == 1:
        return None
    found = None
    for channel, (plane, usable) in enumerate(zip(values, known, strict=True)):
        limits = _ordinary_range(plane.ravel() if usable.all() else plane[usable])
        if limits is not None:
            found = np.zeros(values.shape, bool) if found is None else found
            found[channel] = usable & ((plane < limits[0]) | (plane > limits[1]))
    return found


def _ordinary_range(values: np.ndarray) -> tuple[np.float64, np.float64] | None:
    """The least and the greatest of the values that are not extreme; None if none is."""
    if not values.size:
        return None
    least, most = values.min(), values.max()
    ends = np.array([least, most], float)
    sample = values[:: values.size // _SAMPLE | 1].astype(float)
    inner = sample[(ends[0] < sample) & (sample < ends[1])]
    # Halves, since the difference of two floats can overflow.
    centre = np.median((inner if inner.size else sample) / 2)
    reaches = np.abs(ends / 2 - centre)
    repeated = np.array([np.count_nonzero(values == end) >= _REPEATS for end in (least, most)])
    gaps = np.where(repeated & is_usual_marker(ends), _MARKER_GAP, _GAP)
    if inner.size and np.all(reaches / gaps <= _bulk(np.abs(inner / 2 - centre))):
        return None
    sizes = np.abs(values.astype(float) / 2 - centre)
    kept = sizes
    gaps = gaps if len(np.unique(inner)) >= _RICH else np.full(2, _POOR_GAP)
    for end, gap in sorted(zip(reaches[repeated], gaps[repeated], strict=True), reverse=True):
        rest = kept[kept < end]
        if rest.size and 0 < rest.max() < end / gap and _is_solid(rest, rest.max()):
            kept = rest
    bulk = _bulk(kept)
    if _is_solid(kept[kept <= bulk], bulk):
        ladder = np.sort(kept[kept >= bulk])
        jumps = np.flatnonzero(ladder[1:] / _GAP > ladder[:-1])
        kept = ladder[: jumps[0] + 1] if jumps.size else kept
    ordinary = values[sizes <= kept.max()].astype(float)
    return None if len(ordinary) == len(values) else (ordinary.min(), ordinary.max())


def _bulk(sizes: np.ndarray) -> float:
    """The size that only a rare few exceed."""
    rank = max(len(sizes) - 2 - int(_RARE * len(sizes)), 0)
    return float(np.partition(sizes, rank)[rank])


def _is_solid(sizes: np.ndarray, largest: float) -> bool:
    """These are data in their own right, and not the vanishing tails of something on a blank."""
    return bool(largest > 0 and np.mean(sizes / largest) > _RARE)
