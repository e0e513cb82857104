"""Texture for the draws of wide holes. Each hole is made whole, whatever tiles it lies in."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from ..observation.gaps import DEEP, near
from ..runtime.grids import mapped, shape_of
from ..runtime.threads import parallel_map
from ..runtime.tiles import Region, grown, within
from .drawing import Texture
from .executor import Executor
from .footprint import left_empty
from .job import Job
from .plan import Plan
from .source import Source

# Gives the five-axis estimate and standard error of a source in memory.
Fill = Callable[[Plan, Source, Job], list[np.ndarray]]

_log = logging.getLogger("pixelfit")
_CELL = (1, 4, 16, 16)  # holes are found on a grid of such cells
_BLOCK = 32  # cells: holes of like size that start in one such block share their surroundings
_SHALLOW = 3  # in place of DEEP, where only the look matters
_RIM = 4  # a hole is the gaps within its depth and this many pixels of its deep ones
_BY_DESIGN = 14  # samples missing from a square that should hold so many are no chance
_NARROWEST, _WIDEST = 96, 512  # surroundings, in pixels
LARGEST = 2**24  # pixels of a hole's box with its surroundings; each takes about 150 bytes
_MOST_LAZY = 2**28  # values of texture for one lazy result, since one task holds them all


@dataclass(frozen=True, eq=False)
class _Hole:
    window: Region  # with its surroundings
    cells: np.ndarray  # (4, N) places of the cells that hold its deep pixels


def with_textures(executor: Executor, plan: Plan, source: Source, job: Any, fill: Fill) -> Any:
    """The job, with the texture of every hole."""
    return executor.once(partial(_textured, executor.nested(), plan, source, fill), job)


def _textured(executor: Executor, plan: Plan, source: Source, fill: Fill, job: Job) -> Job:
    assert plan.draws is not None
    channels, room = source.pixels.shape[1], _MOST_LAZY if source.is_lazy else np.inf
    chosen, holes = [], _holes(_deep_cells(executor, plan, source), source.extent)
    for hole in holes:
        values = hole.cells.shape[1] * prod(np.minimum(_CELL, source.extent)) * channels
        small = prod(shape_of(hole.window)) * max(channels / 4, 1) <= LARGEST
        if small and values * plan.draws <= room:
            chosen.append(hole)
            room -= values * plan.draws
    if left := len(holes) - len(chosen):
        _log.warning("%d of the holes are too large for texture, and get only random error", left)

    def texture(hole: _Hole) -> Texture | None:
        return _texture(hole, executor.fetch(source.crop(hole.window))[0], plan, job, fill)

    return replace(job, textures=tuple(filter(None, parallel_map(texture, chosen))))


def _depth(plan: Plan) -> int:
    """A hole gets texture if some pixel is further than this from all data."""
    return _SHALLOW if plan.texture else DEEP


def _deep_cells(executor: Executor, plan: Plan, source: Source) -> np.ndarray:
    """True in each cell that has a pixel to fill far from all data."""
    reach = (0, *[_depth(plan)] * 3)
    cores, leave = executor.grid(source, reach), left_empty(executor, plan, source)
    blocks = executor.windows(
        source, mapped(cores, partial(grown, reach=reach, shape=source.extent))
    )
    leave = None if leave is None else executor.windows(Source(leave), cores)
    parts = executor.each(_cells_of, cores, blocks, leave, _depth(plan))
    return executor.fetch(executor.once(partial(_joined, source.extent), parts))[0]


def _cells_of(
    core: Region, block: Source, leave: Source | None, depth: int
) -> tuple[Region, np.ndarray]:
    deep = ~near(block.known().max(axis=1), depth)[within(core, block.region)]
    if leave is not None:
        deep &= ~leave.pixels.all(axis=1)
    for axis, (side, step) in enumerate(zip(core, _CELL, strict=True)):
        starts = np.maximum(np.arange(-(side.start % step), deep.shape[axis], step), 0)
        deep = np.logical_or.reduceat(deep, starts, axis)
    first = (side.start // step for side, step in zip(core, _CELL, strict=True))
    return tuple(slice(at, at + n) for at, n in zip(first, deep.shape, strict=True)), deep


def _joined(extent: Sequence[int], parts: list[tuple[Region, np.ndarray]]) -> np.ndarray:
    cells = np.zeros(-(-np.array(extent) // _CELL), bool)
    for place, part in parts:
        cells[place] |= part
    return cells


def _holes(cells: np.ndarray, extent: tuple[int, ...]) -> list[_Hole]:
    if not cells.any():
        return []
    from scipy import ndimage

    touching = np.zeros((3, 3, 3, 3), bool)
    touching[1] = True
    labels, groups = ndimage.label(cells, touching)[0], defaultdict(list)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        corner, width = [side.start for side in box], min(shape_of(box)[2:])
        block = (corner[0], *(at // _BLOCK for at in corner[1:]))
        margin = min(max(24 << (width - 1).bit_length(), _NARROWEST), _WIDEST)
        groups[block, margin].append(np.argwhere(labels[box] == number) + corner)
    holes = []
    for (_, margin), members in groups.items():
        own = np.concatenate(members)
        box = map(
            slice, (own.min(axis=0) * _CELL).tolist(), ((own.max(axis=0) + 1) * _CELL).tolist()
        )
        holes.append(_Hole(grown(tuple(box), (0, 3 * DEEP, margin, margin), extent), own.T))
    return holes


def _texture(hole: _Hole, block: Source, plan: Plan, job: Job, fill: Fill) -> Texture | None:
    """None if the surroundings hold too few samples, or no whole patch."""
    from ..uncertainty.texture import Synthesis

    known, units = block.known()[0], job.observer.units
    own, wide = _masks(hole, ~known.any(axis=0), block.corner, plan)
    given = ~wide & np.all(block.ordinary()[0] == known, axis=0)

    if known.any(axis=0).sum() * (2 * _depth(plan) + 1) ** 2 < _BY_DESIGN * wide.size:
        return None

    @cache
    def filled() -> tuple[np.ndarray, np.ndarray]:
        whole = replace(plan, extent=block.extent, holes_only=False, max_distance=None)
        whole = replace(
            whole, draws=None, texture=False, return_std=True, asked_dtype=plan.std_dtype
        )
        estimate, std = (each[0] for each in fill(whole, Source(*block.parts), job))
        return units.normalise(
            estimate, np.broadcast_to(given | wide, known.shape)
        ), std / units.scale

    if plan.noise == "auto" and known[:, given].all():
        image = units.normalise(block.pixels[0], known & given)
    else:
        image = filled()[0]
    synthesis = Synthesis(image, own, given, plan.layout.temporal, filled)
    if not synthesis.possible:
        return None

    def draw(number: int) -> np.ndarray:
        random = np.random.default_rng([plan.seed, number, plan.first_frame, *hole.cells[:, 0]])
        return units.restore(synthesis(random)[:, None, None])[:, 0, 0].astype(plan.std_dtype)

    assert plan.draws is not None
    drawn = np.array(list(parallel_map(draw, range(plan.draws))))
    return Texture(hole.window, (np.argwhere(own) + block.corner[1:]).T.astype(np.int32), drawn)


def _masks(
    hole: _Hole, gaps: np.ndarray, corner: tuple[int, ...], plan: Plan
) -> tuple[np.ndarray, np.ndarray]:
    """Among the `gaps` of its window: the hole's pixels, and those of all wide holes."""
    deep = ~near(~gaps, _depth(plan))
    places = np.argwhere(deep)
    cells = ((places + corner[1:]) // _CELL[1:]).T
    numbers = (
        np.ravel_multi_index(tuple(each), plan.extent[1:]) for each in (cells, hole.cells[1:])
    )
    own = np.zeros_like(deep)
    own[*places[np.isin(*numbers)].T] = True
    reach = _depth(plan) + _RIM
    return gaps & near(own, reach), gaps & near(deep, reach)
