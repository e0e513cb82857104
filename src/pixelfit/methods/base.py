"""What the shared path asks of a method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from ..observation.model import Observation
from ..observation.operator import Operator
from ..observation.sampling import Sampling

Effort = Literal["fast", "balanced", "best"]

# Turns one tile's observation into float32 of `observation.shape`, with estimates in the gaps too.
# It is picklable and pure, and leaves the observation's arrays as they are.
Restorer = Callable[[Observation], np.ndarray]


@dataclass(frozen=True)
class Outline:
    """What is known of an observation before any pixel is read."""

    shape: tuple[int, ...]  # (Z, Y, X) of the input
    operator: Operator
    temporal: bool
    effort: Effort

    @property
    def scales(self) -> tuple[float, ...]:
        return Sampling.within(self.operator, self.shape).scales

    def margins(self, own: Sequence[int]) -> tuple[int, int, int]:
        """A method's `own` margins, with room for undoing the operator."""
        parts = zip(own, self.operator.reach, self.operator.margin, self.scales, strict=True)
        z, y, x = (length + reach + ceil(more / scale) for length, reach, more, scale in parts)
        return z, y, x


@runtime_checkable
class Method(Protocol):
    """A frozen settings object."""

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        """The margin, in input pixels along Z, Y and X, that keeps a tile free of seams.

        Raises ValueError for an observation that the method cannot restore.
        """

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        """Choose, from a few windows of the input, whatever all tiles must agree on."""
