"""Raise the frame rate of a video, or of a stack of frames."""

from dataclasses import replace
from pathlib import Path

from ..formats import check_writable, read, write
from ..formats.raster import Move
from ..formats.registry import resampled
from ..runtime.nodata import with_gaps, with_nodata
from ..runtime.progress import announce_compiling, is_watched
from ..tasks.frames import interpolate_frames
from .outputs import check_outputs
from .routes import is_video


def retime_file(
    source: Path, output: Path, factor: int, *, lossless: bool, overwrite: bool, workers: int | None
) -> None:
    check_outputs([output], [source], overwrite)
    announce_compiling()
    if is_video(source):
        from .video import retime

        return retime(
            source, output, factor, lossless=lossless, overwrite=overwrite, workers=workers
        )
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
        progress=is_watched(),
    )
    if stack.nodata is not None:
        pixels = with_gaps(with_nodata(pixels, stack.nodata), stack.nodata)
    result = resampled(stack, pixels, {axis: Move(1 / factor)})
    history = (*stack.history, f"pixelfit retime factor={factor}")
    write(output, replace(result, history=history), overwrite=overwrite)
