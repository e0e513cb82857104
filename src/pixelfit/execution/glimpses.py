"""Many small windows from all over a large input: of every part of its frame, and every brightness.

A specimen may fill a hundredth of its frame, and its noise is not that of the background.
"""

from math import prod

import numpy as np

from ..runtime.tiles import Region
from .executor import Executor
from .source import Source

_SMALLEST = 640 * 640  # the survey sees all of a frame up to this size
_LARGEST = 2**28  # pixels of a frame that is worth reading an extra time
_OVERVIEW = 384  # pixels along a side, at most
_SIDE = 64
_LATTICE = 6  # windows along each side of the frame
_SLICES = 3
_RARE = 16  # further windows, for the brightnesses that those lack


def glimpses(executor: Executor, source: Source) -> list[Source]:
    _, depth, *plane = source.extent
    if not _SMALLEST < prod(plane) <= _LARGEST:
        return []
    slices = np.unique((np.arange(_SLICES) * 2 + 1) * depth // (2 * _SLICES))
    strides = [-(-length // _OVERVIEW) for length in plane]
    index = np.s_[:1, :3, slices, :: strides[0], :: strides[1]]
    pixels, missing, noise = (part if part is None else part[index] for part in source.parts)
    (overview,) = executor.fetch(Source(pixels, missing, noise))
    centres = [
        (slices[(i + j) % len(slices)], *((2 * np.array([i, j]) + 1) * plane // (2 * _LATTICE)))
        for i, j in np.ndindex(_LATTICE, _LATTICE)
    ]
    centres += [(slices[z], y * strides[0], x * strides[1]) for z, y, x in _rare(overview)]
    regions = {str(region): region for region in (_around(c, source.extent) for c in centres)}
    found = executor.fetch(*map(source.crop, regions.values()))
    return [window for window in found if window.known().any()]


def _rare(overview: Source) -> list[tuple[int, ...]]:
    """The (Z, Y, X) places in the overview whose surroundings have the rarest brightnesses."""
    known, pixels = overview.ordinary()[0].all(axis=0), np.ma.getdata(overview.pixels)[0]
    brightness = np.where(known, pixels, np.nan).mean(axis=0, dtype=float)
    depth, rows, columns = brightness.shape
    height, width = min(rows, 6), min(columns, 6)
    cells = brightness[:, : rows // height * height, : columns // width * width]
    cells = cells.reshape(depth, rows // height, height, -1, width).mean(axis=(2, 4))
    places = np.argwhere(np.isfinite(cells))
    if not len(places) or not np.ptp(levels := cells[np.isfinite(cells)]):
        return []
    # Even steps in brightness, however few cells have it, each to a cell of its own.
    chosen: list[int] = []
    low, high = np.quantile(levels, [0.001, 0.999])
    for level in np.linspace(low, high, _RARE):
        misses = np.abs(levels - level)
        misses[chosen] = np.inf
        chosen.append(int(misses.argmin()))
    return [(z, y * height + height // 2, x * width + width // 2) for z, y, x in places[chosen]]


def _around(centre: tuple[int, ...], extent: tuple[int, ...]) -> Region:
    sides = np.minimum((2, _SIDE, _SIDE), extent[1:])
    starts = np.clip(centre - sides // 2, 0, extent[1:] - sides)
    return (slice(0, 1), *map(slice, starts.tolist(), (starts + sides).tolist()))
