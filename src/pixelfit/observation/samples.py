"""What methods look at in the few windows of the input that they are fitted to."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..runtime.filters import gaussian_blur
from ..runtime.tiles import sides_for, split
from .gaps import DEEP, near
from .model import Observation

CROP = 96 * 96  # samples


def crops(samples: Sequence[Observation], count: int, size: int = CROP) -> list[Observation]:
    """Up to `count` small parts that hold data, spread over the samples."""
    parts = [
        (sample, region)
        for sample in samples
        for region in split(sample.values.shape[1:], sides_for(sample.values.shape[1:], size))
        if sample.known is None or sample.known[(slice(None), *region)].any()
    ]
    order = np.argsort(np.arange(len(parts)) * 0.6180339887 % 1)
    spread = np.argsort(order)[:count]
    return [parts[i][0].crop(parts[i][1]) for i in spread]


def gap_density(samples: Sequence[Observation]) -> float:
    """The share of known samples around a typical gap."""
    shares = [local[(known < 1) & near(known > 0, DEEP)] for known, local in _known_shares(samples)]
    found = np.concatenate(shares) if shares else np.zeros(0)
    return max(float(found.mean()), 0.02) if found.size else 0.5


def sample_density(samples: Sequence[Observation]) -> float:
    """The share of known samples around a typical one; a hole elsewhere does not change it."""
    shares = [np.median(local[known > 0]) for known, local in _known_shares(samples) if known.any()]
    return float(1 - np.subtract(1, shares).sum() / len(samples))


def _known_shares(samples: Sequence[Observation]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each sample with gaps, the share of channels known at each pixel, and its local mean."""
    for sample in samples:
        if sample.known is not None:
            known = sample.known.mean(axis=0, dtype=np.float32)
            yield known, gaussian_blur(known, (0 if sample.temporal else 2, 2, 2))
