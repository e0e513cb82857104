"""Every method and baseline on one trial, as a page."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ..formats import Raster, companions
from ..observation.sampling import Kind, Sampling
from ..runtime.tiles import Region
from ..tasks.checks import METHODS
from .baselines import baselines
from .display import ColourScale, DisplayRange, number
from .page import Map, Page
from .planes import describe_window
from .scores import Scores
from .section import Section, View, gaps_in
from .trial import Task, Trial

_SIDE = 512
_ABLE = {"gpr": ("upscale",), "classic": ("upscale", "denoise", "fill")}  # the others do all


class Outcome(NamedTuple):
    name: str
    estimate: np.ndarray
    std: np.ndarray | None
    scores: Scores
    seconds: float


class Setting(NamedTuple):
    """Where a trial was cut from."""

    raster: Raster
    section: Section
    window: Region


def prepare(
    task: Task, image: Raster, truth: Raster | None, amount: float | None, view: View, kind: Kind
) -> tuple[Trial, Setting]:
    """A trial on the part of the image in `view`; see `Trial.made`."""
    size = view.size or _SIDE
    if truth is None:
        section = Section.of(image, view.at)
        window = section.window(size, view.at)
        trial = Trial.made(task, section.plane(window), image.dtype, amount, kind)
        return trial, Setting(image, section, window)
    comparable = task == "fill" and image.shape == truth.shape
    holes = gaps_in(image) & ~gaps_in(truth) if comparable else None
    observed, answer = (Section.of(each, view.at, holes) for each in (image, truth))
    trial, window = _given(task, observed, answer, size, view.at, kind)
    return replace(trial, blur=amount), Setting(truth, answer, window)


def without(image: Raster, mask: Raster) -> Raster:
    """The image with gaps where the mask marks them."""
    missing = np.broadcast_to(companions.mask(mask, image), image.shape)
    return replace(image, pixels=np.ma.masked_where(missing, image.pixels))


def _given(
    task: Task, observed: Section, truth: Section, size: int, at: tuple[int, ...] | None, kind: Kind
) -> tuple[Trial, Region]:
    (*small, channels), (*large, true_channels) = observed.shape, truth.shape
    fits = np.all(np.greater_equal(large, small)) if task == "upscale" else large == small
    if channels != true_channels or not fits:
        rule = "the same channels and at least as many pixels" if task == "upscale" else "its shape"
        raise ValueError(
            f"the image has shape {observed.shape} and the truth {truth.shape}; "
            f"to {task} it, the truth needs {rule}"
        )
    scales = np.divide(large, small)
    window = observed.window(max(int(size / scales.max()), 1), at)
    whole = Sampling.of((1, *small), (1, *scales.tolist()), kind)
    region = (slice(0, 1), *window)
    planes = observed.plane(window), truth.plane(whole.span(region)[1:])
    trial = Trial(task, *planes, truth.pixels.dtype, "as given", whole.crop(region))
    return trial, whole.span(region)[1:]


def outcomes(trial: Trial, **options: Any) -> Iterator[Outcome]:
    """The methods, then the baselines. `options` are those that every task takes."""
    if not np.isfinite(trial.truth).any() or not np.isfinite(trial.observed).any():
        raise ValueError("no pixel is known here; choose another window with --at or --size")
    if trial.task == "fill" and not np.isnan(trial.observed).any():
        raise ValueError("no pixel is missing here; mark some with nodata, NaN or --mask")
    scored = np.isnan(trial.observed) if trial.task == "fill" else ...

    def timed(name: str, run: Callable[[], np.ndarray], std: np.ndarray | None) -> Outcome:
        start = perf_counter()
        estimate = run()
        seconds = perf_counter() - start
        return Outcome(
            name, trial.as_stored(estimate), std, trial.scores(estimate, scored), seconds
        )

    # Each first run also loads or compiles its kernels, so the second is the one to time.
    for method in METHODS:
        if trial.task in _ABLE.get(method, [trial.task]):
            run = partial(trial.restored, method=method, **options)
            yield timed(
                method, run, np.where(np.isnan(trial.truth), np.nan, run(return_std=True)[1])
            )
    for name, baseline in baselines(trial.task, trial.sampling, trial.blur).items():
        baseline(trial.observed)
        yield timed(name, partial(baseline, trial.observed), None)


def table(results: list[Outcome]) -> list[list[str]]:
    """Headings, then the results from best to worst."""
    rows = [
        [name, f"{psnr:.2f}", number(rmse, 4), f"{mssim:.4f}", number(seconds, 2)]
        for name, _, _, (psnr, rmse, mssim), seconds in sorted(results, key=lambda r: r.scores.rmse)
    ]
    return [["Method", "PSNR, dB", "RMSE", "MSSIM", "Time, s"], *rows]


def scoring(trial: Trial) -> str:
    over = " Only the pixels that were filled are scored." if trial.task == "fill" else ""
    better = "Higher is better for PSNR and MSSIM, and lower for RMSE and time."
    return f"{better}{over} The peak for PSNR and MSSIM is {number(trial.peak, 4)}."


def page(title: str, setting: Setting, trial: Trial, results: list[Outcome]) -> Page:
    raster, section, window = setting
    shown = DisplayRange.of(trial.truth, trial.dtype, raster.colour == "rgb")
    # Whole numbers are what a file would hold, and they make a far smaller page.
    stored: Any = np.asarray if trial.dtype.kind == "f" else np.rint
    estimates = {result.name: stored(result.estimate) for result in results}
    errors = {name: np.abs(estimate - trial.truth) for name, estimate in estimates.items()}
    stds = {result.name: result.std for result in results if result.std is not None}
    best = min(results, key=lambda result: result.scores.rmse).name
    scale = ColourScale.of_sizes(errors[best])  # one for all, so that maps can be compared
    place = [*section.notes, *describe_window(window, section.shape), *shown.notes]
    return Page(
        title=title,
        notes=[
            f"Input: {trial.description}. No method was told the noise.",
            *place,
            scoring(trial),
        ],
        pictures={"input": trial.enlarged_input, "truth": trial.truth, **estimates},
        result=best,
        shown=shown,
        maps=[Map("Error", scale, errors), Map("Uncertainty", scale, stds)],
        table=table(results),
        corner=tuple(part.start for part in window),
        unit=raster.value_unit,
        filled=None if section.marked is None else section.marked[window],
        stills=section.overview(window, raster),
    )
