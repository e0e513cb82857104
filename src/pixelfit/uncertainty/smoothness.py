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


def share_of_rehearsed(samples: Sequence[Observation]) -> float:
    """The variance of an enlargement's error, over what its rehearsal predicts."""
    first = samples[0]
    octaves = float(np.mean(np.log2(first.sampling.scales[1:])))
    if not isinstance(first.operator, Sampling) or octaves < 0.1 or first.guide is not None:
        return 1.0
    own, coarser = np.sum([_details(sample) for sample in samples], axis=0)
    if not 0 < own < coarser:
        return 1.0
    detail = np.sqrt(own / coarser) ** (1 / max(octaves, 1))
    return float(np.interp(detail, _DETAIL, _ERROR) ** (2 * min(octaves, 2)))


def _details(sample: Observation) -> tuple[float, float]:
    """The power of the finest detail in the samples, and in their reduction."""
    values = (
        sample.values if sample.known is None else np.where(sample.known, sample.values, np.nan)
    )
    scales = (1, *(max(scale, 2) for scale in sample.sampling.scales[1:]))
    extent = tuple(int(n / scale) for n, scale in zip(values.shape[1:], scales, strict=True))
    if min(extent[1:]) < 2 * _ORDER:
        return 0.0, 0.0
    reduction = Sampling.of(extent, scales, "area")
    reduced = reduction.forward(values[(slice(None), *map(slice, reduction.shape))])
    powers = []
    for each in (values, reduced):
        squares = np.concatenate([np.diff(each, _ORDER, axis).ravel() ** 2 for axis in (2, 3)])
        powers.append(squares[np.isfinite(squares)])
    if not powers[1].size:
        return 0.0, 0.0
    return float(powers[0].mean()), float(powers[1].mean())
