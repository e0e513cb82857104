"""Where a chunked job is cut."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import dask.array as da

from ..runtime.grids import Grid, intervals, regular_grid
from ..runtime.tiles import Region
from .chunk_graph import windows
from .request import Request
from .source import Source

# The most output values that one task makes, unless margins would then dominate.
CHUNK_VALUES = 2**21


def chunk_sides(
    extent: Sequence[int], wanted: Sequence[int], reach: Sequence[int], weight: float
) -> tuple[int, ...]:
    """Sides along Z, Y and X near `wanted`: long beside the margins, and bounded in volume.

    `weight` is the number of values that each pixel gives.
    """
    shortest = [max(4 * margin, floor) for margin, floor in zip(reach, (1, 32, 32), strict=True)]
    sides = [
        min(side * -(-least // side), length)
        for side, least, length in zip(wanted, shortest, extent, strict=True)
    ]
    while prod(sides) * weight > CHUNK_VALUES:
        axis = max(range(3), key=lambda axis: sides[axis] / shortest[axis])
        if sides[axis] < 2 * shortest[axis]:
            break
        sides[axis] = -(-sides[axis] // 2)
    return tuple(sides)


def plain_grid(source: Source, reach: Sequence[int] = (0, 0, 0), growth: float = 1) -> Grid:
    """Five-axis regions for tasks with margins of `reach`: the input's chunks, where those do."""
    chunks = next(part for part in parts_of(source) if isinstance(part, da.Array)).chunks
    channels, longest = source.pixels.shape[1], [max(lengths) for lengths in chunks[2:]]
    sides = chunk_sides(source.extent[1:], longest, reach, channels * growth)
    grid = regular_grid(source.pixels.shape, (1, channels, *sides))
    for axis, (side, own) in enumerate(zip(sides, longest, strict=True), 2):
        if side == own:
            grid[axis] = intervals(filter(None, chunks[axis]))
    return grid


def core_grid(request: Request, source: Source) -> Grid:
    return plain_grid(source, request.reach[1:], prod(request.sampling.scales))


def without_channels(region: Sequence[slice]) -> Region:
    return (region[0], *region[2:])


def mapped(grid: Grid, function: Callable[[Region], Region]) -> Grid:
    """Apply a function of (B, Z, Y, X) regions, which treats each axis alone, to a grid."""
    corner = without_channels([parts[0] for parts in grid])
    result = [
        [function((*corner[:axis], part, *corner[axis + 1 :]))[axis] for part in grid[place]]
        for axis, place in enumerate((0, 2, 3, 4))
    ]
    return [result[0], grid[1], *result[1:]]


def parts_of(source: Source) -> tuple[Any, Any, Any]:
    return source.pixels, source.missing, source.noise


def source_windows(source: Source, grid: Grid, after: Any) -> list[da.Array | None]:
    """The windows of each part of a source, in the order that `Source` takes them."""
    return [None if part is None else windows(part, grid, after) for part in parts_of(source)]
