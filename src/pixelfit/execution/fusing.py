"""Fuse a burst region by region, so that few samples are held however many frames there are."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from ..estimation.noise.bursts import noise_factors
from ..estimation.outliers.across_frames import Stack, agreed
from ..methods.patch.fusing import Fuser, Stacker
from ..motion.merging import Burst
from ..motion.registration import lie_within
from ..motion.warp import Warp
from ..observation.model import Observation
from ..observation.operator import Chain
from ..observation.sampling import Sampling
from ..runtime.filters import gaussian_blur
from ..runtime.grids import mapped, regular_grid
from ..runtime.progress import Progress
from ..runtime.threads import parallel_map
from ..runtime.tiles import Region, grown, split, within
from ..uncertainty import Draws
from ..uncertainty.bursts import BurstErrors, as_one_image
from .frames import Frame, scattered
from .limits import Limits
from .plan import Plan
from .rounding import Rounding, cast
from .survey import survey
from .tiles import Tiles

_SAMPLES, _PIXELS = 2**20, 640**2  # of all frames, and of the result, in one region
_MARGIN, _LEAST_SIDE = 12, 48  # samples
_FITTED, _FITTED_SIDE = 3, 160
_COMPARISONS, _COMPARED_SIDE = 3, 96
# How far off a sample may be, as a share of the fine detail: under a homography, and under a flow.
_SLIP, _FLOW_SLIP = 0.03, 0.15
_LEAST_NOISE = 0.01  # normalised


def fuse(plan: Plan, frames: Sequence[Frame], progress: Progress | None) -> list[np.ndarray]:
    """The five-axis result or its draws, then any standard error. The plan is the first frame's."""
    plane, given, tiles = plan.extent[2:], frames[0].source.like, Tiles(plan.layout)
    reach = (0, 0, *(_MARGIN + more for more in plan.operator.reach[1:]))
    area = min(_SAMPLES / len(frames) / given.shape[1] ** 0.5, _PIXELS / plan.growth)
    side = max(int(area**0.5) - 2 * max(reach), _LEAST_SIDE, *reach)
    cores = regular_grid(plan.extent, (1, 1, *(plane if np.prod(plane) <= area else (side, side))))
    bursts: Callable[[Region], tuple[Burst, np.ndarray]] = partial(_burst, plan, frames)
    windows = scattered(split(plane, [min(side, _FITTED_SIDE)] * 2))[:_FITTED]
    if all(len(parts) == 1 for parts in cores):  # it is gathered once, for the fit and the result
        windows = split(plane, plane)
        bursts = partial(_same, bursts(windows[0]))
    job = _Job.fit(plan, frames[0], [burst for burst, _ in parallel_map(bursts, windows)])

    def fused(core: Region) -> list[np.ndarray]:
        window = grown(core, reach, plan.extent)
        return job.run(*bursts(window[2:]), core, window)

    like = [np.empty_like(given, plan.dtype)] * (plan.draws or 1)
    like += [np.empty(given.shape, plan.std_dtype)] * plan.return_std
    return tiles.assemble(tiles.each(fused, cores), mapped(cores, plan.span), like, progress)


def with_true_noise(plan: Plan, frames: Sequence[Frame]) -> list[Frame]:
    """The noise that each frame shows alone, corrected by how well it agrees with the others."""
    side = int(np.clip((_SAMPLES / len(frames)) ** 0.5, _LEAST_SIDE, _COMPARED_SIDE))
    middle = tuple(slice(max(n - side, 0) // 2, min((n + side) // 2, n)) for n in plan.extent[2:])
    frames, sharp = (
        [frame.with_noise_times(1) for frame in frames],
        replace(plan, operator=plan.sampling),
    )
    there = [number for number, frame in enumerate(frames) if frame.reaches(middle)]
    for _ in range(_COMPARISONS):
        found = noise_factors(_burst(sharp, [frames[number] for number in there], middle)[0])
        factors = np.full(len(frames), np.median(found))
        factors[there] = found
        pairs = zip(frames, factors.tolist(), strict=True)
        frames = [frame.with_noise_times(factor) for frame, factor in pairs]
        if np.abs(np.log(factors)).max() < 0.3:
            break
    return frames


def _same(burst: tuple[Burst, np.ndarray], _region: Region) -> tuple[Burst, np.ndarray]:
    return burst


@dataclass(frozen=True, eq=False)
class _Job:
    plan: Plan
    first: Frame
    restore: Callable[[Burst], np.ndarray]
    errors: BurstErrors | None
    limits: Limits
    rounding: Rounding

    @classmethod
    def fit(cls, plan: Plan, first: Frame, bursts: Sequence[Burst]) -> "_Job":
        sharpens = not plan.sampling.is_identity or any(plan.operator.margin) or first.is_mosaic
        restore = (Fuser if sharpens else Stacker).fit(bursts, plan.effort)
        errors = BurstErrors.fit(bursts, restore, plan.adds_errors) if plan.rehearses else None
        samples = survey(Tiles(plan.layout), first.source)
        limits = Limits.fit(plan, samples, first.observer.noise_in_data_units)
        return cls(plan, first, restore, errors, limits, Rounding.fit(plan, samples))

    def run(
        self, burst: Burst, empty: np.ndarray, core: Region, window: Region
    ) -> list[np.ndarray]:
        plan, units, block = self.plan, self.first.observer.units, self.first.source.crop(window)
        inner = (slice(None), *within(plan.span(core), plan.span(window))[1:])
        sampling, estimate = plan.sampling.crop(window[1:]), self.restore(burst)
        original, gaps = np.ma.getdata(block.pixels)[0], sampling.replicate(empty)[inner]
        bounds = self.limits.around(original, block.ordinary()[0])
        results: Iterable[np.ndarray] = [estimate]
        if self.errors is not None:
            std = self.errors(burst, estimate)
            if self.errors.correlation is not None:
                image = replace(
                    as_one_image(burst, estimate), bounds=units.normalise_bounds(bounds)
                )
                corner = [side.start for side in plan.span(window)[1:]]
                draws = Draws(self.errors.correlation, image, estimate, std, corner, agree=False)
                results = (draws((plan.seed, number)) for number in range(plan.draws or 0))
        pictures = []
        for result in results:
            pixels, rounding = self.rounding.stored(
                units.restore(result), inner, bounds, plan, core
            )
            if gaps.any():
                kept = cast(sampling.replicate(original)[inner], plan.dtype)
                np.copyto(pixels, kept, where=gaps)
            if np.ma.isMaskedArray(block.pixels):
                pixels = np.ma.MaskedArray(pixels, gaps)
            pictures.append(pixels[None])
        if not plan.return_std:
            return pictures
        std = std[inner] * (units.scale * plan.gain)
        return [*pictures, np.where(gaps, np.nan, np.sqrt(std**2 + rounding))[None]]


def _burst(plan: Plan, frames: Sequence[Frame], region: Region) -> tuple[Burst, np.ndarray]:
    """The samples under a (Y, X) region of the first frame, and where no frame has any."""
    stack, slips = _stacked(frames, region)
    consensus, known = agreed(
        stack, (plan.given_dtype.kind != "f") / frames[0].observer.units.scale
    )
    places = np.moveaxis(stack.offsets, 1, 0) + np.indices(known.shape[2:], np.float32)[:, None]
    known &= lie_within(places, known.shape[2:], -0.05)  # the others see beyond the scene
    fine = gaussian_blur(np.square(consensus - gaussian_blur(consensus, (1.5, 1.5))), (1, 1))
    doubt = np.square(slips)[:, None, None] * fine + np.float32(_LEAST_NOISE**2)
    noise = replace(
        frames[0].observe(region).noise, std=np.sqrt(np.square(stack.std) + doubt), curves=None
    )
    own = plan.operator.crop((slice(0, 1), *region))
    sampling = Sampling.within(own, (1, *known.shape[2:]))
    blurs = Chain(tuple(step for step in own.steps if step is not sampling))
    observation = Observation(
        stack.samples, known, Warp(list(stack.offsets), sampling) @ blurs, noise
    )
    empty = ~np.asarray(stack.known.any(axis=1, keepdims=True))
    if frames[0].is_mosaic:  # a mosaic lacks colours where it has no gap
        empty = np.broadcast_to(empty.all(axis=0), empty.shape)
    return Burst(observation, sampling, sampling.interpolate(consensus)), empty


def _stacked(frames: Sequence[Frame], region: Region) -> tuple[Stack, np.ndarray]:
    """The frames that reach the region, and how far off each one's samples may be."""
    found = [(frame, part) for frame in frames if (part := frame.under(region)) is not None]
    slips = [_SLIP if frame.placement.flow is None else _FLOW_SLIP for frame, _ in found]
    joined = (
        np.concatenate([getattr(part, f.name) for _, part in found], axis=int(f.name != "offsets"))
        for f in fields(Stack)
    )
    return Stack(*joined), np.array(slips, np.float32)
