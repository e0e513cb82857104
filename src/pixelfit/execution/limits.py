"""What bounds a result: the user's word, or else the type, the light and the data's own piles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..estimation.bounds import Floor, find_floor
from ..observation.bounds import Bounds
from ..observation.noise import NoiseModel
from .plan import Plan
from .source import Source


@dataclass(frozen=True, eq=False)
class Limits:
    """Levels in the data's own units, before any gain that keeps sums."""

    firm: Bounds
    floors: tuple[tuple[Floor, Floor], ...] = ()  # of each channel's values, and their negatives

    @classmethod
    def open(cls, channels: int) -> "Limits":
        return cls(Bounds.of(-np.inf, np.inf, channels))

    @classmethod
    def fit(cls, plan: Plan, samples: Sequence[Source], noise: NoiseModel | None) -> "Limits":
        if not isinstance(plan.bounds, str):
            return cls(Bounds(*(end / plan.gain for end in plan.bounds)))
        channels, dtype = samples[0].pixels.shape[1], plan.given_dtype
        windows = [_with_nan(sample) for sample in samples]
        ends = (
            (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        firm = Bounds.of(ends[0], ends[1], channels)
        # A blur hides how deep the troughs of any pattern within its reach are.
        radii = np.maximum(plan.operator.margin, (0, 1, 1)).tolist()
        floors = []
        for channel in range(channels):
            values = [window[channel] for window in windows]
            floor = find_floor(values, radii)
            if noise is not None and np.isfinite(dark := noise.zero_light[channel]):
                if isinstance(plan.noise, NoiseModel):
                    firm.low[channel] = np.maximum(firm.low[channel], min(dark, _mean(values)))
                elif dark > floor.level:  # an estimate must not cut off any sample
                    floor = Floor(dark, np.inf)
            floors.append((floor, find_floor([-each for each in values], radii)))
        return cls(firm, tuple(floors))

    def around(self, pixels: np.ndarray, known: np.ndarray) -> Bounds:
        """The bounds for a (C, Z, Y, X) block, whose samples may overrule what others suggested."""
        low, high = self.firm.low.copy(), self.firm.high.copy()
        for channel, (floor, ceiling) in enumerate(self.floors):
            if floor == ceiling == Floor():
                continue
            values = np.ma.getdata(pixels)[channel]
            if (values := values if known[channel].all() else values[known[channel]]).size:
                low[channel] = np.maximum(low[channel], floor.under(float(values.min())))
                high[channel] = np.minimum(high[channel], -ceiling.under(-float(values.max())))
        return Bounds(low, high)


def _with_nan(sample: Source) -> np.ndarray:
    """One volume's (C, Z, Y, X) values as floats, with NaN for all but the ordinary ones."""
    values = np.ma.getdata(sample.pixels)[0].astype(np.result_type(sample.pixels, np.float32))
    values[~sample.ordinary()[0]] = np.nan
    return values


def _mean(windows: Sequence[np.ndarray]) -> float:
    values = np.concatenate([window[~np.isnan(window)] for window in windows])
    return float(values.mean(dtype=float)) if values.size else np.inf
