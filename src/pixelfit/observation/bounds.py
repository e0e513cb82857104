"""The least and the most that the truth can be."""

from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    """One entry a channel, shaped (C, 1, 1, 1); infinite where a side is open."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, low: object, high: object, channels: int) -> "Bounds":
        return cls(*(np.full(channels, end, float).reshape(-1, 1, 1, 1) for end in (low, high)))

    @property
    def is_open(self) -> bool:
        return not (np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def clip(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.low, self.high)

    def hold(self, values: np.ndarray) -> bool:
        least, most = (end(values, axis=(1, 2, 3), keepdims=True) for end in (np.min, np.max))
        return bool(np.all(least >= self.low) and np.all(most <= self.high))
