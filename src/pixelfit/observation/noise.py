"""Noise: a model of it for a whole image, and its size at each pixel of one tile."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.filters import gaussian_blur
from ..runtime.tiles import Region
from .rician import Rician
from .spectrum import Spectrum
from .stripes import LEFT_OVER

# Where a window lies in the whole frame: the shares of its height and width at which it starts
# and ends.
Place = tuple[tuple[float, float], tuple[float, float]]
WHOLE_FRAME: Place = ((0.0, 1.0), (0.0, 1.0))


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of one observation, in its normalised units."""

    std: np.ndarray  # float32 of shape (C, 1, 1, 1) or (C, Z, Y, X)
    spectrum: Spectrum | None = None  # None for independent samples
    curves: "tuple[Curve, ...] | None" = None  # from which `std` came, if it follows the signal
    field: np.ndarray | None = None  # (Y, X): the factor on those curves' variance
    margin: float = 1.0  # as in `NoiseModel`; `std` and `curves` include it
    doubt: np.ndarray | None = None  # (C, 1, 1, 1), as in `NoiseModel`

    @classmethod
    def white(cls, std: float, channels: int) -> "Noise":
        return cls(np.full((channels, 1, 1, 1), std, np.float32))

    @property
    def variance(self) -> np.ndarray:
        """Of each sample, shaped like `std`."""
        return np.square(self.std)

    @property
    def level(self) -> float:
        """The root mean square of `std`; 0 for exact data."""
        return float(np.sqrt(np.mean(self.variance)))

    def shaped(self, white: np.ndarray) -> np.ndarray:
        """Independent (C, Z, Y, X) values of variance 1, made such noise by a local filter."""
        return self.std * (white if self.spectrum is None else self.spectrum.shaped(white))

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        """Fresh noise for (C, Z, Y, X) values."""
        return self.shaped(random.standard_normal(shape, np.float32))

    def crop(self, region: Region) -> "Noise":
        """The noise of a (Z, Y, X) region."""
        if self.std[0].size == 1:
            return self
        field = None if self.field is None else self.field[region[1:]]
        return replace(self, std=np.ascontiguousarray(self.std[:, *region]), field=field)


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

    def times(self, factor: float) -> "Curve":
        return Curve(self.signals, factor * self.variances) if factor else Curve.constant(0)

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        beyond = np.maximum(signal - self.signals[-1], 0)
        return np.interp(signal, self.signals, self.variances) + self.final_slope * beyond


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of an image: its size by channel, brightness and place, and its spectrum.

    Get one from `estimate_noise`, `NoiseModel.white` or `NoiseModel.camera`.
    """

    std: np.ndarray  # one a channel; a typical value where it depends on the signal
    curves: tuple[Curve, ...] | None = None  # one a channel, if any depends on the signal
    spectrum: Spectrum | None = None  # None for independent samples
    field: np.ndarray | None = None  # a factor on the variance, on a grid that spans the frame
    compressed: bool = False  # most of it is the damage done by JPEG
    margin: float = 1.0  # methods restore best when told of this many times the measured std
    stripes: np.ndarray | None = None  # (C, 2): the std of the rows' and the columns' offsets
    rician: Rician | None = None  # for magnitudes, which the noise lifts
    doubt: np.ndarray | None = None  # one a channel: the size of what may be noise or texture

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
            if _is_line(curve):
                levels[channel] = curve.signals[0] - curve.variances[0] / curve.final_slope
        return levels

    def rescaled(self, gain: np.ndarray, offset: np.ndarray) -> "NoiseModel":
        """The model for `gain * image + offset`; both have one entry a channel, and gain > 0."""
        curves = self.curves and tuple(
            Curve(a * curve.signals + b, a * a * curve.variances)
            for curve, a, b in zip(self.curves, gain, offset, strict=True)
        )
        return replace(
            self,
            std=self.std * gain,
            curves=curves,
            stripes=None if self.stripes is None else self.stripes * gain[:, None],
            rician=self.rician and self.rician.rescaled(gain, offset),
            doubt=None if self.doubt is None else self.doubt * gain,
        )

    def repeated(self, channels: int) -> "NoiseModel":
        """The noise of one channel, for so many independent ones."""
        spectrum, rician = self.spectrum, self.rician
        if spectrum is not None:
            powers = spectrum.mixed(np.ones((channels, 1)))
            spectrum = Spectrum(np.eye(channels), powers, spectrum.slices)
        return replace(
            self,
            std=self.std.repeat(channels),
            curves=self.curves and self.curves * channels,
            spectrum=spectrum,
            stripes=None if self.stripes is None else self.stripes.repeat(channels, axis=0),
            rician=rician and Rician(rician.zero.repeat(channels), rician.sigma.repeat(channels)),
            doubt=None if self.doubt is None else self.doubt.repeat(channels),
        )

    def curve(self, channel: int) -> Curve:
        return self.curves[channel] if self.curves else Curve.constant(self.std[channel] ** 2)

    def at(self, values: np.ndarray, place: Place = WHOLE_FRAME) -> Noise:
        """The noise of these (C, Z, Y, X) noisy values."""
        typical, doubt = self.margin * self.std, self.doubt
        if self.stripes is not None:
            left = LEFT_OVER * np.linalg.norm(self.stripes, axis=1)
            # A std of 0 would keep the values as they came, stripes and all.
            typical, doubt = (
                np.maximum(typical, left / 4),
                np.hypot(left, 0 if doubt is None else doubt),
            )
        doubt = None if doubt is None else _column(doubt)
        noise = Noise(_column(typical), self.spectrum, margin=self.margin, doubt=doubt)
        if self.curves is None and self.field is None:
            return noise
        std = np.empty(values.shape, np.float32)
        curves = tuple(self.curve(channel).times(self.margin**2) for channel in range(len(std)))
        for channel, curve in enumerate(curves):
            signal = _signal(values[channel], curve) if curve.varies else np.zeros(1)
            std[channel] = np.sqrt(curve(signal))
        field = None
        if self.field is not None:
            field = _stretched(self.field, place, values.shape[2:])
            std *= np.sqrt(field)
        return replace(noise, std=std, curves=self.curves and curves, field=field)

    def __str__(self) -> str:
        parts = [self._described()]
        if self.stripes is not None:
            lines = zip(("rows", "columns"), self.stripes.T, strict=True)
            parts += [f"stripes along {name}, std {_listed(s)}" for name, s in lines if s.any()]
        if self.rician is not None:
            parts.append(f"Rician, sigma {_listed(self.rician.sigma)}")
        return "; ".join(parts)

    def _described(self) -> str:
        if not self.std.any():
            return "no noise"
        size = f"std {_listed(self.std)}"
        if self.compressed:
            return f"JPEG damage, {size}"
        if self.curves is not None:
            if self.spectrum is None and self.field is None and all(map(_is_line, self.curves)):
                gains = np.array([curve.final_slope for curve in self.curves])
                zeros = np.array([(c.signals[0], c.variances[0]) for c in self.curves]).T
                dark = zeros[0] - zeros[1] / gains
                shift = f"+ {-dark[0]:.4g}" if len(dark) == 1 and dark[0] < 0 else None
                shift = shift or f"- {_listed(dark, 4)}"
                return f"photon noise, variance {_listed(gains)} * (signal {shift})"
            knots = np.sqrt(np.concatenate([curve.variances for curve in self.curves]))
            size += f" ({knots.min():.3g} to {knots.max():.3g} with the signal)"
        if self.field is not None:
            least, most = np.sqrt([self.field.min(), self.field.max()])
            size += f", times {least:.2g} to {most:.2g} across the frame"
        if self.spectrum is None:
            return f"white noise, {size}"
        links = f"{self.spectrum.between_neighbours:.2f} between neighbours"
        if self.channels > 1:
            pairs = self.spectrum.between_channels[np.triu_indices(self.channels, 1)]
            links += f", {pairs.mean():.2f} between channels"
        if self.spectrum.slices:
            links += f", {self.spectrum.slices:.2f} between slices"
        return f"correlated noise, {size}, correlation {links}"

    def __repr__(self) -> str:
        return f"<NoiseModel: {self}>"


def _column(numbers: np.ndarray) -> np.ndarray:
    return numbers.reshape(-1, 1, 1, 1).astype(np.float32)


def _stretched(field: np.ndarray, place: Place, shape: tuple[int, ...]) -> np.ndarray:
    """The field at each pixel of a window, interpolated between the centres of its cells."""
    down, across = (
        tents(start + (stop - start) * (np.arange(length) + 0.5) / length, cells)
        for cells, (start, stop), length in zip(field.shape, place, shape, strict=True)
    )
    return (down @ field @ across.T).astype(np.float32)


def tents(shares: np.ndarray, cells: int) -> np.ndarray:
    """The (N, cells) weights that interpolate a field at these shares of the frame's side."""
    at = np.clip(cells * shares - 0.5, 0, cells - 1)
    return np.maximum(1 - np.abs(at[:, None] - np.arange(cells)), 0)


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


def _is_line(curve: Curve) -> bool:
    return len(curve.signals) == 2 and curve.final_slope > 0


def _listed(numbers: np.ndarray, digits: int = 3) -> str:
    """One number, a few in brackets, or the range of many."""
    if len(numbers) > 4:
        return f"[{numbers.min():.{digits}g} to {numbers.max():.{digits}g}]"
    text = ", ".join(f"{number:.{digits}g}" for number in numbers)
    return text if len(numbers) == 1 else f"[{text}]"
