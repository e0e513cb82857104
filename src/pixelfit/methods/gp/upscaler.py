"""He and Siu's super-resolution by Gaussian-process regression (CVPR 2011)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...observation.model import Observation
from ...observation.sampling import Sampling
from ..base import Effort, Outline, Restorer
from .settings import Settings
from .stages import enlarge

_OVERLAPS = {"fast": 0.2, "balanced": 0.4, "best": 0.7}  # as shares of the window


@dataclass(frozen=True, kw_only=True)
class GPR(Settings):
    """Upscaling that regresses each pixel on its neighbours, window by window.

    The defaults are the best variant measured; `GPR.published()` is the paper's method.

    Parameters
    ----------
    window : the side of a window, in input pixels
    overlap : the pixels that adjacent windows share; by default it follows `effort`
    samples : the most training pixels in a window
    selection : "detail" favours the pixels that are hardest to predict; "grid" spaces them evenly
    stages : "interpolation", "deblurring" or "both"
    prior_mean : "neighbours" (their average), "window" (its average) or "zero" (the darkest value)
    deblurs_residual : deblurring learns what the reduction lost, from a pixel and its neighbours,
        and not the pixel itself from its neighbours alone
    fit_hyperparameters : maximise each window's marginal likelihood, from `length` and `noise`
    length, noise : of the covariance, where 1 is the range of a typical photograph
    back_projection : return to the observed data, as far as their noise allows
    step : the largest factor of one step; larger scales take several equal steps
    window_grows : windows cover the same part of the scene in every step
    colour : "luma" enlarges chroma bicubically, "guided" gives each channel its local share of the
        luma's new detail, and "separate" regresses every channel
    """

    @classmethod
    def published(cls, **changes: Any) -> "GPR":
        """The method as the paper gives it, with any `changes`."""
        paper = cls(
            window=20,
            overlap=13,
            samples=81,
            selection="grid",
            prior_mean="zero",
            deblurs_residual=False,
            fit_hyperparameters=True,
            length=0.223,
            noise=0.05,
            back_projection=False,
            step=2,
            window_grows=True,
            colour="luma",
        )
        return replace(paper, **changes)

    def reach(self, outline: Outline) -> tuple[int, int, int]:
        if not isinstance(outline.operator, Sampling):
            raise ValueError(
                'method "gpr" only upscales; "patch" and "steering" also denoise, fill and deblur'
            )
        if outline.scales[0] != 1:
            raise ValueError(
                'method "gpr" enlarges each slice alone, so the scale across slices must be 1; '
                'use scale=(1, s, s), or method "patch"'
            )
        return (0, self.window + 8, self.window + 8)

    def fit(self, samples: Sequence[Observation], effort: Effort) -> Restorer:
        overlap = int(self.window * _OVERLAPS[effort]) if self.overlap is None else self.overlap
        black = min(float(sample.values.min()) for sample in samples)
        return partial(enlarge, replace(self, overlap=overlap), black)
