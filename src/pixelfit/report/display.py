"""From planes of any range to pictures. Gaps are transparent."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

_TAIL = 0.5  # percent left outside a range at each end, so that hot pixels do not set it
_TINTS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
    "yellow": (1, 1, 0),
    "grey": (1, 1, 1),
}


@dataclass(frozen=True, eq=False)
class DisplayRange:
    """The values of each channel that are shown as black and as full brightness."""

    low: np.ndarray
    high: np.ndarray
    is_colour: bool = False

    @classmethod
    def of(cls, plane: np.ndarray, dtype: np.dtype, is_colour: bool = False) -> "DisplayRange":
        """8-bit pictures show as they are; the rest is stretched. Colours keep their balance."""
        channels = np.moveaxis(np.atleast_3d(plane), 2, 0)
        is_colour = is_colour and len(channels) == 3
        if dtype == np.uint8 and (is_colour or len(channels) == 1):
            limits = [(0.0, 255.0)] * len(channels)
        else:
            limits = [_limits(channels)] * 3 if is_colour else list(map(_limits, channels))
        low, high = np.transpose(limits)
        return cls(low, high, is_colour)

    @property
    def names(self) -> list[str]:
        return (
            list(_TINTS)[:3] if self.is_colour else [f"channel {c}" for c in range(len(self.low))]
        )

    @property
    def tints(self) -> np.ndarray:
        """The (C, 3) colours of the channels when they are shown together."""
        tints = np.zeros((len(self.low), 3))
        for channel, name in self._tint_names.items():
            tints[channel] = _TINTS[name]
        return tints

    @property
    def notes(self) -> list[str]:
        if self.is_colour or len(self.low) == 1:
            return []
        listed = ", ".join(f"{channel} is {name}" for channel, name in self._tint_names.items())
        return [f"Each of the {len(self.low)} channels has its own range; together, {listed}."]

    def picture(self, plane: np.ndarray) -> Image.Image:
        shares = (np.atleast_3d(plane) - self.low) / (self.high - self.low)
        colours = (
            np.clip(np.nan_to_num(shares), 0, 1) @ self.tints[:, : 1 + 2 * (len(self.low) > 1)]
        )
        if (gaps := np.isnan(shares).all(axis=2)).any():
            colours = np.dstack([colours, ~gaps])
        levels = np.rint(255 * np.minimum(colours, 1)).astype(np.uint8)
        return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)

    @property
    def _tint_names(self) -> dict[int, str]:
        count = len(self.low)
        if count <= 2:
            return dict(enumerate(["grey"] if count == 1 else ["magenta", "green"]))
        channels = range(count) if count < len(_TINTS) else (0, count // 2, count - 1)
        return dict(zip(channels, _TINTS, strict=False))


@dataclass(frozen=True, eq=False)
class ColourScale:
    """Colours, evenly spaced from each channel's `low` to its `high`."""

    low: np.ndarray
    high: np.ndarray
    colours: tuple[str, ...]

    @classmethod
    def of_sizes(cls, plane: np.ndarray) -> "ColourScale":
        limits = _largest(plane)
        colours = ("#05051a", "#3b1370", "#a12a7a", "#ec6a45", "#fbbf4a", "#fffbd6")
        return cls(0 * limits, limits, colours)

    @classmethod
    def of_differences(cls, plane: np.ndarray) -> "ColourScale":
        limits = _largest(np.abs(plane))
        return cls(-limits, limits, ("#17407f", "#6ba3d0", "#f6f6f4", "#e58a68", "#8a1425"))


def number(value: float, digits: int = 3) -> str:
    """With this many significant digits, and an exponent only where it saves room."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def _limits(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    for tail in (_TAIL, 0) if values.size else ():
        low, high = np.percentile(values, (tail, 100 - tail))
        if low < high:
            return low, high
    level = float(values[0]) if values.size else 0.0
    return level - (abs(level) or 1), level + (abs(level) or 1)


def _largest(sizes: np.ndarray) -> np.ndarray:
    """For each channel, a round number near the top of the sizes that are not 0."""
    channels = (each[each > 0] for each in np.moveaxis(sizes, 2, 0))
    return np.array(
        [float(f"{np.percentile(c, 100 - _TAIL):.2g}") if c.size else 1 for c in channels]
    )
