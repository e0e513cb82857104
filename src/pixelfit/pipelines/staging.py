"""A streamed job's passes: each runs on the threads or the cluster, and shows its progress."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from math import prod
from pathlib import Path
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from ..execution.chunks import Chunks
from ..execution.graphs import each_chunk, finished
from ..execution.schedulers import Runner, compute_chunks
from ..formats.stream.blocks import chunked
from ..formats.stream.pieces import Pieces
from ..runtime.grids import Grid, Index, intervals
from ..runtime.progress import meter
from ..runtime.tiles import Region

Item = TypeVar("Item")


class Staging(Chunks):
    """Computes at once what all chunks share, so that the rest can be computed bit by bit.

    Passes come in the same order in every run, so a resumed one finds their files by number.
    """

    def __init__(self, runner: Runner, folder: Path) -> None:
        self._runner, self._folder, self._numbers = runner, folder, count()

    def save(self, label: str, arrays: Sequence[da.Array]) -> list[Pieces]:
        """Compute arrays of one shape together, apart from the chunks that an earlier run did."""
        chunks = arrays[0].chunks
        saved = [
            Pieces.create(self._folder / f"{label}-{next(self._numbers)}", chunks, array.dtype)
            for array in arrays
        ]
        grid, blocks = list(map(intervals, chunks)), (array.rechunk(chunks) for array in arrays)
        missing = set().union(*(pieces.missing() for pieces in saved))
        self._run(label, each_chunk("save", partial(_put, saved), grid, *blocks), missing)
        return saved

    def restage(self, array: da.Array) -> Pieces:
        return self.save("unpacking", [array])[0]

    def once(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        return finished(self._runner.value(super().once(function, *arguments)))

    def kept(self, array: da.Array) -> da.Array:
        return chunked(self.save("preparing", [array])[0], array.chunks)

    def in_parallel(self, function: Callable[[Region], None], grid: Grid) -> None:
        calls = each_chunk("write", function, grid)
        self._run("writing", calls, set(np.ndindex(calls.numblocks)))

    def in_order(self, items: Iterable[Item], count: int) -> Iterator[Item]:
        with meter("writing", 0, count) as advance:
            for item in items:
                yield item
                advance()

    def _run(self, label: str, calls: da.Array, wanted: set[Index]) -> None:
        total = prod(calls.numblocks)
        with meter(label, total - len(wanted), total) as advance:
            compute_chunks(self._runner, calls, wanted, advance)


def _put(saved: list[Pieces], region: Region, *blocks: np.ndarray) -> None:
    for pieces, block in zip(saved, blocks, strict=True):
        pieces.put(region, block)
