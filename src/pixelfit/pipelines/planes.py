"""One task on a long run of frames, a window at a time, for planes that may be subsampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np

from ..execution import restoring
from ..execution.job import Job
from ..execution.layout import Layout
from ..execution.plan import Plan
from ..execution.source import Source
from ..execution.tiles import Tiles
from ..observation.blur import Blur
from ..observation.operator import IDENTITY
from ..observation.sampling import Axis, Mixture, Sampling
from ..tasks.planning import prepare
from ..tasks.request import Request

_EXECUTOR = Tiles(Layout.of((1, 1, 1, 1), channel_axis=0, time_axis=1))


@dataclass(frozen=True, eq=False)
class PlaneTask:
    """A task on (C, T, Y, X) planes with a sample every `steps` pixels, the first at `siting`.

    `request` is for the full grid, where `missing` and a noise map are
    (T, Y, X) arrays for the whole run. `size` is the full grid's after the task.
    """

    request: Request
    shape: tuple[int, ...]
    size: tuple[int, ...]
    steps: tuple[int, ...] = (1, 1)
    siting: tuple[float, ...] = (0.0, 0.0)
    job: Job | None = field(default=None, repr=False)

    def fitted(self, bursts: Mapping[int, np.ndarray]) -> "PlaneTask":
        """With the noise and the prior estimated from short runs, given by their first frame."""
        prepared = [self._prepare(planes, start) for start, planes in bursts.items()]
        prepared.sort(key=lambda pair: -pair[1].extent[1])  # a last burst may be short
        plans, sources = zip(*prepared, strict=True)
        return replace(self, job=restoring.fit(_EXECUTOR, plans[0], *sources))

    def reach(self, count: int) -> int:
        """The frames that a window needs on either side, in a run of `count`."""
        assert self.job is not None
        plan = self.job.observer.plan
        return replace(plan, extent=(1, count, *plan.extent[2:])).reach[1]

    def run(self, planes: np.ndarray, start: int) -> list[np.ndarray]:
        """The result or its draws for frames from number `start` on, then any standard error."""
        assert self.job is not None
        plan, source = self._prepare(planes, start)
        if plan.fills and not source.known().any():
            raise ValueError(f"there is nothing to fill from around frame {start}")
        rows, columns = (-(-n // step) for n, step in zip(self.size, self.steps, strict=True))
        results = restoring.restore(_EXECUTOR, plan, source, self.job.under(plan))
        return [each[0, ..., :rows, :columns] for each in results]

    def _prepare(self, planes: np.ndarray, start: int) -> tuple[Plan, Source]:
        full, frames = self.request, slice(start, start + planes.shape[1])
        samples = np.s_[frames, :: self.steps[0], :: self.steps[1]]
        request = replace(
            full,
            scale=tuple(new / old for new, old in zip(self.size, self.shape, strict=True)),
            missing=None if full.missing is None else self._touched(full.missing[frames]),
            noise=full.noise[samples] if np.ndim(full.noise) == 3 else full.noise,
            psf=None if full.psf is None else self._reduced_psf(full.psf),
            max_distance=full.max_distance and full.max_distance / max(self.steps),
            dtype=planes.dtype,
            channel_axis=0,
            time_axis=1,
        )
        plan, source = prepare(planes, request)
        steps = (self._sited(s) if isinstance(s, Sampling) else s for s in plan.operator.steps)
        return replace(plan, operator=reduce(matmul, steps, IDENTITY), first_frame=start), source

    def _sited(self, sampling: Sampling) -> Sampling:
        """The samples keep their place among the full grid's pixels, as that is enlarged."""
        axes = list(sampling.axes[:1])
        lines = zip(sampling.axes[1:], self.shape, self.size, self.steps, self.siting, strict=True)
        for own, old, new, step, first in lines:
            full = Axis.enlarged(old, new / old, sampling.kind)
            origin = (full.origin + (full.scale - 1) * first) / step
            axes.append(Axis(own.observed, round(own.observed * full.scale), full.scale, origin))
        # Chroma that is aliased would pass for point samples, which take five times as long.
        plain = sampling.kind == "auto" and max(self.steps) > 1
        return Sampling(Mixture() if plain else sampling.kind, tuple(axes))

    def _touched(self, missing: np.ndarray) -> np.ndarray:
        """True for the samples that cover any missing pixel."""
        for axis, step in enumerate(self.steps, 1):
            if step > 1:
                missing = np.logical_or.reduceat(missing, range(0, missing.shape[axis], step), axis)
        return missing

    def _reduced_psf(self, psf: Any) -> Any:
        """A blur, or a Gaussian's sigmas, in this plane's samples."""
        if isinstance(psf, Blur):
            return psf.enlarged((1, *np.divide(1, self.steps)))
        return tuple(np.divide(psf, self.steps))
