"""Noise that follows the signal, made even and nearly Gaussian: Anscombe's idea for any curve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.filters import gaussian_blur
from ..runtime.tables import interpolated
from .noise import Curve

_POINTS = 512
_SHIFT = 0.15  # of a photon; Anscombe's 3/8 suits higher counts


def stabilised(
    denoise: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    curves: tuple[Curve, ...],
    std: np.ndarray,
    trust: float = 1,
) -> np.ndarray:
    """Run `denoise` on (C, Z, Y, X) values, bent so that each channel's noise has size `std`."""
    tables = [_Table.of(*channel) for channel in zip(curves, std.tolist(), values, strict=True)]
    levels = denoise(np.array(list(map(_Table.forward, tables, values))))
    return with_mean_of(np.array(list(map(_Table.backward, tables, levels))), values, trust)


def with_mean_of(
    estimate: np.ndarray, values: np.ndarray, trust: np.ndarray | float = 1
) -> np.ndarray:
    """Skewed noise shifts the local mean of a denoised image; this shifts it back."""
    return estimate + gaussian_blur((values - estimate) * trust, (1.5, 8.0, 8.0))


@dataclass(frozen=True, eq=False)
class _Table:
    """The integral f(x) of std / sqrt(curve(x))."""

    signals: np.ndarray
    levels: np.ndarray
    biases: np.ndarray  # f bends, so the mean of f(x) points this far below the mean of x

    @classmethod
    def of(cls, curve: Curve, std: float, values: np.ndarray) -> "_Table":
        low, high = float(values.min()), float(values.max()) + std + 1e-3
        signals = low + (high - low) * np.linspace(0, 1, _POINTS) ** 3  # closest where f bends
        variances, slopes = curve(signals) + 1e-6 * std**2, np.ones(_POINTS)
        if std:
            slopes = std / np.sqrt(variances + _SHIFT * curve.final_slope**2)
        levels = np.r_[0, np.cumsum(np.diff(signals) * (slopes[1:] + slopes[:-1]) / 2)]
        gains = np.clip((curve(signals + 0.01) - curve(signals)) / 0.01, 0, np.sqrt(variances))
        return cls(signals, levels, gains / 4)

    def forward(self, values: np.ndarray) -> np.ndarray:
        return interpolated(values, self.signals, self.levels)

    def backward(self, means: np.ndarray) -> np.ndarray:
        return interpolated(means, self.levels, self.signals + self.biases)
