"""What the observation asks of the engine: close the gaps, lower the noise, bring back detail."""

from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import Observation
from ...observation.noise import Noise
from ...observation.sampling import Sampling
from .channels import Components
from .conditioning import GAP
from .engine import iterate
from .examples import Doubler
from .regressions import Conditioning, Shrinkage
from .schedule import Recipe, Schedule
from .stationary import Stationary

K = dict(bs=1.0, bp=0.5, vd=2, vs=9, zd=3, zs=5, ch=1.0)


@dataclass(frozen=True, eq=False)
class Stages:
    """The patch method, fitted to one input."""

    recipe: Recipe
    covariance: np.ndarray  # of the channels' detail
    noise_std: np.ndarray  # typical, for each channel
    stationary: Stationary
    doubler: Doubler | None = None

    @property
    def components(self) -> Components:
        return Components.of(self.covariance)

    @property
    def level(self) -> float:
        """The typical size of the first component's detail."""
        return float(np.sqrt(self.components.energies[0]))

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation.blur is not None:
            return self._deblur(observation)
        values = self.clean(observation)
        return values if observation.sampling.is_identity else self._enlarge(values, observation)

    def clean(self, observation: Observation) -> np.ndarray:
        """The samples themselves, without gaps or noise."""
        values = self._close_gaps(observation)
        return self._denoise(values, observation) if observation.noise.std.any() else values

    def _close_gaps(self, observation: Observation) -> np.ndarray:
        values, known = observation.values, observation.known
        if known is None:
            return values
        schedule, components = self.recipe.gaps, self.components
        if (known == known[0]).all():
            covariance = np.diag(components.energies)
        else:  # components would mix known with unknown values
            schedule = replace(
                schedule, joint=True, patches=((1, 6, 6),) if len(values) == 3 else ((1, 5, 6),)
            )
            components, covariance = (
                Components(np.eye(len(values)), np.ones(len(values))),
                self.covariance,
            )
        schedule = _for_axes(schedule, observation)
        data = components.forward(values)
        noise = np.where(known, components.noise(observation.noise)[0], np.float32(GAP))
        regression = Conditioning(
            noise, self.stationary, covariance / self.covariance[0, 0], observation.spacing
        )
        filled = iterate(
            data, schedule, lambda x, _: np.where(known, data, x), regression, components.matched
        )
        return np.where(known, values, components.backward(filled))

    def _denoise(self, values: np.ndarray, observation: Observation) -> np.ndarray:
        schedule, known = _for_axes(self.recipe.noise, observation), observation.known
        components = Components.of(self.covariance, self.noise_std)
        noise = observation.noise
        if known is not None:  # what was filled in brings no noise of its own
            noise = replace(noise, std=noise.std * np.where(known, np.float32(1), np.float32(0.5)))
        data = components.forward(values)

        def return_to_data(estimate: np.ndarray, step: int) -> np.ndarray:
            return estimate + np.float32(schedule.at(schedule.keep, step)) * (data - estimate)

        variance, correlation = components.noise(noise)
        variance[components.matched :] *= K["ch"]
        regression = Shrinkage(variance, correlation)
        return components.backward(
            iterate(data, schedule, return_to_data, regression, components.matched)
        )

    def _enlarge(self, values: np.ndarray, observation: Observation) -> np.ndarray:
        target, components = observation.sampling, self.components
        if target.picks_pixels:
            known = target.adjoint(np.ones_like(values)) > 0.5
            spacing = tuple(np.divide(observation.spacing, target.scales).tolist())
            sparse = Observation(
                target.interpolate(values),
                known,
                Sampling.of(target.shape),
                Noise.white(0, len(values)),
                spacing=spacing,
                temporal=observation.temporal,
            )
            return self._close_gaps(sparse)
        estimate = data = components.forward(values)
        grid = Sampling.of(values.shape[1:], kind=target.kind)
        for finer in target.octaves():
            if self.doubler is not None and finer.scales[1:] != grid.scales[1:]:
                estimate, grid = self.doubler(estimate), grid.doubled()
            estimate, grid = (
                self._refine(finer.regrid(estimate, grid), data, finer, observation),
                finer,
            )
        return components.backward(estimate)

    def _refine(
        self, estimate: np.ndarray, data: np.ndarray, grid: Sampling, observation: Observation
    ) -> np.ndarray:
        schedule = self.recipe.detail
        if not observation.temporal:
            schedule = _for_axes(
                schedule,
                replace(observation, spacing=tuple(np.divide(observation.spacing, grid.scales))),
            )
        regression = Shrinkage(np.full((len(data), 1, 1, 1), self.level**2 / 16, np.float32))
        estimate = iterate(
            estimate,
            schedule,
            lambda x, _: grid.correct(x, data),
            regression,
            self.components.matched,
        )
        return grid.correct(estimate, data)

    def _deblur(self, observation: Observation) -> np.ndarray:
        blur, components = observation.blur, self.components
        assert blur is not None
        schedule, known = _for_axes(self.recipe.blur, observation), observation.known
        values = self._close_gaps(observation)
        data = components.forward(values)
        noise = max(observation.noise.level, 0.005 * self.level)
        error = noise ** (2 * K["bp"]) * self.level ** (2 - 2 * K["bp"])

        def return_to_data(scene: np.ndarray, step: int) -> np.ndarray:
            target = data
            if known is not None:
                target = components.forward(
                    np.where(known, values, components.backward(blur.forward(scene)))
                )
            return blur.correct(
                scene, target, noise**2 / (error * schedule.at(schedule.keep, step))
            )

        regression = Shrinkage(np.full((len(data), 1, 1, 1), error, np.float32))
        scene = iterate(blur.extend(data), schedule, return_to_data, regression, components.matched)
        return components.backward(blur.trim(scene))


def _for_axes(schedule: Schedule, observation: Observation) -> Schedule:
    """The schedule with patches and searches that span frames or slices, where there are any."""
    if observation.values.shape[1] == 1:
        return schedule
    if observation.temporal:
        return schedule.deepened(K["vd"], K["vs"])
    thickness = observation.spacing[0] / min(observation.spacing[1:])
    return schedule.deepened(K["zd"] if thickness < 2.5 else 2, K["zs"])
