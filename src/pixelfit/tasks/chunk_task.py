"""The restoration of one chunk, and what it needs."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from ..runtime.grids import Grid
from ..runtime.tiles import Region, within
from .chunk_graph import windows
from .chunk_plan import mapped, source_windows, without_channels
from .job import Job, Restored
from .pyramid import Enlargement
from .request import Request
from .source import Source, with_channels


def coarse_window(request: Request, core: Region) -> Region:
    """The part of the filled coarser level that the region `core` needs."""
    return Enlargement(request.window(core), request.extent).coarse_window


def restore_chunk(region: Region, job: Job, coarse: Any, leave: Any, *parts: Any) -> Restored:
    """Restore a five-axis region, given its `coarse_window`, its gaps to leave and its window."""
    request, core, block = job.observer.request, without_channels(region), Source(*parts)
    window, backdrop = request.window(core), None
    unused = coarse is None or np.isnan(coarse.flat[0]) or (leave is not None and leave.all())
    if not unused:
        backdrop = Enlargement(window, request.extent)(coarse)
    restored = job.run(block, core, backdrop)
    if leave is not None:
        restored = restored.leaving(leave, block.pixels[with_channels(within(core, window))])
    if not np.ma.isMaskedArray(block.pixels):
        return restored
    masked = np.ma.MaskedArray(restored.pixels, restored.gaps, fill_value=block.pixels.fill_value)
    return restored._replace(pixels=masked)


def chunk_inputs(
    request: Request, source: Source, cores: Grid, job: Delayed, coarse: Any, leave: Any = None
) -> list[da.Array | None]:
    """Chunk by chunk: `coarse`, `leave` and the source's parts, none read before it is of use."""
    if coarse is not None:
        grid = list(mapped(cores, partial(coarse_window, request)))
        grid[1] = [slice(0, coarse.shape[1])]
        coarse = windows(coarse, grid)
    gate = job if coarse is None else coarse
    if leave is not None:
        leave = windows(leave, cores, gate)
    return [coarse, leave, *source_windows(source, mapped(cores, request.window), gate)]
