"""Smooth data lose less in sampling than a rehearsal says.

A rehearsal works one step of scale below the task. A photograph is about as rough there, but
terrain is much rougher.
"""

from collections.abc import Sequence

import numpy as np

from ..observation.model import Observation
from ..observation.sampling import Sampling

_ORDER = 4  # of the differences that measure the finest detail
# For each octave: the size of that detail over its size in the reduced samples, and the error over
# what the rehearsal predicts. Measured on terrain, random fields and photographs.
_DETAIL, _ERROR = (0.3, 0.5, 0.62, 0.7), (0.45, 0.6, 0.8, 1.0)
# The detail's mean square over its median: 2.2 if it is normal, and far more in a soft photograph,
# whose edges and grain are no smoother for that.
_UNEVEN = (4, 8)
_LEVEL = 1e-3  # in normalised units: the rounding of float32


def share_of_rehearsed(samples: Sequence[Observation]) -> float:
    """The variance of an enlargement's error, over what its rehearsal predicts."""
    first = samples[0]
    octaves = float(np.mean(np.log2(first.sampling.scales[1:])))
    if not isinstance(first.operator, Sampling) or octaves < 0.1 or first.guide is not None:
        return 1.0
    own, coarser = map(np.concatenate, zip(*map(_details, samples), strict=True))
    if not (own.size and coarser.size):
        return 1.0
    detail = np.sqrt(own.mean() / coarser.mean()) ** (1 / max(octaves, 1))
    evenness = np.interp(own.mean() / np.median(own), _UNEVEN, (1, 0))
    return float(np.interp(detail, _DETAIL, _ERROR) ** (2 * min(octaves, 2) * evenness))


def _details(sample: Observation) -> list[np.ndarray]:
    """Squares of the finest detail in the samples, and in their reduction; none where level."""
    values = (
        sample.values if sample.known is None else np.where(sample.known, sample.values, np.nan)
    )
    scales = (1, *(max(scale, 2) for scale in sample.sampling.scales[1:]))
    extent = tuple(int(n / scale) for n, scale in zip(values.shape[1:], scales, strict=True))
    if min(extent[1:]) < 2 * _ORDER:
        return [np.zeros(0)] * 2
    reduction = Sampling.of(extent, scales, "area")
    reduced = reduction.forward(values[(slice(None), *map(slice, reduction.shape))])
    steps = (
        np.concatenate([np.diff(each, _ORDER, axis).ravel() for axis in (2, 3)])
        for each in (values, reduced)
    )
    return [np.square(each[np.abs(each) > _LEVEL]) for each in steps]
