"""The one path of every task: fit once, then restore region by region."""

import logging
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..observation.gaps import DEEP
from ..runtime.grids import mapped, regular_grid, shape_of
from ..runtime.nodata import representable
from ..runtime.progress import Progress
from ..runtime.tiles import Region, within
from . import classes, pyramid
from .classes import ClassJob
from .executor import Executor
from .footprint import left_empty
from .glimpses import glimpses
from .job import Job
from .plan import Plan
from .rounding import cast
from .source import Source, require_known, with_channels
from .survey import survey
from .textures import with_textures
from .tiles import Tiles

_log = logging.getLogger("pixelfit")
SMALL_LEVEL = 2**20  # values: one task fills a lazy level of this size, and all the coarser ones


def fit(executor: Executor, plan: Plan, *sources: Source) -> Any:
    """The job, fitted to a sample of the sources."""
    return executor.once(partial(_fit, executor.nested(), plan, sources))


def _fit(executor: Executor, plan: Plan, sources: tuple[Source, ...]) -> Job | ClassJob:
    samples = survey(executor, *sources)
    if plan.classes:
        return ClassJob.fit(plan, samples)
    job = Job.fit(plan, samples, glimpses(executor, sources[0]) if plan.estimates_noise else ())
    if plan.estimates_noise:
        _log.info("estimated %s", job.observer.noise_in_data_units)
    if job.rounding.dominates and plan.asked_dtype is None:
        _log.info(
            "rounding to %s is most of the error that is left; --dtype float32 avoids it",
            plan.dtype,
        )
    return job


def restore(
    executor: Executor, plan: Plan, source: Source, job: Any, progress: Progress | None = None
) -> list[Any]:
    """The five-axis result or its draws, then its standard error if the plan asks for that."""
    if plan.fills and plan.draws:
        job = with_textures(executor, plan, source, job, _at_once)
    cores, gate = executor.grid(source, plan.reach, plan.growth), job
    coarse, leave = None, left_empty(executor, plan, source)
    if plan.fills and (level := _coarse_fill(executor, plan, source, job)) is not None:
        under = mapped(cores, lambda core: pyramid.under(plan.window(core), plan.extent))
        coarse = gate = executor.windows(level, under)
    if leave is not None:
        leave = executor.windows(Source(leave), cores, gate)
    blocks = executor.windows(source, mapped(cores, plan.window), gate)
    parts = executor.each(restore_region, cores, job, blocks, coarse, leave, plan.return_std)
    return executor.assemble(parts, mapped(cores, plan.span), _like(plan, source), progress)


def restore_region(
    core: Region, job: Job | ClassJob | None, block: Source, coarse: Any, leave: Any, with_std: bool
) -> list[np.ndarray]:
    """`restore` for one region, given its window, the coarse fill under that, and gaps to leave."""
    if job is None:  # a coarse level that no hole needs
        shape = (1, block.pixels.shape[1], *shape_of(core[1:]))
        return [np.broadcast_to(np.float32(np.nan), shape)] * (1 + with_std)
    unneeded = coarse is None or np.isnan(coarse.pixels.flat[0])
    backdrop = None
    if not (unneeded or (leave is not None and leave.pixels.all())):
        if isinstance(job, ClassJob):
            backdrop = classes.backdrop(coarse, block.region)
        else:
            backdrop = pyramid.backdrop(coarse, block.region, job.observer.plan.extent)
    pictures, gaps, std = job.run(block, core, backdrop)
    if leave is not None:
        gaps |= leave.pixels
        given = np.ma.getdata(block.pixels)[with_channels(within(core, block.region))]
        for pixels in pictures:
            np.copyto(pixels, cast(given, pixels.dtype), where=leave.pixels)
    pixels = pictures[0]
    if isinstance(block.pixels, np.ma.MaskedArray):
        marker = _fill_value(block.pixels, pixels)
        pictures = [np.ma.MaskedArray(each, gaps, fill_value=marker) for each in pictures]
    elif pixels.dtype.kind != "f" and block.pixels.dtype.kind == "f" and gaps.any():
        raise ValueError(f"dtype {pixels.dtype} cannot hold the gaps; mask them, or give a float")
    return pictures if std is None else [*pictures, np.where(gaps, np.nan, std)]


def _fill_value(given: np.ma.MaskedArray, result: np.ndarray) -> Any:
    same = given.dtype.newbyteorder("=") == result.dtype
    return given.fill_value if same else representable(given.fill_value, result.dtype)


def _like(plan: Plan, source: Source) -> list[np.ndarray]:
    given = source.like
    pixels, std = (np.empty(given.shape, dtype) for dtype in (plan.dtype, plan.std_dtype))
    if isinstance(given, np.ma.MaskedArray):
        pixels = np.ma.MaskedArray(pixels, fill_value=_fill_value(given, pixels))
    return [pixels] * (plan.draws or 1) + [std] * plan.return_std


def _coarse_fill(executor: Executor, plan: Plan, source: Source, job: Any) -> Source | None:
    """The source at half size, normalised and filled, with its standard error as its noise."""
    wide = max(source.extent[1:]) > 1 and pyramid.has_wide_hole(executor, source, job)
    if wide is False:  # a lazy executor cannot tell yet, so its tasks look
        return None
    if plan.classes:
        if max(source.extent[1:]) <= DEEP:
            return None
        level = Source(*map(executor.kept, classes.halved(executor, source, job)))
        return Source(executor.kept(restore(executor, pyramid.coarser_plan(plan), level, job)[0]))
    level = Source(executor.kept(pyramid.halved(executor, source, job)))
    plan, job = pyramid.coarser_plan(plan), executor.once(pyramid.coarser_job, job, wide)
    if level.is_lazy and prod(level.pixels.shape[1:]) <= SMALL_LEVEL:
        volumes = regular_grid(level.extent, (1, *level.extent[1:]))
        parts = executor.each(_in_memory, volumes, job, executor.windows(level, volumes), plan)
        filled = executor.assemble(parts, volumes, _like(plan, level))
    else:
        filled = restore(executor, plan, level, job)
    pixels, *std = map(executor.kept, filled)
    return Source(pixels, None, *std)


def _in_memory(volume: Region, job: Job | None, level: Source, plan: Plan) -> list[np.ndarray]:
    if job is None:
        return restore_region(volume, None, level, None, None, plan.return_std)
    require_known(level)
    plan = replace(plan, extent=level.extent)
    return _at_once(plan, Source(level.pixels), job)


def _at_once(plan: Plan, source: Source, job: Job) -> list[np.ndarray]:
    """`restore` for a source that is in memory, as a whole of its own."""
    return restore(Tiles(plan.layout), plan, source, job.under(plan))
