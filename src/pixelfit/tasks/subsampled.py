"""One task on a long run of frames, a window at a time, for planes that may be subsampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ..observation.sampling import Axis, Sampling
from . import checks
from .execute import fit_job
from .footprint import left_empty
from .job import Job
from .layout import Layout
from .request import Request, prepare
from .source import Source
from .survey import candidate_windows, informative
from .tiled import run_tiles


@dataclass(frozen=True, eq=False)
class PlaneTask:
    """A task on (C, T, Y, X) planes with a sample every `steps` pixels, the first at `siting`.

    `keywords` are those of `prepare` for the full grid, where `missing` and a noise map are
    (T, Y, X) arrays for the whole run. `size` is the full grid's after the task.
    """

    keywords: dict[str, Any]
    shape: tuple[int, ...]
    size: tuple[int, ...]
    steps: tuple[int, ...] = (1, 1)
    siting: tuple[float, ...] = (0.0, 0.0)
    holes_only: bool = False
    max_distance: float | None = None
    job: Job | None = field(default=None, repr=False)

    def fitted(self, bursts: Mapping[int, np.ndarray]) -> "PlaneTask":
        """With the noise and the prior estimated from short runs, given by their first frame."""
        prepared = [self._prepare(planes, start) for start, planes in bursts.items()]
        prepared.sort(key=lambda pair: -pair[1].extent[1])  # a last burst may be short
        windows = []
        for turn, (_, source) in enumerate(prepared):
            regions = list(candidate_windows(source.extent))
            turn %= len(regions)
            windows.append([source.crop(region) for region in regions[turn:] + regions[:turn]])
        spread = windows[::2] + windows[1::2]
        mixed = (window for row in zip_longest(*spread) for window in row if window is not None)
        return replace(self, job=fit_job(prepared[0][0], informative(mixed)))

    def reach(self, count: int) -> int:
        """The frames that a window needs on either side, in a run of `count`."""
        assert self.job is not None
        request = self.job.observer.request
        return replace(request, extent=(1, count, *request.extent[2:])).reach[1]

    def run(self, planes: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The result for frames from number `start` on, and its standard error if asked for."""
        assert self.job is not None
        request, source = self._prepare(planes, start)
        if request.fills and not source.known().any():
            raise ValueError(f"there is nothing to fill from around frame {start}")
        job = replace(self.job, observer=replace(self.job.observer, request=request))
        pixels, _, std = run_tiles(job, source)
        distance = None if self.max_distance is None else self.max_distance / max(self.steps)
        if (leave := left_empty(request, source, self.holes_only, distance)) is not None:
            np.copyto(pixels, source.pixels, where=leave)
        rows, columns = (-(-n // step) for n, step in zip(self.size, self.steps, strict=True))
        return pixels[0, ..., :rows, :columns], None if std is None else std[0]

    def _prepare(self, planes: np.ndarray, start: int) -> tuple[Request, Source]:
        keywords, frames = dict(self.keywords), slice(start, start + planes.shape[1])
        if keywords.get("missing") is not None:
            keywords["missing"] = self._touched(keywords["missing"][frames])
        if np.ndim(keywords.get("noise", 0)) == 3:
            keywords["noise"] = keywords["noise"][frames, :: self.steps[0], :: self.steps[1]]
        if keywords.get("psf") is not None:
            keywords["psf"] = self._reduced_psf(keywords["psf"])
        keywords["scale"] = tuple(new / old for new, old in zip(self.size, self.shape, strict=True))
        request, source = prepare(planes, **keywords, channel_axis=0, time_axis=1)
        return replace(request, sampling=self._sited(request.sampling)), source

    def _sited(self, sampling: Sampling) -> Sampling:
        """The samples keep their place among the full grid's pixels, as that is enlarged."""
        axes = list(sampling.axes[:1])
        lines = zip(sampling.axes[1:], self.shape, self.size, self.steps, self.siting, strict=True)
        for own, old, new, step, first in lines:
            full = Axis.enlarged(old, new / old, sampling.kind)
            origin = (full.origin + (full.scale - 1) * first) / step
            axes.append(Axis(own.observed, round(own.observed * full.scale), full.scale, origin))
        return Sampling(sampling.kind, tuple(axes))

    def _touched(self, missing: np.ndarray) -> np.ndarray:
        """True for the samples that cover any missing pixel."""
        for axis, step in enumerate(self.steps, 1):
            if step > 1:
                missing = np.logical_or.reduceat(missing, range(0, missing.shape[axis], step), axis)
        return missing

    def _reduced_psf(self, psf: Any) -> np.ndarray:
        full = checks.point_spread(psf, Layout.of(self.shape, None))
        full = np.pad(full, [(0, 0), *((4 * (step - 1),) * 2 for step in self.steps)])
        axes = [Axis(1, 1, 1, 0)]
        for side, step in zip(full.shape[1:], self.steps, strict=True):
            radius = side // 2 // step
            axes.append(Axis(2 * radius + 1, side, step, side // 2 - radius * step))
        return Sampling("bicubic", tuple(axes)).forward(full)[0]
