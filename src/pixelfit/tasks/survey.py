"""The bounded sample of an input from which everything global is estimated."""

from collections.abc import Iterable, Iterator
from itertools import count
from math import gcd, prod

import numpy as np

from ..runtime.tiles import Region, sides_for
from .source import Source

WINDOWS = 6
_WHOLE = 640 * 640
_WINDOW = 256 * 256


def candidate_windows(extent: tuple[int, ...]) -> Iterator[Region]:
    """Regions that cover the input, ordered so that any first few are spread all over it."""
    volume = _WHOLE if np.prod(extent[1:]) <= _WHOLE else _WINDOW
    # Deep windows would be too narrow to show a volume's texture.
    depth = min(extent[1], 16 if volume == _WHOLE else 8)
    sides = (1, depth, *sides_for(extent[2:], volume / min(depth, 4)))
    counts = [-(-length // side) for length, side in zip(extent, sides, strict=True)]
    total = prod(counts)
    step = next(s for s in count(round(0.618034 * total)) if gcd(s, total) == 1)
    for number in range(total):
        place = map(int, np.unravel_index((int(0.45 * total) + number * step) % total, counts))
        cuts = zip(extent, place, counts, strict=True)
        yield tuple(slice(length * i // k, length * (i + 1) // k) for length, i, k in cuts)


def informative(windows: Iterable[Source]) -> list[Source]:
    """The first few windows that are neither all gap nor flat; failing that, the best there is."""
    chosen: list[Source] = []
    fallback, pixels = None, 0
    for window in windows:
        known = window.known()
        values = np.ma.getdata(window.pixels)[known]
        if fallback is None or (values.size and not fallback.known().any()):
            fallback = window
        if values.size and values.min() < values.max():
            chosen.append(window)
            pixels += known[0, 0].size
        if len(chosen) == WINDOWS or pixels >= _WHOLE:
            break
    assert fallback is not None
    return chosen or [fallback]
