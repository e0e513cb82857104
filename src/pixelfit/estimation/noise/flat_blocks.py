"""The noise floor of one channel: the power that even its flattest blocks have, by brightness.

Stationary noise makes a block's even and odd frequencies independent. So one half can choose the
flattest blocks and the other half measure them, and choosing does not lower the estimate.
"""

from dataclasses import dataclass

import numpy as np

from ...observation.noise import Curve
from .blocks import FREQUENCY

_MOST_BINS = 12
_BLOCKS_A_BIN = 40
# (2, 64): the even and the odd frequencies, without the mean and the slope.
HALVES = np.array([(parity == FREQUENCY % 2) & (FREQUENCY > 1) for parity in (0, 1)])


def half_powers(power: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The (2, N) weighted means of (64, N) squared coefficients over each half."""
    weights = HALVES * weights
    return np.einsum("hf,fn->hn", (weights / weights.sum(1, keepdims=True)).astype("f4"), power)


@dataclass(frozen=True, eq=False)
class Bins:
    """Blocks in K bins of brightness; within a bin, from flat to busy as each half sees them."""

    order: np.ndarray  # (2, K, n) block numbers: row h is for measuring half h
    flat: np.ndarray  # (2, K, n): no busier than noise would make the flattest ones

    @classmethod
    def of(cls, means: np.ndarray, activity: np.ndarray, overlap: float) -> "Bins":
        count = int(np.clip(len(means) / (_BLOCKS_A_BIN * overlap), 1, _MOST_BINS))
        size = len(means) // count
        members = np.argsort(means, kind="stable")[len(means) - count * size :].reshape(count, -1)
        guide = activity[::-1, members]
        ranks = np.argsort(guide, axis=-1)
        guide = np.take_along_axis(guide, ranks, -1)
        lowest = guide[..., min(max(size // 25, 1), size - 1), None]
        return cls(np.take_along_axis(members[None], ranks, -1), guide <= 1.9 * lowest)

    @property
    def counts(self) -> np.ndarray:
        """The number of flat blocks in each bin."""
        return self.flat.sum(axis=(0, 2)) / 2

    def ranked(self, quantity: np.ndarray) -> np.ndarray:
        """A quantity of each block (N), or of each of its halves (2, N), laid out like `order`."""
        if quantity.ndim == 1:
            return quantity[self.order]
        return quantity[np.arange(2)[:, None, None], self.order]

    def mean(self, quantity: np.ndarray) -> np.ndarray:
        """Its mean over each bin's flat blocks."""
        return (self.ranked(quantity) * self.flat).sum(axis=(0, 2), dtype=float) / (2 * self.counts)

    def typical(self, quantity: np.ndarray, start: float, stop: float) -> np.ndarray:
        """Its geometric mean in each bin, between two shares of the way from flat to busy."""
        size = self.order.shape[-1]
        first = int(start * size)
        part = self.ranked(quantity)[..., first : max(int(stop * size), first + 1)]
        return np.exp(np.log(part + 1e-20).mean(axis=(0, 2), dtype=float))


def fit_curve(
    signals: np.ndarray, variances: np.ndarray, errors: np.ndarray, strays: float = 0
) -> Curve:
    """The simplest curve that uncertain variances allow: a constant, a rising line, or any.

    A share `strays` of them may be too high, from texture that looks just like noise.
    """
    if not variances.any():
        return Curve.constant(0)
    weights = errors**-2
    for _ in range(1 + int(strays * len(signals))):
        mean, centre, slope = _trend(signals, variances, weights)
        fitted = mean + slope * (signals - centre)
        misses = (variances - fitted) * np.sqrt(weights)
        if np.sum(misses**2) < 2 * np.count_nonzero(weights) + 8:
            if slope == 0:
                return Curve.constant(mean)
            # The line runs on below the darkest bin, but never down to "exact".
            least = max(fitted.min(), variances.min(), mean / 100) / 3
            ends = np.array([least, max(fitted.max(), 2 * least)])
            return Curve(centre + (ends - mean) / slope, ends)
        weights[misses.argmax()] = 0
    mean, centre, slope = _trend(signals, variances, errors**-2)
    fitted = np.clip(mean + slope * (signals - centre), variances - errors, variances + errors)
    return _free_curve(signals, fitted, mean) if np.ptp(signals) else Curve.constant(mean)


def _trend(
    signals: np.ndarray, variances: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """The mean variance, the mean signal, and the slope if it is clearly above 0."""
    mean, centre = (float(weights @ part / weights.sum()) for part in (variances, signals))
    breadth = weights @ (signals - centre) ** 2
    if breadth <= 1e-6 * mean * weights.sum():
        return mean, centre, 0.0
    slope = float(weights @ ((signals - centre) * variances) / breadth)
    clear = slope > 0 and slope**2 * breadth > max(12, weights @ (variances - mean) ** 2 / 2)
    return mean, centre, slope if clear else 0.0


def _free_curve(signals: np.ndarray, variances: np.ndarray, mean: float) -> Curve:
    signals, distinct = np.unique(signals, return_index=True)
    variances = np.maximum(variances[distinct], mean / 10)
    # One more knot sets the way on: level, or rising as photon noise does if the top is highest.
    span = signals[-1] - signals[0]
    rise = variances[-1] - variances[0] if variances.argmax() == len(signals) - 1 else 0
    return Curve(
        np.append(signals, signals[-1] + span / 8), np.append(variances, variances[-1] + rise / 8)
    )
