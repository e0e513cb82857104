"""What every linear step from a scene to its samples offers, and how such steps compose."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..runtime.fourier import Transform
from ..runtime.tiles import Region


class Operator(ABC):
    """A linear map between float32 (C, Z, Y, X) arrays. `b @ a` is `a`, then `b`."""

    @abstractmethod
    def forward(self, scene: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def adjoint(self, samples: np.ndarray) -> np.ndarray: ...

    @property
    def reach(self) -> tuple[int, ...]:
        """How many samples away, along Z, Y and X, a sample still sees the scene."""
        return (0, 0, 0)

    @property
    def margin(self) -> tuple[int, ...]:
        """The pixels by which the scene exceeds the result on either side."""
        return (0, 0, 0)

    @property
    def steps(self) -> tuple["Operator", ...]:
        """Its factors, from the samples back to the scene."""
        return (self,)

    def span(self, region: Region) -> Region:
        """The part of the result that belongs to a (Z, Y, X) region of the samples."""
        return region

    def crop(self, region: Region) -> "Operator":
        """The operator between a region of the samples and its `span`."""
        return self

    def correct(self, scene: np.ndarray, samples: np.ndarray, softness: float) -> np.ndarray | None:
        """A shortcut: the return to evenly noisy data in closed form, if there is one."""
        return None

    def power(self, transform: Transform) -> np.ndarray | None:
        """A shortcut: the spectrum of A A', if that is a convolution."""
        return None

    def extend(self, result: np.ndarray) -> np.ndarray:
        """A scene from a result, mirrored into the margin."""
        return np.pad(result, [(0, 0), *((m, m) for m in self.margin)], "symmetric")

    def trim(self, scene: np.ndarray) -> np.ndarray:
        inner = (slice(m, n - m) for m, n in zip(self.margin, scene.shape[1:], strict=True))
        return scene[(slice(None), *inner)]

    def __matmul__(self, first: "Operator") -> "Operator":
        steps = self.steps + first.steps
        return steps[0] if len(steps) == 1 else Chain(steps)


@dataclass(frozen=True, eq=False)
class Chain(Operator):
    """A product of operators."""

    factors: tuple[Operator, ...]

    @property
    def steps(self) -> tuple[Operator, ...]:
        return self.factors

    @property
    def reach(self) -> tuple[int, ...]:
        return tuple(map(sum, zip((0, 0, 0), *(step.reach for step in self.steps), strict=True)))

    @property
    def margin(self) -> tuple[int, ...]:
        return tuple(map(sum, zip((0, 0, 0), *(step.margin for step in self.steps), strict=True)))

    def forward(self, scene: np.ndarray) -> np.ndarray:
        for step in reversed(self.steps):
            scene = step.forward(scene)
        return scene

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        for step in self.steps:
            samples = step.adjoint(samples)
        return samples

    def span(self, region: Region) -> Region:
        for step in self.steps:
            region = step.span(region)
        return region

    def crop(self, region: Region) -> Operator:
        cropped = []
        for step in self.steps:
            cropped.append(step.crop(region))
            region = step.span(region)
        return Chain(tuple(cropped))


IDENTITY: Operator = Chain(())


@dataclass(frozen=True, eq=False)
class Mask(Operator):
    """Keeps the known pixels, and gives 0 for the others."""

    known: np.ndarray

    def forward(self, scene: np.ndarray) -> np.ndarray:
        return scene * self.known

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return samples * self.known

    def crop(self, region: Region) -> "Mask":
        return Mask(self.known[(slice(None), *region)])

    def correct(self, scene: np.ndarray, samples: np.ndarray, softness: float = 0) -> np.ndarray:
        if softness:
            samples = scene + (samples - scene) / np.float32(1 + softness)
        return np.where(self.known, samples, scene)
