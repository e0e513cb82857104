"""From a request and any kind of image to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

from ..execution import restoring
from ..execution.executor import Executor
from ..execution.source import require_known
from ..formats.raster import Raster
from ..runtime.progress import reporting
from ..runtime.threads import threads
from . import checks, guides, mosaics
from .containers import unwrap
from .planning import executor_for, prepare
from .psf import settled
from .request import Request


def run(image: Any, request: Request, executor: Executor | None = None) -> list[Any]:
    """The result or its draws, then any standard error, as the kind of thing that the image is."""
    request = settled(image, guides.placed(image, request), executor)
    restore = partial(_run_on_array, executor)
    if pattern := mosaics.pattern_in(image, request):
        return mosaics.restored(image, request, pattern, restore)
    pictures, std = request.split(unwrap(image, request).restored(restore))
    return _with_views(pictures, image, request) + std


def _with_views(pictures: list[Any], image: Any, request: Request) -> list[Any]:
    """A stereo photograph's other views are restored alike. A mask fits only the first."""
    views = image.metadata.get("views") if isinstance(image, Raster) else None
    if not views or request.task not in ("denoise", "upscale", "deblur"):
        return pictures
    alone = replace(request, return_std=False, guide=None)
    views = [run(v, alone) if v.shape == image.shape else [v] * len(pictures) for v in views]
    return [
        replace(picture, metadata={**picture.metadata, "views": own})
        for picture, *own in zip(pictures, *views, strict=True)
    ]


def _run_on_array(executor: Executor | None, pixels: Any, request: Request) -> list[Any]:
    plan, source = prepare(pixels, request)
    executor, workers = executor or executor_for(plan, source), checks.workers(request.workers)
    if not source.is_lazy:
        shape = plan.layout.original_shape((*source.pixels.shape[:2], *plan.sampling.shape))
        size = (plan.dtype.itemsize + 1) * (plan.draws or 1)
        size += plan.return_std * plan.std_dtype.itemsize
        checks.fits_in_memory(shape, size)
        if plan.fills:
            require_known(source)
    with threads(workers), reporting(not source.is_lazy and request.progress) as report:
        job = restoring.fit(executor, plan, source)
        results = restoring.restore(executor, plan, source, job, report)
    return [plan.layout.original(result) for result in results]
