"""Wide holes are filled from coarse to fine, across tiles, for every method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..observation.gaps import DEEP, near
from ..observation.noise import NoiseModel
from ..observation.sampling import Sampling
from ..runtime.grids import mapped, regular_grid
from ..runtime.tiles import Region, grown, sides_for, within
from .executor import Executor
from .job import Job, Observer
from .limits import Limits
from .plan import Plan
from .source import Source, with_channels
from .units import Units

_HALVED_AT_ONCE = 2**19  # values of the coarser level


def has_wide_hole(executor: Executor, source: Source, after: Any) -> Any:
    reach = (0, DEEP, DEEP, DEEP)
    cores = executor.grid(source, reach)
    windows = mapped(cores, partial(grown, reach=reach, shape=source.extent))
    blocks = executor.windows(source, windows, after)
    return executor.once(any, executor.each(_is_far_from_data, cores, blocks))


def _is_far_from_data(core: Region, block: Source) -> bool:
    return not near(block.known(), DEEP)[with_channels(within(core, block.region))].all()


def halved(executor: Executor, source: Source, job: Any) -> Any:
    """The next level: normalised means of 2 x 2 (x 2) pixels, and NaN where unknown."""
    return each_half(executor, source, job, _halve, [np.dtype(np.float32)])[0]


def each_half(
    executor: Executor, source: Source, job: Any, halve: Callable, dtypes: Sequence[np.dtype]
) -> list[Any]:
    """Arrays of half the size, which `halve(region, job, block)` makes block by block."""
    extent, like = halved_extent(source.extent), [np.empty(source.like.shape, d) for d in dtypes]
    grid = regular_grid(extent, (1, *sides_for(extent[1:], _HALVED_AT_ONCE / source.like.shape[1])))

    def doubled(region: Region) -> Region:
        pairs = zip(region[1:], source.extent[1:], strict=True)
        return (region[0], *(slice(2 * part.start, min(2 * part.stop, n)) for part, n in pairs))

    blocks = executor.windows(source, mapped(grid, doubled), job)
    return executor.assemble(executor.each(halve, grid, job, blocks), grid, like)


def halved_extent(extent: tuple[int, ...]) -> tuple[int, ...]:
    return (extent[0], *((length + 1) // 2 for length in extent[1:]))


def _halve(_region: Region, job: Job | None, block: Source) -> list[np.ndarray]:
    known = block.ordinary()
    values = block.pixels if job is None else job.observer.units.normalise(block.pixels, known)
    count, full = known.astype(np.float32), 1
    for axis in (2, 3, 4):
        if known.shape[axis] > 1:
            first = np.arange(0, known.shape[axis], 2)
            second = np.minimum(first + 1, known.shape[axis] - 1)
            values, count = (a.take(first, axis) + a.take(second, axis) for a in (values, count))
            full *= 2
    # A partly known cell's mean lies off its centre, so it serves only where no full one is near.
    usable = (count == full) | ((count > 0) & ~near(count == full, 1))
    return [np.where(usable, values / np.maximum(count, 1), np.float32(np.nan))]


def coarser_plan(plan: Plan) -> Plan:
    dtype = plan.given_dtype if plan.classes else np.dtype(np.float32)
    plan = replace(plan, given_dtype=dtype, asked_dtype=None, holes_only=False, max_distance=None)
    plan = replace(plan, extent=halved_extent(plan.extent), binning=2 * plan.binning)
    guide = plan.guide and plan.guide.halved
    return replace(plan, return_std=plan.rehearses, draws=None, guide=guide)


def coarser_job(job: Job | None, needed: bool) -> Job | None:
    """The job that fills the next level, if any hole needs that."""
    if job is None or not needed:
        return None
    units = job.observer.units
    unchanged = Units(0 * units.offset, np.ones_like(units.scale))
    exact = NoiseModel.white(np.zeros(len(units.scale)))
    plan, limits = coarser_plan(job.observer.plan), Limits.open(len(units.scale))
    return replace(job, observer=Observer(plan, unchanged, exact, limits))


def under(window: Region, extent: tuple[int, ...]) -> Region:
    """The part of the next level that gives a window its backdrop."""
    halves = (slice(part.start // 2, (part.stop + 1) // 2) for part in window[1:])
    return grown((window[0], *halves), (0, 2, 2, 2), halved_extent(extent))


def backdrop(coarse: Source, window: Region, extent: tuple[int, ...]) -> np.ndarray:
    """The filled channels `under` a window, then their standard errors if any, enlarged to it."""
    scales = tuple(2 if length > 1 else 1 for length in extent[1:])
    doubling, region = Sampling.of(halved_extent(extent)[1:], scales), coarse.region[1:]
    layers = np.concatenate([part[0] for part in coarse.parts if part is not None])
    enlarged = doubling.crop(region).interpolate(layers)
    return enlarged[(slice(None), *within(window[1:], doubling.span(region)))]
