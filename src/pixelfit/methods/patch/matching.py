"""Find, for each reference patch, the most similar patches around it."""

import numpy as np

from ...runtime.compile import helper, inline, kernel
from ...runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    if_less,
    load,
    load_one,
    minimum,
    padded,
    splat,
    store,
    store_up_to,
    tagged,
)
from .canvas import Canvas, Shape

# Fills the canvas around the pixels, so that a patch that overhangs them is never similar.
OUTSIDE = 1e15
_ROWS = 8
_FAR = 3e38


def find_matches(
    canvas: Canvas, image: np.ndarray, corners: np.ndarray, patch: Shape, search: Shape, count: int
) -> np.ndarray:
    """Flat offsets of the `count` best patches for each (z, y, x) corner, the reference first.

    `search` counts the candidates along each axis, in eights along Y and sixteens along X.
    """
    last = np.subtract(canvas.extent, patch)
    window = np.array([min(search[0], last[0] + 1), *search[1:]])
    count = min(count, int(np.minimum(window, last + 1).prod()))
    columns = canvas.offsets(len(image), patch)[:, :, 0].ravel()
    places = canvas.offsets(1, tuple(window)).ravel()
    matches = np.empty((len(corners), count), np.int32)
    scratch = aligned_zeros(4, padded(max(len(places), 2 * count)) + 4 * LANES)
    _match(image, canvas.steps, corners, last, window, columns, patch[1], places, scratch, matches)
    return matches


@kernel
def _match(
    image: np.ndarray,
    steps: np.ndarray,
    corners: np.ndarray,
    last: np.ndarray,
    window: np.ndarray,
    columns: np.ndarray,
    height: int,
    places: np.ndarray,
    scratch: np.ndarray,
    matches: np.ndarray,
) -> None:
    keys, shortlist, ranks = scratch[0], scratch[1], scratch[2]
    key_bits, shortlist_bits = keys.view(np.int32), shortlist.view(np.int32)
    count, mask = matches.shape[1], 1
    while mask < len(places):
        mask = 2 * mask + 1
    for group in range(len(corners)):
        reference = origin = own = 0
        for axis in range(3):
            at = corners[group, axis]
            # At the border the window slides inwards, and so keeps all its candidates.
            start = max(min(at - window[axis] // 2, last[axis] + 1 - window[axis]), 0)
            reference += at * steps[axis + 1]
            origin += start * steps[axis + 1]
            own = own * window[axis] + at - start
        for row in range(0, window[0] * window[1], _ROWS):
            for x in range(0, window[2], LANES):
                first = row * window[2] + x
                sums = _distances(
                    image, reference, origin + places[first], columns, height, steps[2]
                )
                for i in range(_ROWS):
                    at = first + i * window[2]
                    store(keys, at, tagged(sums[i], at, mask))
        key_bits[own] = (mask + 1) * 2048 + own  # below every distance
        limit = _bound(keys, len(places), count, shortlist, ranks)
        found = 0
        for at in range(0, len(places), LANES):
            found += store_up_to(shortlist, found, load(keys, at), limit)
        _rank(shortlist, found, ranks)
        for i in range(found):
            key_bits[int(ranks[i])] = shortlist_bits[i]
        for i in range(count):
            matches[group, i] = origin + places[key_bits[i] & mask]


@inline
def _distances(
    image: np.ndarray, reference: int, candidate: int, columns: np.ndarray, height: int, step: int
) -> tuple[Vector, ...]:
    """Squared distances to 8 rows of 16 candidates. Each vector loaded serves all eight rows."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(1e-12)
    for column in columns:
        at, own = candidate + column, reference + column
        v0, v1, v2 = load(image, at), load(image, at + step), load(image, at + 2 * step)
        v3, v4 = load(image, at + 3 * step), load(image, at + 4 * step)
        v5, v6 = load(image, at + 5 * step), load(image, at + 6 * step)
        for y in range(height):
            v7, pixel = load(image, at + (y + 7) * step), load_one(image, own + y * step)
            s0, s1 = _add_square(s0, v0 - pixel), _add_square(s1, v1 - pixel)
            s2, s3 = _add_square(s2, v2 - pixel), _add_square(s3, v3 - pixel)
            s4, s5 = _add_square(s4, v4 - pixel), _add_square(s5, v5 - pixel)
            s6, s7 = _add_square(s6, v6 - pixel), _add_square(s7, v7 - pixel)
            v0, v1, v2, v3, v4, v5, v6 = v1, v2, v3, v4, v5, v6, v7
    return s0, s1, s2, s3, s4, s5, s6, s7


@inline
def _add_square(total: Vector, difference: Vector) -> Vector:
    return total + difference * difference


@helper
def _bound(keys: np.ndarray, size: int, count: int, minima: np.ndarray, ranks: np.ndarray) -> float:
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
