"""The command retime."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .messages import hush
from .options import Lossless, Output, Overwrite, Quiet, Workers

Source = Annotated[Path, Argument(metavar="INPUT", help="A video, or a stack of frames.")]
Factor = Annotated[int, Option(min=1, metavar="N", help="Multiply the frame rate by this.")]


def retime(
    source: Source,
    output: Output,
    factor: Factor = 2,
    lossless: Lossless = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Raise the frame rate, with new frames that follow the motion."""
    if quiet:
        hush()
    from ..pipelines.retime import retime_file

    retime_file(source, output, factor, lossless=lossless, overwrite=overwrite, workers=workers)
