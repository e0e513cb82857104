"""`observed = A(truth) + noise`: all that a method is told about its input."""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.tiles import Region
from .blur import Blur
from .noise import Noise
from .sampling import Sampling

# Values are normalised to median 0 and this standard deviation, about that of an 8-bit photograph.
SPREAD = 50.0


@dataclass(frozen=True, eq=False)
class Observation:
    """One tile of data. Arrays are C-contiguous (C, Z, Y, X); an image has Z = 1.

    A is `sampling` (the identity at scale 1), or `blur` where there is one; never both.
    """

    values: np.ndarray  # float32 and finite: gaps hold a rough smooth guess
    known: np.ndarray | None  # False in gaps; None when there are none
    sampling: Sampling
    noise: Noise
    blur: Blur | None = None
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)  # of the samples, relative to the finest axis
    temporal: bool = False  # Z counts the frames of one shot
    robust: bool = False  # the noise has heavy tails; the outliers found so far are gaps
    keeps_gaps: bool = False  # estimates inside them are thrown away, so rough ones will do

    @property
    def shape(self) -> tuple[int, ...]:
        """The (C, Z, Y, X) shape of the result."""
        return (len(self.values), *self.sampling.shape)

    @property
    def is_direct(self) -> bool:
        """A is the identity."""
        return self.sampling.is_identity and self.blur is None

    @property
    def is_exact(self) -> bool:
        """The known pixels are the truth itself."""
        return self.is_direct and not self.noise.std.any()

    def crop(self, region: Region) -> "Observation":
        """The observation of a (Z, Y, X) region."""

        def part(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(array[(slice(None), *region)])

        varies = self.noise.std[0].size > 1
        return replace(
            self,
            values=part(self.values),
            known=None if self.known is None else part(self.known),
            sampling=self.sampling.crop(region),
            noise=replace(self.noise, std=part(self.noise.std)) if varies else self.noise,
        )
