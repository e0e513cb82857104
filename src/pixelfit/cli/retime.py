"""The command retime."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .messages import announce_compiling, hush, on_terminal
from .options import Lossless, Output, Overwrite, Quiet, Workers
from .video import is_video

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
    announce_compiling()
    if is_video(source):
        from . import video_stream

        video_stream.retime(
            source,
            output,
            factor,
            lossless=lossless,
            overwrite=overwrite,
            workers=workers,
            quiet=quiet,
        )
    else:
        _retime_stack(source, output, factor, workers, overwrite, on_terminal() and not quiet)


def _retime_stack(
    source: Path, output: Path, factor: int, workers: int | None, overwrite: bool, progress: bool
) -> None:
    from dataclasses import replace

    from ..formats import check_writable, read, write
    from ..formats.raster import Move
    from ..runtime.nodata import with_gaps, with_nodata
    from ..tasks.frames import interpolate_frames
    from .outputs import check_outputs

    check_outputs([output], source, overwrite)
    stack = read(source)
    # Plain stacks do not say what their pages are, so they count as slices.
    axis = next((letter for letter in "TZ" if letter in stack.axes), None)
    if axis is None:
        raise ValueError(f"{source} is a single image; retime needs a video or a stack of frames")
    check_writable(output, stack)
    pixels = interpolate_frames(
        stack.pixels,
        factor,
        time_axis=stack.axes.index(axis),
        channel_axis=stack.axes.index("C") if "C" in stack.axes else None,
        workers=workers,
        progress=progress,
    )
    if stack.nodata is not None:
        pixels = with_gaps(with_nodata(pixels, stack.nodata), stack.nodata)
    result = stack.resampled(pixels, {axis: Move(1 / factor)})
    history = (*stack.history, f"pixelfit retime factor={factor}")
    write(output, replace(result, history=history), overwrite=overwrite)
