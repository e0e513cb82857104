"""A request fitted to its input. It restores any region alone, so tiles and chunks agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..estimation.noise.stopband import with_stopped_noise
from ..methods.base import Restorer
from ..observation.gaps import DEEP, near, smooth_guess
from ..observation.model import Observation
from ..observation.noise import Noise, NoiseModel
from ..observation.sampling import Sampling
from ..runtime.tiles import Region, within
from .request import Request
from .source import Source, Units

if TYPE_CHECKING:
    from ..uncertainty import ErrorModel

_LARGEST = 1e6  # normalised; a tile that the samples did not foresee must not overflow float32


class Restored(NamedTuple):
    """(B, C, Z, Y, X) arrays of the output."""

    pixels: np.ndarray
    gaps: np.ndarray  # True where the input's gaps were left
    std: np.ndarray | None

    def leaving(self, leave: np.ndarray, given: np.ndarray) -> "Restored":
        """Turn the pixels in `leave` back into the gaps of the input `given`, in place."""
        np.logical_or(self.gaps, leave, out=self.gaps)
        np.copyto(self.pixels, np.ma.getdata(given), where=leave)
        if self.std is not None:
            self.std[leave] = np.nan
        return self


@dataclass(frozen=True, eq=False)
class Observer:
    """Turns windows of the input into observations."""

    request: Request
    units: Units
    noise: NoiseModel | None  # in normalised units

    @classmethod
    def fit(cls, request: Request, samples: Sequence[Source]) -> "Observer":
        units = Units.of(samples)
        gain, offset = 1 / units.scale.ravel(), -(units.offset / units.scale).ravel()
        if isinstance(request.noise, NoiseModel):
            return cls(request, units, request.noise.rescaled(gain, offset))
        if request.noise is None:
            return cls(request, units, None)
        exact = cls(request, units, NoiseModel.white(0 * gain))
        if request.fills:  # known pixels are kept, and each method allows for noise in its prior
            return exact
        from ..estimation.noise.estimate import estimate_noise_model

        observations = exact.observe_samples(samples)
        model = estimate_noise_model(observations)
        if request.blur is not None:
            if request.dtype.kind != "f" and model.curves is None:
                # Rounding is noise too. Texture may hide it, and deconvolution would bring it out.
                model = replace(model, std=np.maximum(model.std, gain / np.sqrt(12)))
            model = with_stopped_noise(model, observations)
        return cls(request, units, model if request.sampling.is_identity else model.doubted())

    @property
    def noise_in_data_units(self) -> NoiseModel | None:
        scale, offset = self.units.scale.ravel(), self.units.offset.ravel()
        return None if self.noise is None else self.noise.rescaled(scale, offset)

    def widened(self, factor: float) -> "Observer":
        """With units that make normalised values so many times smaller."""
        gains = np.full(len(self.units.scale), 1 / factor)
        noise = None if self.noise is None else self.noise.rescaled(gains, 0 * gains)
        return Observer(self.request, replace(self.units, scale=self.units.scale * factor), noise)

    def observe_samples(self, samples: Sequence[Source]) -> list[Observation]:
        scales, kind = self.request.sampling.scales, self.request.sampling.kind
        return [self.observe(s, Sampling.of(s.extent[1:], scales, kind)) for s in samples]

    def observe(
        self, block: Source, sampling: Sampling, backdrop: np.ndarray | None = None
    ) -> Observation:
        """The observation of a block of one volume, whose deep holes `backdrop` fills."""
        request, known = self.request, np.ascontiguousarray(block.known()[0])
        values = self.units.normalise(block.pixels[0], known)
        if request.robust:
            from ..estimation.outliers.find import find_outliers

            known &= ~find_outliers(smooth_guess(values, known), known, request.layout.temporal)
        if backdrop is not None:
            deep = ~near(known, DEEP)
            values, known = np.where(deep, backdrop[: len(values)], values), known | deep
        complete = known.all()
        if not complete:
            values = smooth_guess(values, known)
        if self.noise is None:
            std = self.units.normalise(
                block.noise[0] + self.units.offset, np.isfinite(block.noise[0])
            )
            noise = Noise(np.abs(std))
        else:
            noise = self.noise.at(values)
        return Observation(
            values=values,
            known=None if complete else known,
            sampling=sampling,
            noise=noise,
            blur=request.blur,
            spacing=request.spacing,
            temporal=request.layout.temporal,
            robust=request.robust,
            keeps_gaps=not (request.fills or request.robust),
        )


@dataclass(frozen=True, eq=False)
class Job:
    observer: Observer
    restorer: Restorer
    errors: "ErrorModel | None"

    @classmethod
    def fit(cls, request: Request, samples: Sequence[Source]) -> "Job":
        """Estimate, once, everything that all tiles share."""
        observer = Observer.fit(request, samples)
        observations = observer.observe_samples(samples)
        job = cls(observer, request.method.fit(observations, request.effort), None)
        if not request.return_std:
            return job
        from ..uncertainty import calibrate

        return replace(job, errors=calibrate(observations, job.estimate))

    def estimate(self, observation: Observation) -> np.ndarray:
        """The method's result in normalised units, shot by shot."""
        if observation.is_exact and observation.known is None:
            return observation.values
        if not observation.temporal:
            return self.restorer(observation)
        from ..motion.cuts import shots

        plane = tuple(slice(0, length) for length in observation.values.shape[2:])
        parts = [
            observation.crop((shot, *plane))
            for shot in shots(observation.values, observation.known)
        ]
        return np.concatenate([self.restorer(part) for part in parts], axis=1)

    def run(self, block: Source, core: Region, backdrop: np.ndarray | None = None) -> Restored:
        """Restore the region `core` of one volume, given the input's `request.window(core)`.

        `backdrop` is the window's coarse fill, in normalised units: see `pyramid.backdrop`.
        """
        request, units = self.observer.request, self.observer.units
        window = request.window(core)
        sampling = request.sampling.crop(window[1:])
        inner = (slice(None), *within(request.span(core), request.span(window))[1:])
        given = block.known()[0]
        if backdrop is None and not given.any():  # the empty parts of a mosaic cost nothing
            kept = sampling.replicate(np.ma.getdata(block.pixels)[0])[inner][None]
            unknown = (
                None if self.errors is None else np.full(kept.shape, np.nan, request.std_dtype)
            )
            return Restored(kept.astype(request.dtype), np.ones(kept.shape, bool), unknown)
        if (excess := units.peak(block.pixels[0], given) / _LARGEST) > 1:
            wider = replace(self, observer=self.observer.widened(2 * excess))
            return wider.run(block, core, None if backdrop is None else backdrop / (2 * excess))
        observation = self.observer.observe(block, sampling, backdrop)
        estimate = self.estimate(observation)
        pixels = units.restore(estimate[inner], request.dtype, request.gain)

        gaps = np.zeros_like(pixels, bool) if request.fills else ~sampling.replicate(given)[inner]
        untouched = gaps
        trusted = given if observation.known is None else given & observation.known
        if observation.is_direct:
            untouched = gaps | (trusted & (observation.noise.std == 0))[inner]
        if untouched.any():
            np.copyto(
                pixels, sampling.replicate(np.ma.getdata(block.pixels)[0])[inner], where=untouched
            )

        if self.errors is None:
            return Restored(pixels[None], gaps[None], None)
        coarse_std = None
        if backdrop is not None:  # what the backdrop supplied was never measured
            observation, coarse_std = replace(observation, known=trusted), backdrop[len(given) :]
        std = self.errors(observation, estimate, coarse_std)[inner] * (units.scale * request.gain)
        if request.dtype.kind != "f":
            std = np.sqrt(std**2 + (std > 0) / 12)  # rounding is an error too
        std[gaps] = np.nan
        return Restored(pixels[None], gaps[None], std.astype(request.std_dtype)[None])
