"""The sample of a lazy input: the windows that it would give in memory, reading few chunks."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import dask
import numpy as np

from ..runtime.grids import overlapping
from ..runtime.tiles import Region
from .chunk_graph import each_chunk, once
from .chunk_plan import parts_of, plain_grid, source_windows
from .source import Source
from .survey import WINDOWS, candidate_windows, informative

Compute = Callable[..., tuple]

# After so many windows, too few of them informative, one pass over all chunks finds the data.
_BLIND_TRIES = 8 * WINDOWS
_EMPTY, _FLAT, _VARIED = range(3)


def computed_samples(source: Source, compute: Compute = dask.compute) -> list[Source]:
    def fetched() -> Iterator[Source]:
        regions = _promising_windows(source, compute)
        while batch := [parts_of(source.crop(region)) for region in islice(regions, WINDOWS)]:
            yield from (Source(*parts) for parts in compute(*batch))

    return informative(fetched())


def samples_within_task(source: Source) -> list[Source]:
    """`computed_samples` for a task: which chunks it reads depends on what it finds in them."""
    if not _on_worker():
        return computed_samples(source, partial(dask.compute, scheduler="sync"))
    with sys.modules["distributed"].worker_client() as client:
        # Optimised here, so that only the sampled part of the graph travels.
        return computed_samples(
            source, lambda *lazy: dask.compute(*dask.optimize(*lazy), scheduler=client)
        )


def _on_worker() -> bool:
    try:
        sys.modules["distributed"].get_worker()
    except (KeyError, ValueError):
        return False
    return True


def _promising_windows(source: Source, compute: Compute) -> Iterator[Region]:
    candidates = iter(candidate_windows(source.extent))
    yield from islice(candidates, _BLIND_TRIES)
    if (following := next(candidates, None)) is None:
        return
    edges, content = _scan(source, compute)
    if (best := content.max()) == _EMPTY:
        return
    holding = (
        window
        for window in chain([following], candidates)
        if (content[np.ix_(*map(overlapping, edges, window))] == best).any()
    )
    # Flat data need no more than a window with a known pixel.
    yield from holding if best == _VARIED else islice(holding, _BLIND_TRIES)


def _scan(source: Source, compute: Compute) -> tuple[list[list[int]], np.ndarray]:
    """The edges of the chunks along B, Z, Y and X, and what each chunk holds."""
    grid = plain_grid(source)
    found = each_chunk("content", _content, grid, *source_windows(source, grid, None))
    (content,) = compute(once("scan", np.array, found))
    edges = [[0, *(part.stop for part in parts)] for parts in (grid[0], *grid[2:])]
    return edges, content.reshape([len(stops) - 1 for stops in edges])


def _content(_region: Region, *parts: Any) -> int:
    chunk = Source(*parts)
    values = np.ma.getdata(chunk.pixels)[chunk.known()]
    return _EMPTY if not values.size else _FLAT if values.min() == values.max() else _VARIED
