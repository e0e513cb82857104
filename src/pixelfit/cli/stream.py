"""Which jobs the command does in chunks. Every run asks, so this imports little."""

from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

from ..formats.registry import named_format
from ..formats.stream.stores import is_store, names_store
from ..runtime.extras import require

# Input and result together; below this, working in memory is quicker.
LARGE_BYTES = 2**28
_LIBRARIES = ("dask", "locket", "zarr")


def wanted(source: Path, output: Path, scale: Any, scheduler: str | None, resume: bool) -> bool:
    if (
        scheduler is not None
        or resume
        or is_store(source)
        or any(map(names_store, (source, output)))
    ):
        return True
    kinds = [format.name if format else None for format in map(named_format, (source, output))]
    if not set(kinds) <= {"TIFF", "NumPy"}:
        return False
    scales = scale if isinstance(scale, tuple | list) else (scale or 1,)
    growth = prod(scales) ** (2 if len(scales) == 1 else 1)
    return _bytes_in(source, kinds[0]) * (1 + growth) > LARGE_BYTES and all(
        map(find_spec, _LIBRARIES)
    )


def _bytes_in(source: Path, kind: str | None) -> int:
    """The size of the decoded pixels; 0 for a bad file, whose fault the usual reader names."""
    if not source.is_file():
        return 0
    if kind == "NumPy":
        return source.stat().st_size
    import tifffile

    try:
        with tifffile.TiffFile(source) as tiff:
            return tiff.series[0].nbytes
    except Exception:
        return 0


def restore_file(task: str, source: Path, output: Path, **settings: Any) -> None:
    """Run a task from file to file, holding only a few chunks in memory."""
    for library in _LIBRARIES:
        require(library, "large")
    from .streaming import stream

    stream(task, source, output, **settings)
