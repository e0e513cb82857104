"""Bayer mosaics: each pixel measures one of three colours, and every other one green."""

import numpy as np

from ..runtime.filters import gaussian_blur

PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")  # the colours of pixels 00, 01, 10 and 11

_CURVATURE = np.array([1, -2, 2, -2, 1]) / 4  # a pixel less its row's other colour, both smoothed
_ARM = np.array([0.1, 0.2, 0.3, 0.4, 0, 0, 0])
_HALFWAY = np.array([-1, 0, 17, 32, 17, 0, -1]) / 32
_GREY = 300.0  # a local variance, in normalised units, below which colours rise and fall together


def colour_mask(
    pattern: str, shape: tuple[int, ...], corner: tuple[int, ...] = (0, 0)
) -> np.ndarray:
    """(3, 1, Y, X): True where a window from `corner` on measures red, green and blue."""
    cell = np.array(list(pattern)).reshape(2, 2) == np.array(list("RGB")).reshape(3, 1, 1)
    rows, columns = ((np.arange(n) + at) % 2 for n, at in zip(shape[-2:], corner, strict=True))
    return cell[:, None, rows][..., columns]


def pattern_of(known: np.ndarray | None) -> str | None:
    """The pattern of (3, Z, Y, X) known values, if most pixels that have any follow one."""
    if known is None or len(known) != 3 or min(known.shape[2:]) < 2:
        return None
    alone = known & (known.sum(axis=0, dtype=np.uint8) == 1)
    counts = np.array([alone[..., y::2, x::2].sum(axis=(1, 2, 3)) for y, x in np.ndindex(2, 2)])
    pattern = "".join("RGB"[colour] for colour in counts.argmax(axis=1))
    is_regular = counts.max(axis=1).sum() > 0.99 * counts.sum() > 0.1 * known.any(axis=0).sum()
    return pattern if is_regular and pattern in PATTERNS else None


def interpolated(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A quick guess at all colours from the (3, Z, Y, X) values in a `colour_mask`."""
    balance = _balance(values, mask)
    raw = (values / balance * mask).sum(axis=0)
    green = np.where(mask[1], raw, raw + _green_excess(raw, mask[1]))
    red, blue = (_following(raw, green, own.astype(np.float32)) for own in mask[::2])
    return np.where(mask, values, np.stack([red, green, blue]) * balance)


def evened(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(1, Z, Y, X): the mosaic without its pattern, each colour in green's level and contrast."""
    own = mask.astype(np.float32)
    means = gaussian_blur(values * own, (3, 3)) / gaussian_blur(own, (3, 3))
    return ((values - means) / _balance(values, mask) * own).sum(axis=0, keepdims=True) + means[1]


def _along(values: np.ndarray, weights: np.ndarray | list[int], axis: int) -> np.ndarray:
    from scipy.ndimage import correlate1d

    return correlate1d(values, weights, axis, mode="mirror")  # which keeps the pattern


def _balance(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each colour's local contrast over green's: a sensor's colours differ in sensitivity."""
    powers = np.zeros(3)
    for axis in (2, 3):
        lines, own = values.swapaxes(axis, 3), mask.swapaxes(axis, 3)[..., 2:]
        steps = np.abs(lines[..., 2:] - lines[..., :-2]) * own
        powers += steps.sum(axis=(1, 2, 3)) / np.maximum(own.sum(axis=(1, 2, 3)), 1)
    logs = np.log((powers + 1e-6) / (powers[1] + 1e-6)).clip(-2, 2)
    # Small differences are the scene's own colour.
    return np.exp(logs**3 / (logs**2 + 0.1)).astype(np.float32).reshape(3, 1, 1, 1)


def _green_excess(raw: np.ndarray, is_green: np.ndarray) -> np.ndarray:
    """Green less the pixel's own colour: its mean along those of four arms where it is steady."""
    total, weights = np.zeros_like(raw), np.zeros_like(raw)
    for axis in (-2, -1):
        excess = np.where(is_green, np.float32(1), np.float32(-1)) * _along(raw, _CURVATURE, axis)
        change = gaussian_blur(np.abs(_along(excess, [-1, 0, 1], axis)), (1, 1))
        for arm in (_ARM, _ARM[::-1]):
            weight = 1 / (_along(change, 1.0 * (arm > 0), axis) + np.float32(0.01))
            weight *= weight * weight
            total += weight * _along(excess, arm, axis)
            weights += weight
    return total / weights


def _following(raw: np.ndarray, green: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Red or blue: its interpolation, and green's detail times their local gain."""
    density = gaussian_blur(own, (1.5, 1.5))

    def mean(values: np.ndarray) -> np.ndarray:
        return gaussian_blur(values * own, (1.5, 1.5)) / density

    def between(values: np.ndarray) -> np.ndarray:
        return _along(_along(values * own, _HALFWAY, -2), _HALFWAY, -1)

    rise, own_rise = green - mean(green), raw - mean(raw)
    gain = (mean(rise * own_rise) + _GREY) / (mean(rise * rise) + _GREY)
    return between(raw) + gaussian_blur(gain, (1, 1)) * (green - between(green))
