"""A task whose right answer is known."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..observation.sampling import Kind, Sampling
from ..tasks import restore
from . import degrade
from .display import DisplayRange, number
from .scores import Scores

Task = Literal["upscale", "denoise", "fill", "deblur"]

MISSING_SHARE = 0.8
_BLUR = 1.5
_NOISE_SHARE = 25 / 255  # of the display range


@dataclass(frozen=True, eq=False)
class Trial:
    """Two (Y, X, C) planes. `dtype` is the one that the user's file has."""

    task: Task
    observed: np.ndarray
    truth: np.ndarray
    dtype: np.dtype
    description: str
    sampling: Sampling
    blur: float | None = None  # a Gaussian's sigma, in pixels

    @classmethod
    def made(
        cls,
        task: Task,
        truth: np.ndarray,
        dtype: np.dtype,
        amount: float | None = None,
        kind: Kind = "bicubic",
    ) -> "Trial":
        """Degrade `truth`. `amount` is the scale, a sigma or the missing share."""
        scale, blur, shown = 1.0, None, DisplayRange.of(truth, dtype, is_colour=True)
        span = float(np.mean(shown.high - shown.low))
        if task == "upscale":
            scale = amount or 2
            truth, observed = degrade.reduced(truth, scale, kind)
            observed = observed if dtype.kind == "f" else np.rint(observed)
            description = f"reduced {scale:g} times ({kind})"
        elif task == "denoise":
            sigma = amount or float(number(_NOISE_SHARE * span, 2))
            observed, description = degrade.noisy(truth, sigma), f"noise of sigma {sigma:g} added"
        elif task == "deblur":
            blur, sigma = amount or _BLUR, float(number(_NOISE_SHARE / 12 * span, 2))
            observed = degrade.noisy(degrade.blurred(truth, blur), sigma)
            description = f"blurred by a Gaussian of sigma {blur:g}, noise of sigma {sigma:g} added"
        else:
            share = amount or MISSING_SHARE
            observed, description = degrade.punctured(truth, share), f"{100 * share:g}% removed"
        sampling = Sampling.of((1, *observed.shape[:2]), (1, scale, scale), kind)
        return cls(task, observed, truth, dtype, description, sampling, blur)

    def restored(self, **options: Any) -> Any:
        """What the task gives, told nothing of the noise."""
        if self.task == "upscale":
            options |= {"scale": self.sampling.scales[1:], "sampling": self.sampling.kind}
        if self.task == "deblur":
            options["psf"] = self.blur
        return getattr(restore, self.task)(self.observed, channel_axis=2, **options)

    def as_stored(self, estimate: np.ndarray) -> np.ndarray:
        """Within what the dtype holds, and with the gaps that cannot be scored."""
        if self.dtype.kind != "f":
            estimate = np.clip(estimate, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        gaps = np.isnan(self.truth if self.task == "fill" else self.enlarged_input)
        return np.where(gaps, np.nan, estimate)

    @property
    def enlarged_input(self) -> np.ndarray:
        """The input on the truth's grid, each sample a block of pixels."""
        return self.observed[np.ix_(*(axis.nearest for axis in self.sampling.axes[1:]))]

    @property
    def peak(self) -> float:
        """For PSNR and MSSIM: 255 for 8-bit data, or else the range of the truth."""
        if self.dtype == np.uint8:
            return 255.0
        return float(np.nanmax(self.truth) - np.nanmin(self.truth)) or 1.0

    def scores(self, estimate: np.ndarray, where: Any = ...) -> Scores:
        return Scores.of(self.as_stored(estimate), self.truth, self.peak, where)
