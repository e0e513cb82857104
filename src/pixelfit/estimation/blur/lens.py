"""Soft focus and defocus: round blurs of two numbers, which are surer than a free kernel."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, optimize, special

from ...observation.psf import centroid, transfer

_ALIKE = 0.975  # the least correlation of a free kernel with a round one, to be taken for it
_SMALLEST_DISC = 1.4  # pixels: below this radius the first dark ring lies beyond the samples
_RINGS = 96
_EVIDENCE = 25.0  # nats by which dark rings must explain the spectrum better than none


@dataclass(frozen=True)
class Lens:
    radius: float  # of the disc of defocus
    sigma: float  # of the Gaussian that softens it

    @property
    def variance(self) -> float:
        """Along one axis."""
        return self.radius**2 / 4 + self.sigma**2

    def gain(self, frequency: np.ndarray) -> np.ndarray:
        """At so many radians a pixel."""
        phase = np.maximum(self.radius * frequency, 1e-6)
        return 2 * special.j1(phase) / phase * np.exp(-0.5 * (self.sigma * frequency) ** 2)

    def kernel(self) -> np.ndarray:
        reach = int(np.ceil(self.radius + 3.5 * self.sigma))
        size = (2 * reach + 1,) * 2
        spread = np.maximum(fft.fftshift(fft.irfft2(self.gain(_frequencies(size)), size)), 0)
        return spread / spread.sum()


def nearest_lens(kernel: np.ndarray) -> tuple[Lens, bool]:
    """The round blur most like a free kernel, and whether the two differ only as estimates do."""
    size = (2 * max(kernel.shape) + 8,) * 2
    frequency = _frequencies(size)
    down, across = centroid(kernel) - np.array(kernel.shape) // 2
    turns = down * fft.fftfreq(size[0])[:, None] + across * fft.rfftfreq(size[1])
    gain = transfer(kernel, size) * np.exp(2j * np.pi * turns)
    width = float(np.sqrt(1 / (4 * np.pi * np.square(kernel).sum())))
    # The finest detail of a free kernel is mostly noise.
    weight = np.exp(-0.5 * (max(0.3 * width, 0.5) * frequency) ** 2)

    def misfit(numbers: np.ndarray) -> np.ndarray:
        return (weight * (Lens(*numbers).gain(frequency) - gain.real)).ravel()

    fit = optimize.least_squares(misfit, [width, 0.8 * width], bounds=(0, np.inf), xtol=1e-3)
    lens = Lens(*fit.x.tolist())
    found, fitted = weight * gain, weight * lens.gain(frequency)
    likeness = (found.real * fitted).sum() / np.sqrt((np.abs(found) ** 2).sum() * (fitted**2).sum())
    return lens, bool(likeness > _ALIKE)


def with_dark_rings(lens: Lens, plane: np.ndarray) -> Lens:
    """A disc leaves dark rings in the spectrum, which give its radius far better than edges do."""
    frequency, logs, counts = ring_means(np.log(windowed_power(plane)), plane.shape)
    power, counts = np.exp(logs), np.minimum(counts / 6, 40)  # neighbours are not independent
    width = np.sqrt(lens.variance)
    radii = [r for r in (2 * width * np.geomspace(0.6, 1.3, 40)).tolist() if r > _SMALLEST_DISC]
    costs = [_spectral_cost(Lens(radius, 0), frequency, power, counts) for radius in radii]
    plain = _spectral_cost(Lens(0, width), frequency, power, counts)
    if not radii or min(costs) > plain - _EVIDENCE:
        return Lens(0, _matching_sigma(lens))
    radius = radii[int(np.argmin(costs))]
    # Edges overstate a width by a little, so only a clear excess is softness of the disc.
    return Lens(radius, float(np.sqrt(max(0.8 * lens.variance - radius**2 / 4, 0))))


def _matching_sigma(lens: Lens) -> float:
    """Of the Gaussian that halves the same frequency."""
    frequency = np.linspace(0, 3 / np.sqrt(lens.variance + 1e-6), 200)
    return float(np.sqrt(2 * np.log(2)) / frequency[np.argmax(lens.gain(frequency) < 0.5)])


def _frequencies(size: tuple[int, ...]) -> np.ndarray:
    return 2 * np.pi * np.hypot(fft.fftfreq(size[0])[:, None], fft.rfftfreq(size[1]))


def windowed_power(plane: np.ndarray) -> np.ndarray:
    """The power at each frequency, scaled so that white noise has its variance."""
    window = np.outer(*map(np.hanning, plane.shape))
    spectrum = fft.rfft2((plane - plane.mean()) * window)
    return np.square(np.abs(spectrum)) / np.square(window).sum() + 1e-20


def ring_means(spectrum: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """For each ring of a plane's spectrum: its frequency, its mean and its number of entries."""
    frequency, rings = _frequencies(shape), min(_RINGS, min(shape) // 2)
    inside = (frequency > 0.1) & (frequency < np.pi)
    _, ring = np.unique((frequency[inside] * rings / np.pi).astype(int), return_inverse=True)
    counts = np.bincount(ring)
    return *(np.bincount(ring, each[inside]) / counts for each in (frequency, spectrum)), counts


def _spectral_cost(
    lens: Lens, frequency: np.ndarray, power: np.ndarray, counts: np.ndarray
) -> float:
    """The misfit in nats of a smooth spectrum seen through the lens, plus white noise."""
    gain = np.square(lens.gain(frequency))
    # A ring has a width, and no lens is perfect.
    gain = np.convolve(np.pad(gain, 1, "edge"), [0.25, 0.5, 0.25], "valid") + 1e-8
    terms = np.stack([np.ones_like(frequency), np.log(frequency), frequency, frequency**2], axis=1)
    weights, seen = np.sqrt(counts), np.log(power)

    def misfit(numbers: np.ndarray) -> np.ndarray:
        return weights * (np.logaddexp(terms @ numbers[1:] + np.log(gain), numbers[0]) - seen)

    start = [seen.min() - 0.3, seen[0] + 2.5 * np.log(frequency[0]), -2.5, 0, 0]
    return float(optimize.least_squares(misfit, start, method="lm", max_nfev=120, ftol=1e-3).cost)
