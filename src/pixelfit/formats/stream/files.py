"""Opening and writing large files, for every format. Those that cannot stream go through memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from ...runtime.nodata import with_gaps
from .. import files
from ..atomic import replacing
from ..images.dicom.folder import holds_dicom
from ..raster import Raster
from ..registry import check_claim, formats, named_format
from .blocks import Restage, block_sides, chunked
from .result import Result, Work
from .stores import is_store, names_store, put_in_place

_MODULES = {"NetCDF": "netcdf", "NumPy": "npy", "TIFF": "tiff", "Zarr": "zarr"}


def _streamer(kind: str | None) -> ModuleType | None:
    return import_module(f".{_MODULES[kind]}", __package__) if kind in _MODULES else None


def open_raster(path: Path, restage: Restage) -> Raster:
    """As `read`, but the pixels are a Dask array."""
    if path.is_dir() and not (is_store(path) or holds_dicom(path)):
        raise ValueError(f"{path} is a folder but no Zarr store, or one that was never finished")
    kind = "Zarr" if is_store(path) else "DICOM" if path.is_dir() else files.identify(path).name
    if streamer := _streamer(kind):
        with files.blaming(path, kind):
            return streamer.open_raster(path.absolute(), restage).squeezed()
    raster = files.read(path)
    return replace(raster, pixels=chunked(raster.pixels, block_sides(raster.shape, raster.axes)))


def check_holds(path: Path, outline: Raster, gaps: bool) -> None:
    """Refuse, before the work, a result that the format or else the memory cannot hold."""
    if not names_store(path) and not _streamer(files.check_writable(path, outline, gaps).name):
        try:
            check_claim(outline.shape, outline.dtype)
        except ValueError as error:
            advice = "a .tif or .zarr result is written in chunks"
            raise ValueError(f"{path} would not fit in memory; {advice}") from error


@contextmanager
def writing(
    path: Path, result: Result, work: Work, folder: Path, overwrite: bool
) -> Iterator[None]:
    """Write on entry, but put in place on exit, so that several outputs land together."""
    kind = "Zarr" if names_store(path) else getattr(named_format(path), "name", "")
    streamer = _streamer(kind)
    if streamer is None:
        pixels = result.pieces[(slice(None),) * result.pieces.ndim]
        whole = replace(result.header, pixels=with_gaps(pixels, result.header.nodata))
        with files.writing(path, whole, overwrite):
            yield
    elif names_store(path):
        # In the job's folder, if a rename can reach that far, a killed run's draft is cleared away.
        beside = path.resolve().parent
        home = folder if beside == folder.parents[1] else beside
        with TemporaryDirectory(prefix=".pixelfit-", dir=home) as drafts:
            streamer.write(Path(drafts, path.name), result, work)
            yield
            put_in_place(Path(drafts, path.name), path, overwrite)
        streamer.write_coordinates(path.absolute(), result, work)
    else:
        beside_it = files.with_sidecars(path, result.header, formats()[kind], overwrite)
        with beside_it, replacing(path, overwrite) as draft:
            streamer.write(draft, result, work)
            yield
    if streamer is not None:
        files.warn_if_unplaced(path, result.header, kind)
