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
from .chunk_graph import each_chunk, kept, once, windows
from .chunk_plan import CHUNK_VALUES, chunk_sides, mapped, source_windows
from .chunk_task import chunk_inputs, restore_chunk
from .job import Job
from .request import Request
from .source import Source, require_known
from .tiled import run_tiles

_LEVEL = np.empty((0,) * 5, np.float32)


def coarse_fill(request: Request, source: Source, job: Delayed) -> da.Array:
    """The backdrop for `source`, at half its size; all NaN if no hole is wide enough to need it."""
    halved, deep = _halved(source, job)
    return _filled(request, halved, job, once("deep", any, deep))


def _filled(finer: Request, level: da.Array, finer_job: Delayed, needed: Delayed) -> da.Array:
    request, job = pyramid.coarser_request(finer), dask.delayed(pyramid.coarser)(finer_job)
    level = kept(level)
    if prod(level.shape[1:]) <= max(CHUNK_VALUES // 2, level.shape[1]):
        cores: Grid = regular_grid(level.shape, (1, *level.shape[1:]))
        fill: Any = _fill_whole
        inputs: Any = [windows(level, cores)]
    else:
        coarse = _filled(request, _halved(Source(level), job, False)[0], job, needed)
        cores = _grid(level.shape, request.reach[1:], 1)
        fill, inputs = _fill_chunk, chunk_inputs(request, Source(level), cores, job, coarse)
    channels = [slice(0, level.shape[1] * (2 if request.return_std else 1))]
    grid = [cores[0], channels, *cores[2:]]
    return kept(each_chunk("coarse", fill, grid, needed, job, *inputs, like=_LEVEL))


def _grid(shape: tuple[int, ...], reach: tuple[int, ...], growth: int) -> Grid:
    sides = chunk_sides(shape[2:], (128, 1024, 1024), reach, shape[1] * growth)
    return regular_grid(shape, (1, shape[1], *sides))


def _halved(source: Source, job: Delayed, gated: bool = True) -> tuple[da.Array, da.Array]:
    """The next level, and for each of its chunks whether the source has a wide hole there."""
    extent = pyramid.halved_extent(source.extent)
    shape = (extent[0], source.pixels.shape[1], *extent[1:])
    grid = _grid(shape, (0, 0, 0), 4 if extent[1] == 1 else 8)
    parts = source_windows(
        source, mapped(grid, partial(_doubled, source.extent)), job if gated else None
    )
    halved = each_chunk("halve", _halve, grid, job, *parts, like=_LEVEL)
    return halved, each_chunk("holes", _has_wide_hole, grid, *parts)


def _doubled(extent: tuple[int, ...], region: Region) -> Region:
    pairs = zip(region[1:], extent[1:], strict=True)
    return (region[0], *(slice(2 * part.start, min(2 * part.stop, n)) for part, n in pairs))


def _halve(_region: Region, job: Job, *parts: Any) -> np.ndarray:
    return pyramid.halve(Source(*parts), job.observer.units)


def _has_wide_hole(_region: Region, *parts: Any) -> bool:
    return not near(Source(*parts).known(), DEEP).all()


def _fill_whole(region: Region, needed: bool, job: Job, level: np.ndarray) -> np.ndarray:
    if not needed:
        return _unused(region)
    require_known(Source(level))
    one_volume = replace(job.observer.request, extent=Source(level).extent)
    job = replace(job, observer=replace(job.observer, request=one_volume))
    return pyramid.backdrop(run_tiles(job, Source(level)))


def _fill_chunk(region: Region, needed: bool, job: Job, *inputs: Any) -> np.ndarray:
    return pyramid.backdrop(restore_chunk(region, job, *inputs)) if needed else _unused(region)


def _unused(region: Region) -> np.ndarray:
    return np.broadcast_to(np.float32(np.nan), shape_of(region))
