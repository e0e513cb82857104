"""The checks of what a command will write, all made before the work starts."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..formats import Raster
from ..formats.atomic import check_free
from ..formats.files import writing
from ..formats.stream.stores import check_store_free, names_store, size_on_disk, unfinished
from ..runtime.nodata import is_lazy, specimen
from ..tasks.containers.raster import outline
from ..tasks.mosaics import like_result
from ..tasks.request import Request
from .task import Route
from .usage import UsageError


def identity(path: Path) -> Path:
    """Many file systems ignore case, so names that differ only in that count as one."""
    return Path(os.path.realpath(path).casefold())


def check_outputs(
    paths: Sequence[Path | None], inputs: Iterable[Path], overwrite: bool, in_place: bool = False
) -> None:
    """Refuse outputs that would land on an input, on each other or on another file.

    With `in_place` the first output may replace the first input.
    """
    taken = [(path, "is the input") for path in inputs]
    for number, path in enumerate(filter(None, paths)):
        for place, (other, role) in enumerate(taken):
            ours, theirs = identity(path), identity(other)
            if ours == theirs and not (in_place and number == place == 0):
                raise UsageError(f"{path} {role}; give this output another name")
            # Stores are folders, so replacing one could take other data with it.
            if ours in theirs.parents or theirs in ours.parents:
                raise UsageError(f"{path} and {other} lie one inside the other; keep them apart")
        taken.append((path, "is named twice"))
    for path in filter(None, paths):
        (check_store_free if names_store(path) else check_free)(path, overwrite)


def check_results(
    route: Route, image: Raster, request: Request, holds: Callable[[Path, Raster, bool], object]
) -> None:
    """Refuse a result that its format, by the word of `holds`, or its disk cannot take."""
    planned, lazy = outline(like_result(image, request), request), is_lazy(image.pixels)
    masked = np.ma.isMaskedArray(specimen(image.pixels)) if lazy else np.ma.is_masked(image.pixels)
    holds(route.output, planned, masked and not request.closes_gaps)
    if route.std:
        holds(route.std, planned.derived(np.broadcast_to(np.float32(0), planned.shape)), False)
    needed = float(planned.pixels.size) * planned.dtype.itemsize * len(route.outputs)
    if route.output.suffix.lower() != ".npy" and (masked or not lazy):
        # Compression and empty chunks may save as much as they did in the input.
        needed *= min(size_on_disk(route.source) / image.pixels.nbytes, 1)
    _check_room(route.output, needed - size_on_disk(unfinished(route.output)))


def _check_room(path: Path, needed: float) -> None:
    if needed > (free := shutil.disk_usage(path.resolve().parent).free):
        sizes = f"needs {needed / 2**30:,.1f} GiB, and its disk has {free / 2**30:,.1f} GiB free"
        raise OSError(errno.ENOSPC, sizes, str(path))


def write_together(rasters: Mapping[Path, Raster], overwrite: bool) -> None:
    with ExitStack() as drafts:
        for path, raster in rasters.items():
            drafts.enter_context(writing(path, raster, overwrite))
