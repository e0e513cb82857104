"""Find, for each reference patch, the most similar patches around it."""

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
GUESSED = 0.3  # how much a guessed pixel counts, which would else confirm the guess
_FAR = 3e38
_NEAREST = 1 << 24  # the bits of a float below every distance


def with_muted(image: np.ndarray) -> np.ndarray:
    """The channels, and then the same again as much fainter as a guessed pixel counts."""
    gains = np.array([1, GUESSED], np.float32)[:, None]
    return (gains * image.ravel()).reshape(-1, *image.shape[1:])


def find_matches(
    canvas: Canvas,
    image: np.ndarray,
    patch: Shape,
    windows: Windows,
    guessed: np.ndarray | None = None,
) -> np.ndarray:
    """Flat offsets of the best patches in each window, the reference first if it lies there.

    Differences count for less at the pixels of the reference that are `guessed`, a boolean canvas.
    The image must then come from `with_muted`.
    """
    channels = len(image) if guessed is None else len(guessed)
    check_shape(image, channels if guessed is None else 2 * channels, *canvas.shape)
    if guessed is not None:
        check_shape(guessed, channels, *canvas.shape)
    pixels, places = canvas.offsets(channels, patch), canvas.offsets(1, (1, *windows.sides))[0, 0]
    room = channels * canvas.steps[0] - pixels[-1, -1, -1, -1]
    check_indices(windows.references, room)
    check_indices(windows.origins, room - places[-1, -1])
    matches = np.empty((len(windows.references), windows.wanted), np.int32)
    size = max(windows.origins.shape[1] * places.size, 2 * windows.wanted)
    scratch = aligned_zeros(3, padded(size) + 4 * LANES), np.empty((3, pixels.size), np.int64)
    flags = np.zeros(0, bool) if guessed is None else guessed.ravel()
    _match(
        image, flags, *windows[:3], places, pixels[:, :, 0].flatten(), patch[1], *scratch, matches
    )
    return matches


@kernel
def _match(
    image: np.ndarray,
    guessed: np.ndarray,
    references: np.ndarray,
    origins: np.ndarray,
    own: np.ndarray,
    places: np.ndarray,
    columns: np.ndarray,
    height: int,
    scratch: np.ndarray,
    pieces: np.ndarray,
    matches: np.ndarray,
) -> None:
    keys, shortlist, ranks = scratch[0], scratch[1], scratch[2]
    key_bits, shortlist_bits = keys.view(np.int32), shortlist.view(np.int32)
    rows, width, flat_places = places.shape[0], places.shape[1], places.ravel()
    size, count, mask = origins.shape[1] * places.size, matches.shape[1], 1
    while mask < size:
        mask = 2 * mask + 1
    counts = 0, 0, 0
    for group in range(len(references)):
        if group == 0 or len(guessed):
            counts = _cut(guessed, references[group], columns, height, image.shape[3], pieces)
        for level in range(origins.shape[1]):
            for y in range(0, rows, SUMS):
                for x in range(0, width, LANES):
                    pair = references[group], origins[group, level] + places[y, x]
                    sums = _distances(image, *pair, pieces, counts)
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


@helper
def _cut(
    guessed: np.ndarray,
    reference: int,
    columns: np.ndarray,
    height: int,
    step: int,
    pieces: np.ndarray,
) -> tuple[int, int, int]:
    """Cut a patch's columns into pieces of 1, 2 or 3 pixels that are all guessed or all known.

    Each row of `pieces` gets the offsets of those of one length, which are counted.
    """
    ones = twos = threes = 0
    for column in range(len(columns)):
        y = 0
        while y < height:
            at, length = columns[column] + y * step, min(height - y, 3)
            if len(guessed):
                top = np.uint64(reference + at)
                second = guessed[top + np.uint64(step * (length > 1))] == guessed[top]
                third = guessed[top + np.uint64(step * (length - 1))] == guessed[top]
                length = min(1 + second + (second & third), length)
                at += len(guessed) * guessed[top]
            pieces[0, ones] = pieces[1, twos] = pieces[2, threes] = at
            ones, twos, threes = ones + (length == 1), twos + (length == 2), threes + (length == 3)
            y += length
    return ones, twos, threes


@inline
def _distances(
    image: np.ndarray, reference: int, candidate: int, pieces: np.ndarray, counts: tuple[int, ...]
) -> Stack:
    """Squared distances to `SUMS` rows of 16 candidates.

    The pixels of a piece are compared with nearly the same rows, which are loaded only once.
    """
    step, sums = image.shape[3], stacked(1e-12, SUMS)
    for i in range(counts[2]):
        three = load_one(image, spaced(reference + pieces[2, i], step, 3))
        sums = add_sliding_squares(sums, image, candidate + pieces[2, i], step, three)
    for i in range(counts[1]):
        pair = load_one(image, spaced(reference + pieces[1, i], step, 2))
        sums = add_sliding_squares(sums, image, candidate + pieces[1, i], step, pair)
    for i in range(counts[0]):
        single = load_one(image, spaced(reference + pieces[0, i], step, 1))
        sums = add_sliding_squares(sums, image, candidate + pieces[0, i], step, single)
    return sums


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
