"""Take one file through a task: as a video, in chunks or in memory."""

from importlib.util import find_spec
from math import prod
from pathlib import Path

import numpy as np

from ..formats.images import netcdf
from ..formats.images.dicom.folder import EACH
from ..formats.registry import named_format
from ..formats.stream.stores import is_store, names_store
from ..runtime.extras import require
from .blur import check_psf_file
from .outputs import check_outputs
from .routes import is_video
from .task import FileTask, Route
from .usage import UsageError

# Input and result together; below this, working in memory is quicker.
LARGE_BYTES = 2**28
_LIBRARIES = ("dask", "locket", "zarr")


def restore_file(task: FileTask, route: Route) -> None:
    """Each way imports its own libraries, which the others may lack."""
    route.source.stat()  # a missing input is the first thing to say
    check_psf_file(route)
    video = is_video(route.source) or is_video(route.output)
    for part in route.parts if EACH in route.output.name else [route]:
        inputs = [part.source, *task.request.paths.values()]
        if is_series := part.source.is_dir() and not is_store(part.source):
            del inputs[0]  # a result may lie among the slices
        in_place = not (video or is_series or route.draws)
        check_outputs(part.targets, inputs, task.overwrite, in_place)
    if video:
        options: dict[str, object] = {
            "axes": task.axes,
            "scheduler": task.scheduler,
            "resume": task.resume,
        }
        asked = task.request
        options |= {"dtype": asked.dtype, "classes": asked.classes}
        options |= {"bounds": isinstance(asked.bounds, tuple)}  # its planes are not its colours
        options |= {"guide": task.request.guide, "pattern": task.request.pattern}
        _refuse_for("video", report=route.report, **options)
        from .video import restore
    elif _needs_chunks(task, route):
        _refuse_for("a file that is restored in chunks", report=route.report)
        for library in _LIBRARIES:
            require(library, "large")
        from .streamed import restore
    else:
        from .in_memory import restore
    restore(task, route)


def _refuse_for(what: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise UsageError(f"--{name} does not apply to {what}")


def _needs_chunks(task: FileTask, route: Route) -> bool:
    ends = route.source, route.output
    if task.scheduler or task.resume or is_store(route.source) or any(map(names_store, ends)):
        return True
    kinds = [format.name if format else None for format in map(named_format, ends)]
    if not set(kinds) <= {"TIFF", "NumPy", "NetCDF"}:
        return False
    scales = np.atleast_1d(task.request.scale).tolist()
    size = _bytes_in(route.source, kinds[0]) * (1 + prod(scales) ** (2 if len(scales) == 1 else 1))
    return size > LARGE_BYTES and all(map(find_spec, _LIBRARIES))


def _bytes_in(source: Path, kind: str | None) -> int:
    """The size of the decoded pixels; 0 for a bad file, whose fault the usual reader names."""
    if not source.is_file():
        return 0
    if kind == "NumPy":
        return source.stat().st_size
    import tifffile

    try:
        if kind == "NetCDF":
            return netcdf.decoded_size(source)
        with tifffile.TiffFile(source) as tiff:
            return tiff.series[0].nbytes
    except Exception:
        return 0
