"""A folder of DICOM files: the images that they make up, and a series written back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ....runtime.extras import require
from ...atomic import replacing
from ...raster import Raster
from ...registry import blaming
from . import FORMAT, is_image, load, series

Files = Sequence[Sequence[Path]]  # of one image, by time and then by position
_HEAD = 132


def images_in(paths: Iterable[Path]) -> list[Files]:
    """The files of each DICOM image among these. One that cannot be read is an image alone."""
    headers, damaged = {}, list[Files]()
    for path in filter(is_dicom, paths):
        require("pydicom", "dicom")
        try:
            if is_image(header := load(path, header_only=True)):
                headers[path] = header
        except Exception:
            damaged.append([[path]])
    return [*series.grouped(headers), *damaged]


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in FORMAT.suffixes:
        return path.is_file()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.match(FORMAT.signature, file.read(_HEAD), re.DOTALL))
    return False


def read_series(folder: str | Path) -> Iterator[Raster]:
    """Each series of a folder of DICOM files as a volume, with its slices in order of position."""
    return map(read_files, _images_of(Path(folder)))


def read_only_series(folder: Path) -> Raster:
    images = _images_of(folder)
    if len(images) == 1:
        return read_files(images[0])
    for files in images:  # a damaged slice is the likelier cause
        if len(files) == len(files[0]) == 1:
            read_files(files)
    if not images:
        raise ValueError(f"{folder} is a folder, and holds no DICOM images")
    raise ValueError(
        f"{folder} holds {len(images)} DICOM series or separate images; give a folder for the "
        "results (in Python, read_series gives each one)"
    )


def _images_of(folder: Path) -> list[Files]:
    return images_in(sorted(path for path in folder.iterdir() if not path.name.startswith(".")))


def read_files(files: Files) -> Raster:
    slices = {}
    for path in (path for volume in files for path in volume):
        with blaming(path, FORMAT.name):
            slices[path] = replace(FORMAT.read(path), format=FORMAT.name).squeezed()
    if len(slices) == 1:
        return slices[path]
    return series.stacked([(file_name(path), part) for path, part in slices.items()], len(files[0]))


def file_name(source: Path) -> str:
    return source.name + ("" if source.suffix.lower() in FORMAT.suffixes else ".dcm")


@contextmanager
def writing(folder: Path, raster: Raster, overwrite: bool) -> Iterator[None]:
    """Write a file for each slice on entry. They are put in place together, on exit."""
    slices = list(series.slices_of(raster))
    if objection := FORMAT.objection(slices[0][1]):
        raise ValueError(f"{folder}: DICOM cannot hold {objection}; a .tif file can")
    folder.mkdir(exist_ok=True)
    with ExitStack() as drafts:
        for name, part in slices:
            FORMAT.write(drafts.enter_context(replacing(folder / name, overwrite)), part)
        yield
