"""The patch method's settings, and their fit to an input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...observation.model import Observation
from ..base import Effort, Outline, Restorer
from .canvas import Canvas
from .channels import detail_covariance
from .examples import Doubler
from .matching import OUTSIDE, find_matches
from .schedule import RECIPES, Recipe
from .stages import Stages
from .stationary import Stationary


@dataclass(frozen=True)
class Patch:
    """The default method. `recipe` replaces the row of settings that `effort` would choose."""

    recipe: Recipe | None = None

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        blur = (0, 0, 0) if outline.blur is None else outline.blur.radius
        depth, height, width = (
            2 * radius + max(round(margin / scale), margin // 2)
            for radius, margin, scale in zip(blur, (4, 20, 20), outline.scales, strict=True)
        )
        return depth, height, width

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        recipe, sampling = self.recipe or RECIPES[effort], samples[0].sampling
        noise = np.sqrt(
            np.mean([np.square(s.noise.std).mean(axis=(1, 2, 3)) for s in samples], axis=0)
        )
        covariance = detail_covariance(samples)
        # A plain guess serves for gaps that the samples did not show.
        stationary = Stationary(step_variance=covariance[0, 0] / 8)
        if sampling.picks_pixels or any(sample.known is not None for sample in samples):
            stationary = Stationary.fit(samples)
        stages = Stages(recipe, covariance, noise, stationary)
        if max(sampling.scales[1:]) == 1 or sampling.kind == "decimate":
            return stages
        quick = replace(stages, recipe=RECIPES["fast"])
        images = [stages.components.forward(quick.clean(sample))[0] for sample in samples]
        doubler = Doubler.fit(images, sampling.kind, stages.level, recipe.examples, recipe.inducing)
        return replace(stages, doubler=doubler)


def similar_patches(image: np.ndarray, row: int, column: int) -> tuple[np.ndarray, int]:
    """The corners of the patches grouped with the one around a pixel, itself first, and their side."""
    schedule, side = RECIPES["balanced"].gaps, min(8, *image.shape)
    canvas = Canvas((1, *image.shape), max(schedule.search) + side)
    corner = np.clip(
        [[0, row - side // 2, column - side // 2]], 0, [0, *np.subtract(image.shape, side)]
    )
    placed = canvas.place(image[None, None], OUTSIDE)
    matches = find_matches(
        canvas, placed, corner, (1, side, side), schedule.search, schedule.solved
    )
    return np.stack(np.divmod(matches[0], canvas.shape[2]), axis=1), side
