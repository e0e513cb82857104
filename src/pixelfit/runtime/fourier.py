"""Filtering by fast Fourier transforms. SciPy's are slow to import, so that waits for first use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Transform(NamedTuple):
    """A real transform along some of the last three axes, padded with zeros to `size`."""

    size: tuple[int, ...]
    axes: tuple[int, ...]

    @classmethod
    def covering(cls, shape: Sequence[int], reach: Sequence[int]) -> "Transform":
        """At least as large as `shape`, along the axes where a filter has any `reach`."""
        from scipy.fft import next_fast_len

        axes = tuple(axis for axis in (-3, -2, -1) if reach[axis]) or (-1,)
        return cls(tuple(next_fast_len(int(shape[axis]), real=True) for axis in axes), axes)

    def spectrum(self, values: np.ndarray) -> np.ndarray:
        from scipy.fft import rfftn

        return rfftn(values, self.size, self.axes)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        from scipy.fft import irfftn

        return irfftn(spectrum, self.size, self.axes)

    def filter(self, values: np.ndarray, gain: np.ndarray) -> np.ndarray:
        return self.inverse(self.spectrum(values) * gain)[tuple(map(slice, values.shape))]
