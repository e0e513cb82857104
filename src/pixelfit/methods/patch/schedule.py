"""Settings of the engine."""

from dataclasses import dataclass
from math import comb

import numpy as np

from .canvas import Shape


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """One run of the engine. A pair gives a setting in the first pass and in the last."""

    passes: int
    patches: tuple[Shape, ...]  # taken in turn, one for each matching
    stride: int  # between reference patches
    search: Shape  # candidates along Z, Y (in eights) and X (in sixteens)
    group: int  # matches from the estimate itself
    solved: int = 0  # the best so many of them are restored; 0 for all
    reduced: int = 0  # further matches from a reduced copy, whose edges are sharper
    reduction: tuple[float, ...] = (1, 1.3, 1.3)
    reduced_search: Shape = (1, 8, 16)
    rematch: int = 1  # passes that share one matching
    strength: tuple[float, float]  # of the ridge or prior
    adaptivity: float = 0.0  # the strength grows with this power of a group's contrast
    keep: tuple[float, float] = (1.0, 1.0)  # how firmly each pass returns to noisy data
    momentum: float = 0.0
    relax: float = 1.0  # each pass's change is multiplied by this
    averaged: int = 1  # the result is the mean of the last so many passes
    joint: bool = False  # channels share one regression
    # For complete data.
    response: tuple[float, ...] = ()  # inner Bernstein coefficients of the gain in I - W
    taper: float = 0.9  # how fast the weights of aggregation fall towards a patch's rim
    # For data with gaps.
    elongation: float = 40.0  # of the prior along the cleanest edges
    locality: float = 14.0  # pixels, beyond which a group's covariances are mostly chance
    floor: float = 10.0  # of a pixel's variance in aggregation, in steps of the prior

    def __post_init__(self) -> None:
        # The kernels check no bounds.
        for slices, rows, columns in (self.search, self.reduced_search):
            if min(slices, rows, columns) < 1 or rows % 8 or columns % 16:
                raise ValueError("a search needs Y in eights and X in sixteens, as (1, 24, 32)")
        sides = [side for patch in self.patches for side in patch]
        if min(self.passes, self.stride, self.group, self.rematch, *sides) < 1:
            raise ValueError("passes, stride, group, rematch and a patch's sides must be 1 or more")
        if min(self.solved, self.reduced) < 0:
            raise ValueError("solved and reduced count patches, so they must be 0 or more")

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
