"""Reading and writing, for every format."""

import gzip
import logging
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.extras import require
from . import sidecars
from .atomic import replacing
from .images._attached import lost
from .images.dicom import folder
from .orientation import turned_back
from .raster import Raster
from .registry import Format, blaming, formats, named_format
from .values import as_stored

_log = logging.getLogger("pixelfit")
_HEAD = 512
_HOLD_MAPS = ("TIFF", "NetCDF", "Zarr")


def read(path: str | os.PathLike[str]) -> Raster:
    """Read an image file of any known format, or a folder that holds one DICOM series.

    Photographs come upright, packed integers as the values that they stand for, and nodata as
    masked pixels. A file that cannot be read raises `ValueError` or `OSError` with its name.
    """
    path = Path(path)
    if path.is_dir() and path.suffix.lower() != ".zarr":
        return folder.read_only_series(path)
    format = identify(path)
    _require(format, path)
    with blaming(path, format.name):
        raster = replace(format.read(path), format=format.name).squeezed()
        return _with_sidecars(raster, path) if format.is_picture else raster


def _with_sidecars(picture: Raster, path: Path) -> Raster:
    from .images import tiff

    if (beside := sidecars.beside(path)) is None or not beside.matter:
        return picture
    stored = turned_back(picture)  # map readers ignore EXIF's orientation
    stored = replace(stored, metadata={**stored.metadata, "sidecars": True})
    return tiff.geo.read(stored, {}, beside, tiff.masks_beside(beside))


def write(path: str | os.PathLike[str], image: Raster | Any, *, overwrite: bool = False) -> None:
    """Write a `Raster` or an array in the format that the name's ending asks for.

    The file appears whole or not at all. An image that the format cannot hold raises
    `ValueError`, which names a format that can. A DICOM series may go to a folder.
    """
    with writing(Path(path), image, overwrite):
        pass


@contextmanager
def writing(path: Path, image: Raster | Any, overwrite: bool) -> Iterator[None]:
    """Write the file on entry but put it in place on exit, so that several land together."""
    raster = image if isinstance(image, Raster) else Raster.picture(image)
    if not isinstance(raster.pixels, np.ndarray):
        raster = replace(raster, pixels=raster.pixels.compute())
    with ExitStack() as drafts:
        slices = folder.slice_files(path, raster)
        if slices:
            check_writable(path, raster)
            next(iter(slices)).parent.mkdir(exist_ok=True)
        parts = slices or {path: raster}
        for name, part in parts.items():
            format = drafts.enter_context(_writing_one(name, part, overwrite))
        yield
    if names := lost(raster, format.name):
        _log.warning("%s does not keep the input's %s", path.name, ", ".join(names))
    if not (format.is_picture and raster.metadata.get("sidecars")):
        warn_if_unplaced(next(iter(parts)), raster, format.name)


@contextmanager
def _writing_one(path: Path, raster: Raster, overwrite: bool) -> Iterator[Format]:
    format = check_writable(path, raster, np.ma.is_masked(raster.pixels))
    raster = _as_written(format, raster)
    with with_sidecars(path, raster, format, overwrite), replacing(path, overwrite) as draft:
        format.write(draft, _without_map(raster) if format.is_picture else raster)
        yield format


def _as_written(format: Format, raster: Raster) -> Raster:
    """A picture shows a palette's colours. If it came with sidecars, they mark its gaps."""
    if not format.is_picture:
        return raster
    if raster.metadata.get("sidecars"):
        return as_stored(raster)
    return raster.as_picture()


def _without_map(picture: Raster) -> Raster:
    """A pixel's size on the ground is no resolution for printing."""
    return replace(picture, spacing={}, unit=None) if picture.transform else picture


def with_sidecars(
    path: Path, raster: Raster, format: Format, overwrite: bool
) -> AbstractContextManager[None]:
    if not (format.is_picture or format.name == "TIFF"):
        return nullcontext()
    in_full = format.is_picture and bool(raster.metadata.get("sidecars"))
    return sidecars.writing(path, raster, in_full, overwrite)


def warn_if_unplaced(path: Path, raster: Raster, format: str) -> None:
    """Say so if the image had a place on a map, in the sky or in a scanner, and now has none."""
    in_header = raster.metadata.get("placed") or raster.format in ("NIfTI", "DICOM")
    if format == "NIfTI" and raster.metadata.get("affine") is not None:
        return
    alike = format == raster.format or {format, raster.format} == {"NetCDF", "Zarr"}
    if (raster.transform and format not in _HOLD_MAPS) or (in_header and not alike):
        _log.warning("%s does not keep the input's world coordinates", path.name)


def check_writable(path: Path, raster: Raster, gaps: bool = False) -> Format:
    """The format that `path` asks for, if it can hold an image like this. No pixel is read."""
    path, raster = folder.first_slice(path, raster)
    format = named_format(path)
    if format is None:
        raise ValueError(f"{path}: the name must end in one of {_endings()}")
    _require(format, path)
    if objection := _objection(format, raster, gaps):
        able = [f.suffixes[0] for f in formats().values() if not _objection(f, raster, gaps)]
        best = ".tif" if ".tif" in able else able[0]
        raise ValueError(f"{path}: {format.name} cannot hold {objection}; a {best} file can")
    return format


def _objection(format: Format, raster: Raster, gaps: bool) -> str | None:
    if format.is_picture and raster.metadata.get("sidecars"):
        stored = raster.storage.dtype if raster.storage else raster.dtype
        return format.objection(
            replace(raster, pixels=np.broadcast_to(stored.type(0), raster.shape))
        )
    if format.is_picture and raster.classes and raster.palette is not None:
        shape = (*raster.squeezed().shape, 3 + gaps)
        return format.objection(Raster.picture(np.broadcast_to(np.uint8(0), shape)))
    unmarked = gaps and raster.dtype.kind != "f" and not format.marks_gaps
    return format.objection(raster) or ("gaps (nodata) among integers" if unmarked else None)


def sniff(path: Path) -> Format | None:
    """The format that a file's first bytes belong to."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise ValueError(f"{path} is empty")
    if head.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file:
                head = file.read(_HEAD)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is truncated or damaged: {error}") from error
    found = [f for f in formats().values() if re.match(f.signature, head, re.DOTALL)]
    # A DICOM file's preamble may be a TIFF header, so the name settles a tie.
    return named_format(path) if named_format(path) in found else next(iter(found), None)


def identify(path: Path) -> Format:
    """The format of a file whose name and first bytes agree."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}")
    named, found = named_format(path), sniff(path)
    if found is None and named is None:
        raise ValueError(f"{path} is in none of the formats that can be read: {_endings()}")
    if found is None:
        raise ValueError(f"{path} is not a {named and named.name} file, despite its name")
    if named not in (None, found):
        raise ValueError(
            f"{path} is a {found.name} file, despite its name; rename it to {found.suffixes[0]}"
        )
    return found


def _require(format: Format, path: Path) -> None:
    if format.needs:
        try:
            require(*format.needs)
        except ImportError as error:
            raise ImportError(f"{path}: {error}") from error


def _endings() -> str:
    return ", ".join(format.suffixes[0] for format in formats().values())
