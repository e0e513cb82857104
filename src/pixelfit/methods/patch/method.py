"""The patch method, and its fit to an input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...estimation.bands import Bands, differ
from ...observation.gaps import near, smooth_guess
from ...observation.model import Observation
from ...observation.mosaic import pattern_of
from ...observation.samples import crops, gap_density
from ...observation.sampling import Mixture
from ...runtime.threads import parallel_map
from ..base import Effort, Outline, Restorer
from . import adaptation
from .canvas import Canvas
from .channels import detail_covariance
from .deblurring import Deblurrer
from .examples import Doubler
from .matching import OUTSIDE, find_matches
from .mosaics import Demosaicer
from .points import takes_points
from .recipes import RECIPES, Recipe
from .spline import Spline
from .stages import PatchRestorer
from .stationary import Stationary
from .windows import around

_TRIAL_DENSITY, _TRIAL_PIXELS = 0.25, 72 * 72
_HOLE = 12  # the side of a trial hole


@dataclass(frozen=True)
class Patch:
    """The default method. `recipe` replaces the row of settings that `effort` would choose."""

    recipe: Recipe | None = None

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        margins = (0, 20, 20) if outline.shape[0] == 1 else (4, 12, 12)
        pairs = zip(margins, outline.scales, strict=True)
        z, y, x = outline.margins([max(round(m / scale), m // 2) for m, scale in pairs])
        if outline.temporal and outline.effort == "fast" and max(outline.scales) > 1:
            return 2, y, x  # it draws on the next frame alone, in two stages
        return max(z, 4), y, x

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        first, recipe = samples[0], self.recipe or RECIPES[effort]
        if first.is_direct and pattern_of(first.known):
            return Demosaicer.fit(samples, recipe)
        variances = [np.square(sample.noise.std).mean(axis=(1, 2, 3)) for sample in samples]
        covariance, noise = detail_covariance(samples), np.sqrt(np.mean(variances, axis=0))
        # A plain guess serves for gaps that the samples did not show.
        guess = Stationary(step_variance=covariance[0, 0] / 8)
        rough = adaptation.for_density(_for_axes(RECIPES["fast"], first).gaps, 1)
        stages = PatchRestorer(_for_axes(recipe, first), rough, covariance, noise, guess)
        if any(differ(sample.known) for sample in samples):
            stages = replace(stages, bands=Bands.fit(samples))
        if takes_points(first.sampling) or any(sample.has_holes for sample in samples):
            stages = _for_gaps(replace(stages, stationary=Stationary.fit(samples)), samples)
        if (deblurrer := Deblurrer.fit(samples)) is not None:
            return replace(stages, deblurrer=deblurrer)
        box, point = first.sampling.mixture
        if max(first.sampling.scales[1:]) == 1 or point == 1:
            return stages
        hasty = replace(_for_axes(RECIPES["fast"], first), gaps=rough)
        quick = replace(stages, recipe=hasty)
        images = parallel_map(lambda s: stages.components.forward(quick.clean(s))[0], samples)
        sizes = recipe.examples, recipe.inducing
        doubler = Doubler.fit(list(images), Mixture(box), stages.level, *sizes)
        return replace(stages, doubler=doubler)


def _for_axes(recipe: Recipe, sample: Observation) -> Recipe:
    if sample.temporal:
        return adaptation.for_frames(recipe)
    if sample.shape[1] == 1:
        return recipe
    before, after = np.array(sample.spacing), np.divide(sample.spacing, sample.sampling.scales)
    return adaptation.for_volume(recipe, before[0] / before[1:].min(), after[0] / after[1:].min())


def _for_gaps(stages: PatchRestorer, samples: Sequence[Observation]) -> PatchRestorer:
    """With the schedules that suit how smooth the data are, and how many of them are known."""
    recipe, sampling, ensemble = stages.recipe, samples[0].sampling, stages.recipe.gaps
    if stages.stationary.smoothness > 1 and not samples[0].temporal and stages.bands is None:
        ensembles = recipe.gaps, recipe.smooth_gaps
        rivals = [replace(stages, recipe=replace(recipe, gaps=each[:1])) for each in ensembles]
        trials = crops(samples, 2, _TRIAL_PIXELS)
        errors = sum(parallel_map(lambda crop: _errors(rivals, crop), trials), np.zeros(2))
        ensemble = ensembles[int(errors.argmin())]
    density = 1 / np.prod(sampling.scales) if takes_points(sampling) else gap_density(samples)
    stages = replace(stages, recipe=replace(recipe, gaps=adaptation.for_density(ensemble, density)))
    if not samples[0].is_direct or samples[0].shape[1] > 1 or stages.bands is not None:
        return stages
    if ensemble is recipe.smooth_gaps:
        return replace(stages, spline=Spline.fit(samples))
    if all(near(sample.measured, _HOLE // 2).all() for sample in samples):
        return stages
    spline, trials = Spline.fit(samples), crops(samples, 3, _TRIAL_PIXELS)
    plain, blended = sum(parallel_map(partial(_hole_errors, stages, spline), trials), np.zeros(2))
    return replace(stages, spline=spline) if blended < plain else stages


def _hole_errors(stages: PatchRestorer, spline: Spline, crop: Observation) -> np.ndarray:
    """The squared error in holes that are cut into the crop, without the spline and with it."""
    rows, columns = (np.arange(n) % (2 * _HOLE) >= _HOLE for n in crop.values.shape[2:])
    known = crop.measured & ~np.roll(np.outer(rows, columns), -_HOLE // 2, (0, 1))
    harder = replace(crop, values=smooth_guess(crop.values, known), known=known)
    filled = stages.close_gaps(harder)
    results = filled, spline.blended(filled, harder)
    return np.array([np.square(each - crop.values)[crop.measured].sum() for each in results])


def _errors(rivals: Sequence[PatchRestorer], crop: Observation) -> np.ndarray:
    """Each rival's squared error on known pixels that are hidden from it."""
    given = np.ones(crop.values.shape, bool) if crop.known is None else crop.known
    share = min(_TRIAL_DENSITY / max(given.mean(), 1e-6), 0.8)
    known = given & (np.random.default_rng(0).random(given.shape[1:]) < share)
    harder = replace(crop, values=smooth_guess(crop.values, known), known=known)
    return np.array([np.square(r.close_gaps(harder) - crop.values)[given].sum() for r in rivals])


def similar_patches(image: np.ndarray, row: int, column: int) -> tuple[np.ndarray, int]:
    """The corners of the patches grouped with a pixel's own, which is first, and their side."""
    schedule, side = RECIPES["balanced"].gaps[0], min(8, *image.shape)
    canvas, patch = Canvas((1, *image.shape), max(schedule.search) + side), (1, side, side)
    last = np.subtract(canvas.extent, patch)
    corner = np.clip([[0, row - side // 2, column - side // 2]], 0, last)
    window = around(canvas, corner, patch, schedule.search, schedule.solved)
    matches = find_matches(canvas, canvas.place(image[None, None], OUTSIDE), patch, window)
    return np.stack(np.divmod(matches[0], canvas.shape[2]), axis=1), side
