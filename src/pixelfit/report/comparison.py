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
from .display import ColourScale, DisplayRange, channel_rms, number
from .page import Map, Page
from .planes import describe_window, window_at
from .scores import Scores
from .section import Section
from .trial import Task, Trial


class Outcome(NamedTuple):
    name: str
    estimate: np.ndarray
    std: np.ndarray | None
    scores: Scores
    seconds: float


def prepare(
    task: Task,
    image: Raster,
    truth: Raster | None,
    amount: float | None,
    size: int,
    at: tuple[int, int] | None,
    kind: Kind,
) -> tuple[Trial, list[str]]:
    """A trial on `size` x `size` pixels around `at`, and notes on it; see `Trial.made`."""
    section = Section.of(image)
    if truth is not None:
        trial, window = _given(task, section, Section.of(truth), size, at, kind)
    else:
        window = window_at(section.shape, size, at)
        trial = Trial.made(task, section.plane(window), image.dtype, amount, kind)
    return trial, [*section.notes, *describe_window(window, section.shape)]


def without(image: Raster, mask: Raster) -> Raster:
    """The image with gaps where the mask marks them."""
    missing = np.broadcast_to(companions.mask(mask, image), image.shape)
    return replace(image, pixels=np.ma.masked_where(missing, image.pixels))


def _given(
    task: Task, observed: Section, truth: Section, size: int, at: tuple[int, int] | None, kind: Kind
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
    window = window_at(observed.shape, max(int(size / scales.max()), 1), at)
    whole = Sampling.of((1, *small), (1, *scales.tolist()), kind)
    region = (slice(0, 1), *window)
    planes = observed.plane(window), truth.plane(whole.span(region)[1:])
    trial = Trial(task, *planes, truth.pixels.dtype, "as given", whole.crop(region))
    return trial, window


def outcomes(trial: Trial, **options: Any) -> Iterator[Outcome]:
    """The methods, then the baselines. `options` are those that every task takes."""
    if not np.isfinite(trial.truth).any() or not np.isfinite(trial.observed).any():
        raise ValueError("no pixel is known here; choose another window with --at or --size")
    if trial.task == "fill" and not np.isnan(trial.observed).any():
        raise ValueError("no pixel is missing here; mark some with nodata, NaN or --mask")

    def timed(name: str, run: Callable[[], np.ndarray], std: np.ndarray | None) -> Outcome:
        start = perf_counter()
        estimate = run()
        seconds = perf_counter() - start
        return Outcome(name, trial.as_stored(estimate), std, trial.scores(estimate), seconds)

    # Each first run also loads or compiles its kernels, so the second is the one to time.
    for method in METHODS:
        if method != "gpr" or trial.task == "upscale":
            run = partial(trial.restored, method=method, **options)
            yield timed(
                method, run, np.where(np.isnan(trial.truth), np.nan, run(return_std=True)[1])
            )
    for name, baseline in baselines(trial.task, trial.sampling).items():
        baseline(trial.observed)
        yield timed(name, partial(baseline, trial.observed), None)


def table(results: list[Outcome]) -> list[list[str]]:
    """Headings, then the results from best to worst."""
    rows = [
        [name, f"{psnr:.2f}", number(rmse, 4), f"{mssim:.4f}", number(seconds, 2)]
        for name, _, _, (psnr, rmse, mssim), seconds in sorted(results, key=lambda r: r.scores.rmse)
    ]
    return [["Method", "PSNR, dB", "RMSE", "MSSIM", "Time, s"], *rows]


def page(title: str, notes: list[str], trial: Trial, results: list[Outcome]) -> Page:
    shown = DisplayRange.of(trial.truth, trial.dtype)
    planes = {"input": trial.enlarged_input, "truth": trial.truth}
    planes |= {result.name: result.estimate for result in results}
    errors = {result.name: channel_rms(result.estimate - trial.truth) for result in results}
    stds = {result.name: channel_rms(result.std) for result in results if result.std is not None}
    best = min(results, key=lambda result: result.scores.rmse).name
    scale = ColourScale.of_sizes(errors[best])  # one for all, so that maps can be compared
    return Page(
        title=title,
        notes=[
            f"Input: {trial.description}.",
            *notes,
            f"Display range: {shown}. Peak for PSNR and MSSIM: {number(trial.peak, 4)}.",
        ],
        pictures={name: shown.picture(plane) for name, plane in planes.items()},
        result=best,
        maps=[Map("Error", scale, errors), Map("Uncertainty", scale, stds)],
        table=table(results),
    )
