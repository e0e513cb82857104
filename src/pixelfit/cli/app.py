"""The entry point, and the one place where an error becomes a line and a status."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from ..pipelines.usage import UsageError
from . import compare, demo, derive, explain, grid, restore, retime, views
from .messages import describe, say, showing_notes

FAILURE, USAGE, INTERRUPTED = 1, 2, 130

# Plain help, because drawing it with Rich takes longer than everything else together.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    restore.upscale,
    restore.denoise,
    restore.fill,
    restore.deblur,
    views.demosaic,
    views.fuse,
    retime.retime,
    derive.derive,
    grid.grid,
    compare.compare,
    explain.explain,
    demo.demo,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pixelfit {__version__}")
        raise typer.Exit


@app.callback()
def _pixelfit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Upscale, denoise, fill and deblur images, volumes and video, with error bars."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0, 1 for a failure, 2 for wrong usage or 130 for Ctrl-C."""
    if arguments is None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so drafts are removed then too
        # Numba's imports make a million objects that the collector would walk again and again.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if arguments is None else arguments)
    debugging = bool(os.environ.get("PIXELFIT_DEBUG"))
    try:
        with showing_notes(), warnings.catch_warnings(action="default" if debugging else "ignore"):
            status = app(words or ["--help"], "pixelfit", standalone_mode=False) or 0
    except KeyboardInterrupt:
        status = INTERRUPTED
    except typer.TyperException as error:
        say(f"pixelfit: {' '.join(error.format_message().split())}")
        return error.exit_code
    except Exception as error:
        if debugging:
            raise
        say(f"pixelfit: {describe(error)}")
        return USAGE if isinstance(error, UsageError) else FAILURE
    if status == INTERRUPTED:
        say("pixelfit: interrupted")
    return status
