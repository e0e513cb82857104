"""Several files that one command writes together."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from ..formats import Raster
from ..formats.atomic import check_free
from ..formats.files import writing


def check_outputs(paths: Iterable[Path | None], source: Path, overwrite: bool) -> None:
    """Refuse, before the work, outputs that would replace the input, each other or another file."""
    taken = {source.resolve(): "is the input"}
    for path in filter(None, paths):
        if path.resolve() in taken:
            raise ValueError(f"{path} {taken[path.resolve()]}; give this output another name")
        taken[path.resolve()] = "is named twice"
        check_free(path, overwrite)


def write_together(rasters: Mapping[Path, Raster], overwrite: bool) -> None:
    with ExitStack() as drafts:
        for path, raster in rasters.items():
            drafts.enter_context(writing(path, raster, overwrite))
