"""A request with its arguments checked: everything that is known before a pixel is read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..methods import classes
from ..methods.base import Effort, Method, Outline
from ..observation.bounds import Bounds
from ..observation.noise import NoiseModel
from ..observation.operator import Operator
from ..observation.sampling import Sampling
from ..runtime.tiles import Region, grown
from .guides import Guide
from .layout import Layout


@dataclass(frozen=True, eq=False)
class Plan:
    layout: Layout
    extent: tuple[int, ...]  # (B, Z, Y, X) of the input
    given_dtype: np.dtype
    asked_dtype: np.dtype | None
    operator: Operator
    noise: NoiseModel | Literal["auto", "rician"] | None  # None: the source has it, pixel by pixel
    spacing: tuple[float, ...]
    method: Method
    effort: Effort
    fills: bool
    holes_only: bool
    max_distance: float | None
    robust: bool
    return_std: bool
    keep_flux: bool
    bounds: Bounds | Literal["auto"]  # of the result
    classes: bool
    draws: int | None
    seed: int
    texture: bool  # draws are for looking at: the estimate, with texture in its holes
    guide: Guide | None = None
    first_frame: int = 0  # its number, where a video comes a few frames at a time

    @property
    def adds_errors(self) -> bool:
        return self.draws is not None and not self.texture

    @property
    def rehearses(self) -> bool:
        return self.return_std or self.draws is not None

    binning: int = 1  # as in `Observation`

    @property
    def dtype(self) -> np.dtype:
        """That of the result."""
        return self.given_dtype if self.asked_dtype is None else self.asked_dtype

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling.within(self.operator, self.extent[1:])

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """The margin that a tile needs along B, Z, Y and X, in input pixels."""
        if self.classes:
            return (0, *classes.reach(self.extent[1:], self.layout.temporal))
        outline = Outline(self.extent[1:], self.operator, self.layout.temporal, self.effort)
        return (0, *self.method.reach(outline))

    @property
    def estimates_noise(self) -> bool:
        """A fill keeps its known pixels, and each method allows for noise in its prior."""
        return self.noise == "rician" or (self.noise == "auto" and not self.fills)

    @property
    def growth(self) -> float:
        """The result's pixels for each one of the input."""
        return float(np.prod(self.sampling.scales))

    @property
    def guesses_kernel(self) -> bool:
        """The samples can tell their kernel: it acts within the plane, and no blur hides it."""
        sampling = self.operator
        if not isinstance(sampling, Sampling) or sampling.kind != "auto" or self.keep_flux:
            return False
        return sampling.scales[0] == 1 < min(sampling.scales[1:])

    @property
    def gain(self) -> float:
        """What multiplies the result's levels."""
        return 1 / self.growth if self.keep_flux else 1.0

    @property
    def std_dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.dtype.itemsize >= 8 else np.float32)

    def window(self, core: Region) -> Region:
        """The input that is read to restore the region `core` of the input."""
        return grown(core, self.reach, self.extent)

    def span(self, core: Region) -> Region:
        """The part of the output that belongs to the region `core` of the input."""
        return (core[0], *self.sampling.span(core[1:]))
