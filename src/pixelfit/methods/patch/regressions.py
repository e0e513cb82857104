"""The engine's group regression, set up for complete data and for data with gaps."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...observation.gaps import near
from ...runtime.filters import gaussian_blur
from ...runtime.simd import aligned_zeros, padded
from . import conditioning, shrinkage
from .canvas import Shape
from .engine import Pass
from .stationary import Stationary, steered_priors, steering_choices

MOST_JOINT = 4
NOISE_FLOOR = [0.05]
Regress = Callable[[np.ndarray, np.ndarray], None]


def _bands(channels: int, joint: bool) -> list[slice]:
    """Runs of channels that share one regression."""
    width = MOST_JOINT if joint else 1
    return [slice(first, min(first + width, channels)) for first in range(0, channels, width)]


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """For complete data. `variance` is (C, 1, 1, 1), or each pixel's."""

    variance: np.ndarray
    correlation: np.ndarray | None = None  # (C, 2R + 1, 2R + 1), within each channel
    _prepared: dict[Shape, list[tuple[np.ndarray, np.ndarray]]] = field(default_factory=dict)

    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        return corners

    def prepare(self, current: Pass, corners: np.ndarray) -> Regress:
        schedule, patch = current.schedule, current.patch
        bands = _bands(len(current.data), schedule.joint)
        if patch not in self._prepared:
            self._prepared[patch] = [
                (self._variance(current, b), self._whitener(patch, b)) for b in bands
            ]
        squares = sum(np.ix_(*(np.linspace(1 / n - 1, 1 - 1 / n, n) ** 2 for n in patch)))
        taper = np.resize(
            np.exp(-schedule.taper * squares), padded(MOST_JOINT * np.prod(patch))
        ).astype(np.float32)
        settings = schedule.polynomial, current.strength, float(schedule.adaptivity)
        layouts = [current.canvas.runs(band.stop - band.start, patch) for band in bands]

        def regress(groups: np.ndarray, matches: np.ndarray) -> None:
            for band, (runs, length), (variance, whitener) in zip(
                bands, layouts, self._prepared[patch], strict=True
            ):
                side = padded(max(matches.shape[1], len(runs) * length + 8 - length))
                scratch = aligned_zeros(shrinkage.SCRATCH_MATRICES, side, side)
                shrinkage.shrink_groups(
                    current.data[band], variance, matches, runs, length, taper, whitener,
                    *settings, scratch, current.sums[band], current.weights[band],
                )  # fmt: skip

        return regress

    def _variance(self, current: Pass, band: slice) -> np.ndarray:
        """The mean variance of the patch at each corner, or one number for all."""
        variance = self.variance[band].mean(axis=0, keepdims=True, dtype=np.float32)
        if variance.size == 1:
            return variance.ravel()
        local = gaussian_blur(variance, [side / 3.5 if side > 1 else 0 for side in current.patch])
        return current.canvas.place(
            np.roll(local, [-(side // 2) for side in current.patch], (1, 2, 3))
        ).ravel()

    def _whitener(self, patch: Shape, band: slice) -> np.ndarray:
        """The inverse root of the noise's correlation within a patch; empty for white noise."""
        if self.correlation is None:
            return np.zeros((0, 0), np.float32)
        z, y, x = np.indices(patch).reshape(3, -1)
        lags = np.pad(self.correlation[band.start], max(patch))
        middle = len(lags) // 2
        matrix = lags[middle + y[:, None] - y, middle + x[:, None] - x] * (z[:, None] == z)
        powers, directions = np.linalg.eigh(matrix)
        whitener = aligned_zeros(len(z), padded(len(z)))
        whitener[:, : len(z)] = directions / np.sqrt(np.maximum(powers, 0) + NOISE_FLOOR[0])
        return whitener


@dataclass(frozen=True, eq=False)
class Conditioning:
    """For data with gaps. `noise` is each pixel's variance, and `conditioning.GAP` in gaps."""

    noise: np.ndarray
    prior: Stationary
    channel_covariance: np.ndarray  # of the prior, relative to its own variance
    spacing: tuple[float, ...]

    def wanted(self, corners: np.ndarray, patch: Shape) -> np.ndarray:
        gaps, centres = (self.noise < 0).any(axis=0), tuple((corners + np.array(patch) // 2).T)
        reach = max(patch) // 2
        return corners[(near(gaps, reach) & near((self.noise >= 0).any(axis=0), reach))[centres]]

    def prepare(self, current: Pass, corners: np.ndarray) -> Regress:
        schedule, patch = current.schedule, current.patch
        noise = current.canvas.place(self.noise)
        choices = steering_choices(
            current.canvas.pixels(current.data)[0], corners + np.array(patch) // 2
        )
        bands = []
        for band in _bands(len(noise), schedule.joint):
            runs, length = current.canvas.runs(band.stop - band.start, patch)
            side = (
                -(-max(schedule.group, len(runs) * length + 8 - length) // conditioning.BLOCK)
                * conditioning.BLOCK
            )
            between = self.channel_covariance[band, band]
            amount = float(np.mean(between.diagonal()))
            shape = tuple(map(tuple, (between / amount).tolist()))
            priors = steered_priors(
                self.prior, patch, self.spacing, schedule.elongation, shape, side
            )
            bands.append((band, runs, length, priors, amount * current.strength))

        def regress(groups: np.ndarray, matches: np.ndarray) -> None:
            solved = min(schedule.solved, matches.shape[1])
            for band, runs, length, priors, strength in bands:
                scratch = aligned_zeros(conditioning.SCRATCH_MATRICES, *priors.shape[1:])
                floor = schedule.floor * strength * self.prior.step_variance
                conditioning.condition_groups(
                    current.data[band], noise[band], matches, solved, runs, length, priors, choices[groups],
                    strength, float(schedule.left_out), floor, scratch, current.sums[band], current.weights[band],
                )  # fmt: skip

        return regress
