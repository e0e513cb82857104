"""A folder of DICOM files: the images that they make up, and the files of a series."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....runtime.extras import require
from ...raster import Raster
from ...registry import blaming, suffix_of
from . import FORMAT, is_image, load, series

Files = Sequence[Sequence[Path]]  # of one image, by time and then by position
EACH = "{slice}"  # in an output's name, it stands for the name of each slice
_HEAD = 132


def images_in(paths: Iterable[Path]) -> list[Files]:
    """The files of each DICOM image among these. One that cannot be read is an image alone."""
    headers, damaged = {}, list[Files]()
    for path in filter(is_dicom, paths):
        try:
            if is_image(header := load(path, header_only=True)):
                headers[path] = header
        except Exception:  # reading it will say what is wrong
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


def holds_dicom(path: Path) -> bool:
    return path.is_dir() and any(map(is_dicom, path.iterdir()))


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


def read_files(files: Files, names: Sequence[str] = ()) -> Raster:
    """One image. Its slices will be written under `names`, by default those of their files."""
    require("pydicom", "dicom")
    paths, slices = [path for volume in files for path in volume], []
    for path in paths:
        with blaming(path, FORMAT.name):
            slices.append(replace(FORMAT.read(path), format=FORMAT.name).squeezed())
    if len(slices) == 1:
        return slices[0]
    names = names or [p.stem if p.suffix.lower() in FORMAT.suffixes else p.name for p in paths]
    return series.stacked(list(zip(names, slices, strict=True)), len(files[0]))


def _pattern(path: Path, raster: Raster) -> Path | None:
    """The name with `EACH` in it, if this is a series that goes to a file for each slice."""
    if not raster.metadata.get("series"):
        return None
    if EACH in path.name:
        return path
    return path / (EACH + FORMAT.suffixes[0]) if path.is_dir() or not suffix_of(path) else None


def first_slice(path: Path, raster: Raster) -> tuple[Path, Raster]:
    """The name and the image that a format must be able to hold."""
    if (pattern := _pattern(path, raster)) is None:
        return path, raster
    plane, metadata = raster.arranged("TZYXC")[0, 0], {**raster.metadata, "series": None}
    return pattern, replace(raster, pixels=plane, axes="YXC", metadata=metadata)


def slice_files(path: Path, raster: Raster) -> dict[Path, Raster]:
    """A file for each slice; none if the image goes to `path` whole."""
    if (pattern := _pattern(path, raster)) is None:
        return {}
    slices = list(series.slices_of(raster))
    if len({name.casefold() for name, _ in slices}) < len(slices):
        raise ValueError(f"{pattern.parent}: two slices would get one name; rename an input")
    return {pattern.with_name(pattern.name.replace(EACH, name)): part for name, part in slices}
