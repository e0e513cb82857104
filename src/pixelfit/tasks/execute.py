"""From a checked request to the arrays that the user gets."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..runtime.threads import threads
from . import checks
from .job import Job
from .request import Request
from .source import Source, require_known
from .survey import candidate_windows, informative
from .tiled import Progress, run_tiles

_log = logging.getLogger("pixelfit")


def samples_of(source: Source) -> list[Source]:
    return informative(source.crop(window) for window in candidate_windows(source.extent))


def fit_job(request: Request, samples: list[Source]) -> Job:
    """Fit the job, and log the noise that it estimated."""
    job = Job.fit(request, samples)
    if request.noise == "auto" and not request.fills:
        _log.info("estimated %s", job.observer.noise_in_data_units)
    return job


def execute(
    request: Request,
    source: Source,
    workers: int | None = None,
    progress: bool | Progress = False,
    leave: Any = None,
) -> Any:
    """The result in the user's axis order, or (result, std). `leave` marks gaps not to fill."""
    count = checks.workers(workers)
    if not isinstance(progress, bool) and not callable(progress):
        raise TypeError(
            f"progress must be True, False or a function of the share done, not {progress!r}"
        )
    pixels: Any
    std: Any
    if source.is_lazy:
        from .chunked import run_chunks

        pixels, std = run_chunks(request, source, leave)
    else:
        pixels, std = _run_in_memory(request, source, count, progress, leave)
    original = request.layout.original
    return original(pixels) if std is None else (original(pixels), original(std))


def _run_in_memory(
    request: Request, source: Source, workers: int, progress: bool | Progress, leave: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    shape = request.layout.original_shape((*source.pixels.shape[:2], *request.sampling.shape))
    std_bytes = request.std_dtype.itemsize if request.return_std else 0
    checks.fits_in_memory(shape, request.dtype.itemsize + 1 + std_bytes)
    if request.fills:
        require_known(source)
    with threads(workers), progress_callback(progress) as report:
        restored = run_tiles(fit_job(request, samples_of(source)), source, report)
    pixels, gaps, std = restored if leave is None else restored.leaving(leave, source.pixels)
    if np.ma.isMaskedArray(source.pixels):
        pixels = np.ma.MaskedArray(pixels, gaps, fill_value=source.pixels.fill_value)
    return pixels, std


@contextmanager
def progress_callback(progress: bool | Progress) -> Iterator[Progress | None]:
    """The user's callback, or one that draws a bar on standard error."""
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Restoring", total=1)
        yield lambda share: bar.update(task, completed=share)
