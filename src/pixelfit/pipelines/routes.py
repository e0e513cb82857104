"""Which files a run reads, and where each one's results go."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from ..formats.files import sniff
from ..formats.images.dicom.folder import holds_dicom
from ..formats.registry import suffix_of
from ..formats.stream.stores import is_store
from . import series
from .outputs import identity
from .task import Route
from .usage import UsageError

_log = logging.getLogger("pixelfit")
_WRITABLE_VIDEO = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
_VIDEO: tuple[str, ...] = (
    *_WRITABLE_VIDEO,
    ".avi",
    ".mxf",
    ".y4m",
    ".ogv",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".m2ts",
)
_VIDEO += (".wmv", ".flv", ".3gp")
_HOLD_FLOATS = (".fit", ".fts", ".map", ".mrc", ".nc", ".nii", ".npy", ".ome", ".zarr")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO


def is_batch(inputs: Sequence[Path], output: Path) -> bool:
    """Whether the output is a folder: it is one, has no ending, or must take several files."""
    if _is_folder(output) or not output.suffix:
        return True
    several = len(inputs) > 1 or _is_folder(inputs[0])
    if len(inputs) == 1 and _ending(output) and holds_dicom(inputs[0]):
        return False
    if several and (_ending(output) or output.is_file()):
        raise UsageError(f"-o: several inputs need a folder, and {output} is a file's name")
    return several


def batch_routes(
    inputs: Sequence[Path], folders: Route, ending: str | None, companions: Sequence[Path]
) -> list[Route]:
    """A route for each input or DICOM series into `folders`. A name that is taken gets a number."""
    sources = list({path.resolve(): path for path in expanded(inputs, companions)}.values())
    if not sources:
        raise ValueError(f"there are no images in {', '.join(map(str, inputs))}")
    if ending is not None and not _ending(Path("name" + (ending := "." + ending.lstrip(".")))):
        raise UsageError(f"--format: {ending} is not a format that can be written")
    taken, routes = {identity(path) for path in (*sources, *companions)}, []
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for source in sources:
        stem, suffix = source.name.removesuffix(_ending(source)), ending or _output_ending(source)
        route = wanted = _route(source, folders, stem, suffix)
        in_place = {identity(source)} if route.output.resolve() == source.resolve() else set()
        while (set(map(identity, route.targets)) - in_place) & taken:
            route = _route(source, folders, f"{stem}-{next(numbers[stem.casefold()])}", suffix)
        if route is not wanted:
            _log.warning("%s goes to %s, as its own name is taken", source, route.output)
        taken.update(map(identity, route.targets))
        routes.append(route)
    return series.joined(routes)


def _output_ending(source: Path) -> str:
    if is_video(source) and source.suffix.lower() not in _WRITABLE_VIDEO:
        return ".mkv"
    return _ending(source) or _ending_by_content(source)


def _route(source: Path, folders: Route, stem: str, suffix: str) -> Route:
    for_floats = suffix if suffix.lower().startswith(_HOLD_FLOATS) else ".tif"
    return Route(
        source,
        folders.output / (stem + suffix),
        folders.std and folders.std / f"{stem}-std{for_floats}",
        folders.report and folders.report / f"{stem}.html",
        folders.save_psf and folders.save_psf / f"{stem}-psf.tif",
        folders.draws,
    )


def expanded(inputs: Sequence[Path], companions: Sequence[Path]) -> Iterator[Path]:
    """Files as they are given, and the images directly inside each folder."""
    helpers = {path.resolve() for path in companions}
    for given in inputs:
        if not _is_folder(given):
            yield given
            continue
        entries = sorted(path for path in given.iterdir() if not path.name.startswith("."))
        images = [path for path in entries if _is_image(path) and path.resolve() not in helpers]
        if skipped := len(entries) - len(images):
            _log.info("%s: passing over %d folders or files that are not inputs", given, skipped)
        yield from images


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_store(path)


def _is_image(path: Path) -> bool:
    if _is_folder(path) or series.is_other_dicom(path):
        return False
    # DICOM files often have no ending. Camera raw files look like TIFF, so that is not guessed.
    return bool(_ending(path)) or _ending_by_content(path) in (".dcm", ".fits")


def _ending(path: Path) -> str:
    """The ending that names a format, as the file spells it."""
    if is_video(path) or path.suffix.lower() == ".zarr":
        return path.suffix
    return path.name[len(path.name) - len(suffix_of(path)) :]


def _ending_by_content(path: Path) -> str:
    try:
        format = sniff(path) if path.is_file() else None
    except (OSError, ValueError):  # reading it will say what is wrong
        return ""
    return format.suffixes[0] if format else ""
