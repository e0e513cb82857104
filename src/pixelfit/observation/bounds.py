"""The least and the most that the truth can be."""

from typing import NamedTuple

import numpy as np

_ON = np.float32(1e-3)  # in normalised units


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

    def censoring(self, samples: np.ndarray) -> "Bounds | None":
        """The range of each sample's residual; None if no sample lies on a bound.

        A sample on a bound may have been cut off there, so a prediction beyond it is no error.
        """
        floored, capped = samples <= self.low + _ON, samples >= self.high - _ON
        if not (floored.any() or capped.any()):
            return None
        open_end = np.float32(np.inf)
        return Bounds(np.where(capped, 0, -open_end), np.where(floored, 0, open_end))
