"""The coarse levels that fill holes wider than a chunk, as Dask arrays."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from ..observation.gaps import DEEP, near
from ..runtime.grids import Grid, regular_grid, shape_of
from ..runtime.tiles import Region
from . import pyramid
from .chunk_graph import STAGES, each_chunk, once, windows
from .chunk_plan import CHUNK_VALUES, chunk_sides, mapped, source_windows
from .chunk_task import chunk_inputs, restore_chunk
from .job import Job
from .request import Request
from .source import Source, require_known
from .tiled import run_tiles

# A level of more values than this is made again from the input when needed, not held in memory.
HELD_VALUES = 2**24
_LEVEL = np.empty((0,) * 5, np.float32)


def coarse_fill(request: Request, source: Source, job: Delayed) -> tuple[da.Array, Delayed]:
    """The input at half size, normalised and filled, and a task after which it is quick to get.

    It is all NaN if no hole is wide enough to need it.
    """
    channels, stages = source.pixels.shape[1], STAGES.get()
    requests = [request, pyramid.coarser_request(request)]
    while channels * prod(requests[-1].extent[1:]) > max(CHUNK_VALUES // 2, channels):
        requests.append(pyramid.coarser_request(requests[-1]))
    jobs = [job]
    for _ in requests[1:]:
        jobs.append(dask.delayed(pyramid.coarser)(jobs[-1]))

    def halvings(count: int, gate: Delayed) -> tuple[list[Source], da.Array]:
        levels, flags = [source], []
        for finer in range(count):
            halved, deep = _halved(levels[-1], jobs[finer], None if finer else gate)
            levels.append(Source(stages.array(halved) if stages else halved))
            flags.append(deep)
        return levels, flags[0]

    levels, deep = halvings(len(requests) - 1, job)
    needed = once("deep", any, deep)
    top = levels[-1].pixels
    whole = regular_grid(top.shape, (1, *top.shape[1:]))
    filled = each_chunk("top", _fill_top, whole, needed, jobs[-1], windows(top, whole), like=_LEVEL)
    gate = job
    for depth in range(len(requests) - 1, 0, -1):
        level, held = levels[depth], levels[depth].pixels.size <= HELD_VALUES
        if level.pixels is not top:
            level = level if held or stages else halvings(depth, gate)[0][-1]
            cores = _grid(level.pixels.shape, requests[depth].reach[1:], 1)
            inputs = chunk_inputs(requests[depth], level, cores, None, filled)
            filled = each_chunk("level", _fill, cores, needed, jobs[depth], *inputs, like=_LEVEL)
        if stages:
            filled = stages.array(filled)
        elif held or level.pixels is top:
            gate = once("coarse", len, filled)
    return filled, gate


def _grid(shape: tuple[int, ...], reach: tuple[int, ...], growth: int) -> Grid:
    sides = chunk_sides(shape[2:], (128, 1024, 1024), reach, shape[1] * growth)
    return regular_grid(shape, (1, shape[1], *sides))


def _halved(source: Source, job: Delayed, gate: Delayed | None) -> tuple[da.Array, da.Array]:
    """The next level, and for each of its chunks whether the source has a wide hole there."""
    extent = pyramid.halved_extent(source.extent)
    shape = (extent[0], source.pixels.shape[1], *extent[1:])
    grid = _grid(shape, (0, 0, 0), 4 if extent[1] == 1 else 8)
    parts = source_windows(source, mapped(grid, partial(_doubled, source.extent)), gate)
    halved = each_chunk("halve", _halve, grid, job, *parts, like=_LEVEL)
    return halved, each_chunk("holes", _has_wide_hole, grid, *parts)


def _doubled(extent: tuple[int, ...], region: Region) -> Region:
    pairs = zip(region[1:], extent[1:], strict=True)
    return (region[0], *(slice(2 * part.start, min(2 * part.stop, n)) for part, n in pairs))


def _halve(_region: Region, job: Job, *parts: Any) -> np.ndarray:
    return pyramid.halve(Source(*parts), job.observer.units)


def _has_wide_hole(_region: Region, *parts: Any) -> bool:
    return not near(Source(*parts).known(), DEEP).all()


def _fill_top(region: Region, needed: bool, job: Job, level: np.ndarray) -> np.ndarray:
    if not needed:
        return _unused(region)
    require_known(Source(level))
    one_volume = replace(job.observer.request, extent=Source(level).extent)
    job = replace(job, observer=replace(job.observer, request=one_volume))
    return run_tiles(job, Source(level)).pixels


def _fill(region: Region, needed: bool, job: Job, *inputs: Any) -> np.ndarray:
    return restore_chunk(region, job, *inputs).pixels if needed else _unused(region)


def _unused(region: Region) -> np.ndarray:
    return np.broadcast_to(np.float32(np.nan), shape_of(region))
