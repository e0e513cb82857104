"""A bounded sample of small blocks of an image, each split into frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...observation.model import Observation
from ...observation.noise import WHOLE_FRAME, Place
from ...runtime.filters import Banded, dilated

SIDE = 8
_MOST = 6000  # blocks of up to three channels
_FEWEST_KNOWN = 8
_SATURATED = 0.003
# Row and column of each of a block's 64 coefficients, and their order from smooth to fine.
ROW, COLUMN = np.divmod(np.arange(SIDE * SIDE), SIDE)
FREQUENCY = ROW + COLUMN
_SMOOTH_FIRST = np.argsort(FREQUENCY, kind="stable")


@dataclass(frozen=True, eq=False)
class Blocks:
    """N blocks of C channels. White noise gives every coefficient but the first its variance.

    A block of a volume or of frames has two layers: the sum of two slices and their difference.
    """

    coefficients: np.ndarray  # (C, layers, 64, N)
    means: np.ndarray  # (C, N)
    saturated: np.ndarray  # (C,): many pixels lie at the highest value
    usable: np.ndarray  # (C, N): measured, and clear of constant regions
    places: np.ndarray  # (2, N): as shares of the frame's height and width
    overlap: float  # how many blocks it takes to hold 64 pixels that no other has
    whole: bool  # the coefficients are cosines; otherwise only their order means anything
    temporal: bool  # the layers are of frames

    @classmethod
    def of(cls, windows: Sequence[Observation], places: Sequence[Place]) -> "Blocks":
        channels = len(windows[0].values)
        layers = min(2, *(window.values.shape[1] for window in windows))
        most = max(_MOST * 3 // max(channels * layers, 3), 512) / len(windows)
        cuts = [_cut(*pair, layers, most) for pair in zip(windows, places, strict=True)]
        pixels, known, lively, centres = (
            np.concatenate([cut[i] for cut in cuts], axis=-1) for i in range(4)
        )
        count = known.sum(axis=1, dtype=np.int16)
        usable, complete = lively & (count >= _FEWEST_KNOWN), count == SIDE * SIDE
        whole = bool(((usable & complete).sum(axis=1) >= usable.sum(axis=1) / 5).all())
        overlap = float(np.mean([cut.overlap for cut in cuts]))
        if whole:
            usable &= complete
            coefficients = _without_slope(cosine_transform(pixels.reshape(-1, *known.shape[1:])))
            coefficients = coefficients.reshape(pixels.shape)
        else:
            kept = np.flatnonzero(usable.any(axis=0))
            some = kept[spread(len(kept), max(2048 // channels, 256))]
            pixels, known, usable, count, centres = (
                part[..., some] for part in (pixels[:, :1], known, usable, count, centres)
            )
            coefficients = np.stack(list(map(_ranked_transform, pixels[:, 0], known)))[:, None]
            overlap = max(1, overlap * len(some) / len(kept)) * SIDE * SIDE / count[usable].mean()
        if coefficients.shape[1] == 2:
            first, second = coefficients.swapaxes(0, 1) * np.float32(0.5**0.5)
            coefficients = np.stack([first + second, first - second], axis=1)
        means = (pixels.mean(axis=1) * known).sum(axis=1) / np.maximum(count, 1)
        highest = pixels[:, 0].max(axis=(1, 2), keepdims=True, where=known, initial=-np.inf)
        saturated = np.mean(pixels[:, 0] == highest, axis=(1, 2)) > _SATURATED
        temporal = windows[0].temporal
        return cls(coefficients, means, saturated, usable, centres, overlap, whole, temporal)


def local_means(windows: Sequence[Observation]) -> np.ndarray:
    """The (C, N) means of the blocks that have noise in every channel, or else of all."""
    blocks = Blocks.of(windows, [WHOLE_FRAME] * len(windows))
    usable = blocks.usable.all(axis=0)
    return blocks.means[:, usable] if usable.any() else blocks.means


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` indices below `count`, evenly spaced."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def tiled(planes: np.ndarray, height: int = SIDE, width: int = SIDE) -> np.ndarray:
    """The whole blocks of (C, Z, Y, X) planes, as (C, height * width, Z, rows, columns)."""
    channels, depth = planes.shape[:2]
    rows, columns = planes.shape[2] // height, planes.shape[3] // width
    blocks = planes[..., : rows * height, : columns * width]
    blocks = blocks.reshape(channels, depth, rows, height, columns, width)
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(
        channels, height * width, depth, rows, columns
    )


@cache
def cosines() -> np.ndarray:
    """The orthonormal cosine transform that JPEG uses, one frequency a row."""
    basis = np.cos(np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) * np.pi / SIDE)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def cosine_transform(pixels: np.ndarray) -> np.ndarray:
    """The coefficients of (C, 64, N) blocks."""
    if not pixels.size:
        return pixels
    transform = Banded.from_dense(cosines())
    squares = pixels.reshape(len(pixels), SIDE, SIDE, -1)
    return transform.along(transform.along(squares, 1), 2).reshape(pixels.shape)


def _without_slope(coefficients: np.ndarray) -> np.ndarray:
    """Undo the leak of each block's slope into the finer cosines of its first row and column."""
    ramp = cosines() @ np.arange(SIDE)
    leak = (ramp[2:] / ramp[1]).astype(np.float32)[:, None]
    coefficients[:, 2:SIDE] -= leak * coefficients[:, 1, None]
    coefficients[:, 2 * SIDE :: SIDE] -= leak * coefficients[:, SIDE, None]
    return coefficients


class _Cut(NamedTuple):
    pixels: np.ndarray  # (C, layers, 64, N)
    known: np.ndarray  # (C, 64, N), in all layers
    lively: np.ndarray  # (C, N): clear of constant regions
    centres: np.ndarray
    overlap: float


def _cut(window: Observation, place: Place, layers: int, most: float) -> _Cut:
    """About `most` blocks, on a lattice whose odd step keeps it off the grid of any codec."""
    channels, depth, *plane = window.values.shape
    box = (layers, *(min(length, SIDE) for length in plane))
    room = np.subtract(plane, box[1:]) + 1
    slices = layers * spread(depth // layers, max(int(most * SIDE**2 / room.prod()), 4))
    step = max(int(np.sqrt(len(slices) * room.prod() / most)), 3) | 1
    ys, xs = (np.arange((length - 1) % step // 2, length, step) for length in room)
    z, y, x = (index.ravel() for index in np.meshgrid(slices, ys, xs, indexing="ij"))

    def gathered(array: np.ndarray) -> np.ndarray:
        return np.moveaxis(sliding_window_view(array, box, (1, 2, 3))[:, z, y, x], 1, -1)

    pixels = np.ascontiguousarray(gathered(window.values))
    known: np.ndarray = np.ones(pixels[:, 0].shape, bool)
    if window.known is not None:
        known = np.logical_and.reduce(gathered(window.known), axis=1)
    constant = (np.ptp(pixels[:, 0], axis=(1, 2)) == 0) & known.all(axis=(1, 2))
    lattice = constant.reshape(channels, len(slices), len(ys), len(xs))
    lively = ~dilated(lattice, (-(-SIDE // step),) * 2).reshape(channels, -1)
    centres = [
        start + (stop - start) * (corner + side / 2) / length
        for (start, stop), corner, side, length in zip(place, (y, x), box[1:], plane, strict=True)
    ]
    pixels = _padded(pixels.reshape(-1, *pixels.shape[2:]))
    overlap = max(1.0, 0.6 * box[1] * box[2] / (min(step, box[1]) * min(step, box[2])))
    return _Cut(
        pixels.reshape(channels, layers, SIDE * SIDE, -1),
        _padded(known),
        lively,
        np.array(centres),
        overlap,
    )


def _padded(blocks: np.ndarray) -> np.ndarray:
    """(C, height, width, N) blocks as (C, 64, N), with zeros for what a thin image lacks."""
    if blocks.shape[1:3] != (SIDE, SIDE):
        lacking = [(0, SIDE - length) for length in blocks.shape[1:3]]
        blocks = np.pad(blocks, [(0, 0), *lacking, (0, 0)])
    return blocks.reshape(len(blocks), SIDE * SIDE, -1)


def _ranked_transform(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Coefficients of (64, N) blocks with gaps, on polynomials made orthonormal on what is known.

    A block has as many as it has known pixels, so they are repeated to fill the 64 places: those
    of even rank the places of even frequency, which keeps the two halves independent.
    """
    count = known.sum(axis=0)
    size = max(int(count.max()), _FEWEST_KNOWN)
    first = np.argsort(~known, axis=0, kind="stable")[:size].T
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, SIDE), SIDE - 1)
    # Degrees that a thin image cannot hold go last.
    extent = [index[known.any(axis=1)].max(initial=0) for index in (ROW, COLUMN)]
    absent = (extent[0] < ROW) | (extent[1] < COLUMN)
    degrees = np.lexsort((FREQUENCY, absent))[:size]
    basis = np.kron(powers, powers)[:, degrees]
    system = np.concatenate([basis[first], np.take_along_axis(pixels.T, first, 1)[..., None]], 2)
    system *= (np.arange(size) < count[:, None])[..., None]
    ranked = np.asarray(np.linalg.qr(system, mode="r"))[..., -1]
    coefficients = np.zeros(pixels.shape, np.float32)
    for parity in (0, 1):
        places = _SMOOTH_FIRST[(FREQUENCY[_SMOOTH_FIRST] % 2 == parity)]
        places = places[FREQUENCY[places] > 1]
        # The first three ranks hold the mean and the slope.
        available = np.maximum(count - 2 - parity, 0) // 2
        ranks = 3 + parity + 2 * (np.arange(len(places)) * available[:, None] // len(places))
        coefficients[places] = np.take_along_axis(ranked, ranks, 1).T
    return coefficients
