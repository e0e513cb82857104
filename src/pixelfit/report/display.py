"""From planes of any range to pictures. Gaps are transparent."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

_TAIL = 0.5  # percent left outside a range at each end, so that hot pixels do not set it


@dataclass(frozen=True, eq=False)
class DisplayRange:
    """The values shown as black and as full brightness: one pair, or one a channel."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, plane: np.ndarray, dtype: np.dtype) -> "DisplayRange":
        """8-bit data show as they are; others are stretched. Three channels keep their balance."""
        if dtype == np.uint8:
            return cls(np.zeros(1), np.full(1, 255.0))
        channels = np.moveaxis(np.atleast_3d(plane), 2, 0)
        groups = [channels] if len(channels) == 3 else channels[:3]
        return cls(*np.transpose([_limits(group) for group in groups]))

    def __str__(self) -> str:
        digits = 3 + int(np.log10(np.max(np.abs(self.high) / (self.high - self.low)) + 1))
        pairs = zip(self.low, self.high, strict=True)
        return ", ".join(f"{number(a, digits)} to {number(b, digits)}" for a, b in pairs)

    def picture(self, plane: np.ndarray) -> Image.Image:
        """One channel is grey, two are magenta and green, and of more the first three are RGB."""
        shares = (np.atleast_3d(plane)[..., :3] - self.low) / (self.high - self.low)
        if shares.shape[2] == 2:
            shares = shares[..., [0, 1, 0]]
        if (gaps := np.isnan(shares).any(axis=2)).any():
            shares = np.dstack([shares, ~gaps])
        levels = _levels(shares, 255)
        return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)


@dataclass(frozen=True)
class ColourScale:
    """Colours, evenly spaced from `low` to `high`."""

    low: float
    high: float
    colours: tuple[str, ...]

    @classmethod
    def of_sizes(cls, values: np.ndarray) -> "ColourScale":
        colours = ("#05051a", "#3b1370", "#a12a7a", "#ec6a45", "#fbbf4a", "#fffbd6")
        return cls(0, _largest(values), colours)

    @classmethod
    def of_differences(cls, values: np.ndarray) -> "ColourScale":
        limit = _largest(np.abs(values))
        return cls(-limit, limit, ("#17407f", "#6ba3d0", "#f6f6f4", "#e58a68", "#8a1425"))

    @property
    def ticks(self) -> list[str]:
        return [number(value) for value in (self.low, (self.low + self.high) / 2, self.high)]

    def picture(self, values: np.ndarray) -> Image.Image:
        levels = _levels((values - self.low) / (self.high - self.low), 254)
        picture = Image.fromarray(np.where(np.isnan(values), np.uint8(255), levels))
        anchors = np.array([list(bytes.fromhex(colour[1:])) for colour in self.colours])
        places = np.arange(256) / 254 * (len(anchors) - 1)
        palette = [np.interp(places, range(len(anchors)), band) for band in anchors.T]
        picture.putpalette(np.rint(palette).T.astype(np.uint8).tobytes())
        picture.info["transparency"] = 255
        return picture


def number(value: float, digits: int = 3) -> str:
    """With this many significant digits, and an exponent only where it saves room."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def channel_rms(plane: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(np.atleast_3d(plane), dtype=float), axis=2))


def _levels(shares: np.ndarray, top: int) -> np.ndarray:
    return np.rint(top * np.clip(np.nan_to_num(shares), 0, 1)).astype(np.uint8)


def _limits(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    for tail in (_TAIL, 0) if values.size else ():
        low, high = np.percentile(values, (tail, 100 - tail))
        if low < high:
            return low, high
    level = float(values[0]) if values.size else 0.0
    return level - (abs(level) or 1), level + (abs(level) or 1)


def _largest(sizes: np.ndarray) -> float:
    """A round number near the top of the sizes that are not 0."""
    sizes = sizes[sizes > 0]
    return float(f"{np.percentile(sizes, 100 - _TAIL):.2g}") if sizes.size else 1.0
