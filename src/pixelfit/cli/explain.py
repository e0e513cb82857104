"""The command explain."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..pipelines.usage import check_ending
from ..runtime.progress import announce_compiling
from .compare import Image
from .options import Overwrite, parse_place


def explain(
    image: Image,
    at: Annotated[str, Option(metavar="ROW,COL", help="The pixel, counted from 0.")],
    output: Annotated[Path, Option("--output", "-o", help="The PNG, SVG or PDF file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Draw what each method sees around one pixel."""
    row, column = parse_place(at, planes=False) or ()
    check_ending("--output", output, ".png", ".svg", ".pdf")
    from ..formats import read
    from ..formats.atomic import check_free, replacing
    from ..report.explain import explain as draw

    check_free(output, overwrite)
    announce_compiling()
    figure = draw(read(image), (row, column))
    with replacing(output, overwrite) as draft:
        figure.savefig(draft)
