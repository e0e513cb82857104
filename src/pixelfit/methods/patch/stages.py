"""What the observation asks of the engine: close the gaps, lower the noise, bring back detail."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...estimation.bands import Bands, differ
from ...motion.multiframe import fuse_frames
from ...motion.steps import coarse_motion, followed
from ...observation.bounds import Bounds
from ...observation.model import Observation
from ...observation.operator import Mask
from ...observation.sampling import Mixture, Sampling
from . import uneven
from .adaptation import for_octave
from .bands import close_band_gaps
from .channels import Components
from .conditioning import GAP
from .deblurring import Deblurrer
from .denoising import Denoiser
from .engine import Guide, iterate
from .examples import Doubler
from .faint import with_faint_spots
from .inverting import invert
from .points import from_points, takes_points
from .recipes import Ensemble, Recipe
from .regressions import Conditioning, Shrinkage
from .spline import Spline
from .stationary import Stationary


@dataclass(frozen=True, eq=False)
class PatchRestorer:
    """The patch method, fitted to one input."""

    recipe: Recipe
    rough_gaps: Ensemble  # will do where there is no scene
    covariance: np.ndarray  # of the channels' detail
    noise_std: np.ndarray  # typical, for each channel
    stationary: Stationary
    doubler: Doubler | None = None
    spline: Spline | None = None  # for smooth data
    bands: Bands | None = None  # if the channels' gaps differ
    deblurrer: Deblurrer | None = None

    @cached_property
    def components(self) -> Components:
        return Components.of(self.covariance)

    @property
    def level(self) -> float:
        """The typical size of the first component's detail."""
        return float(np.sqrt(self.components.energies[0]))

    def __call__(self, observation: Observation) -> np.ndarray:
        hasty, observation = self, followed(observation)
        if observation.void is not None and not observation.has_holes:
            hasty = replace(self, recipe=replace(self.recipe, gaps=self.rough_gaps))
        if observation.is_direct:
            clean = hasty.clean(observation)
            return clean if self.spline is None else self.spline.blended(clean, observation)
        if isinstance(observation.operator, Sampling):
            return self._enlarged(hasty.clean(observation), observation)
        closed = replace(observation, values=hasty.close_gaps(observation))
        guide = Guide(self.components.matched, motion=coarse_motion(observation))
        if self.deblurrer is not None:
            return self.deblurrer(closed, self.recipe.blur, self.components, guide)
        return invert(closed, self.recipe.blur, self.components, self.level, guide)

    def _enlarged(self, clean: np.ndarray, observation: Observation) -> np.ndarray:
        """Sampling alone has a closed return to the data, so noise can be removed beforehand."""
        sampling, (box, point) = observation.sampling, observation.sampling.mixture
        if sampling.picks_pixels or sampling.kind == "point":
            return from_points(self.close_gaps, clean, observation)
        grainy = self._with_grain(clean, observation)
        if not takes_points(sampling):
            enlarged = self._by_octaves(grainy, observation)
        else:  # each kind of sample has its own way, and the doubt between them is averaged
            enlarged = from_points(self.close_gaps, grainy, observation)
            if point < 1:
                means = replace(observation, operator=replace(sampling, kind=Mixture(box)))
                enlarged += np.float32(1 - point) * (self._by_octaves(grainy, means) - enlarged)
        if observation.temporal:
            return fuse_frames(enlarged, observation, self.recipe.fused)
        return enlarged

    def clean(self, observation: Observation) -> np.ndarray:
        """The samples themselves, without gaps or noise."""
        if not observation.noise.std.any():
            return self.close_gaps(observation)
        observation = uneven.without_loud_pixels(observation)
        fitted = self.recipe.noise, self.covariance, self.noise_std
        denoiser = Denoiser(*fitted, observation.known, coarse_motion(observation))
        smooth = denoiser(self.close_gaps(observation), observation.noise)
        return with_faint_spots(smooth, observation)

    def close_gaps(self, observation: Observation) -> np.ndarray:
        values, known = observation.values, observation.known
        if known is None:
            return values
        schedules, components = self.recipe.gaps, self.components
        if differ(known):  # components would mix known with unknown values
            return close_band_gaps(observation, self.bands or Bands.fit([observation]), schedules)
        data = components.forward(values)
        noise = np.where(known, components.noise(observation.noise)[0], np.float32(GAP))
        relative = np.diag(components.energies) / self.covariance[0, 0]
        filled = iterate(
            data,
            schedules,
            lambda estimate, _: Mask(known).correct(estimate, data),
            Conditioning(noise, self.stationary, relative, observation.spacing),
            Guide(components.matched, known, coarse_motion(observation)),
        )
        return np.where(known, values, components.backward(filled))

    def _with_grain(self, clean: np.ndarray, observation: Observation) -> np.ndarray:
        """Faint noise is partly the scene's own fine grain, so some of it goes back."""
        noise = observation.noise
        # A margin is for noise that is uneven, which is the likelier to be the scene's.
        most = 0.4 + min(1.5 * (noise.margin - 1), 0.3)
        faint = np.float32(0.5 * most * noise.margin * self.level)
        share = most / (1 + np.square(noise.std / faint))
        if noise.doubt is not None:  # it may all be the scene: take the mean of the two readings
            doubted = np.square(noise.doubt, dtype=np.float32)
            share = share + (1 - share) * doubted / (doubted + noise.variance + np.float32(1e-30))
        if observation.known is not None:
            share = share * observation.known
        return clean + share * (observation.values - clean)

    def _by_octaves(self, values: np.ndarray, observation: Observation) -> np.ndarray:
        """Octave by octave: double by the self-examples, then refine by the groups."""
        target, components = observation.sampling, self.components
        estimate = data = components.forward(values)
        grid, motion = Sampling.of(values.shape[1:], kind=target.kind), coarse_motion(observation)
        censoring = observation.bounds and observation.bounds.censoring(observation.values)
        for finer in target.octaves():
            if self.doubler is not None and finer.scales[1:] != grid.scales[1:]:
                estimate, grid = self.doubler(estimate), grid.doubled()
            estimate, grid = finer.regrid(estimate, grid), finer
            stretched = None if motion is None else motion * grid.scales[1:]
            estimate = self._refine(estimate, data, censoring, grid, stretched)
        return components.backward(estimate)

    def _refine(
        self,
        estimate: np.ndarray,
        data: np.ndarray,
        censoring: Bounds | None,
        grid: Sampling,
        motion: np.ndarray | None,
    ) -> np.ndarray:
        (least, most), components = grid.limits(data), self.components

        def return_to_data(estimate: np.ndarray, keep: float = 1) -> np.ndarray:
            estimate = np.minimum(np.maximum(estimate, least), most)
            residual = data - grid.forward(estimate)
            if censoring is not None:
                residual = components.forward(censoring.clip(components.backward(residual)))
            return estimate + grid.lift(residual)

        regression = Shrinkage.uniform(self.level**2 / 16, len(data))
        guide = Guide(self.components.matched, motion=motion)
        ensemble = for_octave(self.recipe.detail, max(grid.scales[1:]))
        return return_to_data(iterate(estimate, ensemble, return_to_data, regression, guide))
