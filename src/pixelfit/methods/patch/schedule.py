"""Settings of the engine: one schedule for each thing to undo, at each effort."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from ..base import Effort
from .canvas import Shape


@dataclass(frozen=True)
class Schedule:
    passes: int
    patches: tuple[Shape, ...]  # taken in turn, one for each matching
    group: int
    search: Shape
    stride: int
    rematch: int  # passes that share one matching
    strength: tuple[float, float]  # of the ridge or prior, in the first pass and the last
    momentum: float = 0.0
    keep: tuple[float, float] = (1.0, 1.0)  # share of what was removed that the next pass gets back
    response: tuple[float, ...] = ()  # inner Bernstein coefficients of the gain in I - W
    adaptivity: float = 0.0  # the ridge grows with this power of a group's contrast
    joint: bool = False  # channels share one regression
    solved: int = 16  # patches of a group that are conditioned on their known pixels
    left_out: float = 0.65
    floor: float = 30.0
    elongation: float = 14.0
    taper: float = 0.7
    relax: float = 1.0

    def at(self, span: tuple[float, float], step: int) -> float:
        """The value for a pass, on the geometric way from the first to the last."""
        return span[0] * (span[1] / span[0]) ** (step / max(self.passes - 1, 1))

    @property
    def polynomial(self) -> np.ndarray:
        """The gain as a polynomial in W, highest power first."""
        control = (0.0, *self.response, 1.0)
        degree, total = len(control) - 1, np.zeros(len(control))
        for i, value in enumerate(control):
            total += value * comb(degree, i) * (-1) ** i * np.poly([1] * i + [0] * (degree - i))
        return total.astype(np.float32)

    def deepened(self, depth: int, slices: int) -> "Schedule":
        """For three axes: patches `depth` deep and as large in all, sought in so many slices."""
        sides = {1: None, 2: (4, 6), 3: (4, 4), 4: (4, 4)}[depth]
        patches = self.patches if sides is None else ((depth, *sides), (depth, *sides[::-1]))
        stride = min(self.stride, *patches[0][1:])
        return replace(self, patches=patches, search=(slices, 16, 16), stride=stride)


@dataclass(frozen=True)
class Recipe:
    gaps: Schedule
    noise: Schedule
    detail: Schedule
    blur: Schedule
    examples: int  # self-examples, and the inducing points of their regression
    inducing: int


_WIDE, _SMALL = ((1, 6, 8), (1, 8, 6)), ((1, 5, 6), (1, 6, 5))
_GAPS = Schedule(8, ((1, 8, 8),), 48, (1, 48, 48), 5, 2, (0.5, 0.5), momentum=0.85)
_NOISE = Schedule(
    6,
    _WIDE,
    32,
    (1, 48, 48),
    4,
    2,
    (0.3, 0.035),
    keep=(0.25, 0.085),
    response=(-0.6, 1.3),
    adaptivity=0.2,
)
_DETAIL = Schedule(
    10, _SMALL, 16, (1, 24, 32), 4, 2, (2.0, 0.3), momentum=0.6, joint=True, relax=1.3
)
_BLUR = replace(_DETAIL, relax=1.0)
RECIPES: dict[Effort, Recipe] = {
    "fast": Recipe(
        replace(_GAPS, passes=3, group=32, search=(1, 32, 32), stride=6, solved=8),
        replace(
            _NOISE, passes=2, search=(1, 32, 32), stride=6, strength=(0.5, 0.1), keep=(0.15, 0.15)
        ),
        replace(_DETAIL, passes=1, search=(1, 16, 16), stride=5, strength=(1.0, 1.0)),
        replace(_BLUR, passes=4),
        6000,
        128,
    ),
    "balanced": Recipe(_GAPS, _NOISE, _DETAIL, _BLUR, 20000, 384),
    "best": Recipe(
        replace(_GAPS, passes=24),
        replace(_NOISE, stride=3),
        replace(_DETAIL, passes=30),
        replace(_BLUR, passes=30),
        60000,
        1024,
    ),
}
