"""The command compare."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..pipelines.usage import check_ending
from ..runtime.progress import announce_compiling
from .messages import say
from .options import At, Effort, EffortName, Overwrite, Size, Workers, parse_place
from .restore import Mask, Sampling, SamplingName

Image = Annotated[Path, Argument(metavar="IMAGE", help="Of a stack, one plane is used.")]


class TaskName(StrEnum):
    upscale = "upscale"
    denoise = "denoise"
    fill = "fill"
    deblur = "deblur"


def compare(
    image: Image,
    task: Annotated[TaskName, Option(help="The task to try.")],
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")],
    truth: Annotated[
        Path | None,
        Option(metavar="FILE", help="The right answer. IMAGE is then restored as it is."),
    ] = None,
    scale: Annotated[
        float | None, Option("--scale", "-s", metavar="S", help="Reduce S times. [default: 2]")
    ] = None,
    sigma: Annotated[
        float | None,
        Option(metavar="S", help="Add noise, in the data's units. [default: a tenth of the range]"),
    ] = None,
    missing: Annotated[
        float | None, Option(metavar="SHARE", help="Remove this share of pixels. [default: 0.8]")
    ] = None,
    psf: Annotated[
        float | None,
        Option(metavar="SIGMA", help="Blur by a Gaussian, or say that IMAGE was. [default: 1.5]"),
    ] = None,
    mask: Mask = None,
    sampling: Sampling = SamplingName.auto,
    at: At = None,
    size: Size = None,
    effort: Effort = EffortName.balanced,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Degrade an image, restore it with every method and with plain baselines, and write a page."""
    if mask and task != TaskName.fill:
        raise BadParameter("it goes with --task fill", param_hint="--mask")
    amount = _amount(task, truth or mask, scale=scale, sigma=sigma, missing=missing, psf=psf)
    centre = parse_place(at)
    check_ending("--output", output, ".html", ".htm")
    from ..formats import read
    from ..formats.atomic import check_free, replacing
    from ..report import comparison
    from ..report.section import View

    check_free(output, overwrite)
    source = read(image)
    reference = read(truth) if truth else source if mask else None
    if mask:
        source = comparison.without(source, read(mask))
    view = View(centre, size)
    trial, setting = comparison.prepare(task.value, source, reference, amount, view, sampling.value)
    with many_runs():
        results = list(comparison.outcomes(trial, effort=effort.value, workers=workers))
    with replacing(output, overwrite) as draft:
        draft.write_bytes(comparison.page(f"{image.name}: {task}", setting, trial, results).html())
    for name, *cells in comparison.table(results):
        print(f"{name:16}" + "".join(f"{cell:>11}" for cell in cells))
    say(comparison.scoring(trial))


@contextmanager
def many_runs() -> Iterator[None]:
    """Announce compiling, but keep each run's notes off the screen."""
    log, warnings_only = logging.getLogger("pixelfit"), lambda note: note.levelno > logging.INFO
    announce_compiling()
    log.addFilter(warnings_only)
    try:
        yield
    finally:
        log.removeFilter(warnings_only)


def _amount(task: TaskName, degraded_by: Path | None, **amounts: float | None) -> float | None:
    """The one of --scale, --sigma, --missing and --psf that belongs to the task."""
    limits = {"scale": (1, math.inf), "sigma": (0, math.inf), "missing": (0, 1), "psf": (0, 100)}
    owners = dict(zip(limits, TaskName, strict=True))
    given = {name: amount for name, amount in amounts.items() if amount is not None}
    for name, amount in given.items():
        low, high = limits[name]
        if owners[name] != task:
            raise BadParameter(f"it goes with --task {owners[name]}", param_hint=f"--{name}")
        if degraded_by and name != "psf":
            raise BadParameter("it has no use beside --truth or --mask", param_hint=f"--{name}")
        if not low < amount < high:
            bounds = f"above {low}" if high == math.inf else f"between {low} and {high}"
            raise BadParameter(f"{amount:g} must be {bounds}", param_hint=f"--{name}")
    if degraded_by and task == TaskName.deblur and not given:
        raise BadParameter("beside --truth, give the blur of IMAGE", param_hint="--psf")
    return next(iter(given.values()), None)
