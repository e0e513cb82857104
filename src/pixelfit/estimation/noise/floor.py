"""The floor of a set of blocks: what the flattest of them hold, and how much of that is texture.

Noise has the same power in every block, while texture's power is spread about log-normally. So the
step from the flattest blocks to the next flattest is texture, and says how much the flattest hold.

Stationary noise makes a block's even and odd frequencies independent. One half ranks the blocks and
the other measures them, so that choosing flat blocks does not lower the estimate.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...observation.model import SPREAD
from .blocks import FREQUENCY

# (2, 64): the even and the odd frequencies.
HALVES = np.array([parity == FREQUENCY % 2 for parity in (0, 1)])
LEAST = (1e-6 * SPREAD) ** 2  # float32 holds no smaller variance
_FLAT, _NEXT = 0.15, 0.25  # the shares of the blocks in the two tiers
_SIGNIFICANT = 1.5  # standard errors
# Real noise is not quite Gaussian, so it makes a step of this share by itself: a camera's more so.
_UNEVEN, CAMERA_UNEVEN = 0.08, 0.25
_PLAIN_FALL, _PLAIN_LOSS = 2.0, 0.7
_FAINT = 0.1 * SPREAD
_GROWTH_LOUD, _GROWTH_FAINT, _GROWTH_SPECKLED = 0.3, 2.2, 6.0


def standing_out(value: np.ndarray | float, error: np.ndarray | float) -> np.ndarray:
    """The share of a value that the non-negative garrotte keeps: 0 up to `error`, then towards 1.

    All that the model holds beyond even, white noise passes through this, so nothing jumps.
    """
    return np.maximum(1 - np.square(error) / (np.square(value, dtype=float) + 1e-60), 0)


def beyond(value: np.ndarray | float, error: np.ndarray | float) -> np.ndarray:
    return value * standing_out(value, error)


def tier_weights(activity: np.ndarray) -> np.ndarray:
    """The (tiers, halves, N) weights that average over a tier, from the halves' (2, N) activity."""
    count = activity.shape[1]
    starts = np.empty(activity.shape, np.float32)
    np.put_along_axis(
        starts, np.argsort(activity[::-1], kind="stable"), np.arange(count) / count, 1
    )
    low, high = np.array([(0, _FLAT), (_FLAT, _FLAT + _NEXT)], np.float32).T[..., None, None]
    inside = np.minimum(starts + 1 / count, high) - np.maximum(starts, low)
    return np.maximum(inside, 0) / (high - low)


def step_error(samples: np.ndarray) -> np.ndarray:
    """The relative error of the step, when all the blocks hold so many independent samples."""
    return np.sqrt(2 / samples * (1 / _FLAT + 1 / _NEXT))


class Signs(NamedTuple):
    """What the flatter half of all blocks says of the floor. Each is from 0 to 1."""

    colourful: float = 0  # it varies in every colour, as a camera's noise does
    plain: float = 0  # it varies in one only, as textures do, though the picture has more
    speckled: float = 0  # it grows with the signal, and not towards the lowest frequencies

    def texture_growth(self, variance: np.ndarray) -> np.ndarray:
        """Texture's step from the flat tier to the next, as a share of what the flat one holds.

        Texture spans the range from the floor to the picture's own contrast: it must grow fast from
        a floor whose `variance` is faint, and cannot from one that is loud. Nor can it be much of a
        loud floor that is `speckled`.
        """
        faintness = 1 / (1 + (variance / _FAINT**2) ** (1.5 + _PLAIN_FALL * self.plain))
        loud = _GROWTH_LOUD * (1 - _PLAIN_LOSS * self.plain)
        return loud + _GROWTH_FAINT * faintness + _GROWTH_SPECKLED * self.speckled * (1 - faintness)


def colourfulness(powers: np.ndarray) -> float:
    """From 0 if the first colour has all the power, as in textures, to 1 for a camera's noise."""
    return float(np.clip(4 * powers[1:].mean() / (powers[0] + 1e-30), 0, 1))


@dataclass(frozen=True, eq=False)
class Floor:
    """Powers at several brightnesses, or in several bands of frequencies."""

    power: np.ndarray
    texture: np.ndarray  # the part of it that the scene accounts for
    chance: np.ndarray  # the standard error of `power`
    pooled: np.ndarray  # the weight of the next tier in `power`

    @classmethod
    def of(
        cls,
        tiers: np.ndarray,
        samples: np.ndarray,
        growth: np.ndarray,
        uneven: float,
        witnesses: np.ndarray,
    ) -> "Floor":
        """From the tiers' powers. `samples` measure them, and `witnesses` the step between them."""
        flat, step = tiers[0], tiers[1] - tiers[0]
        uneven = uneven * np.minimum(_GROWTH_LOUD / growth, growth / _GROWTH_LOUD)
        usual = np.hypot(_SIGNIFICANT * step_error(witnesses), _UNEVEN + uneven) * flat
        real = standing_out(step.clip(0), usual)
        # A next tier that is no busier than noise would make it is flat too.
        pooled = _NEXT / (_FLAT + _NEXT) * (1 - real)
        power = flat + pooled * step
        chance = power * np.sqrt(2 / samples * ((1 - pooled) ** 2 / _FLAT + pooled**2 / _NEXT))
        return cls(power, np.minimum(real * step / growth, power), chance, pooled)

    def at_least(self, noise: np.ndarray) -> "Floor":
        return replace(self, texture=np.minimum(self.texture, (self.power - noise).clip(0)))

    @property
    def noise(self) -> np.ndarray:
        return self.power - self.texture

    @property
    def error(self) -> np.ndarray:
        """The standard error of `noise`: texture is only roughly log-normal."""
        return np.hypot(self.chance, 0.5 * self.texture)
