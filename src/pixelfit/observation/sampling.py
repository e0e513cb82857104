"""Blur followed by sampling: how a small image came from a large one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ..runtime.filters import Banded, dilated, separable
from ..runtime.tiles import Region
from .operator import Operator

Kind = Literal["auto", "bicubic", "area", "point", "decimate"]


class Mixture(NamedTuple):
    """A kernel of uncertain kind. Sensors average over areas, and software reduces by cubics."""

    box: float = 0.4  # the share of the area mean; the rest is a cubic
    point: float = 0.0  # the share of a point sample; the rest is that blend


Kernel = Kind | Mixture
_MIXTURES = {
    "auto": Mixture(),  # until the samples have been looked at
    "bicubic": Mixture(0),
    "area": Mixture(1),
    "point": Mixture(point=1),
    "decimate": Mixture(point=1),
}


@dataclass(frozen=True)
class Axis:
    """Sample i of `observed` is centred at `origin + i * scale` on a line of `size` pixels."""

    observed: int
    size: int
    scale: float
    origin: float

    @classmethod
    def enlarged(cls, observed: int, scale: float, kind: Kernel) -> "Axis":
        size = round(observed * scale)
        if kind == "decimate":
            return cls(observed, size, scale, 0.0)
        return cls(observed, size, size / observed, (size / observed - 1) / 2)

    @property
    def positions(self) -> np.ndarray:
        """Where each output pixel lies, in samples."""
        return (np.arange(self.size) - self.origin) / self.scale

    @property
    def nearest(self) -> np.ndarray:
        """The sample that each output pixel lies closest to."""
        return np.clip(np.floor(self.positions + 0.5).astype(int), 0, self.observed - 1)

    @property
    def centres(self) -> np.ndarray:
        """The output pixel that each sample lies closest to."""
        places = self.origin + np.arange(self.observed) * self.scale
        return np.clip(np.floor(places + 0.5).astype(int), 0, self.size - 1)

    def span(self, samples: slice) -> slice:
        """The output pixels that belong to these samples."""
        ends = samples.start, samples.stop
        # The last pixel of a crop was rounded from another corner, so is not rounded again.
        return slice(*(self.size if n == self.observed else round(n * self.scale) for n in ends))

    def doubled(self) -> "Axis":
        return Axis(self.observed, 2 * self.size, 2 * self.scale, 2 * self.origin + 0.5)

    def crop(self, samples: slice) -> "Axis":
        span = self.span(samples)
        origin = self.origin + samples.start * self.scale - span.start
        return Axis(samples.stop - samples.start, span.stop - span.start, self.scale, origin)


@dataclass(frozen=True)
class Sampling(Operator):
    """The operator of upscaling, on the last three axes. At scale 1 it is the identity."""

    kind: Kernel
    axes: tuple[Axis, ...]

    @classmethod
    def of(
        cls,
        observed: tuple[int, ...],
        scales: tuple[float, ...] = (1, 1, 1),
        kind: Kernel = "bicubic",
    ) -> "Sampling":
        pairs = zip(observed, scales, strict=True)
        return cls(kind, tuple(Axis.enlarged(length, scale, kind) for length, scale in pairs))

    @classmethod
    def within(cls, operator: Operator, observed: tuple[int, ...]) -> "Sampling":
        """The step of an operator that says where its samples lie on the result."""
        return next((step for step in operator.steps if isinstance(step, cls)), cls.of(observed))

    @property
    def reach(self) -> tuple[int, ...]:
        return tuple(2 * (scale != 1) for scale in self.scales)

    @property
    def scales(self) -> tuple[float, ...]:
        return tuple(axis.scale for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the output."""
        return tuple(axis.size for axis in self.axes)

    @property
    def is_identity(self) -> bool:
        return all(scale == 1 for scale in self.scales)

    @property
    def mixture(self) -> Mixture:
        return _mixture(self.kind)

    @property
    def is_guessed(self) -> bool:
        return self.kind == "auto" or isinstance(self.kind, Mixture)

    @property
    def picks_pixels(self) -> bool:
        """Every sample is one pixel of the output, as it is."""
        whole = all(scale == round(scale) for scale in self.scales)
        return self.kind == "decimate" and whole and not self.is_identity

    def octaves(self) -> list["Sampling"]:
        """Grids from coarse to fine that end with this one, each at most twice the one before."""
        grids, limit = [], 2
        while limit < max(self.scales) / 1.01:
            axes = (
                a if a.scale <= limit else Axis.enlarged(a.observed, limit, self.kind)
                for a in self.axes
            )
            grids.append(replace(self, axes=tuple(axes)))
            limit *= 2
        return [*grids, self]

    def doubled(self) -> "Sampling":
        """The same samples under an output of twice the height and width."""
        return replace(self, axes=(self.axes[0], self.axes[1].doubled(), self.axes[2].doubled()))

    def regrid(self, image: np.ndarray, old: "Sampling") -> np.ndarray:
        """Move an output of `old`, which has the same samples, to this one's pixels."""
        pairs = zip(self.axes, old.axes, strict=True)
        return separable(
            image, [None if new == was else _regridding(new, was) for new, was in pairs]
        )

    def span(self, region: Region) -> Region:
        return tuple(axis.span(part) for axis, part in zip(self.axes, region, strict=True))

    def crop(self, region: Region) -> "Sampling":
        pairs = zip(self.axes, region, strict=True)
        return Sampling(self.kind, tuple(axis.crop(part) for axis, part in pairs))

    def forward(self, image: np.ndarray) -> np.ndarray:
        return self._apply(_reduction, image)

    def adjoint(self, samples: np.ndarray) -> np.ndarray:
        return self._apply(_spreading, samples)

    def interpolate(self, samples: np.ndarray) -> np.ndarray:
        """Plain bicubic enlargement."""
        return self._apply(_interpolation, samples)

    def replicate(self, samples: np.ndarray) -> np.ndarray:
        """Nearest-neighbour enlargement, for any dtype."""
        for number, axis in enumerate(self.axes, -len(self.axes)):
            if axis.scale != 1:
                samples = samples.take(axis.nearest, axis=number)
        return samples

    def limits(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each output pixel can be without a halo.

        Beside an edge those are the nearby samples; a thin line may stand out twice as far, but
        not beyond an extreme that many samples come close to, such as black.
        """
        radii, axes = [int(s > 1) for s in self.scales], tuple(range(-len(self.axes), 0))

        def most(values: np.ndarray) -> np.ndarray:
            without_peaks = dilated(-dilated(-values, radii), radii)
            top = values.max(axis=axes, keepdims=True)
            span = top - values.min(axis=axes, keepdims=True)
            crowded = np.mean(values > top - span / 10, axis=axes, keepdims=True) > 0.005
            ceiling = np.where(crowded, top + span / 50, np.inf)
            return self.replicate(np.minimum(dilated(2 * values - without_peaks, radii), ceiling))

        return -most(-samples), most(samples)

    def correct(self, estimate: np.ndarray, samples: np.ndarray, softness: float = 0) -> np.ndarray:
        """Return to the data: the image nearest to `estimate` that reduces to `samples`.

        `softness` is the variance of the samples' noise over that of the estimate's error.
        """
        return estimate + self.lift(samples - self.forward(estimate), softness)

    def lift(self, residual: np.ndarray, softness: float = 0) -> np.ndarray:
        """The least change to an image that changes its samples by `residual`."""
        enlarged = [axis for axis in self.axes if axis.scale != 1]
        if not enlarged:
            return residual / np.float32(1 + softness)
        # Split over the axes so that the lowest frequencies get their exact Wiener gain.
        ridge = (1 + softness * float(np.prod(self.scales))) ** (1 / len(enlarged)) - 1
        inverses = [None if a.scale == 1 else _inverse(a, self.kind, ridge) for a in self.axes]
        return separable(residual, inverses)

    def _apply(self, matrix: Callable[[Axis, Kernel], Banded], values: np.ndarray) -> np.ndarray:
        return separable(
            values, [None if a.scale == 1 else matrix(a, self.kind) for a in self.axes]
        )


def _mixture(kind: Kernel) -> Mixture:
    return kind if isinstance(kind, Mixture) else _MIXTURES[kind]


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' kernel with a = -0.5."""
    x = np.abs(distance)
    near, far = (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    return np.where(x <= 1, near, np.where(x < 2, far, 0))


def _resampler(
    centres: np.ndarray, columns: int, width: float, box: float = 0, point: float = 0
) -> Banded:
    reach = int(np.ceil(2 * width)) + 1
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-reach, reach + 1)
    distance = taps - centres[:, None]
    covered = np.clip((width + 1) / 2 - np.abs(distance), 0, 1)
    weights = box * covered + (1 - box) * _cubic(distance / width)
    weights /= weights.sum(axis=1, keepdims=True)
    return Banded.from_taps(taps, (1 - point) * weights + point * _cubic(distance), columns)


@lru_cache(maxsize=256)
def _reduction(axis: Axis, kind: Kernel) -> Banded:
    centres = axis.origin + np.arange(axis.observed) * axis.scale
    return _resampler(centres, axis.size, axis.scale, *_mixture(kind))


@lru_cache(maxsize=256)
def _spreading(axis: Axis, kind: Kernel) -> Banded:
    return Banded.from_dense(_reduction(axis, kind).dense().T)


@lru_cache(maxsize=256)
def _interpolation(axis: Axis, kind: Kernel) -> Banded:
    return _resampler(axis.positions, axis.observed, 1)


@lru_cache(maxsize=256)
def _regridding(new: Axis, old: Axis) -> Banded:
    return _resampler(
        old.origin + new.positions * old.scale, old.size, max(old.scale / new.scale, 1)
    )


@lru_cache(maxsize=256)
def _inverse(axis: Axis, kind: Kernel, ridge: float) -> Banded:
    """A' (A A' + ridge / scale)^-1, cut off where it has decayed."""
    from scipy.linalg import solveh_banded

    matrix = _reduction(axis, kind).dense()
    lags = range(min(6, axis.observed))
    gram = np.zeros((len(lags), axis.observed))
    for lag in lags:
        gram[lag, : axis.observed - lag] = np.einsum(
            "ij,ij->i", matrix[lag:], matrix[: -lag or None]
        )
    # Scales close to 1 lose some frequencies altogether; the floor keeps those from exploding.
    floor = 0.02 * max(1.5 - axis.scale, 0) + 1e-6
    gram[0] += (ridge + floor) / axis.scale
    inverse = solveh_banded(gram, matrix, lower=True).T
    return Banded.from_dense(np.where(np.abs(inverse) > 1e-4 / (1 + ridge), inverse, 0))
