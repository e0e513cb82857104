"""The one iteration: return to the data, match, regress each group, aggregate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...runtime.threads import parallel_run
from .canvas import Canvas, Shape
from .matching import OUTSIDE, find_matches
from .schedule import Schedule

# Each matching shifts the grid of references by these shares of its stride.
_GRID_SHIFT = (0.5, 0.618, 0.382)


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


class Regression(Protocol):
    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        """Those of the reference patches that have anything to gain."""

    def prepare(
        self, current: Pass, corners: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], None]:
        """A function that regresses the groups with the given numbers and matches."""


def iterate(
    estimate: np.ndarray,
    schedule: Schedule,
    return_to_data: Callable[[np.ndarray, int], np.ndarray],
    regression: Regression,
    matched: int,
) -> np.ndarray:
    """Run the schedule on (C, Z, Y, X) values, matching on the first `matched` channels."""
    extent = estimate.shape[1:]
    canvas = Canvas(extent, max(schedule.search[1:]) + max(map(max, schedule.patches)))
    data = canvas.place(estimate, OUTSIDE)
    sums, weights = canvas.blank(len(data)), canvas.blank(len(data))
    previous = estimate
    for step in range(schedule.passes):
        ahead = estimate
        if schedule.momentum and step > 1:
            ahead = estimate + np.float32(schedule.momentum) * (estimate - previous)
        previous = estimate
        canvas.pixels(data)[...] = returned = return_to_data(ahead, step)
        # The first pass changes the image most, so its matches serve it alone.
        if step == 0 or (step - 1) % schedule.rematch == 0:
            turn = -(-step // schedule.rematch)
            depth, height, width = map(min, schedule.patches[turn % len(schedule.patches)], extent)
            patch = (depth, height, width)
            corners = regression.wanted(_grid(extent, patch, schedule.stride, turn), patch)
            strips = _Strips(corners, schedule.search[1] + 2 * height)
        current = Pass(schedule, step, canvas, patch, data, sums, weights)
        # A trace of the data themselves stands wherever no patch falls.
        np.multiply(data, np.float32(1e-20), out=sums)
        weights.fill(1e-20)
        strips.run(current, matched, regression.prepare(current, corners))
        estimate = canvas.pixels(sums) / canvas.pixels(weights)
        if schedule.relax != 1:
            estimate += np.float32(schedule.relax - 1) * (estimate - returned)
    return estimate


def _grid(extent: tuple[int, ...], patch: Shape, stride: int, turn: int) -> np.ndarray:
    """The (z, y, x) corners of reference patches that cover every pixel."""
    axes = []
    for length, side, shift in zip(extent, patch, _GRID_SHIFT, strict=True):
        step = min(stride, side)
        inner = np.arange(int(turn * shift % 1 * step), length - side, step)
        axes.append(np.unique(np.r_[0, inner, length - side]))
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


class _Strips:
    """References in horizontal strips so tall that only neighbours write to the same pixels.

    The even strips run at once, then the odd ones: no locks, and the same sums on any threads.
    """

    def __init__(self, corners: np.ndarray, height: int) -> None:
        self.corners, self.strip = corners, corners[:, 1] // height
        self.matches: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def run(
        self, current: Pass, matched: int, regress: Callable[[np.ndarray, np.ndarray], None]
    ) -> None:
        schedule, image = current.schedule, current.data[:matched]

        def work(strip: int) -> None:
            if strip not in self.matches:
                groups = np.flatnonzero(self.strip == strip)
                settings = current.patch, schedule.search, schedule.group
                self.matches[strip] = (
                    groups,
                    find_matches(current.canvas, image, self.corners[groups], *settings),
                )
            regress(*self.matches[strip])

        used = np.flatnonzero(np.bincount(self.strip))
        for parity in (0, 1):
            parallel_run(work, used[used % 2 == parity].tolist())
