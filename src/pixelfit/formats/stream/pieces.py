"""An array on disk as one file a chunk, which any process may add to or be killed adding to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np

from ...runtime.grids import Index, edges_of, shape_of, shares
from ...runtime.tiles import Region


@dataclass(frozen=True, eq=False)
class Pieces:
    """A piece is whole if its file exists, so the folder is also the record of what is done."""

    folder: Path
    edges: list[list[int]]
    dtype: np.dtype

    @classmethod
    def create(cls, folder: Path, chunks: Sequence[Sequence[int]], dtype: np.dtype) -> "Pieces":
        folder.mkdir(exist_ok=True)
        return cls(folder, [edges_of(lengths) for lengths in chunks], dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(cuts[-1] for cuts in self.edges)

    @property
    def ndim(self) -> int:
        return len(self.edges)

    def missing(self) -> set[Index]:
        present = {path.name for path in self.folder.iterdir()}
        indices = np.ndindex(*(len(cuts) - 1 for cuts in self.edges))
        return {index for index in indices if self._name(index) not in present}

    def put(self, region: Region, block: np.ndarray) -> None:
        ((index, _, _),) = shares(self.edges, region)
        bits = np.ascontiguousarray(block).view(f"u{min(block.dtype.itemsize, 8)}")
        flat = bits.min() == bits.max()  # the empty parts of a mosaic take no room
        draft = self.folder / f"{uuid4().hex}.part"
        with draft.open("wb") as file:
            np.save(file, block.flat[0] if flat else block)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / self._name(index))

    def __getitem__(self, region: Region) -> np.ndarray:
        region = bounded(region, self.shape)
        block = np.empty(shape_of(region), self.dtype)
        for index, part, place in shares(self.edges, region):
            piece = np.load(self.folder / self._name(index), mmap_mode="r")
            block[place] = piece[part] if piece.ndim else piece
        return block

    def _name(self, index: Index) -> str:
        return "-".join(map(str, index)) + ".npy"


def bounded(region: Region, shape: Sequence[int]) -> Region:
    return tuple(slice(*part.indices(n)[:2]) for part, n in zip(region, shape, strict=True))
