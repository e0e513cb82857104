"""The bundled picture, spoilt and restored in three ways, on one sheet.

The picture is part of NASA's portrait of Eileen Collins, which is in the public domain.
"""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .baselines import baselines
from .display import DisplayRange
from .scores import Scores
from .trial import Task, Trial

# The amount of damage, and the baseline that is scored beside the result.
_TRIALS: dict[Task, tuple[float, str]] = {
    "upscale": (3, "bicubic"),
    "denoise": (25, "Gaussian blur"),
    "fill": (0.8, "local mean"),
}
_ZOOM, _GAP, _CAPTION = 2, 12, 34


class Showing(NamedTuple):
    trial: Trial
    estimate: np.ndarray
    scores: Scores
    baseline: str
    baseline_scores: Scores


def showings(**options: Any) -> Iterator[Showing]:
    with (files(__package__) / "assets" / "astronaut.png").open("rb") as file:
        truth = np.asarray(Image.open(file))
    for task, (amount, baseline) in _TRIALS.items():
        trial = Trial.made(task, truth.astype(float), truth.dtype, amount)
        estimate = trial.restored(**options)
        plain = baselines(task, trial.sampling)[baseline](trial.observed)
        yield Showing(trial, estimate, trial.scores(estimate), baseline, trial.scores(plain))


def sheet(shown: list[Showing]) -> Image.Image:
    """A column for each task: the input above, and the result below."""
    height, width = (_ZOOM * length for length in shown[0].trial.truth.shape[:2])
    size = (len(shown) * (width + _GAP) + _GAP, 2 * (height + _CAPTION) + _GAP)
    canvas = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(16)
    for column, (trial, estimate, scores, baseline, baseline_scores) in enumerate(shown):
        result = f"{trial.task}: {scores.psnr:.1f} dB  ({baseline}: {baseline_scores.psnr:.1f} dB)"
        panels = (trial.description, np.nan_to_num(trial.enlarged_input)), (result, estimate)
        for row, (caption, plane) in enumerate(panels):
            left, top = _GAP + column * (width + _GAP), _CAPTION + row * (height + _CAPTION)
            picture = DisplayRange.of(plane, trial.dtype, is_colour=True).picture(plane)
            canvas.paste(picture.resize((width, height), Image.Resampling.NEAREST), (left, top))
            pen.text((left, top - 24), caption, "black", font)
    return canvas
