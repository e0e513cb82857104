"""Find, for each reference patch, the most similar patches around it."""

from functools import lru_cache

import numpy as np

from ...runtime.checks import check_indices, check_shape
from ...runtime.compile import helper, inline, kernel
from ...runtime.shuffles import store_up_to
from ...runtime.simd import (
    LANES,
    SUMS,
    Stack,
    add_sliding_squares,
    aligned_zeros,
    if_less,
    load,
    load_one,
    minimum,
    padded,
    spaced,
    splat,
    stacked,
    store,
    tagged,
)
from .canvas import Canvas, Shape
from .windows import Windows

# Fills the canvas around the pixels, so that a patch that overhangs them is never similar.
OUTSIDE = 1e15
_FAR = 3e38
_NEAREST = 1 << 24  # the bits of a float below every distance


def find_matches(
    canvas: Canvas,
    image: np.ndarray,
    patch: Shape,
    windows: Windows,
    emphasis: np.ndarray | None = None,
) -> np.ndarray:
    """Flat offsets of the best patches in each window, the reference first if it lies there.

    Differences are multiplied by `emphasis`, a canvas that is read at the reference's pixels.
    """
    pieces = _pieces(canvas, len(image), patch)
    places = canvas.offsets(1, (1, *windows.sides))[0, 0]
    matches = np.empty((len(windows.references), windows.wanted), np.int32)
    size = max(windows.origins.shape[1] * places.size, 2 * windows.wanted)
    scratch = aligned_zeros(3, padded(size) + 4 * LANES)
    check_shape(image, None, *canvas.shape)
    if emphasis is not None:
        check_shape(emphasis, *image.shape)
    room = image.size - canvas.offsets(len(image), patch)[-1, -1, -1, -1]
    check_indices(windows.references, room)
    check_indices(windows.origins, room - places[-1, -1])
    _match(image, emphasis, *windows[:3], places, pieces, scratch, matches)
    return matches


@lru_cache(maxsize=64)
def _pieces(canvas: Canvas, channels: int, patch: Shape) -> tuple[np.ndarray, ...]:
    """A patch's columns cut into threes, twos and single pixels: the offsets of their tops."""
    offsets, height = canvas.offsets(channels, patch), patch[1]
    twos = -height % 3 if height > 1 else 0
    split = (height - 2 * twos) // 3 * 3
    tops = slice(0, split, 3), slice(split, split + 2 * twos, 2), slice(split + 2 * twos, height)
    return tuple(offsets[:, :, each].flatten() for each in tops)


@kernel
def _match(
    image: np.ndarray,
    emphasis: np.ndarray | None,
    references: np.ndarray,
    origins: np.ndarray,
    own: np.ndarray,
    places: np.ndarray,
    pieces: tuple[np.ndarray, ...],
    scratch: np.ndarray,
    matches: np.ndarray,
) -> None:
    keys, shortlist, ranks = scratch[0], scratch[1], scratch[2]
    key_bits, shortlist_bits = keys.view(np.int32), shortlist.view(np.int32)
    rows, width, flat_places = places.shape[0], places.shape[1], places.ravel()
    size, count, mask = origins.shape[1] * places.size, matches.shape[1], 1
    while mask < size:
        mask = 2 * mask + 1
    for group in range(len(references)):
        for level in range(origins.shape[1]):
            for y in range(0, rows, SUMS):
                for x in range(0, width, LANES):
                    pair = references[group], origins[group, level] + places[y, x]
                    sums = _distances(image, emphasis, *pair, pieces)
                    numbers = spaced((level * rows + y) * width + x, width, SUMS)
                    store(keys, numbers, tagged(sums, numbers, mask))
        if own[group] >= 0:
            key_bits[own[group]] = _NEAREST | own[group]
        limit = _bound(keys, size, count, shortlist, ranks)
        found = 0
        for at in range(0, size, LANES):
            found += store_up_to(shortlist, found, load(keys, at), limit)
        _rank(shortlist, found, ranks)
        for i in range(found):
            key_bits[int(ranks[i])] = shortlist_bits[i]
        for i in range(count):
            plane, place = divmod(np.uint32(key_bits[i] & mask), np.uint32(places.size))
            matches[group, i] = origins[group, plane] + flat_places[place]


@inline
def _distances(
    image: np.ndarray,
    emphasis: np.ndarray | None,
    reference: int,
    candidate: int,
    pieces: tuple[np.ndarray, ...],
) -> Stack:
    """Squared distances to `SUMS` rows of 16 candidates."""
    step, sums = image.shape[3], stacked(1e-12, SUMS)
    # Pixels above each other are compared with nearly the same rows, which are loaded only once.
    for at in pieces[0]:
        sums = _add_piece(sums, image, emphasis, spaced(reference + at, step, 3), candidate + at)
    for at in pieces[1]:
        sums = _add_piece(sums, image, emphasis, spaced(reference + at, step, 2), candidate + at)
    for at in pieces[2]:
        sums = _add_piece(sums, image, emphasis, spaced(reference + at, step, 1), candidate + at)
    return sums


@inline
def _add_piece(
    sums: Stack, image: np.ndarray, emphasis: np.ndarray | None, own: tuple[int, ...], other: int
) -> Stack:
    pixels = load_one(image, own)
    weights = stacked(1.0, len(own)) if emphasis is None else load_one(emphasis, own)
    return add_sliding_squares(sums, image, other, image.shape[3], weights, weights * pixels)


@helper
def _bound(
    keys: np.ndarray, size: int, count: int, minima: np.ndarray, ranks: np.ndarray
) -> np.float32:
    """A limit that at least `count` keys, and not many more, stay within.

    It is the count-th smallest of the minima of twice as many buckets. Stepping by 17 deals the
    candidates along an edge, which are all good, into different buckets.
    """
    vectors = (2 * count + LANES - 1) // LANES
    if vectors * (LANES + 1) > size:
        return np.float32(_FAR)
    for bucket in range(vectors):
        least = splat(_FAR)
        for at in range(bucket * (LANES + 1), size - LANES + 1, vectors * (LANES + 1)):
            least = minimum(least, load(keys, at))
        store(minima, bucket * LANES, least)
    _rank(minima, vectors * LANES, ranks)
    limit = np.float32(0)
    for i in range(vectors * LANES):
        limit += minima[i] if ranks[i] == count - 1 else np.float32(0)
    return limit


@helper
def _rank(keys: np.ndarray, size: int, ranks: np.ndarray) -> None:
    """How many of the distinct keys lie below each: a sort without branches."""
    for at in range(0, size, 2 * LANES):
        low, high = load(keys, at), load(keys, at + LANES)
        below_low = below_high = splat(0.0)
        for other in range(size):
            key = load_one(keys, other)
            below_low += if_less(key, low, 1.0, 0.0)
            below_high += if_less(key, high, 1.0, 0.0)
        store(ranks, at, below_low)
        store(ranks, at + LANES, below_high)
