"""What the shared path asks of a method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from ..observation.blur import Blur
from ..observation.model import Observation

Effort = Literal["fast", "balanced", "best"]

# Turns one tile's observation into float32 of `observation.shape`, with estimates in the gaps too.
# It is picklable and pure, and leaves the observation's arrays as they are.
Restorer = Callable[[Observation], np.ndarray]


@dataclass(frozen=True)
class Outline:
    """What is known of an observation before any pixel is read."""

    shape: tuple[int, ...]  # (Z, Y, X) of the input
    scales: tuple[float, ...]
    blur: Blur | None
    temporal: bool
    fills: bool  # estimates inside gaps will be kept
    effort: Effort
    upscales: bool = False  # even if by 1


@runtime_checkable
class Method(Protocol):
    """A frozen settings object."""

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        """The margin, in input pixels along Z, Y and X, that keeps a tile free of seams.

        Raises ValueError for an observation that the method cannot restore.
        """

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        """Choose, from a few windows of the input, whatever all tiles must agree on."""
