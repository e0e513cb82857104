"""A bounded sample of small blocks of an image, each split into frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...observation.gaps import near
from ...observation.model import Observation
from ...runtime.filters import Banded

SIDE = 8
_MOST = 4096
_FEWEST_KNOWN = 8
# Row and column of each of a block's 64 coefficients, and their order from smooth to fine.
ROW, COLUMN = np.divmod(np.arange(SIDE * SIDE), SIDE)
FREQUENCY = ROW + COLUMN
_SMOOTH_FIRST = np.argsort(FREQUENCY, kind="stable")


@dataclass(frozen=True, eq=False)
class Blocks:
    """N blocks of C channels. White noise gives every coefficient but the first its variance."""

    pixels: np.ndarray  # (C, 64, N)
    coefficients: np.ndarray  # (C, 64, N)
    means: np.ndarray  # (C, N)
    clipped: np.ndarray  # (C, N): the share of pixels at the channel's lowest or highest value
    usable: np.ndarray  # (C, N): measured, and clear of constant regions
    overlap: float  # how many blocks it takes to hold 64 pixels that no other has
    whole: bool  # the coefficients are cosines; otherwise only their order means anything

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Blocks":
        channels = len(observations[0].values)
        most = max(_MOST * 3 // max(channels, 3), 512) // len(observations)
        cuts = [_cut(observation, most) for observation in observations]
        pixels, known, lively = (np.concatenate([c[i] for c in cuts], axis=-1) for i in range(3))
        count = known.sum(axis=1, dtype=np.int16)
        usable, complete = lively & (count >= _FEWEST_KNOWN), count == SIDE * SIDE
        whole = bool(((usable & complete).sum(axis=1) >= usable.sum(axis=1) / 5).all())
        overlap = max(cut[3] for cut in cuts)
        if whole:
            usable &= complete
            coefficients = _without_slope(cosine_transform(pixels))
        else:
            kept = np.flatnonzero(usable.any(axis=0))
            some = kept[spread(len(kept), max(2048 // channels, 256))]
            pixels, known, usable, count = (a[..., some] for a in (pixels, known, usable, count))
            coefficients = np.stack(list(map(_ranked_transform, pixels, known)))
            overlap = max(1, overlap * len(some) / len(kept)) * SIDE * SIDE / count[usable].mean()
        low = pixels.min(axis=(1, 2), keepdims=True, where=known, initial=np.inf)
        high = pixels.max(axis=(1, 2), keepdims=True, where=known, initial=-np.inf)
        at_limit = (known & ((pixels == low) | (pixels == high))).sum(axis=1, dtype=np.int16)
        count = np.maximum(count, 1)
        means = (pixels * known).sum(axis=1) / count
        return cls(pixels, coefficients, means, at_limit / count, usable, overlap, whole)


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


def _cut(observation: Observation, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Pixels and known (C, 64, N), which blocks lie clear of constant ones, and their overlap."""
    values = observation.values
    known = np.broadcast_to(True, values.shape) if observation.known is None else observation.known
    depth, rows, columns = values.shape[1:]
    height, width = min(rows, SIDE), min(columns, SIDE)
    count = (rows // height) * (columns // width)
    planes = spread(depth, -(-most // count))
    values, known = values[:, planes], known[:, planes]
    # A small image is cut several times, on shifted grids.
    shifts = [(0, 0), (4, 4), (0, 4), (4, 0), (2, 2), (6, 6), (2, 6), (6, 2)]
    shifts = shifts[: max(1, most // (2 * count * len(planes)))]
    grids = sorted({(min(y, rows - height), min(x, columns - width)) for y, x in shifts})
    parts = []
    for y, x in grids:
        pixels, seen = (tiled(a[..., y:, x:], height, width) for a in (values, known))
        constant = (pixels.min(axis=1) == pixels.max(axis=1)) & seen.all(axis=1)
        lively = ~near(constant[:, :, None], 1).reshape(len(values), -1)
        some = spread(lively.shape[1], most) if lively.shape[1] > most else slice(None)
        pixels, seen = (a.reshape(len(a), height, width, -1)[..., some] for a in (pixels, seen))
        parts.append((_padded(pixels), _padded(seen), lively[:, some]))
    pixels, seen, lively = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return pixels, seen, lively, max(1.0, 0.6 * len(grids))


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
