"""Take one file through a task: in memory here, or by way of the video or the chunked path."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from typer import BadParameter

from ..formats import Raster, check_writable, companions, read
from ..formats.atomic import check_free
from ..formats.files import writing
from ..runtime.nodata import gaps_of
from . import stream, video
from .destinations import Route
from .messages import announce_compiling

_log = logging.getLogger("pixelfit")


@dataclass(frozen=True)
class Order:
    """What to do to each file."""

    task: str
    keywords: dict[str, Any]  # the task's own; `noise` and `psf` may be paths
    axes: str | None
    workers: int | None
    overwrite: bool
    quiet: bool
    lossless: bool
    scheduler: str | None
    resume: bool
    mask: Path | None = None
    progress: bool = False

    @cached_property
    def loaded_keywords(self) -> dict[str, Any]:
        named = self.keywords | ({"missing": self.mask} if self.mask else {})
        return {k: read(value) if isinstance(value, Path) else value for k, value in named.items()}


def restore(order: Order, route: Route) -> None:
    source, output, scale = route.source, route.output, order.keywords.get("scale", 1)
    source.stat()  # a missing input is the first thing to say
    shared: dict[str, Any] = {"mask": order.mask, "std": route.std, "overwrite": order.overwrite}
    shared |= {"workers": order.workers, "quiet": order.quiet, **order.keywords}
    if video.is_video(source) or video.is_video(output):
        _refuse_for(
            "video",
            report=route.report,
            axes=order.axes,
            scheduler=order.scheduler,
            resume=order.resume,
        )
        video.restore_file(order.task, source, output, lossless=order.lossless, **shared)
    elif stream.wanted(source, output, scale, order.scheduler, order.resume):
        _refuse_for("a file that is restored in chunks", report=route.report)
        shared |= {"axes": order.axes} if order.axes else {}
        stream.restore_file(
            order.task, source, output, scheduler=order.scheduler, resume=order.resume, **shared
        )
    else:
        _restore_in_memory(order, route)


def _refuse_for(what: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise BadParameter(f"it does not apply to {what}", param_hint=f"--{name}")


def _restore_in_memory(order: Order, route: Route) -> None:
    for target in route.targets:
        check_free(target, order.overwrite)
    if route.report:
        from .compare import check_ending

        check_ending(route.report, ".html", ".htm")
    image = read(route.source)
    image = image.with_axes(order.axes) if order.axes else image
    named = order.loaded_keywords | {"workers": order.workers, "progress": order.progress}
    _check_formats(order, route, image)

    from ..tasks import restore as tasks

    announce_compiling()
    with_std = bool(route.std or route.report)
    outcome = getattr(tasks, order.task)(image, return_std=with_std, **named)
    result, std = outcome if with_std else (outcome, None)
    if order.task == "fill":
        _count_gaps(order, image, result)
    with ExitStack() as drafts:  # no file lands unless all were written
        drafts.enter_context(writing(route.output, result, order.overwrite))
        if route.std:
            drafts.enter_context(writing(route.std, std, order.overwrite))
        if route.report:
            _write_report(order, route.report, route.source.name, image, result, std)


def _check_formats(order: Order, route: Route, image: Raster) -> None:
    """Refuse now what could not be written afterwards."""
    from ..formats.tasking import outline

    planned, keywords = outline(image, order.keywords), order.keywords
    closes = (
        order.task == "fill" and not keywords["holes_only"] and keywords["max_distance"] is None
    )
    check_writable(route.output, planned, gaps=np.ma.is_masked(image.pixels) and not closes)
    if route.std:
        check_writable(route.std, planned.derived(np.broadcast_to(np.float32(0), planned.shape)))


def _count_gaps(order: Order, image: Raster, result: Raster) -> None:
    if left := np.count_nonzero(gaps_of(result.arranged("TZYXC")).any(axis=-1)):
        _log.info("%s pixels were left empty", f"{left:,}")
    elif not (order.mask or gaps_of(image.pixels).any()) and np.array_equal(image, result):
        _log.warning("there was nothing to fill; --mask FILE says which pixels are missing")


def _write_report(
    order: Order, path: Path, title: str, image: Raster, result: Raster, std: Raster | None
) -> None:
    from .compare import write_report

    if order.mask:
        missing = companions.mask(order.loaded_keywords["missing"], image)
        image = replace(image, pixels=np.ma.masked_where(missing, image.pixels))
    placing = {k: order.keywords[k] for k in ("sampling", "keep_flux") if k in order.keywords}
    write_report(path, image, result, std, title=title, overwrite=order.overwrite, **placing)
