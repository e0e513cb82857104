"""From arrays on disk, which can be sliced, to Dask arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log2, prod
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np

from ...runtime.tiles import Region, sides_for
from ..registry import blaming
from ..values import native

# Copies an array to the job's folder, and gives one that reads it from there in any chunks.
Restage = Callable[[da.Array], Any]
BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Mapped:
    """A contiguous array in a file, mapped anew for each block so that no page stays in memory."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    order: Any = "C"

    def __getitem__(self, region: Region) -> np.ndarray:
        return np.array(
            np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)[region]
        )


@dataclass(frozen=True)
class _Decoded:
    """An array that gives native numbers, and names its file when it fails."""

    array: Any
    path: Path
    kind: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        stored = np.dtype(self.array.dtype)
        return np.dtype(np.uint8) if stored.kind == "b" else stored.newbyteorder("=")

    def __getitem__(self, region: Region) -> np.ndarray:
        with blaming(self.path, self.kind):
            return native(self.array[region]).astype(self.dtype, copy=False)


def lazy_pixels(array: Any, axes: str, path: Path, kind: str, restage: Restage) -> da.Array:
    """The array in chunks that suit the tasks. `array.chunks`, if any, is what it decodes at once.

    Wide strips and whole planes would be decoded again for every chunk, so they are copied first.
    """
    decoded, sides = _Decoded(array, path, kind), block_sides(array.shape, axes)
    units = [
        min(unit, n) for unit, n in zip(getattr(array, "chunks", sides), array.shape, strict=True)
    ]
    if prod(max(unit / side, 1) for unit, side in zip(units, sides, strict=True)) <= 2:
        return chunked(decoded, [max(s // u, 1) * u for u, s in zip(units, sides, strict=True)])
    for axis in reversed(range(len(units))):
        units[axis] = min(units[axis] * max(4 * BLOCK_VALUES // prod(units), 1), array.shape[axis])
    return chunked(restage(chunked(decoded, units)), sides)


def loader(path: Path, kind: str, restage: Restage) -> Callable[[Any, str | None], Any]:
    """Loads a dataset's variables: fields and whatever else is large lazily, the rest at once."""

    def load(array: Any, axes: str | None) -> Any:
        if axes is not None:
            return lazy_pixels(array, axes, path, kind, restage)
        if (
            prod(array.shape) <= BLOCK_VALUES
            or len(array.shape) < 2
            or array.dtype.kind not in "iuf"
        ):
            return np.asarray(array[...])
        sides = block_sides(array.shape, "YX".rjust(len(array.shape), "_"))
        return chunked(_Decoded(array, path, kind), sides)

    return load


def chunked(array: Any, chunks: Sequence[Any]) -> da.Array:
    like = (np.ma if np.ma.isMaskedArray(array) else np).empty((0,) * array.ndim, array.dtype)
    name = f"read-{uuid4().hex}"
    return da.from_array(array, tuple(chunks), name, fancy=False, meta=like, inline_array=True)


def block_sides(shape: Sequence[int], axes: str) -> tuple[int, ...]:
    """Powers of two along Y, X and the innermost stack; every channel; 1 along other stacks."""
    sides = [n if axis in "CS" else 1 for axis, n in zip(axes, shape, strict=True)]
    stacks = [i for i, axis in enumerate(axes) if axis not in "CSYX" and shape[i] > 1]
    spatial = [*stacks[-1:], axes.index("Y"), axes.index("X")]
    lengths = sides_for([shape[i] for i in spatial], max(BLOCK_VALUES / prod(sides), 64**2))
    for i, length in zip(spatial, lengths, strict=True):
        sides[i] = length if length == shape[i] else min(2 ** round(log2(length)), shape[i])
    return tuple(sides)
