"""A finished result on disk, on its way into a format."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from ...runtime.grids import Grid
from ...runtime.tiles import Region
from ..raster import Move, Raster
from .pieces import Pieces

Item = TypeVar("Item")
RUN_BYTES = 2**23  # how much a writer holds at a time


class Work(Protocol):
    """The two ways in which a writer goes through its blocks, both with progress."""

    def in_order(self, items: Iterable[Item], count: int) -> Iterator[Item]: ...

    def in_parallel(self, function: Callable[[Region], None], grid: Grid) -> None: ...


@dataclass(frozen=True, eq=False)
class Arranged:
    """Pieces whose axes are `axes`, seen in another `order`."""

    pieces: Pieces
    axes: str
    order: str

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = dict(zip(self.axes, self.pieces.shape, strict=True))
        return tuple(sizes.get(axis, 1) for axis in self.order)

    @property
    def dtype(self) -> np.dtype:
        return self.pieces.dtype

    def __getitem__(self, region: Region) -> np.ndarray:
        parts = dict(zip(self.order, region, strict=True))
        block = self.pieces[tuple(parts.get(axis, slice(None)) for axis in self.axes)]
        return Raster(block, self.axes).arranged(self.order)


@dataclass(frozen=True, eq=False)
class Result:
    header: Raster  # its pixels serve for their shape and dtype alone
    moves: Mapping[str, Move]  # from the input's grid to this one
    pieces: Pieces  # with nodata in the gaps

    def arranged(self, order: str) -> Arranged:
        return Arranged(self.pieces, self.header.axes, order)


def write_contiguous(path: Path, offset: int, blocks: Iterable[np.ndarray]) -> None:
    """Put blocks into an existing file, one after the other."""
    with path.open("rb+") as file:
        file.seek(offset)
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
