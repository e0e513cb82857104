"""Run a task from file to file in chunks."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import __version__
from ..execution.schedulers import runner_for
from ..formats.atomic import naming
from ..formats.raster import Raster
from ..formats.stream.files import check_holds, open_raster, writing
from ..formats.stream.result import Result
from ..formats.stream.stores import names_store
from ..formats.stream.workspace import fingerprint, workspace
from ..formats.values import free_nodata
from ..runtime.nodata import specimen, with_nodata
from ..runtime.progress import announce_compiling
from ..tasks import checks
from ..tasks.containers.raster import moves_of
from ..tasks.guides import scaled
from ..tasks.psf import blur_of, settled
from ..tasks.running import run
from .blur import save_psf
from .classes import refuse_undeclared
from .outputs import check_results
from .staging import Staging
from .task import FileTask, Route


def restore(task: FileTask, route: Route) -> None:
    request, overwrite = replace(task.request, return_std=route.std is not None), task.overwrite
    resuming = {"resume": task.resume, "resumable": task.resume or names_store(route.output)}
    with ExitStack() as stack:
        job = _description(task, route)
        folder = stack.enter_context(workspace(route.output, job, overwrite=overwrite, **resuming))
        runner = stack.enter_context(runner_for(task.scheduler, checks.workers(request.workers)))
        inputs = (path.resolve() for path in (route.source, *request.paths.values()))
        runner.check_shared([folder, *inputs])
        stack.enter_context(naming(route.output))
        staging = Staging(runner, folder)
        image = open_raster(route.source, staging.restage)
        image = image.with_axes(task.axes) if task.axes else image
        request = request.loaded(lambda path: open_raster(path, staging.restage))
        if isinstance(psf := request.psf, Raster):
            request = replace(request, psf=replace(psf, pixels=psf.pixels.compute()))
        request = scaled(image, request)
        refuse_undeclared(image, request)
        check_results(route, image, request, check_holds)
        announce_compiling()
        request = settled(image, request, staging)
        if route.save_psf:
            save_psf(stack, task, route, blur_of(image, request), image)
        headers = run(image, request, staging)
        gaps = np.ma.isMaskedArray(specimen(image.pixels)) and not request.closes_gaps
        if gaps and image.nodata is None and headers[0].dtype.kind != "f":  # they were in a mask
            (pictures, std), nodata = request.split(headers), free_nodata(headers[0])
            headers = [replace(picture, nodata=nodata) for picture in pictures] + std
        saved = staging.save("restoring", [with_nodata(h.pixels, h.nodata) for h in headers])
        for path, header, pieces in zip(route.results, headers, saved, strict=True):
            result = Result(header, moves_of(image, request), pieces)
            stack.enter_context(writing(path, result, staging, folder, overwrite))


def _description(task: FileTask, route: Route) -> dict[str, str]:
    """Everything that the result depends on, under the names that the user knows."""
    settings = task.request.settings | {"axes": task.axes, "std": route.std is not None}
    options = {
        "--" + {"missing": "mask"}.get(name, name).replace("_", "-"): (
            fingerprint(value) if isinstance(value, Path) else repr(value)
        )
        for name, value in settings.items()
    }
    own = {"pixelfit's version": __version__, "the task": task.request.task}
    return own | {"the input": fingerprint(route.source)} | options
