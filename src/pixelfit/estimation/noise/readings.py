"""Two numbers for each block, of its noise and of its texture; and their floor by brightness."""

from dataclasses import dataclass, replace

import numpy as np

from .blocks import FREQUENCY
from .floor import CAMERA_UNEVEN, HALVES, LEAST, Floor, Signs, step_error, tier_weights

_MOST_BINS = 12
_BLOCKS_A_BIN = 50
_ROUNDING, _MOST_CONTRAST = 0.05, 10.0
_LEAST_FADING = 0.05  # of texture, from the frequencies of `activity` to those of `level`


@dataclass(frozen=True, eq=False)
class Readings:
    """What each of N blocks says of one channel."""

    means: np.ndarray
    level: np.ndarray  # (2, N): each half's power at the frequencies where noise prevails
    activity: np.ndarray  # (2, N): the same where texture does. Flat blocks have both alike.
    overlap: float  # as in `Blocks`
    samples: float  # the independent ones that each block adds to `level`
    colouring: float  # from 0 if flat blocks are white, towards 1
    signs: Signs

    @classmethod
    def of(cls, means: np.ndarray, power: np.ndarray, overlap: float, signs: Signs) -> "Readings":
        """From the blocks' (layers, 64, N) squared coefficients."""
        detail = FREQUENCY > 1
        order = np.argsort(detail.astype(np.float32) @ power.sum(axis=0), kind="stable")
        third = -(-len(order) // 3)
        flat, busy = (power.take(s, -1).mean(-1) + LEAST for s in (order[:third], order[-third:]))
        contrast, typical = np.maximum(busy / flat, 1), flat[:, detail].mean()
        colouring = 1 - np.exp(np.log(flat[:, detail]).mean()) / typical
        # Frequencies with next to no noise tell of rounding, not of the noise that matters.
        weights = HALVES[:, None] * detail * flat / (flat + 0.2 * typical)
        is_heard = flat / (flat + _ROUNDING * typical)
        bounded = np.minimum(contrast, _MOST_CONTRAST * contrast[:, detail].min())
        for_level, for_activity = weights * is_heard**2 / bounded**2, weights * np.sqrt(contrast)
        samples = for_level.sum() ** 2 / np.square(for_level).sum() / overlap

        def averaged(weights: np.ndarray) -> np.ndarray:
            weights = weights * typical / (flat * weights.sum(axis=(1, 2), keepdims=True))
            return np.tensordot(weights.astype(np.float32), power, 2).astype(float)

        level, activity = averaged(for_level), averaged(for_activity)
        return cls(means, level, activity, overlap, samples, colouring, signs)

    @classmethod
    def pooled(cls, channels: list["Readings"]) -> "Readings":
        """The mean over several channels of the same blocks."""
        means, level, activity = (
            np.mean([getattr(each, name) for each in channels], axis=0)
            for name in ("means", "level", "activity")
        )
        # Noise of many colours is measured in each of them.
        samples = channels[0].samples * (
            1 + min(len(channels) - 1, 3) * channels[0].signs.colourful
        )
        return replace(channels[0], samples=samples, means=means, level=level, activity=activity)

    def part(self, chosen: np.ndarray) -> "Readings":
        level, activity = self.level.compress(chosen, 1), self.activity.compress(chosen, 1)
        return replace(self, means=self.means[chosen], level=level, activity=activity)

    def over(self, factor: np.ndarray) -> "Readings":
        return replace(self, level=self.level / factor, activity=self.activity / factor)


@dataclass(frozen=True, eq=False)
class Bins:
    """The floor of the blocks' `level` at K brightnesses."""

    members: list[np.ndarray]
    tiers: list[np.ndarray]  # the members' `tier_weights`
    signals: np.ndarray
    floor: Floor
    activity: np.ndarray  # of the flat tier
    rises: np.ndarray  # (2, K): the steps of `level` and of `activity`, relative to the latter

    @classmethod
    def of(cls, readings: Readings, unit: float = 1) -> "Bins":
        """`unit` is the variance that a level of 1 stands for."""
        members = _by_brightness(readings.means, _BLOCKS_A_BIN * readings.overlap)
        tiers, level, activity = _tiers(readings, members)
        signals = np.array([readings.means[some].mean() for some in members])
        # Noise that follows the signal makes a step within a bin too. Where that is so, dividing
        # by the trend from bin to bin lessens the step.
        trend = np.exp(np.interp(readings.means, signals, np.log(level[0])))
        for some in members:
            trend[some] /= trend[some].mean()
        _, levelled, calmed = _tiers(readings.over(trend), members)
        steps = np.log([level[1] / level[0], levelled[1] / levelled[0]])
        share = np.clip((steps[0] - steps[1].clip(0)) / 0.05, 0, 1)
        level, activity = level + share * (levelled - level), activity + share * (calmed - activity)
        rises = np.array([level[1] - level[0], activity[1] - activity[0]]) / activity[1]

        # By chance alone some bins seem even, so each is judged together with those like it.
        samples = readings.samples * np.array(list(map(len, members)))
        steps, errors = np.log(level[1] / level[0]), 1.5 * step_error(samples)
        alike = np.exp(-np.square((steps[:, None] - steps) / np.hypot(errors[:, None], errors)) / 2)
        witnesses = alike @ samples
        ratios = np.exp(alike @ (samples * steps) / witnesses)
        level = level.sum(axis=0) / (1 + ratios) * np.array([np.ones(len(ratios)), ratios])

        growth = readings.signs.texture_growth(unit * activity[0])
        floor = Floor.of(
            level, samples, growth, CAMERA_UNEVEN * readings.signs.colourful, witnesses
        )
        # Texture fades towards fine detail, so a white floor holds little, however uneven it is.
        fades = 8 * readings.colouring + 2 * (activity[0] / level[0] - 1).clip(0)
        floor = floor.at_least((1 - fades) * floor.power)
        return cls(members, tiers, signals, floor, activity[0], rises)

    @property
    def sizes(self) -> np.ndarray:
        return np.array(list(map(len, self.members)))

    @property
    def hidden_texture(self) -> np.ndarray:
        """How much of each floor's power may be an even texture, which its coarseness betrays."""
        coarseness = self.coarseness()
        fine, coarse = np.average(self.rises, axis=1, weights=np.minimum(coarseness, 1) + 1e-9)
        fading = np.clip(fine / max(coarse - fine, 0.03), _LEAST_FADING, 1)
        return fading * coarseness * self.floor.power

    def coarseness(self, loudness: np.ndarray | float = 1) -> np.ndarray:
        """By what share each floor has more coarse detail than those that are purest noise."""
        ratios, noise = self.activity / self.floor.power, loudness * self.floor.noise + LEAST
        weights = self.sizes * noise / (noise + 0.3 * np.median(noise))
        purest = np.quantile(ratios, 0.2, weights=weights, method="inverted_cdf")
        return np.maximum(ratios / purest - 1, 0)


def _tiers(
    readings: Readings, members: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Each bin's `tier_weights`, and the (tiers, K) means of `level` and of `activity`."""
    tiers = [tier_weights(readings.activity[:, some]) for some in members]
    both = np.array([readings.level, readings.activity])[:, None]
    means = [
        (w * both[..., some]).sum(axis=(2, 3)) / 2 for some, w in zip(members, tiers, strict=True)
    ]
    level, activity = np.stack(means, axis=-1) + LEAST
    return tiers, level, activity


def _by_brightness(means: np.ndarray, enough: float) -> list[np.ndarray]:
    """The blocks' numbers, in bins that are neither crowded nor wide."""
    order = np.argsort(means, kind="stable")
    count, ordered = len(order), means[order]
    along = np.arange(count) / count + (ordered - ordered[0]) / (np.ptp(ordered) + 1e-20)
    wanted = int(np.clip(count / enough, 1, _MOST_BINS))
    cuts = [0]
    for cut in np.searchsorted(along, 2 * np.arange(1, wanted) / wanted):
        if (cut := min(cut, int(count - enough / 2))) - cuts[-1] >= enough / 2:
            cuts.append(cut)
    return np.split(order, cuts[1:])
