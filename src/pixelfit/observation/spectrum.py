"""How noise is spread over frequencies, channels and slices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

STEPS = 8  # from frequency 0 to the highest, which is half a cycle a pixel
_MOST_JOINT = 256
# The share of all frequencies that each of the STEPS + 1 stands for.
_SHARES = np.r_[0.5, np.ones(STEPS - 1), 0.5] / STEPS


def band_groups(channels: int) -> list[slice]:
    """Runs of neighbouring bands that are treated jointly, whose cost is their number squared."""
    count = -(-channels // _MOST_JOINT)
    return [slice(channels * i // count, channels * (i + 1) // count) for i in range(count)]


def total_power(powers: np.ndarray) -> np.ndarray:
    """The variance of noise whose power is given along the last two axes."""
    return powers @ _SHARES @ _SHARES


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Noise of variance 1 in each of C channels, mixed from K independent components."""

    colours: np.ndarray  # (C, K): how much of each component a channel holds
    powers: np.ndarray  # (K, STEPS + 1, STEPS + 1) along Y and X; each totals 1
    slices: float = 0.0  # the correlation between one slice or frame and the next

    @classmethod
    def of(cls, colours: np.ndarray, powers: np.ndarray, slices: float = 0.0) -> "Spectrum":
        """From components of any size. A channel that holds none gets white noise of its own."""
        totals = np.maximum(total_power(powers), 1e-30)
        colours, powers = colours * np.sqrt(totals), powers / totals[:, None, None]
        empty = np.eye(len(colours))[:, ~colours.any(axis=1)]
        colours = np.hstack([colours, empty])
        powers = np.concatenate([powers, np.ones((empty.shape[1], *powers.shape[1:]))])
        return cls(colours / np.linalg.norm(colours, axis=1, keepdims=True), powers, slices)

    @classmethod
    def white(cls, channels: int) -> "Spectrum":
        return cls(np.eye(channels), np.ones((channels, STEPS + 1, STEPS + 1)))

    @property
    def between_channels(self) -> np.ndarray:
        """The (C, C) correlation at one pixel."""
        return self.colours @ self.colours.T

    @property
    def between_neighbours(self) -> float:
        """The mean correlation of a pixel with the next along Y and X."""
        power, turn = self._mean_power, np.cos(np.linspace(0, np.pi, STEPS + 1))
        return float(total_power(power * (turn[:, None] + turn) / 2))

    @property
    def grain_area(self) -> float:
        """The number of pixels that vary as one; 1 for white noise."""
        return float(self._mean_power[0, 0])

    def mixed(self, weights: np.ndarray) -> np.ndarray:
        """The powers of J sums of the channels, whose weights are (J, C)."""
        return np.tensordot(np.square(weights @ self.colours), self.powers, 1)

    def shaped(self, white: np.ndarray) -> np.ndarray:
        """Independent (C, Z, Y, X) values of variance 1, filtered to have this spectrum.

        The filter is symmetric, and reaches `STEPS` pixels and one slice.
        """
        from scipy import fft

        if self.slices and white.shape[1] > 1:
            # Three taps give a correlation of at most 0.707.
            angle = np.arcsin(np.clip(self.slices * np.sqrt(2), -1, 1)) / 2
            around = np.pad(white, [(0, 0), (1, 1), (0, 0), (0, 0)], "reflect")
            sides = (around[:, 2:] + around[:, :-2]) / np.sqrt(2)
            white = np.cos(angle) * white + np.sin(angle) * sides
        axes, amplitudes = self._roots
        cosines = fft.dctn(np.tensordot(axes.T, white, 1), axes=(2, 3))
        down, across = (resampling(length) for length in white.shape[2:])
        cosines *= (down @ amplitudes @ across.T)[:, None]
        return np.tensordot(axes, fft.idctn(cosines, axes=(2, 3)), 1).astype(np.float32)

    @property
    def _mean_power(self) -> np.ndarray:
        return np.tensordot(np.square(self.colours).mean(axis=0), self.powers, 1)

    @cached_property
    def _roots(self) -> tuple[np.ndarray, np.ndarray]:
        """The principal colours (C, C), and the noise's amplitudes along each."""
        # The components' own directions, where they differ, tell equally strong colours apart.
        emphasis = 1 + 0.1 * np.linspace(1, 0, len(self.powers))
        axes = np.linalg.eigh(self.colours * emphasis @ self.colours.T)[1]
        return axes, np.sqrt(self.mixed(axes.T))


def resampling(length: int) -> np.ndarray:
    """From a filter's gain at the `STEPS` + 1 frequencies to that at the cosines of a line.

    It is the one filter that has those gains and reaches no further than `STEPS` pixels.
    """
    lags = np.arange(STEPS + 1)
    taps = np.cos(np.pi * np.outer(lags, lags) / STEPS) * _SHARES
    return np.cos(np.pi * np.outer(np.arange(length), lags) / length) * (2 * STEPS * _SHARES) @ taps
