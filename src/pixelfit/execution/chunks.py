"""The executor for Dask arrays: chunks, in a graph that is computed later."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from ..runtime.grids import Grid, intervals, regular_grid
from ..runtime.progress import Progress
from ..runtime.tiles import Region
from . import graphs
from .source import Source

# The most output values that one task makes, unless margins would then dominate.
CHUNK_VALUES = 2**21


@dataclass
class Chunks:
    inside_task: bool = False

    def grid(self, source: Source, reach: Sequence[int] = (0, 0, 0, 0), growth: float = 1) -> Grid:
        """The input's own chunks, where those are long beside the margins and not too large."""
        chunks = next(part for part in source.parts if isinstance(part, da.Array)).chunks[2:]
        shortest = [max(4 * m, floor) for m, floor in zip(reach[1:], (1, 32, 32), strict=True)]
        sides = [
            min(max(own) * -(-least // max(own)), sum(own))
            for own, least in zip(chunks, shortest, strict=True)
        ]
        while prod(sides) * source.pixels.shape[1] * growth > CHUNK_VALUES:
            axis = max(range(3), key=lambda axis: sides[axis] / shortest[axis])
            if sides[axis] < 2 * shortest[axis]:
                break
            sides[axis] = -(-sides[axis] // 2)
        grid = regular_grid(source.extent, (1, *sides))
        for axis, (side, own) in enumerate(zip(sides, chunks, strict=True), 1):
            if side == max(own):
                grid[axis] = intervals(filter(None, own))
        return grid

    def windows(self, source: Source, grid: Grid, after: Any = None) -> da.Array:
        wide = _with_channels(grid, source.pixels.shape[1])
        parts = (None if p is None else graphs.windows(p, wide, after) for p in source.parts)
        return self.each(Source.at, grid, *parts)

    def each(self, function: Callable[..., Any], grid: Grid, *arguments: Any) -> da.Array:
        return graphs.each_chunk(
            _label(function), _call, _with_channels(grid), function, *arguments
        )

    def once(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        return graphs.once(_label(function), function, *arguments)

    def assemble(
        self, parts: da.Array, grid: Grid, like: Sequence[Any], progress: Progress | None = None
    ) -> list[da.Array]:
        return [
            graphs.each_chunk(
                "take", _take, _with_channels(grid, a.shape[1]), parts, number, like=a
            )
            for number, a in enumerate(like)
        ]

    def kept(self, array: da.Array) -> da.Array:
        return array

    def fetch(self, *values: Any) -> tuple:
        if not self.inside_task:
            return dask.compute(*values)
        try:
            sys.modules["distributed"].get_worker()
        except (KeyError, ValueError):
            return dask.compute(*values, scheduler="sync")
        with sys.modules["distributed"].worker_client() as client:
            # Optimised here, so that only the sampled part of the graph travels.
            return dask.compute(*dask.optimize(*values), scheduler=client)

    def nested(self) -> "Chunks":
        return Chunks(inside_task=True)


def _with_channels(grid: Grid, channels: int = 1) -> Grid:
    return [grid[0], [slice(0, channels)], *grid[1:]]


def _label(function: Any) -> str:
    return getattr(function, "func", function).__name__.strip("_")


def _call(region: Region, function: Callable[..., Any], *arguments: Any) -> Any:
    return function((region[0], *region[2:]), *arguments)


def _take(_region: Region, blocks: Sequence[np.ndarray], number: int) -> np.ndarray:
    return blocks[number]
