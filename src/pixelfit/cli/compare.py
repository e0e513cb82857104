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
from .options import Effort, EffortName, Overwrite, Workers
from .restore import Mask, Sampling, SamplingName

Image = Annotated[Path, Argument(metavar="IMAGE", help="Of a stack, the middle plane is used.")]


class TaskName(StrEnum):
    upscale = "upscale"
    denoise = "denoise"
    fill = "fill"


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
    mask: Mask = None,
    sampling: Sampling = SamplingName.auto,
    at: Annotated[
        str | None, Option(metavar="ROW,COL", help="The window's centre. [default: the middle]")
    ] = None,
    size: Annotated[int, Option(min=16, max=2048, metavar="N", help="The window's side.")] = 512,
    effort: Effort = EffortName.balanced,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Degrade an image, restore it with every method and with plain baselines, and write a page."""
    if mask and task != TaskName.fill:
        raise BadParameter("it goes with --task fill", param_hint="--mask")
    amount = _amount(task, truth or mask, scale=scale, sigma=sigma, missing=missing)
    centre = None if at is None else parse_pixel(at)
    check_ending("--output", output, ".html", ".htm")
    from ..formats import read
    from ..formats.atomic import check_free, replacing
    from ..report import comparison

    check_free(output, overwrite)
    source = read(image)
    reference = read(truth) if truth else source if mask else None
    if mask:
        source = comparison.without(source, read(mask))
    trial, notes = comparison.prepare(
        task.value, source, reference, amount, size, centre, sampling.value
    )
    with many_runs():
        results = list(comparison.outcomes(trial, effort=effort.value, workers=workers))
    with replacing(output, overwrite) as draft:
        draft.write_bytes(comparison.page(f"{image.name}: {task}", notes, trial, results).html())
    for name, *cells in comparison.table(results):
        print(f"{name:14}" + "".join(f"{cell:>11}" for cell in cells))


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


def parse_pixel(text: str) -> tuple[int, int]:
    try:
        row, column = map(int, text.split(","))
    except ValueError:
        raise BadParameter(f"{text!r} must be ROW,COL, as 120,45", param_hint="--at") from None
    return row, column


def _amount(task: TaskName, degraded_by: Path | None, **amounts: float | None) -> float | None:
    """The one of --scale, --sigma and --missing that belongs to the task."""
    limits = {"scale": (1, math.inf), "sigma": (0, math.inf), "missing": (0, 1)}
    owners = dict(zip(limits, TaskName, strict=True))
    given = {name: amount for name, amount in amounts.items() if amount is not None}
    for name, amount in given.items():
        low, high = limits[name]
        if owners[name] != task:
            raise BadParameter(f"it goes with --task {owners[name]}", param_hint=f"--{name}")
        if degraded_by:
            raise BadParameter("it has no use beside --truth or --mask", param_hint=f"--{name}")
        if not low < amount < high:
            bounds = f"above {low}" if high == math.inf else f"between {low} and {high}"
            raise BadParameter(f"{amount:g} must be {bounds}", param_hint=f"--{name}")
    return next(iter(given.values()), None)
