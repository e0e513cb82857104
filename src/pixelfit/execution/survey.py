"""The bounded sample of an input from which everything global is estimated."""

from collections.abc import Iterator
from itertools import chain, count, islice, zip_longest
from math import gcd, prod

import numpy as np

from ..runtime.grids import overlapping
from ..runtime.tiles import Region, sides_for
from .executor import Executor
from .source import Source

WINDOWS = 6
_WHOLE = 640 * 640
_WINDOW = 256 * 256
# After so many windows, too few of them informative, one pass over the input finds the data.
_BLIND_TRIES = 8 * WINDOWS
_EMPTY, _FLAT, _VARIED = range(3)


def survey(executor: Executor, *sources: Source) -> list[Source]:
    """A few windows that are neither all gap nor flat; failing that, the best there is.

    Several sources, such as the bursts of a video, take turns.
    """
    chosen: list[Source] = []
    best: tuple[int, Source] | None = None
    for window in _fetched(executor, sources):
        content = _content(window.region, window)
        best = (content, window) if best is None or content > best[0] else best
        chosen += [window] * (content == _VARIED)
        if len(chosen) == WINDOWS or sum(prod(each.extent) for each in chosen) >= _WHOLE:
            break
    assert best is not None
    return chosen or [best[1]]


def _fetched(executor: Executor, sources: tuple[Source, ...]) -> Iterator[Source]:
    each = [map(s.crop, _promising(executor, s, turn)) for turn, s in enumerate(sources)]
    windows = filter(None, chain.from_iterable(zip_longest(*each[::2], *each[1::2])))
    while batch := list(islice(windows, WINDOWS)):
        yield from executor.fetch(*batch)


def _candidates(extent: tuple[int, ...], turn: int) -> Iterator[Region]:
    """Regions that cover the input, ordered so that any first few are spread all over it."""
    volume = _WHOLE if np.prod(extent[1:]) <= _WHOLE else _WINDOW
    # Deep windows would be too narrow to show a volume's texture.
    depth = min(extent[1], 16 if volume == _WHOLE else 8)
    sides = (1, depth, *sides_for(extent[2:], volume / min(depth, 4)))
    counts = [-(-length // side) for length, side in zip(extent, sides, strict=True)]
    total = prod(counts)
    step = next(s for s in count(round(0.618034 * total)) if gcd(s, total) == 1)
    for number in range(turn, turn + total):
        place = map(int, np.unravel_index((int(0.45 * total) + number * step) % total, counts))
        cuts = zip(extent, place, counts, strict=True)
        yield tuple(slice(length * i // k, length * (i + 1) // k) for length, i, k in cuts)


def _promising(executor: Executor, source: Source, turn: int) -> Iterator[Region]:
    candidates = _candidates(source.extent, turn)
    yield from islice(candidates, _BLIND_TRIES)
    if (following := next(candidates, None)) is None:
        return
    grid = executor.grid(source)
    found = executor.each(_content, grid, executor.windows(source, grid))
    content = executor.fetch(executor.once(np.array, found))[0].reshape(list(map(len, grid)))
    if (best := content.max()) == _EMPTY:
        return
    edges = [[0, *(part.stop for part in parts)] for parts in grid]
    holding = (
        window
        for window in chain([following], candidates)
        if (content[np.ix_(*map(overlapping, edges, window))] == best).any()
    )
    # Flat data need no more than a window with a known pixel.
    yield from holding if best == _VARIED else islice(holding, _BLIND_TRIES)


def _content(_region: Region, block: Source) -> int:
    values = np.ma.getdata(block.pixels)[block.known()]
    return _EMPTY if not values.size else _FLAT if values.min() == values.max() else _VARIED
