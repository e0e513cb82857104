"""Run a task on a file that is read whole."""

import logging
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ..formats import Raster, check_writable, companions, read
from ..formats.atomic import replacing
from ..formats.files import writing
from ..observation.blur import Blur
from ..runtime.nodata import gaps_of
from ..runtime.progress import announce_compiling
from ..tasks.containers.bare import keeps_flux
from ..tasks.guides import scaled
from ..tasks.mosaics import like_result
from ..tasks.psf import blur_of, settled
from ..tasks.request import Request
from ..tasks.restore import estimate_noise
from ..tasks.running import run
from .blur import save_psf
from .classes import refuse_undeclared
from .outputs import check_results
from .series import read_source
from .task import FileTask, Route
from .usage import check_ending

_log = logging.getLogger("pixelfit")


def restore(task: FileTask, route: Route) -> None:
    if route.report:
        check_ending("--report", route.report, ".html", ".htm")
    image = read_source(route)
    image = image.with_axes(task.axes) if task.axes else image
    request = replace(task.request.loaded(read), return_std=bool(route.std or route.report))
    request = scaled(image, request)
    refuse_undeclared(image, request)
    check_results(route, image, request, check_writable)
    announce_compiling()
    exact = settled(image, request)
    blur = None if exact.psf is None else blur_of(image, exact)
    pictures, std = request.split(run(image, exact))
    result = pictures[0]
    if request.task == "fill":
        _count_gaps(request, image, result)
    with ExitStack() as drafts:  # no file lands unless all were written
        for path, picture in zip(route.outputs, pictures, strict=True):
            drafts.enter_context(writing(path, picture, task.overwrite))
        if route.std:
            drafts.enter_context(writing(route.std, std[0], task.overwrite))
        if blur is not None:
            save_psf(drafts, task, route, blur, image)
        if route.report:
            draft = drafts.enter_context(replacing(route.report, task.overwrite))
            draft.write_bytes(_report(task, route, request, image, result, std[0], blur))


def _count_gaps(request: Request, image: Raster, result: Raster) -> None:
    had_gaps = request.missing is not None or gaps_of(image.pixels).any()
    if left := np.count_nonzero(gaps_of(result.arranged("TZYXC")).any(axis=-1)):
        _log.info("%s pixels were left empty", f"{left:,}")
    elif not had_gaps and np.array_equal(image, result):
        _log.warning("there was nothing to fill; --mask FILE says which pixels are missing")


def _report(
    task: FileTask,
    route: Route,
    request: Request,
    image: Raster,
    result: Raster,
    std: Raster,
    blur: Blur | None,
) -> bytes:
    from ..report.section import View
    from ..report.task_page import task_page

    request = replace(request, keep_flux=keeps_flux(request, image.per_pixel))
    if request.missing is not None:
        missing = companions.mask(request.missing, image)
        image = replace(image, pixels=np.ma.masked_where(missing, image.pixels))
    notes, view = [f"Noise: {_noise_used(request, image)}."], View(task.at, task.size)
    psf = None if blur is None or blur.psf.size == 1 else blur.psf[0 if len(blur.psf) == 1 else ...]
    return task_page(
        route.source.name, request, like_result(image, request), result, std, view, notes, psf
    ).html()


def _noise_used(request: Request, image: Raster) -> str:
    if isinstance(request.noise, Raster) or (request.noise == "auto" and image.std is not None):
        return "given for each pixel"
    if request.noise != "auto":
        return f"{request.noise}, as given"
    return "none assumed" if request.task == "fill" else f"{estimate_noise(image)}, as estimated"
