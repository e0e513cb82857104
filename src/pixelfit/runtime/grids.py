"""Grids of regions: the chunks of an array, or windows that overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, product

from .tiles import Region, within

# The intervals along each axis; the regions are their product.
Grid = Sequence[Sequence[slice]]
Index = tuple[int, ...]


def regular_grid(shape: Sequence[int], sides: Sequence[int]) -> list[list[slice]]:
    return [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]


def edges_of(lengths: Iterable[int]) -> list[int]:
    return list(accumulate(lengths, initial=0))


def intervals(lengths: Iterable[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(edges_of(lengths))]


def shape_of(region: Sequence[slice]) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def lengths_of(grid: Grid) -> tuple[tuple[int, ...], ...]:
    return tuple(map(shape_of, grid))


def region_at(grid: Grid, index: Index) -> Region:
    return tuple(parts[i] for parts, i in zip(grid, index, strict=True))


def mapped(grid: Grid, function: Callable[[Region], Region]) -> Grid:
    """Apply a function of regions, which treats each axis alone, to a grid."""
    corner = [parts[0] for parts in grid]
    return [
        [function((*corner[:axis], part, *corner[axis + 1 :]))[axis] for part in parts]
        for axis, parts in enumerate(grid)
    ]


def overlapping(edges: Sequence[int], part: slice) -> range:
    """The numbers of the chunks between `edges` that an interval touches."""
    return range(bisect_right(edges, part.start) - 1, bisect_left(edges, part.stop))


def shares(
    edges: Sequence[Sequence[int]], region: Region
) -> Iterator[tuple[Index, Region, Region]]:
    """Each chunk that a region touches, and their common part within the chunk and the region."""
    for index in product(*map(overlapping, edges, region)):
        chunk = tuple(slice(cuts[i], cuts[i + 1]) for cuts, i in zip(edges, index, strict=True))
        common = tuple(
            slice(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(chunk, region, strict=True)
        )
        yield index, within(common, chunk), within(common, region)
