"""Noise: a model of it for a whole image, and its size at each pixel of one tile."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.filters import gaussian_blur

_DOUBTED = 0.3


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of one observation, in its normalised units.

    `std` is float32 of shape (C, 1, 1, 1) or (C, Z, Y, X). `correlation[a, b, R + dy, R + dx]` is
    that between channel a at a pixel and channel b at an offset; None means independent noise.
    """

    std: np.ndarray
    correlation: np.ndarray | None = None
    curves: "tuple[Curve, ...] | None" = None  # from which `std` came, if it follows the signal

    @classmethod
    def white(cls, std: float, channels: int) -> "Noise":
        return cls(np.full((channels, 1, 1, 1), std, np.float32))

    @property
    def level(self) -> float:
        """The root mean square of `std`; 0 for exact data."""
        return float(np.sqrt(np.mean(np.square(self.std))))


@dataclass(frozen=True, eq=False)
class Curve:
    """Variance against signal: straight between knots, and on past the last if it ends rising."""

    signals: np.ndarray  # increasing
    variances: np.ndarray

    @classmethod
    def constant(cls, variance: float) -> "Curve":
        return cls(np.zeros(1), np.array([variance], float))

    @property
    def varies(self) -> bool:
        return len(self.signals) > 1

    @property
    def final_slope(self) -> float:
        if not self.varies:
            return 0.0
        return max(0.0, float(np.diff(self.variances)[-1] / np.diff(self.signals)[-1]))

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        beyond = np.maximum(signal - self.signals[-1], 0)
        return np.interp(signal, self.signals, self.variances) + self.final_slope * beyond


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of an image: its size in each channel, and how its values are correlated.

    Get one from `estimate_noise`, `NoiseModel.white` or `NoiseModel.camera`.
    """

    std: np.ndarray  # one a channel; a typical value where it depends on the signal
    curves: tuple[Curve, ...] | None = None  # one a channel, if any depends on the signal
    correlation: np.ndarray | None = None  # as in `Noise`
    compressed: bool = False  # it is the damage done by JPEG
    margin: float = 1.0  # methods restore best when told of this many times the measured std

    @classmethod
    def white(cls, std: ArrayLike) -> "NoiseModel":
        """Independent noise of one standard deviation a channel."""
        return cls(_per_channel("std", std, least=0))

    @classmethod
    def camera(
        cls, gain: ArrayLike, read_noise: ArrayLike = 0, offset: ArrayLike = 0
    ) -> "NoiseModel":
        """A linear sensor: `variance = gain * (signal - offset) + read_noise ** 2`.

        `gain` is in data units per photoelectron, the others in data units. Each is a number, or
        has one entry a channel.

        >>> print(NoiseModel.camera(gain=2, read_noise=3, offset=100))
        photon noise, variance 2 * (signal - 95.5)
        """
        given = (
            _per_channel("gain", gain, least=0),
            _per_channel("read_noise", read_noise, least=0),
            _per_channel("offset", offset),
        )
        if len({len(part) for part in given} - {1}) > 1:
            raise ValueError("gain, read_noise and offset must have the same number of channels")
        curves = []
        for step, read, dark in zip(*np.broadcast_arrays(*given), strict=True):
            # A std of 0 would mean exact, but an empty pixel only says that photons are rare.
            photons = np.array([0 if read else 0.02, 1000])
            line = Curve(dark + step * photons, read**2 + step**2 * photons)
            curves.append(line if step else Curve.constant(read**2))
        return cls.of(curves, [curve.signals[:1] for curve in curves])

    @classmethod
    def of(cls, curves: list[Curve], signals: list[np.ndarray]) -> "NoiseModel":
        """Independent noise from each channel's curve and a sample of its signal."""
        typical = [np.mean(curve(signal)) for curve, signal in zip(curves, signals, strict=True)]
        return cls(np.sqrt(typical), tuple(curves) if any(c.varies for c in curves) else None)

    @property
    def channels(self) -> int:
        return len(self.std)

    @property
    def zero_light(self) -> np.ndarray:
        """For each channel, the signal below which photon noise would be negative; else -inf."""
        levels = np.full(self.channels, -np.inf)
        for channel, curve in enumerate(self.curves or ()):
            if _is_rising_line(curve):
                levels[channel] = curve.signals[0] - curve.variances[0] / curve.final_slope
        return levels

    def rescaled(self, gain: np.ndarray, offset: np.ndarray) -> "NoiseModel":
        """The model for `gain * image + offset`; both have one entry a channel, and gain > 0."""
        curves = self.curves and tuple(
            Curve(a * curve.signals + b, a * a * curve.variances)
            for curve, a, b in zip(self.curves, gain, offset, strict=True)
        )
        return replace(self, std=self.std * gain, curves=curves)

    def doubted(self) -> "NoiseModel":
        """For tasks that need not remove all noise: correlated noise may be the scene's texture."""
        is_certain = self.correlation is None or self.compressed
        return self if is_certain else replace(self, margin=_DOUBTED * self.margin)

    def at(self, values: np.ndarray) -> Noise:
        """The noise of these (C, Z, Y, X) noisy values."""
        if self.curves is None:
            std = (self.margin * self.std).reshape(-1, 1, 1, 1).astype(np.float32)
            return Noise(std, self.correlation)
        std = np.empty(values.shape, np.float32)
        curves = tuple(replace(c, variances=self.margin**2 * c.variances) for c in self.curves)
        for channel, curve in enumerate(self.curves):
            signal = _signal(values[channel], curve) if curve.varies else np.zeros(1)
            std[channel] = self.margin * np.sqrt(curve(signal))
        return Noise(std, self.correlation, curves)

    def __str__(self) -> str:
        if not self.std.any():
            return "no noise"
        size = f"std {_listed(self.std)}"
        if self.compressed:
            return f"JPEG damage, {size}"
        if self.curves is not None:
            if self.correlation is None and all(_is_rising_line(c) for c in self.curves):
                gains = np.array([curve.final_slope for curve in self.curves])
                zeros = np.array([(c.signals[0], c.variances[0]) for c in self.curves]).T
                dark = zeros[0] - zeros[1] / gains
                shift = f"+ {-dark[0]:.4g}" if len(dark) == 1 and dark[0] < 0 else None
                shift = shift or f"- {_listed(dark, 4)}"
                return f"photon noise, variance {_listed(gains)} * (signal {shift})"
            knots = np.sqrt(np.concatenate([curve.variances for curve in self.curves]))
            size += f" ({knots.min():.3g} to {knots.max():.3g} with the signal)"
        if self.correlation is None:
            return f"white noise, {size}"
        middle = self.correlation.shape[-1] // 2
        own = np.pad(np.einsum("aayx->yx", self.correlation) / self.channels, 1)[1:, 1:]
        links = f"{(own[middle, middle + 1] + own[middle + 1, middle]) / 2:.2f} between neighbours"
        if self.channels > 1:
            pairs = self.correlation[:, :, middle, middle][np.triu_indices(self.channels, 1)]
            links += f", {pairs.mean():.2f} between channels"
        return f"correlated noise, {size}, correlation {links}"

    def __repr__(self) -> str:
        return f"<NoiseModel: {self}>"


def _signal(values: np.ndarray, curve: Curve) -> np.ndarray:
    """The (Z, Y, X) signal, from each pixel's neighbours.

    A pixel's own value is left out: low counts would otherwise look more certain than high ones,
    and pull every weighted mean down.
    """
    narrow, wide = _mean_around(values, 1.0), _mean_around(values, 3.0)
    # The narrow mean has a twelfth of a pixel's variance, and counts where it differs by more.
    difference = narrow - wide
    chance = (curve(wide) / 2).astype(np.float32)
    return narrow - difference * chance / (chance + difference**2 + np.float32(1e-30))


def _mean_around(values: np.ndarray, sigma: float) -> np.ndarray:
    own = np.float32((2 * np.pi * sigma**2) ** (-sum(n > 1 for n in values.shape[1:]) / 2) % 1)
    return (gaussian_blur(values, (sigma, sigma)) - own * values) / (1 - own)


def _per_channel(name: str, numbers: ArrayLike, least: float = -np.inf) -> np.ndarray:
    array = np.atleast_1d(numbers)
    usable = array.dtype.kind in "iuf" and array.ndim == 1 and array.size
    if not (usable and np.isfinite(array).all() and array.min() >= least):
        limit = f", {least:g} or more" if np.isfinite(least) else ""
        raise ValueError(f"{name} must be a finite number or one a channel{limit}, not {numbers!r}")
    return array.astype(float)


def _is_rising_line(curve: Curve) -> bool:
    return len(curve.signals) == 2 and curve.final_slope > 0


def _listed(numbers: np.ndarray, digits: int = 3) -> str:
    """One number, a few in brackets, or the range of many."""
    if len(numbers) > 4:
        return f"[{numbers.min():.{digits}g} to {numbers.max():.{digits}g}]"
    text = ", ".join(f"{number:.{digits}g}" for number in numbers)
    return text if len(numbers) == 1 else f"[{text}]"
