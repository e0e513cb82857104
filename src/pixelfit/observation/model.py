"""`observed = A(truth) + noise`: all that a method is told about its input."""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.tiles import Region
from .bounds import Bounds
from .noise import Noise
from .operator import Operator
from .sampling import Sampling

# Values are normalised to median 0 and this standard deviation, about that of an 8-bit photograph.
SPREAD = 50.0


@dataclass(frozen=True, eq=False)
class Observation:
    """One tile of data. Arrays are C-contiguous (C, Z, Y, X); an image has Z = 1.

    A is `operator`, then the mask `known`.
    """

    values: np.ndarray  # float32 and finite: gaps hold a rough smooth guess
    known: np.ndarray | None  # False in gaps; None when there are none
    operator: Operator
    noise: Noise
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)  # of the samples, relative to the finest axis
    temporal: bool = False  # Z counts the frames of one shot
    robust: bool = False  # the noise has heavy tails; the outliers found so far are gaps
    void: np.ndarray | None = None  # True in the gaps where there is no scene to estimate
    guide: np.ndarray | None = None  # (G, Z, Y, X) on the result's grid, with NaN in its gaps
    coarse: np.ndarray | None = None  # True in the depths of holes, known from a coarser fill
    motion: np.ndarray | None = None  # of a shot, once it is estimated: see `motion.steps`
    bounds: Bounds | None = None  # of the truth
    binning: int = 1  # the input's pixels along each sample's side, in the fill of wide holes

    @property
    def sampling(self) -> Sampling:
        """Where the samples lie on the result."""
        return Sampling.within(self.operator, self.values.shape[1:])

    @property
    def shape(self) -> tuple[int, ...]:
        """The (C, Z, Y, X) shape of the result."""
        return (len(self.values), *self.sampling.shape)

    @property
    def is_direct(self) -> bool:
        """The operator changes nothing."""
        return all(isinstance(s, Sampling) and s.is_identity for s in self.operator.steps)

    @property
    def is_exact(self) -> bool:
        """The known pixels are the truth itself."""
        return self.is_direct and not self.noise.std.any()

    @property
    def measured(self) -> np.ndarray:
        """True where a value is a measurement."""
        known = np.ones(self.values.shape, bool) if self.known is None else self.known
        return known if self.coarse is None else known & ~self.coarse

    @property
    def has_holes(self) -> bool:
        """Some gap hides a part of the scene."""
        return self.known is not None and (self.void is None or not (self.known | self.void).all())

    def predicted(self, estimate: np.ndarray) -> np.ndarray:
        """What would have been observed, without noise, if the estimate were the truth."""
        return self.operator.forward(self.operator.extend(estimate))

    def crop(self, region: Region) -> "Observation":
        """The observation of a (Z, Y, X) region."""

        def part(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(array[(slice(None), *region)])

        return replace(
            self,
            values=part(self.values),
            known=None if self.known is None else part(self.known),
            operator=self.operator.crop(region),
            noise=self.noise.crop(region),
            void=None if self.void is None else part(self.void),
            guide=None if self.guide is None else self.guide[:, *self.operator.span(region)],
            coarse=None if self.coarse is None else part(self.coarse),
            motion=None,
        )
