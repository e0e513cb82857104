"""The files of a DICOM series go through a task together, as one volume."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ..formats import Raster, read
from ..formats.images.dicom import folder
from ..formats.registry import named_format, suffix_of
from .task import Route


def is_other_dicom(path: Path) -> bool:
    """A scanner's folder also holds indexes, reports and plans."""
    return folder.is_dicom(path) and not folder.images_in([path])


def joined(routes: list[Route]) -> list[Route]:
    """One route for each series, in place of those of its slices."""
    by_source, by_folder = {route.source: route for route in routes}, defaultdict(list)
    for route in routes:
        if named_format(route.output):
            by_folder[route.source.parent].append(route.source)
    for sources in by_folder.values():
        for files in folder.images_in(sources):
            if len(files) > 1 or len(files[0]) > 1:
                slices = tuple(tuple(map(by_source.pop, volume)) for volume in files)
                by_source[files[0][0]] = _of_series(slices)
    return [by_source[route.source] for route in routes if route.source in by_source]


def _of_series(slices: tuple[tuple[Route, ...], ...]) -> Route:
    first = slices[0][0]
    if (format := named_format(first.output)) and format.name == "NIfTI":
        return replace(first, slices=slices)

    def for_each(path: Path) -> Path:
        return path.with_name(folder.EACH + path.name.removeprefix(_name(first)))

    std = first.std and for_each(first.std)
    return replace(first, output=for_each(first.output), std=std, slices=slices)


def read_source(route: Route) -> Raster:
    if not route.slices:
        return read(route.source)
    files = [[part.source for part in volume] for volume in route.slices]
    return folder.read_files(files, [_name(part) for part in route.parts])


def _name(route: Route) -> str:
    return route.output.name[: -len(suffix_of(route.output))]
