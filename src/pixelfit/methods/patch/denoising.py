"""Any noise that the model describes, brought to the even, white noise that the engine removes."""

from dataclasses import dataclass, replace

import numpy as np

from ...observation.noise import Curve, Noise
from ...observation.sampling import Sampling
from ...observation.stabilising import stabilised
from ...runtime.filters import gaussian_blur
from . import uneven
from .adaptation import softened
from .channels import Components
from .coloured import whitened
from .engine import Guide, iterate
from .recipes import Ensemble
from .regressions import Shrinkage

# Matching picks patches whose noise is alike, so the components that it ignores show more of it.
_UNMATCHED_NOISE = 1.41
_UNMATCHED_BY_MARGIN = 3.0  # a power: cameras smooth colour most
_SOFTENING = 8.0  # of the threshold, for each unit by which the noise's margin exceeds 1
_QUIET = 0.1  # of the first component's noise variance: with less, others are worth matching on
_FILLED_NOISE = np.float32(0.5)  # of a filled pixel, relative to a measured one
_FEW_PHOTONS = (0.1, 0.6)  # a pixel: with fewer, the result at half size takes over
_MOST_HALVINGS = 3
_SMALLEST = 16  # pixels along a side that is worth halving


@dataclass(frozen=True, eq=False)
class Denoiser:
    schedules: Ensemble
    covariance: np.ndarray  # of the channels' detail
    noise_std: np.ndarray  # typical, for each channel
    known: np.ndarray | None = None  # False where the values were filled in
    motion: np.ndarray | None = None

    def __call__(
        self, values: np.ndarray, noise: Noise, halvings: int = _MOST_HALVINGS
    ) -> np.ndarray:
        if noise.curves is None:
            return self._shrunk(values, noise)
        halves = halvings and noise.spectrum is None and min(values.shape[2:]) >= _SMALLEST
        if not (halves and (sparse := _sparseness(values, noise.curves)).any()):
            return self._stabilised(values, noise)
        # Most patches hold no photon at all, and say nothing of each other.
        shape = (values.shape[1], *((length + 1) // 2 for length in values.shape[2:]))
        halving = Sampling.of(shape, tuple(np.divide(values.shape[1:], shape)), "area")
        binned = Noise(
            noise.std[:, :, ::2, ::2] / 2, curves=tuple(c.times(0.25) for c in noise.curves)
        )
        halved = Denoiser(self.schedules, self.covariance, self.noise_std / 2)
        coarse = halving.interpolate(halved(halving.forward(values), binned, halvings - 1))
        coarse = np.maximum(coarse, values.min(axis=(1, 2, 3), keepdims=True))
        if sparse.min() == 1:
            return coarse
        fine = self._stabilised(values, noise)
        return fine + sparse * (coarse - fine)

    def _stabilised(self, values: np.ndarray, noise: Noise) -> np.ndarray:
        assert noise.curves is not None
        std = self.noise_std.astype(np.float32).reshape(-1, 1, 1, 1)
        if noise.field is not None:
            std = np.broadcast_to(std * np.sqrt(noise.field), values.shape)
        even = Noise(std, noise.spectrum, margin=noise.margin)
        # The local mean of coloured noise is too noisy to mend a bias with.
        trust = 1 if noise.spectrum is None else max(noise.spectrum.grain_area, 1) ** -2
        return stabilised(
            lambda bent: self._shrunk(bent, even), values, noise.curves, self.noise_std, trust
        )

    def _shrunk(self, values: np.ndarray, noise: Noise) -> np.ndarray:
        components, std = Components.of(self.covariance, self.noise_std), noise.std
        if self.known is not None:
            noise = replace(noise, std=std * np.maximum(self.known, _FILLED_NOISE))
        variance, powers = components.noise(noise)
        matched, sizes = components.matched, variance.mean(axis=(1, 2, 3))
        if sizes[1:3].max(initial=0) < _QUIET * sizes[0]:
            matched = min(len(sizes), 3)
        variance[matched:] *= _UNMATCHED_NOISE * noise.margin**_UNMATCHED_BY_MARGIN
        schedules = softened(self.schedules, _SOFTENING * (noise.margin - 1))

        def shrink(data: np.ndarray, variance: np.ndarray) -> np.ndarray:
            is_whole = data.shape == values.shape
            return iterate(
                data,
                schedules,
                lambda estimate, keep: estimate + np.float32(keep) * (data - estimate),
                Shrinkage(variance),
                Guide(matched, motion=self.motion if is_whole else None),
            )

        data = components.forward(values)
        slices = noise.spectrum.slices if noise.spectrum else 0.0
        if powers is None or (np.ptp(powers) < 0.01 and abs(slices) < 0.01):
            smooth = shrink(data, variance)
        else:
            smooth = whitened(shrink, data, variance, powers, noise)
        return uneven.sparing_quiet_pixels(components.backward(smooth), values, std)


def _sparseness(values: np.ndarray, curves: tuple[Curve, ...]) -> np.ndarray:
    """From 0 where the pixels around hold enough photons, to 1 where they hold few."""
    shares = np.zeros(values.shape, np.float32)
    for share, plane, curve in zip(shares, values, curves, strict=True):
        if curve.variances.min() < _FEW_PHOTONS[1] * curve.final_slope**2:
            photons = curve(gaussian_blur(plane, (3.0, 3.0))) / curve.final_slope**2
            share[...] = np.interp(photons, _FEW_PHOTONS, (1, 0))
    return shares
