"""From the estimate's levels to pixels of the result's type. Integers keep local means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..observation.bounds import Bounds
from ..observation.sampling import Sampling
from ..runtime.filters import dilated
from ..runtime.tiles import Region
from .plan import Plan
from .source import Source

# Steps along B, Z, Y and X whose multiples spread evenly round a circle of 2^32: the root of 3,
# the root of 2, and two powers of the plastic number.
_STEPS = (3144134277, 1779033703, 2447445413, 3242174889)
_WIDTH = np.float32(0.998 / 2**32)  # just under 1, so that a whole number stays as it is
# Dither fades out from these to twice these: the height above black, and the range of 3 x 3 pixels.
_DIM, _LEVEL = 16.0, 0.5
_LEFT = 0.1  # about the error that a task leaves, over the variance between neighbouring samples


@dataclass(frozen=True, eq=False)
class Rounding:
    """Plain rounding, and an ordered dither where its errors would not average out.

    That is near black, and where the result is level. The level parts of 8-bit pictures, such as
    skies, are left smooth.
    """

    black: np.ndarray | float = 0.0  # the lowest value of each channel, (C, 1, 1, 1)
    dominates: bool = False  # it is most of the result's error

    @classmethod
    def fit(cls, plan: Plan, samples: Sequence[Source]) -> "Rounding":
        if plan.dtype.kind == "f":
            return cls()
        steps, blacks = [], []
        for sample in samples:
            pixels, known = np.ma.getdata(sample.pixels)[0], sample.ordinary()[0]
            blacks.append(np.where(known, pixels, np.inf).min(axis=(1, 2, 3), keepdims=True))
            both = known[:, :, ::4, 1:] & known[:, :, ::4, :-1]
            after, before = pixels[:, :, ::4, 1:][both], pixels[:, :, ::4, :-1][both]
            steps.append(np.minimum(np.abs(after.astype(float) - before) * plan.gain, 100))
        squares = np.square(np.concatenate(steps))
        changes = plan.growth > 1 or not plan.fills
        dominates = changes and 0 < _LEFT * squares.sum() / 2 < squares.size / 6
        return cls(np.nan_to_num(np.min(blacks, axis=0), posinf=0), bool(dominates))

    def stored(
        self, levels: np.ndarray, inner: Region, bounds: Bounds, plan: Plan, core: Region
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """The result for the region `core` of the input, and the variance that rounding added.

        That is the part `inner` of the (C, Z, Y, X) `levels`.
        """
        ends = storable(Bounds(bounds.low * plan.gain, bounds.high * plan.gain), plan.dtype)
        values = levels[inner] * plan.gain if plan.keep_flux else levels[inner]
        if plan.dtype.kind == "f":
            return ends.clip(values).astype(plan.dtype), 0.0
        if plan.keep_flux:
            exact = Bounds(bounds.low * plan.gain, bounds.high * plan.gain).clip(values)
            whole = _keeping_sums(exact, plan.sampling.crop(core[1:]), core)
            given = not isinstance(plan.bounds, str)
            return cast(ends.clip(whole) if given else whole, plan.dtype), 1 / 6
        heights = (levels - self.black).astype(np.float32)
        strength = 2 - heights / _DIM
        if plan.dtype.itemsize > 1:
            spans = dilated(heights, (1, 1)) + dilated(-heights, (1, 1))
            np.maximum(strength, 2 - spans / _LEVEL, out=strength)
        strength = np.clip(strength[inner], 0, 1)
        values = values + _dither(plan.span(core)) * strength
        np.clip(np.rint(values, out=values), ends.low, ends.high, out=values)
        return values.astype(plan.dtype), (1 + np.square(strength)) / 12


def storable(bounds: Bounds, dtype: np.dtype) -> Bounds:
    """The least and the most that `dtype` holds within the bounds."""
    if dtype.kind != "f":
        # The largest 64-bit integers round upwards as floats.
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max - 2047 * (dtype.itemsize == 8)
        return Bounds(
            np.maximum(np.ceil(bounds.low), float(least)),
            np.minimum(np.floor(bounds.high), float(most)),
        )
    largest = float(np.finfo(dtype).max)
    low, high = (np.clip(end, -largest, largest) for end in bounds)
    near_low, near_high = low.astype(dtype), high.astype(dtype)
    return Bounds(
        np.where(near_low < low, np.nextafter(near_low, dtype.type(largest)), near_low),
        np.where(near_high > high, np.nextafter(near_high, dtype.type(-largest)), near_high),
    )


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The nearest values of `dtype`. An integer has 0 for NaN."""
    if np.can_cast(values.dtype, dtype):
        return values.astype(dtype, copy=False)
    low, high = (end.item() for end in storable(Bounds.of(-np.inf, np.inf, 1), dtype))
    values = values.astype(float, copy=False)
    return np.clip(
        values if dtype.kind == "f" else np.rint(np.nan_to_num(values)), low, high
    ).astype(dtype)


def _dither(region: Region) -> np.ndarray:
    """(1, Z, Y, X) offsets within ±0.5, which depend on a pixel's place alone.

    Any few neighbours cover that range evenly, so the pattern has no coarse grain.
    """
    turns = [
        np.arange(side.start, side.stop).astype(np.uint32) * np.uint32(step)
        for side, step in zip(region, _STEPS, strict=True)
    ]
    batch, z, y, x = np.ix_(*turns)
    return (batch + z + y + x).view(np.int32).astype(np.float32) * _WIDTH


def _keeping_sums(shares: np.ndarray, sampling: Sampling, core: Region) -> np.ndarray:
    """Whole numbers. The pixels of each sample pass their fractions on, so that its sum is kept."""
    offsets = np.broadcast_to(_dither(core), (len(shares), *(a.observed for a in sampling.axes)))
    parents = sampling.replicate(np.arange(offsets.size).reshape(offsets.shape)).ravel()
    order = np.argsort(parents, kind="stable")
    whole = np.floor(shares.ravel())
    fractions, parents = (shares.ravel() - whole)[order], parents[order]
    sums = np.bincount(parents, fractions, offsets.size)
    after = np.cumsum(fractions) + (offsets.ravel() + sums - np.cumsum(sums))[parents]
    whole[order] += np.rint(after) - np.rint(after - fractions)
    return whole.reshape(shares.shape)
