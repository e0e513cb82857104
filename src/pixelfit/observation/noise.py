"""Noise: a model of it for a whole image, and its size at each pixel of one tile."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of one observation, in its normalised units.

    `std` is float32 of shape (C, 1, 1, 1) or (C, Z, Y, X). `correlation[a, b, R + dy, R + dx]` is
    that between channel a at a pixel and channel b at an offset; None means independent noise.
    """

    std: np.ndarray
    correlation: np.ndarray | None = None

    @classmethod
    def white(cls, std: float, channels: int) -> "Noise":
        return cls(np.full((channels, 1, 1, 1), std, np.float32))

    @property
    def level(self) -> float:
        """The root mean square of `std`; 0 for exact data."""
        return float(np.sqrt(np.mean(np.square(self.std))))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of an image, channel by channel."""

    std: np.ndarray

    @classmethod
    def white(cls, std: np.ndarray) -> "NoiseModel":
        """Independent noise of one standard deviation a channel."""
        return cls(np.asarray(std, float))

    @property
    def channels(self) -> int:
        return len(self.std)

    def rescaled(self, gain: np.ndarray, offset: np.ndarray) -> "NoiseModel":
        """The model for `gain * image + offset`; both have one entry a channel."""
        return NoiseModel(self.std * gain)

    def at(self, values: np.ndarray) -> Noise:
        """The noise of these (C, Z, Y, X) noisy values."""
        return Noise(self.std.reshape(-1, 1, 1, 1).astype(np.float32))
