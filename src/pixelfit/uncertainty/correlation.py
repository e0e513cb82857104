"""How the errors of neighbouring pixels go together, learned from a rehearsal.

That differs from place to place: where a picture is flat, the error is the little noise that a
wide mean lets through, and in texture it is fine detail. So there is a filter for each of a few
kinds of pixel, and every pixel has a share in the one or two kinds nearest to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..observation.model import Observation
from ..runtime.filters import gaussian_blur
from ..runtime.fourier import Transform
from .clues import local_mean, on_result

_KINDS = (0.15, 0.6, 0.95), (0.2, 0.9)  # quantiles of the keys, for measured pixels and for gaps
_REACH, _DEEPEST = 12, 4  # of the filters, in the plane and along Z
_WILDEST = 4.0  # standard errors; a few wild pixels would make any spectrum white
_COMPONENTS = 5  # of the channels, from which the filters are learned


class Lesson(NamedTuple):
    """One rehearsal's errors, and their standard errors: 0 where they cannot be judged."""

    observation: Observation
    errors: np.ndarray
    std: np.ndarray

    @property
    def ratios(self) -> np.ndarray:
        return np.clip(self.errors / np.where(self.std > 0, self.std, np.inf), -_WILDEST, _WILDEST)


@dataclass(frozen=True, eq=False)
class Correlation:
    """Of errors over their standard errors, in space and between channels."""

    knots: tuple[np.ndarray, ...]  # each kind's key, for measured pixels and for gaps
    taps: np.ndarray  # (kind, 2, Z, Y, X): for the channels' first component, and for the others
    axes: np.ndarray  # (C, C): the components, in columns
    sizes: np.ndarray  # their standard deviations

    @classmethod
    def fit(cls, lessons: Sequence[Lesson], like: Observation) -> "Correlation":
        channels, depth = like.shape[:2]
        side = round(_REACH * max(max(like.sampling.scales[1:]) / 3, 1))
        reach = (min(depth // 2, _DEEPEST), side, side)
        keys = [_keys(lesson.observation, lesson.std) for lesson in lessons]
        knots = tuple(_knots([k[i] for k in keys], kinds) for i, kinds in enumerate(_KINDS))
        ratios = [lesson.ratios for lesson in lessons]
        axes, sizes = _components(ratios, channels)
        sums = np.zeros((sum(map(len, knots)), 2, 2, *(2 * r + 1 for r in reach)))
        for own_keys, ratio in zip(keys, ratios, strict=True):
            parts = _mixed((axes / sizes).T[:_COMPONENTS], ratio)
            for kind, share in _shares(own_keys, knots).items():
                pairs = _lag_sums(share[None], reach)
                for group, members in enumerate(filter(len, (parts[:1], parts[1:]))):
                    sums[kind, group] += _lag_sums(share * members, reach), len(members) * pairs
        taps = np.array([[_root(*group) for group in groups] for groups in sums], np.float32)
        return cls(knots, taps, axes, sizes)

    @property
    def reach(self) -> tuple[int, ...]:
        return tuple(side // 2 for side in self.taps.shape[2:])


class Shaper:
    """Turns white noise, wider than a tile by the correlation's `reach`, into the tile's errors."""

    def __init__(self, correlation: Correlation, observation: Observation, std: np.ndarray) -> None:
        self._correlation, self._std = correlation, std
        shares, reach = _shares(_keys(observation, std), correlation.knots), correlation.reach
        taps = correlation.taps[list(shares), : min(len(std), 2)]
        self._shares = np.array(list(shares.values()), np.float32).reshape(-1, *std.shape[1:])
        # The kinds filter the same noise, so their fields are much alike, but not quite.
        overlaps = np.einsum("azyx,bzyx->ab", taps[:, 0], taps[:, 0])
        variance = (_mixed(overlaps, self._shares) * self._shares).sum(axis=0)
        self._shares /= np.sqrt(variance + np.float32(1e-12))
        self.shape = (len(std), *np.add(std.shape[1:], np.multiply(2, reach)).tolist())
        self._transform = Transform.covering(self.shape[1:], reach)
        self._gains = [self._transform.spectrum(each) for each in taps]

    def __call__(self, white: np.ndarray) -> np.ndarray:
        correlation, transform = self._correlation, self._transform
        inner = [slice(2 * r, n) for r, n in zip(correlation.reach, self.shape[1:], strict=True)]
        spectrum = transform.spectrum(_mixed(correlation.axes.T, white))
        parts = np.zeros_like(self._std)
        for share, gains in zip(self._shares, self._gains, strict=True):
            filtered = spectrum * gains[-1]
            if len(filtered) > 1:
                filtered[0] = spectrum[0] * gains[0]
            parts += share * transform.inverse(filtered)[:, *inner]
        return self._std * _mixed(correlation.axes * correlation.sizes, parts)


def _mixed(matrix: np.ndarray, channels: np.ndarray) -> np.ndarray:
    return np.einsum("ab,b...->a...", matrix.astype(np.float32), channels)


def _keys(observation: Observation, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What sorts measured pixels into kinds, and what sorts gaps; NaN at all other pixels.

    The one is the error over the noise, and the other how few samples are near.
    """
    uncertain = std.any(axis=0)
    noise = on_result(observation, np.square(observation.noise.std)).mean(axis=0)
    variance = local_mean(np.square(std).mean(axis=0), observation, 1)
    over_noise = np.log(variance / (noise + 1e-2) + 1e-9)
    if observation.known is None:
        return np.where(uncertain, over_noise, np.nan), np.full(uncertain.shape, np.nan)
    known = on_result(observation, observation.known).mean(axis=0)
    remoteness = -np.log(local_mean(known, observation, 1.5) + 1e-2)
    return (
        np.where(uncertain & (known == 1), over_noise, np.nan),
        np.where(uncertain & (known < 1), remoteness, np.nan),
    )


def _knots(keys: list[np.ndarray], quantiles: tuple[float, ...]) -> np.ndarray:
    seen = np.concatenate([np.zeros(0), *(key[~np.isnan(key)] for key in keys)])
    return np.unique(np.quantile(seen, quantiles)) if seen.size else np.zeros(1)


def _shares(keys: tuple[np.ndarray, ...], knots: tuple[np.ndarray, ...]) -> dict[int, np.ndarray]:
    """Each pixel's share in each kind that occurs."""
    shares: dict[int, np.ndarray] = {}
    first = 0
    for key, own in zip(keys, knots, strict=True):
        if not (absent := np.isnan(key)).all():
            place = np.where(absent, -1, np.interp(key, own, range(len(own)))).astype(np.float32)
            shares |= {first + k: np.maximum(1 - np.abs(place - k), 0) for k in range(len(own))}
        first += len(own)
    return shares


def _components(ratios: list[np.ndarray], channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors of the channels' correlation, and their sizes, from the largest down."""
    products = np.eye(channels)
    for ratio in ratios:
        products += np.einsum("azyx,bzyx->ab", ratio, ratio)
    sizes = np.sqrt(np.diag(products))
    powers, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    return axes[:, ::-1], np.sqrt(np.maximum(powers[::-1], 1e-6))


def _lag_sums(fields: np.ndarray, reach: tuple[int, ...]) -> np.ndarray:
    """The sum of f(x) f(x + d) over all fields and places, for each lag d within `reach`."""
    transform = Transform.covering(np.add(fields.shape[1:], np.multiply(2, reach)).tolist(), reach)
    sums = transform.inverse(np.square(np.abs(transform.spectrum(fields))).sum(axis=0))
    return sums[np.ix_(*(np.arange(-r, r + 1) for r in reach))]


def _root(products: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The filter of unit energy that gives white noise this mean product at each lag."""
    lags = np.ix_(*(np.linspace(-1, 1, side + 2)[1:-1] for side in products.shape))
    distance = np.sqrt(sum(np.square(lag) for lag in lags))
    taper = np.sin(np.pi * np.clip(1 - distance, 0, 0.5)) ** 2  # far lags are mostly chance
    covariance = ((products + (distance < 1e-9)) / (pairs + 1)).astype(np.float32)
    # Chance would put power at every frequency, so longer lags keep only the lower ones.
    steps = sum(
        np.square(lag * (side + 1) / 2) for lag, side in zip(lags, pairs.shape, strict=True)
    )
    for width in (0.8, 1.6):
        far = 1 - np.exp(-np.square(steps / (4 * width) ** 2))
        covariance = covariance + far * (gaussian_blur(covariance, (width, width)) - covariance)
    covariance *= taper
    power = np.maximum(np.fft.fftn(np.fft.ifftshift(covariance)).real, 0)
    taps = np.fft.fftshift(np.fft.ifftn(np.sqrt(power)).real)
    return taps / np.linalg.norm(taps)
