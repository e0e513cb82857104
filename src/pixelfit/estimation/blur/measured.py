"""A point-spread function as an instrument records it: on a background, with noise, off centre."""

import numpy as np
from scipy import ndimage

from ...observation.psf import centroid, cropped

MAD_TO_STD = 1.4826
_SMALLEST = 7  # pixels a side, to tell a background from the function
_STANDS_OUT = 8.0  # times the noise
_MATTERS = 0.005  # of the light
_SIGNIFICANT = 3.0  # standard deviations
_SMOOTHINGS = (0.0, 0.7, 1.4, 2.8)


def cleaned(psf: np.ndarray) -> tuple[np.ndarray, float, float] | None:
    """A (Z, Y, X) recording without its background and noise, and the size of those two.

    None if it has neither, as a function that was computed or cleaned before.
    """
    if min(psf.shape[1:]) < _SMALLEST:
        return None
    rims = [psf[:, 0], psf[:, -1], psf[..., 0], psf[..., -1]]
    rim = np.concatenate(rims, axis=1)
    background = float(np.median(rim))
    bends = np.concatenate([np.diff(each, 2) for each in rims], axis=1)
    noise = min(_spread(bends) / 6**0.5, _asymmetry(psf))
    is_flat = MAD_TO_STD * np.median(np.abs(rim - background)) <= 2.5 * noise + 1e-4 * np.ptp(psf)
    stands_out = psf.max() - background > max(_STANDS_OUT * noise, 0.1 * abs(background))
    matters = (abs(background) + noise) * psf.size > _MATTERS * np.abs(psf - background).sum()
    # Shapes with a hard rim, such as a box or a trail, have no slopes that run out into it.
    if not (is_flat and stands_out and matters) or (background == 0 and np.mean(rim == 0) > 0.9):
        return None
    return _centred(without_noise(psf - background, noise)), background, noise


def without_noise(psf: np.ndarray, noise: float) -> np.ndarray:
    """Each entry is smoothed until it stands out of the noise; what never does is dropped."""
    deep = np.array(psf.shape) > 1
    result = np.zeros_like(psf)
    for sigma in reversed(_SMOOTHINGS):
        # What is already certain must not be smeared over its surroundings.
        ceiling = 2 * _SIGNIFICANT * noise if sigma else np.inf
        smooth = ndimage.gaussian_filter(np.minimum(psf, ceiling), sigma * deep)
        left = noise / max(2 * np.sqrt(np.pi) * sigma, 1) ** (deep.sum() / 2)
        # Wide smoothing spreads the core, so it counts only where the data bear it out.
        narrow = ndimage.gaussian_filter(psf, 0.5 * sigma * deep)
        stands = smooth > _SIGNIFICANT * left
        result = np.where(stands, np.clip(narrow, 0, None if not sigma else smooth), result)
    labels, _ = ndimage.label(result > 0)
    peak = np.unravel_index(ndimage.gaussian_filter(psf, 1.0 * deep).argmax(), psf.shape)
    return cropped(result * (labels == labels[peak]) if labels[peak] else np.maximum(psf, 0))


def _spread(differences: np.ndarray) -> float:
    """A standard deviation that ignores the largest tenth, and holds for whole counts too."""
    sizes = np.sort(np.abs(differences), axis=None)
    return float(np.sqrt(np.mean(sizes[: int(0.9 * sizes.size) + 1] ** 2)) / 0.79)


def _asymmetry(psf: np.ndarray) -> float:
    """The fine rings of a computed function look like noise, but are the same on both sides."""
    column = int(np.unravel_index(psf.argmax(), psf.shape)[2])
    sizes = []
    for twice in (2 * column - 1, 2 * column, 2 * column + 1):
        first = max(twice + 1 - psf.shape[2], 0)
        part = psf[..., first : twice + 1 - first]
        sizes.append(_spread(part - part[..., ::-1]) / 2**0.5 if part.shape[2] > 2 else np.inf)
    return min(sizes)


def _centred(psf: np.ndarray) -> np.ndarray:
    """With its bright core in the middle, so that the image does not shift."""
    offset = centroid(np.maximum(psf - 0.15 * psf.max(), 0)) - np.array(psf.shape) // 2
    room = np.ceil(np.abs(offset) - 0.05).astype(int)
    padded = np.pad(psf, [(r, r) for r in room])
    return cropped(np.maximum(ndimage.shift(padded, -offset * (room > 0), mode="nearest"), 0))
