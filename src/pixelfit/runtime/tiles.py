"""Rectangular regions of an array."""

from collections.abc import Sequence
from itertools import pairwise, product

Region = tuple[slice, ...]


def split(shape: Sequence[int], sides: Sequence[int]) -> list[Region]:
    """Cover `shape` with near-equal regions, none longer than `sides`."""
    return list(product(*cuts(shape, sides)))


def cuts(shape: Sequence[int], sides: Sequence[int]) -> list[list[slice]]:
    """The intervals of `split` along each axis."""
    intervals = []
    for length, side in zip(shape, sides, strict=True):
        count = -(-length // side)
        edges = [length * i // count for i in range(count + 1)]
        intervals.append([slice(*pair) for pair in pairwise(edges)])
    return intervals


def sides_for(shape: Sequence[int], volume: float) -> tuple[int, ...]:
    """Sides, as equal as `shape` allows, of a box of about `volume` elements."""
    sides = list(shape)
    for done, axis in enumerate(sorted(range(len(shape)), key=shape.__getitem__)):
        sides[axis] = max(1, min(shape[axis], round(volume ** (1 / (len(shape) - done)))))
        volume /= sides[axis]
    return tuple(sides)


def grown(region: Region, reach: Sequence[int], shape: Sequence[int]) -> Region:
    """The region with a margin of `reach`, as far as `shape` has room."""
    return tuple(
        slice(max(part.start - margin, 0), min(part.stop + margin, length))
        for part, margin, length in zip(region, reach, shape, strict=True)
    )


def within(inner: Region, outer: Region) -> Region:
    """Where `inner` lies in an array that holds just `outer`."""
    return tuple(
        slice(part.start - frame.start, part.stop - frame.start)
        for part, frame in zip(inner, outer, strict=True)
    )
