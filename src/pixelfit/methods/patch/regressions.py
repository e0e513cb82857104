"""The engine's group regression, set up for complete data and for data with gaps."""

from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from ...observation.gaps import near
from ...runtime.checks import check_indices, check_shape
from ...runtime.filters import Banded, gaussian_blur, separable
from ...runtime.simd import aligned_zeros, padded
from . import conditioning, shrinkage
from .canvas import Canvas, Shape
from .engine import Pass, Regress
from .schedule import Schedule
from .stationary import Stationary, steered_priors, steering_choices

_MOST_JOINT = 4


def _bands(channels: int, joint: bool) -> list[slice]:
    """Runs of channels that share one regression."""
    width = _MOST_JOINT if joint else 1
    return [slice(first, min(first + width, channels)) for first in range(0, channels, width)]


def _row_length(runs: np.ndarray, length: int, count: int) -> int:
    """Of scratch matrices: a patch's last run is written as 8 pixels."""
    return max(count, len(runs) * length + 8 - length)


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """For complete data. `variance` is (C, 1, 1, 1), or each pixel's."""

    variance: np.ndarray
    _prepared: dict[tuple, list[np.ndarray]] = field(default_factory=dict)

    @classmethod
    def uniform(cls, variance: float, channels: int) -> "Shrinkage":
        return cls(np.full((channels, 1, 1, 1), variance, np.float32))

    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        return corners

    def prepare(self, current: Pass, corners: np.ndarray) -> Regress:
        schedule, patch = current.schedule, current.patch
        bands = _bands(len(current.data), schedule.joint)
        if (key := (current.canvas, patch, schedule.joint)) not in self._prepared:
            self._prepared[key] = [self._variance(current, band) for band in bands]
        taper = _taper(patch, schedule.taper)
        settings = schedule.polynomial, current.strength, float(schedule.adaptivity)
        layouts = [current.canvas.runs(band.stop - band.start, patch) for band in bands]

        def regress(groups: np.ndarray, matches: np.ndarray, solved: int) -> None:
            current.check(matches, solved)
            for band, layout, noise in zip(bands, layouts, self._prepared[key], strict=True):
                side = padded(_row_length(*layout, matches.shape[1]))
                scratch = aligned_zeros(shrinkage.SCRATCH_MATRICES, side, side)
                shrinkage.shrink_groups(
                    current.data[band], noise, matches, solved, *layout, taper, *settings,
                    scratch, current.sums[band], current.weights[band.start].ravel(),
                )  # fmt: skip

        return regress

    def weights(self, current: Pass) -> np.ndarray:
        """The kernel leaves each patch's weight at its corner, in its band's first channel."""
        bands = _bands(len(current.data), current.schedule.joint)
        votes = current.canvas.pixels(current.weights)[:: bands[0].stop]
        axes = zip(current.canvas.extent, current.patch, strict=True)
        spread = separable(votes, [_spreading(*axis, current.schedule.taper) for axis in axes])
        if len(bands) in (1, len(current.data)):
            return spread
        return spread.repeat([band.stop - band.start for band in bands], axis=0)

    def _variance(self, current: Pass, band: slice) -> np.ndarray:
        """The mean variance of the patch at each corner, or one number for all."""
        variance = self.variance[band].mean(axis=0, keepdims=True, dtype=np.float32)
        if variance.size == 1:
            return variance.ravel()
        local = gaussian_blur(variance, [side / 3.5 if side > 1 else 0 for side in current.patch])
        at_corners = np.roll(local, [-(side // 2) for side in current.patch], (1, 2, 3))
        return current.canvas.place(at_corners).ravel()


def _bell(side: int, steepness: float) -> np.ndarray:
    return np.exp(-steepness * np.linspace(1 / side - 1, 1 - 1 / side, side) ** 2)


@lru_cache(maxsize=32)
def _taper(patch: Shape, steepness: float) -> np.ndarray:
    """Weights that fall towards a patch's rim, repeated for each channel."""
    bell = np.einsum("z,y,x->zyx", *(_bell(side, steepness) for side in patch)).astype(np.float32)
    return np.resize(bell, padded(_MOST_JOINT * bell.size))


@lru_cache(maxsize=128)
def _spreading(length: int, side: int, steepness: float) -> Banded | None:
    """Along one axis, from weights at the corners of patches to those of their pixels."""
    if side == 1:
        return None
    corners = np.arange(length)[:, None] - np.arange(side)
    return Banded.from_taps(corners, _bell(side, steepness) * (corners >= 0), length)


@dataclass(frozen=True, eq=False)
class Conditioning:
    """For data with gaps. `noise` is each pixel's variance, and `conditioning.GAP` in gaps."""

    noise: np.ndarray
    prior: Stationary
    channel_covariance: np.ndarray  # of the prior, relative to its own variance
    spacing: tuple[float, ...]
    _mixed: dict[int, np.ndarray] = field(default_factory=dict)
    _placed: dict[Canvas, np.ndarray] = field(default_factory=dict)

    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        """Patches near both a gap and a known pixel."""
        reach = max(patch) // 2
        if reach not in self._mixed:
            gaps, known = np.any(self.noise < 0, axis=0), np.any(self.noise >= 0, axis=0)
            self._mixed[reach] = near(np.asarray(gaps), reach) & near(np.asarray(known), reach)
        return corners[self._mixed[reach][*(corners + np.array(patch) // 2).T]]

    def prepare(self, current: Pass, corners: np.ndarray) -> Regress:
        schedule, patch, canvas = current.schedule, current.patch, current.canvas
        if canvas not in self._placed:
            check_shape(self.noise, len(current.data), *canvas.extent)
            self._placed[canvas] = canvas.place(self.noise)
        choices = steering_choices(canvas.pixels(current.data)[0], corners + np.array(patch) // 2)
        bands = []
        for band in _bands(len(self.noise), schedule.joint):
            layout = canvas.runs(band.stop - band.start, patch)
            blocks = -(
                -_row_length(*layout, schedule.group + schedule.reduced) // conditioning.BLOCK
            )
            side, between = blocks * conditioning.BLOCK, self.channel_covariance[band, band]
            amount = float(np.mean(between.diagonal()))
            priors = self.priors(schedule, patch, between / amount, side)
            locality = _locality(patch, len(between), side, schedule.locality)
            strength, step = amount * current.strength, self.prior.step_variance
            floor = schedule.floor * strength * step
            numbers = strength, float(schedule.adaptivity), 4 * amount * step, floor
            bands.append((band, layout, priors, locality, numbers))

        def regress(groups: np.ndarray, matches: np.ndarray, solved: int) -> None:
            current.check(matches, solved)
            check_indices(np.array(matches.shape[1]), schedule.group + schedule.reduced + 1)
            for band, layout, priors, locality, numbers in bands:
                scratch = aligned_zeros(conditioning.SCRATCH_MATRICES, *priors.shape[1:])
                conditioning.condition_groups(
                    current.data[band], self._placed[canvas][band], matches, solved, *layout,
                    priors, choices[groups], locality, *numbers,
                    scratch, current.sums[band], current.weights[band],
                )  # fmt: skip

        return regress

    def weights(self, current: Pass) -> np.ndarray:
        return current.canvas.pixels(current.weights)

    def priors(
        self, schedule: Schedule, patch: Shape, between: np.ndarray, side: int
    ) -> np.ndarray:
        """A patch's stationary covariances, given that `between` its channels."""
        channels = tuple(map(tuple, between.tolist()))
        return steered_priors(self.prior, patch, self.spacing, schedule.elongation, channels, side)


@lru_cache(maxsize=32)
def _locality(patch: Shape, channels: int, side: int, reach: float) -> np.ndarray:
    """The share of a group's covariance that is believed, for each pair of a patch's pixels."""
    places = np.tile(np.indices(patch).reshape(3, -1), channels)
    matrix, size = aligned_zeros(side, side), channels * prod(patch)
    squares = np.square(places[:, :, None] - places[:, None]).sum(axis=0)
    matrix[:size, :size] = np.exp(-squares / reach**2)
    return matrix
