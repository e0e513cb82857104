"""Tasks on maps of classes. With several channels, each combination of their values is a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..methods import classes
from ..methods.classes import GAP
from ..observation.gaps import DEEP, near
from ..observation.noise import NoiseModel
from ..runtime.tiles import Region, within
from . import pyramid
from .executor import Executor
from .job import Restored
from .plan import Plan
from .rounding import cast
from .source import Source

_FRAMES_APART = 100.0  # pixels: another frame speaks only for one that is all gap


@dataclass(frozen=True, eq=False)
class ClassJob:
    plan: Plan
    speck: int  # clumps of up to so many pixels are noise

    @classmethod
    def fit(cls, plan: Plan, samples: Sequence[Source]) -> "ClassJob":
        is_exact = isinstance(plan.noise, NoiseModel) and not plan.noise.std.any()
        if is_exact or (plan.noise == "auto" and (plan.fills or plan.operator.steps)):
            return cls(plan, 0)
        maps = (_numbered(s.pixels[0], s.known()[0].all(axis=0))[1] for s in samples)
        return cls(plan, max(map(classes.largest_speck, maps)))

    def run(self, block: Source, core: Region, backdrop: np.ndarray | None = None) -> Restored:
        """As `Job.run`; `backdrop` holds classes."""
        plan, pixels, given = self.plan, np.ma.getdata(block.pixels)[0], block.known()[0]
        sampling = plan.sampling.crop(block.region[1:])
        inner = (slice(None), *within(plan.span(core), plan.span(block.region))[1:])
        settled, values = given.all(axis=0), pixels
        known = settled
        if backdrop is not None:
            values, known = np.where(settled, pixels, backdrop), settled | ~near(settled, DEEP)
        names, numbers = _numbered(values, known)
        kept = np.zeros_like(given) if plan.fills else ~given
        if not len(names):
            if plan.fills and not plan.holes_only and plan.max_distance is None:
                raise ValueError("there is nothing to fill from: no pixel has a class")
            result, gaps = (sampling.replicate(part)[inner][None] for part in (pixels, kept))
            return Restored([cast(result, plan.dtype)], gaps, None)
        if self.speck:
            wrong = classes.specks(numbers, self.speck)
            numbers, settled = np.where(wrong, GAP, numbers), settled & ~wrong
        if plan.fills or self.speck:
            spacing = (_FRAMES_APART, *plan.spacing[1:]) if plan.layout.temporal else plan.spacing
            numbers = classes.filled(numbers, spacing, settled)
        # A pixel that lacks a channel has no class, so what it does have stays as it is.
        partial = ~given.all(axis=0)
        if not sampling.is_identity:
            numbers = classes.enlarged(np.where(partial, GAP, numbers), sampling)
        as_given = sampling.replicate(kept | (given & partial))[inner]
        result = np.where(
            as_given, sampling.replicate(pixels)[inner], names.T[:, numbers[inner[1:]]]
        )
        gaps = sampling.replicate(kept)[inner][None]
        return Restored([cast(result, plan.dtype)[None]], gaps, None)


def _numbered(pixels: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's values as a row, and the (Z, Y, X) number of each pixel's class."""
    values = np.ma.getdata(pixels)[:, known]
    ranks = np.zeros(values.shape[1], np.int64)
    for number, channel in enumerate(values):
        own = np.searchsorted(distinct := np.unique(channel), channel)
        ranks = np.unique(ranks * len(distinct) + own, return_inverse=True)[1] if number else own
    names = np.empty((ranks.max(initial=-1) + 1, len(values)), values.dtype)
    names[ranks] = values.T
    numbers = np.full(known.shape, GAP, np.int32)
    numbers[known] = ranks
    return names, numbers


def halved(executor: Executor, source: Source, job: Any) -> list[Any]:
    """The next level: one known class out of each 2 x 2 (x 2) pixels, and where there is none."""
    dtypes = [source.like.dtype.newbyteorder("="), np.dtype(np.uint8)]
    return pyramid.each_half(executor, source, job, _halve, dtypes)


def _halve(_region: Region, _job: ClassJob, block: Source) -> list[np.ndarray]:
    values = np.ma.getdata(block.pixels)
    known = np.broadcast_to(block.known().all(axis=1, keepdims=True), values.shape)
    for axis in (2, 3, 4):
        first = np.arange(0, values.shape[axis], 2)
        here, there = (known.take(at, axis, mode="clip") for at in (first, first + 1))
        values = np.where(here, *(values.take(at, axis, mode="clip") for at in (first, first + 1)))
        known = here | there
    return [values, (~known).astype(np.uint8)]


def backdrop(coarse: Source, window: Region) -> np.ndarray:
    """The filled classes `pyramid.under` a window, enlarged to it."""
    pairs = zip(window[1:], coarse.corner[1:], strict=True)
    places = (np.arange(side.start, side.stop) // 2 - corner for side, corner in pairs)
    return coarse.pixels[0][:, *np.ix_(*places)]
