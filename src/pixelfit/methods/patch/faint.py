"""Give faint spots back the flux that denoising took.

A spot has few pixels, and no patches like it to lean on, so shrinkage takes a part of it for
noise. Where the data show a lone spot beyond doubt, its height is fitted to them by least squares.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...observation.bands import bell, noise_in_band
from ...observation.model import Observation
from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import kernel, plain
from ...runtime.filters import dilated, gaussian_blur
from ...runtime.simd import LANES, load, load_one, splat, total

_SPOT, _WINDOW = 1.5, 4.5  # Gaussian widths of a spot, and of the weights with which it is fitted
_CORE = (_SPOT**-2 + _WINDOW**-2) ** -0.5  # of their product
_REACH, _RING = 10, 5  # of the weights, and of a first look at the surroundings

_SURE = 4.4  # standard errors; noise alone gets there about ten times in a megapixel
_LONELY = 3.0  # a spot varies so many times more than the rest of its window; a corner does not
_RETURNED = 0.9  # noise has lifted the spots that are found, on average

Places = tuple[np.ndarray, ...]  # along C, Z, Y and X


def with_faint_spots(estimate: np.ndarray, observation: Observation) -> np.ndarray:
    """`estimate` of the observation's values, with its spots up to 10 pixels wide restored."""
    if min(estimate.shape[2:]) < 2 * _RING:
        return estimate
    estimate, noise = estimate.copy(), observation.noise
    deep = 0.0 if observation.temporal or estimate.shape[1] == 1 else 1 / observation.spacing[0]
    for scale in (2, 1):
        residual = observation.values - estimate
        if observation.known is not None:
            residual *= observation.known
        share = noise_in_band(noise, *((deep, scale * s, scale * s) for s in (_CORE, _WINDOW)))
        arrays = [estimate, residual, share * np.square(noise.std)]
        arrays = [gaussian_blur(a if scale == 1 else _halved(a), (deep, 0, 0)) for a in arrays]
        _add_spots(estimate, *_lost_heights(deep > 0.5, *arrays), scale, deep)
    return estimate


def _halved(values: np.ndarray) -> np.ndarray:
    if values[0].size == 1:
        return values
    rows = values[:, :, :-1:2] + values[:, :, 1::2]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 4


def _lost_heights(
    across_slices: bool, estimate: np.ndarray, residual: np.ndarray, variance: np.ndarray
) -> tuple[Places, np.ndarray]:
    """Where spots are, and what they lack. `variance` is that of the noise's contrast."""
    # Somewhat wider than a spot: its own photons add to the noise, but only if it is there.
    variance = np.broadcast_to(gaussian_blur(variance, (2.0, 2.0)), estimate.shape)
    at = _peaks(estimate, residual, variance, across_slices)
    variance = variance[at] + np.float32(1e-12)
    for place, length in zip(at[2:], estimate.shape[2:], strict=True):
        # Beside the border, mirrored pixels count twice.
        variance *= 1 + bell(_CORE / 2**0.5, np.minimum(place, length - 1 - place) + 0.5)

    down, across = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1) - _REACH
    weights, spot = (bell(width, np.hypot(down, across)) for width in (_WINDOW, _SPOT))
    weights /= weights.sum()
    level = weights @ spot
    shapes = np.array([spot - level, np.ones_like(spot), down, across])  # orthogonal
    sizes = np.sqrt(np.square(shapes) @ weights)
    readings = (shapes * weights / sizes[:, None]).astype(np.float32)

    sums = _readings(estimate, at, readings)
    kept, missed = sums[:, :-1], _readings(residual, at, readings)[:, 0]
    others = sums[:, -1] - np.square(kept).sum(axis=1)
    own = np.square(kept[:, 0] + missed) + 1e-12
    sure = (1 + np.tanh((own * (sizes[0] / level) ** 2 / variance - _SURE**2) / 3)) / 2
    lonely = 1 / (1 + np.clip(_LONELY * others / own, 0, 1e3) ** 3)
    shares = _RETURNED * sure * lonely * (missed * (kept[:, 0] + missed) > 0)
    found = shares > 0.01
    return _among(at, found), (shares * missed / sizes[0])[found]


def _peaks(
    estimate: np.ndarray, residual: np.ndarray, variance: np.ndarray, across_slices: bool
) -> Places:
    """A quick look for what stands out, upwards or downwards, and less so in the estimate."""
    smooth = gaussian_blur(estimate + residual, (_CORE, _CORE))
    around = np.pad(smooth, [(0, 0), (0, 0), (_RING, _RING), (_RING, _RING)], "symmetric")
    before, middle, after = np.s_[: -2 * _RING, _RING:-_RING, 2 * _RING :]
    contrast = around[..., before, middle] + around[..., after, middle]
    contrast += around[..., middle, before]
    contrast += around[..., middle, after]
    contrast /= -4
    contrast += smooth
    strength = np.square(contrast)
    peaks = strength > np.float32((_SURE - 1) ** 2) * variance
    peaks &= strength == dilated(strength, (int(across_slices), 1, 1))
    at = np.unravel_index(np.flatnonzero(peaks), smooth.shape)
    missed = _windows(residual, at, 2).mean(axis=1) * np.sign(contrast[at])
    return _among(at, missed > 0.5 * np.sqrt(variance[at]))


def _among(at: Places, chosen: np.ndarray) -> Places:
    return tuple(place[chosen] for place in at)


def _windows(values: np.ndarray, at: Places, reach: int) -> np.ndarray:
    """A row of the pixels around each place."""
    padded = np.pad(values, [(0, 0), (0, 0), (reach, reach), (reach, reach)], "symmetric")
    side = 2 * reach + 1
    return sliding_window_view(padded, (side, side), (2, 3))[at].reshape(-1, side**2)


def _readings(values: np.ndarray, at: Places, readings: np.ndarray) -> np.ndarray:
    """Each window's sum against the four `readings`, and that of its squares against the second."""
    check_shape(readings, 4, (2 * _REACH + 1) ** 2)
    rows = np.zeros((4, 2 * _REACH + 1, 2 * LANES), np.float32)
    rows[..., : 2 * _REACH + 1] = readings.reshape(4, 2 * _REACH + 1, -1)
    margins = (0, 0), (0, 0), (_REACH, _REACH), (_REACH, 2 * LANES - _REACH)
    padded, sums = (
        plain(np.pad(values, margins, "symmetric")),
        np.empty((len(at[0]), 5), np.float32),
    )
    for place, length in zip(at, values.shape, strict=True):
        check_indices(place, length)
    _read_windows(padded, np.ravel_multi_index(at, padded.shape), rows, sums)
    return sums


@kernel
def _read_windows(
    padded: np.ndarray, corners: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    size = rows.shape[1] * rows.shape[2]
    for n in range(len(corners)):
        # Less the first pixel, or squares of large values would hide small differences.
        first = load_one(padded, corners[n])
        spot = level = down = across = squares = splat(0.0)
        for at in range(0, size, LANES):
            y, x = divmod(at, 2 * LANES)
            pixels = load(padded, corners[n] + y * padded.shape[3] + x) - first
            weighed = pixels * load(rows, size + at)
            spot += pixels * load(rows, at)
            down += pixels * load(rows, 2 * size + at)
            across += pixels * load(rows, 3 * size + at)
            level, squares = level + weighed, squares + weighed * pixels
        for i, each in enumerate((spot, level, down, across, squares)):
            sums[n, i] = total(each)


def _add_spots(image: np.ndarray, at: Places, heights: np.ndarray, scale: int, deep: float) -> None:
    """In place. `at` is on a grid `scale` times coarser; `heights` are blurred along Z."""
    slices, offsets = (
        np.arange(-3, 4) if deep else np.zeros(1, int),
        np.arange(-5 * scale, 6 * scale),
    )
    profile, line = bell(deep, slices), bell(scale * _SPOT, offsets - (scale - 1) / 2)
    spot = np.multiply.outer(profile * profile.sum() / (profile @ profile), np.outer(line, line))
    c, z, y, x = (place[:, None, None, None] for place in at)
    steps = np.ix_(slices, offsets, offsets)
    index, inside = c, np.ones((), bool)
    for place, length in zip(
        (z + steps[0], scale * y + steps[1], scale * x + steps[2]), image.shape[1:], strict=True
    ):
        index, inside = index * length + place, inside & (place >= 0) & (place < length)
    added = np.multiply.outer(heights, spot).astype(np.float32)
    np.add.at(image.reshape(-1), index[inside], added[inside])
