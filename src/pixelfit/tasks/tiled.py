"""Run a job on arrays in memory, tile by tile."""

from collections.abc import Callable

import numpy as np

from ..observation.gaps import DEEP, near
from ..runtime.threads import parallel_map, parallel_run
from ..runtime.tiles import Region, sides_for, split
from . import pyramid
from .job import Job, Restored
from .request import Request
from .source import Source, with_channels

Progress = Callable[[float], object]


def tiles(request: Request, channels: int) -> list[Region]:
    """Regions of the input that depend on its shape alone, so that threads cannot change a bit."""
    extent, sampling = request.extent, request.sampling
    least, most = (640**2, 1024**2) if extent[1] == 1 else (1024**2, 2048**2)
    volume = np.clip(np.prod(sampling.shape, dtype=float) / 4, least, most) / max(channels / 4, 1)
    # Margins are restored twice. They are least when each side is the same number of reaches.
    reach = np.clip(request.reach[1:], 1, extent[1:])
    reaches = sides_for(
        -(-np.array(extent[1:]) // reach), volume / np.prod(sampling.scales * reach)
    )
    return split(extent, (1, *(np.maximum(reaches, 10) * reach).tolist()))


def run_tiles(job: Job, source: Source, progress: Progress | None = None) -> Restored:
    request = job.observer.request
    shape = (*source.pixels.shape[:2], *request.sampling.shape)

    def allocate(dtype: np.dtype) -> np.ndarray:
        return request.layout.canonical(np.zeros(request.layout.original_shape(shape), dtype))

    std = None if job.errors is None else allocate(request.std_dtype)
    result = Restored(allocate(request.dtype), allocate(np.dtype(bool)), std)
    coarse = _coarse_fill(job, source) if request.fills else None

    def restore(core: Region) -> None:
        window, backdrop = request.window(core), None
        if coarse is not None:
            enlarge = pyramid.Enlargement(window, request.extent)
            backdrop = enlarge(coarse[with_channels(enlarge.coarse_window)])
        for whole, part in zip(result, job.run(source.crop(window), core, backdrop), strict=True):
            if whole is not None:
                whole[with_channels(request.span(core))] = part

    cores = tiles(request, shape[1])
    for done, _ in enumerate(parallel_map(restore, cores), 1):
        if progress:
            progress(done / len(cores))
    return result


def _coarse_fill(job: Job, source: Source) -> np.ndarray | None:
    """The input at half size, normalised and filled; None if no hole is wide enough to need it."""
    if near(source.known(), DEEP).all() or max(source.extent[1:]) == 1:
        return None
    extent = pyramid.halved_extent(source.extent)
    halved = np.empty((extent[0], source.pixels.shape[1], *extent[1:]), np.float32)

    def halve(region: Region) -> None:
        doubled = (region[0], *(slice(2 * part.start, 2 * part.stop) for part in region[1:]))
        halved[with_channels(region)] = pyramid.halve(source.crop(doubled), job.observer.units)

    parallel_run(halve, split(extent, (1, *sides_for(extent[1:], 512**2))))
    return pyramid.backdrop(run_tiles(pyramid.coarser(job), Source(halved)))
