"""The one iteration: return to the data, match, regress each group, aggregate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...observation.sampling import Sampling
from ...runtime.checks import check_indices, check_shape
from ...runtime.threads import parallel_map, parallel_run
from . import windows
from .canvas import Canvas, Shape
from .matching import OUTSIDE, find_matches, with_muted
from .schedule import Schedule

# Regresses the groups with the given numbers and matches, and adds up the first so many of each.
Regress = Callable[[np.ndarray, np.ndarray, int], None]
# Brings an estimate back towards the data, as firmly as the schedule's `keep` says.
ReturnToData = Callable[[np.ndarray, float], np.ndarray]

_TRACE = np.float32(1e-20)  # the weight of the data themselves, which stand where no patch falls
_STRIP = 2**14  # pixels, at least: enough to outweigh a call from Python


@dataclass(frozen=True, eq=False)
class Guide:
    """What matching goes by."""

    channels: int  # the first so many
    known: np.ndarray | None = None  # False where the estimate is only a guess
    motion: np.ndarray | None = None  # (Z - 1, y, x, 2) from each frame to the next, in pixels


@dataclass(frozen=True)
class Pass:
    """What a regression needs to know of one pass."""

    schedule: Schedule
    step: int
    canvas: Canvas
    patch: Shape
    data: np.ndarray  # these three lie on the canvas
    sums: np.ndarray
    weights: np.ndarray

    @property
    def strength(self) -> float:
        return self.schedule.at(self.schedule.strength, self.step)

    def check(self, matches: np.ndarray, solved: int) -> None:
        """What the regressions' kernels trust: whole patches on the canvas, and enough of them."""
        for array in (self.data, self.sums, self.weights):
            check_shape(array, len(self.data), *self.canvas.shape)
        check_indices(matches, self.canvas.steps[0] - self.canvas.offsets(1, self.patch).max())
        check_indices(np.array(solved), matches.shape[1] + 1)


class Regression(Protocol):
    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        """Those of the reference patches that have anything to gain."""

    def prepare(self, current: Pass, corners: np.ndarray) -> Regress: ...

    def weights(self, current: Pass) -> np.ndarray:
        """What each pixel's sum is divided by, once all groups are regressed."""


def iterate(
    estimate: np.ndarray,
    schedules: Sequence[Schedule],
    return_to_data: ReturnToData,
    regression: Regression,
    guide: Guide,
) -> np.ndarray:
    """The mean of what each schedule makes of (C, Z, Y, X) values: their errors partly cancel."""
    first, *others = (_run(estimate, s, return_to_data, regression, guide) for s in schedules)
    return sum(others, first) / np.float32(len(schedules)) if others else first


def _run(
    estimate: np.ndarray,
    schedule: Schedule,
    return_to_data: ReturnToData,
    regression: Regression,
    guide: Guide,
) -> np.ndarray:
    canvas = _canvas(estimate.shape[1:], schedule)
    data, sums, weights = (canvas.blank(len(estimate)) for _ in range(3))
    data.fill(OUTSIDE)
    guessed = None if guide.known is None else canvas.place(~guide.known[: guide.channels]) > 0
    previous = mean = estimate
    for step in range(schedule.passes):
        ahead = estimate
        if schedule.momentum and step > 1:
            ahead = estimate + np.float32(schedule.momentum) * (estimate - previous)
        previous = estimate
        returned = return_to_data(ahead, schedule.at(schedule.keep, step))
        canvas.pixels(data)[...] = returned
        if canvas.reduced[0]:
            reduction = Sampling.of(canvas.reduced, tuple(np.divide(canvas.extent, canvas.reduced)))
            canvas.reduced_pixels(data)[...] = reduction.forward(returned)
        # The first pass changes the image most, so its matches serve it alone.
        if step == 0 or (step - 1) % schedule.rematch == 0:
            groups = _Groups(canvas, schedule, -(-step // schedule.rematch), regression, guide)
            groups.match(data[: guide.channels], guessed)
        np.multiply(returned, _TRACE, out=canvas.pixels(sums))
        if step:
            weights.fill(0)
        current = Pass(schedule, step, canvas, groups.patch, data, sums, weights)
        groups.regress(regression.prepare(current, groups.corners))
        estimate = canvas.pixels(sums) / (regression.weights(current) + _TRACE)
        if schedule.relax != 1:
            estimate -= returned
            estimate *= np.float32(schedule.relax)
            estimate += returned
        counted = step + 1 - max(schedule.passes - schedule.averaged, 0)
        mean = estimate if counted <= 1 else mean + (estimate - mean) / np.float32(counted)
    return mean


def _canvas(extent: Shape, schedule: Schedule) -> Canvas:
    largest = np.max(schedule.patches, axis=0)
    window = int(max(*schedule.search[1:], *schedule.reduced_search[1:]) + largest.max())
    reduced = np.rint(np.divide(extent, schedule.reduction)).astype(int)
    if schedule.reduced and np.all(reduced >= np.minimum(largest, extent)):
        return Canvas(extent, window, tuple(reduced.tolist()))
    return Canvas(extent, window)


class _Groups:
    """One matching, in horizontal strips so tall that only neighbours write to the same pixels."""

    def __init__(
        self, canvas: Canvas, schedule: Schedule, turn: int, regression: Regression, guide: Guide
    ) -> None:
        extent, search = canvas.extent, schedule.search
        patch = tuple(map(min, schedule.patches[turn % len(schedule.patches)], extent))
        grid = windows.reference_grid(extent, patch, schedule.stride, turn)
        corners = regression.wanted(grid, patch)
        self.canvas, self.patch, self.corners = canvas, patch, corners
        own = windows.around(canvas, corners, patch, search, schedule.group, guide.motion)
        self.windows, self.solved = [own], min(schedule.solved or own.wanted, own.wanted)
        if canvas.reduced[0]:
            wanted = schedule.reduced_search, schedule.reduced
            self.windows.append(windows.in_reduced(canvas, corners, patch, *wanted))
        tops = np.ascontiguousarray(own.origins.T, np.uint32)
        tops = tops % np.uint32(canvas.steps[1]) // np.uint32(canvas.steps[2])
        height = int(np.ptp(tops, axis=0).max(initial=0)) + search[1] + patch[1]
        self.strip = tops.min(axis=0) // max(height, _STRIP // (extent[0] * extent[2]))
        self.matches: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def match(self, image: np.ndarray, guessed: np.ndarray | None) -> None:
        if guessed is not None:
            image = with_muted(image)

        def matched(strip: int) -> tuple[np.ndarray, np.ndarray]:
            groups = np.flatnonzero(self.strip == strip)
            parts = (each.part(groups) for each in self.windows)
            found = [find_matches(self.canvas, image, self.patch, p, guessed) for p in parts]
            return groups, np.concatenate(found, axis=1)

        used = np.flatnonzero(np.bincount(self.strip)).tolist()
        self.matches = dict(zip(used, parallel_map(matched, used), strict=True))

    def regress(self, regress: Regress) -> None:
        """The even strips run at once, then the odd: no locks, and the same sums on any threads."""
        for parity in (0, 1):
            strips = [found for strip, found in self.matches.items() if strip % 2 == parity]
            parallel_run(lambda found: regress(*found, self.solved), strips)
