"""The command demo."""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from ..pipelines.usage import check_ending
from .compare import many_runs
from .options import Overwrite, Workers

_STEM = "pixelfit-demo"


def demo(
    output: Annotated[
        Path | None,
        Option("--output", "-o", help=f"The PNG file to write. [default: {_STEM}.png]"),
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Restore a bundled picture in three ways, and write a before-and-after sheet."""
    from ..formats.atomic import check_free, replacing
    from ..report.demo import sheet, showings

    if output is None:
        names = (Path(f"{_STEM}-{n}.png" if n > 1 else f"{_STEM}.png") for n in count(1))
        output = next(name for name in names if overwrite or not os.path.lexists(name))
    check_ending("--output", output, ".png")
    check_free(output, overwrite)
    with many_runs():
        shown = list(showings(workers=workers))
    with replacing(output, overwrite) as draft:
        sheet(shown).save(draft, "PNG", optimize=True)
    for trial, _, scores, baseline, plain in shown:
        print(
            f"{trial.task:9}{trial.description:27}"
            f"PSNR {scores.psnr:.2f} dB, MSSIM {scores.mssim:.3f}"
            f"  ({baseline}: {plain.psnr:.2f} dB, {plain.mssim:.3f})"
        )
    print(f"wrote {output}")
