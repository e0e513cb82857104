"""A plan fitted to its input. It restores any region alone, so tiles and chunks agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..estimation.sampling import estimate_kernel
from ..methods.base import Restorer
from ..observation.gaps import DEEP, near, smooth_guess
from ..observation.inversion import inside
from ..observation.model import Observation
from ..observation.noise import Noise, NoiseModel
from ..observation.operator import Operator
from ..observation.sampling import Mixture, Sampling
from ..observation.stripes import without_stripes
from ..runtime.filters import gaussian_blur
from ..runtime.tiles import Region, within
from .drawing import Texture, drawn
from .limits import Limits
from .measuring import measured_noise, place_of
from .plan import Plan
from .rounding import Rounding, cast
from .source import Source
from .units import Units

if TYPE_CHECKING:
    from ..uncertainty import ErrorModel

_LARGEST = 1e6  # normalised; a tile that the samples did not foresee must not overflow float32


class Restored(NamedTuple):
    """(B, C, Z, Y, X) arrays of the output."""

    pictures: list[np.ndarray]  # the result, or its draws
    gaps: np.ndarray  # True where the input's gaps were left
    std: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Observer:
    """Turns windows of the input into observations."""

    plan: Plan
    units: Units
    noise: NoiseModel | None  # in normalised units
    limits: Limits | None = None
    tracks: np.ndarray | float = 0  # each channel's `track_limit`
    kernel: Mixture | None = None  # in place of the sampling's "auto"

    @classmethod
    def fit(
        cls, plan: Plan, samples: Sequence[Source], glimpses: Sequence[Source] = ()
    ) -> "Observer":
        units = Units.of([*samples, *glimpses])
        blank = cls(plan, units, None, tracks=_track_limits(units, samples) if plan.robust else 0)
        gain, offset = 1 / units.scale.ravel(), -(units.offset / units.scale).ravel()
        if isinstance(plan.noise, NoiseModel):
            return replace(blank, noise=plan.noise.rescaled(gain, offset))
        if plan.noise is None:
            return blank
        exact = replace(blank, noise=NoiseModel.white(0 * gain))
        if not plan.estimates_noise:
            return exact
        return replace(blank, noise=measured_noise(plan, units, exact.observe, samples, glimpses))

    @property
    def noise_in_data_units(self) -> NoiseModel | None:
        scale, offset = self.units.scale.ravel(), self.units.offset.ravel()
        return None if self.noise is None else self.noise.rescaled(scale, offset)

    def widened(self, factor: float) -> "Observer":
        """With units that make normalised values so many times smaller."""
        gains = np.full(len(self.units.scale), 1 / factor)
        noise = None if self.noise is None else self.noise.rescaled(gains, 0 * gains)
        return replace(
            self, units=replace(self.units, scale=self.units.scale * factor), noise=noise
        )

    def operator(self, planned: Operator) -> Operator:
        if self.kernel is None or not isinstance(planned, Sampling):
            return planned
        return replace(planned, kind=self.kernel)

    def observe(self, block: Source, backdrop: np.ndarray | None = None) -> Observation:
        """The observation of a block of one volume, whose deep holes `backdrop` fills."""
        plan, known = self.plan, np.ascontiguousarray(block.ordinary()[0])
        values, void = self.units.normalise(block.pixels[0], known), None if plan.fills else ~known
        bounds = None
        if self.limits is not None:
            bounds = self.units.normalise_bounds(self.limits.around(block.pixels[0], known))
        if plan.robust:
            void = ~block.known()[0]
            from ..estimation.outliers.find import find_outliers

            known &= ~find_outliers(
                smooth_guess(values, known), known, plan.layout.temporal, self.tracks
            )
        deep = None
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
            if self.noise.stripes is not None:
                values = without_stripes(values, None if complete else known, self.noise.stripes)
            noise = self.noise.at(values, place_of(block, plan))
        return Observation(
            values=values,
            known=None if complete else known,
            operator=self.operator(plan.operator.crop(block.region[1:])),
            binning=plan.binning,
            noise=noise,
            spacing=plan.spacing,
            temporal=plan.layout.temporal,
            robust=plan.robust,
            void=void,
            guide=None if plan.guide is None else plan.guide.window(plan.span(block.region)),
            coarse=deep,
            bounds=bounds,
        )


@dataclass(frozen=True, eq=False)
class Job:
    observer: Observer
    restorer: Restorer
    errors: "ErrorModel | None"
    rounding: Rounding
    textures: tuple[Texture, ...] = ()

    @classmethod
    def fit(cls, plan: Plan, samples: Sequence[Source], glimpses: Sequence[Source] = ()) -> "Job":
        """Estimate, once, everything that all tiles share."""
        observer = Observer.fit(plan, samples, glimpses)
        observer = replace(observer, limits=Limits.fit(plan, samples, observer.noise_in_data_units))
        observations = list(map(observer.observe, samples))
        if plan.guesses_kernel:
            observer = replace(observer, kernel=estimate_kernel(observations))
            observations = [
                replace(o, operator=observer.operator(o.operator)) for o in observations
            ]
        restorer = plan.method.fit(observations, plan.effort)
        job = cls(observer, restorer, None, Rounding.fit(plan, samples))
        if not plan.rehearses:
            return job
        from ..uncertainty import calibrate

        return replace(job, errors=calibrate(observations, job.estimate, plan.adds_errors))

    def under(self, plan: Plan) -> "Job":
        """The same fit, for another part of the input."""
        return replace(self, observer=replace(self.observer, plan=plan))

    def estimate(self, observation: Observation) -> np.ndarray:
        """The method's result in normalised units, inside the bounds."""
        if observation.is_exact and observation.known is None:
            return observation.values
        return inside(observation, self._by_shots(observation))

    def _by_shots(self, observation: Observation) -> np.ndarray:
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
        """Restore the region `core` of one volume, given the input's `plan.window(core)`.

        `backdrop` is the window's coarse fill, in normalised units: see `pyramid.backdrop`.
        """
        plan, units = self.observer.plan, self.observer.units
        window = block.region
        sampling = plan.sampling.crop(window[1:])
        inner = (slice(None), *within(plan.span(core), plan.span(window))[1:])
        given = block.known()[0]
        if backdrop is None and not given.any():  # the empty parts of a mosaic cost nothing
            empty = sampling.replicate(np.ma.getdata(block.pixels)[0])[inner][None]
            unknown = np.zeros(empty.shape, plan.std_dtype) if plan.return_std else None
            pictures = [cast(empty, plan.dtype).copy() for _ in range(plan.draws or 1)]
            return Restored(pictures, np.ones(empty.shape, bool), unknown)
        ordinary = block.ordinary()[0]
        if (excess := units.peak(block.pixels[0], ordinary) / _LARGEST) > 1:
            wider = replace(self, observer=self.observer.widened(2 * excess))
            return wider.run(block, core, None if backdrop is None else backdrop / (2 * excess))
        observation = self.observer.observe(block, backdrop)
        estimate = self.estimate(observation)
        if plan.keep_flux:
            estimate = _with_sums_of(observation, estimate)
        gaps = (
            np.zeros_like(estimate[inner], bool)
            if plan.fills
            else ~sampling.replicate(given)[inner]
        )
        limits, original = self.observer.limits, np.ma.getdata(block.pixels)[0]
        assert limits is not None
        bounds, kept = limits.around(original, ordinary), []
        if not plan.robust and (extreme := given & ~ordinary).any():  # they stay where they are
            clipped = limits.firm.clip(sampling.replicate(original)[inner]) * plan.gain
            kept.append((cast(clipped, plan.dtype), sampling.replicate(extreme)[inner]))
        trusted = given if observation.known is None else given & observation.known
        untouched = gaps
        if observation.is_direct:
            exact = (trusted if plan.robust else given) & (observation.noise.std == 0)
            untouched = gaps | exact[inner]
        if untouched.any():
            kept.append((cast(sampling.replicate(original)[inner], plan.dtype), untouched))

        levels: Iterable[np.ndarray] = [units.restore(estimate)]
        if self.errors is not None:
            coarse_std = None
            if backdrop is not None:  # what the backdrop supplied was never measured
                observation = replace(observation, known=trusted)
                coarse_std = backdrop[len(given) :]
            std = self.errors(observation, estimate, coarse_std)
            if plan.draws:
                fitted = plan, units, self.errors, self.textures
                levels = drawn(*fitted, window, observation, estimate, std)
        if (model := self.observer.noise_in_data_units) and (rician := model.rician):
            levels = map(rician.truth, levels)
            if plan.return_std:
                std = std * rician.spreading(units.restore(estimate), std * units.scale)
        pictures = []
        for each in levels:
            pixels, rounding = self.rounding.stored(each, inner, bounds, plan, core)
            for values, where in kept:
                np.copyto(pixels, values, where=where)
            pictures.append(pixels[None])
        if not plan.return_std:
            return Restored(pictures, gaps[None], None)
        std = std[inner] * (units.scale * plan.gain)
        if plan.dtype.kind != "f":
            std = np.sqrt(std**2 + (std > 0) * rounding)
        return Restored(pictures, gaps[None], std.astype(plan.std_dtype)[None])


def _with_sums_of(observation: Observation, estimate: np.ndarray) -> np.ndarray:
    """Removing skewed noise shifts the local mean; this shifts it back."""
    lost = observation.values - observation.predicted(estimate)
    lost = lost if observation.known is None else lost * observation.known
    return estimate + observation.sampling.interpolate(gaussian_blur(lost, (3.0, 3.0)))


def _track_limits(units: Units, samples: Sequence[Source]) -> np.ndarray:
    from ..estimation.outliers.find import track_limits

    pairs = ((sample.pixels[0], sample.ordinary()[0]) for sample in samples)
    return track_limits([(units.normalise(pixels, known), known) for pixels, known in pairs])
