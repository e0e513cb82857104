"""Fuse the frames of several files, of a stack or of a clip into one image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..formats import Raster, check_writable, read
from ..runtime.progress import announce_compiling
from ..tasks import checks
from ..tasks.bursts import frames_of, fused
from ..tasks.request import Request
from .outputs import check_outputs, check_results, write_together
from .routes import expanded, is_video
from .task import Route
from .usage import UsageError


def fuse_files(
    inputs: Sequence[Path], request: Request, output: Path, std: Path | None, overwrite: bool
) -> None:
    # An earlier result may lie in the folder of frames.
    others = [*request.paths.values(), *Route(output, output, std, draws=request.draws).targets]
    sources = list({path.resolve(): path for path in expanded(inputs, others)}.values())
    if not sources:
        raise ValueError(f"there are no images in {', '.join(map(str, inputs))}")
    route = Route(sources[0], output, std, draws=request.draws)
    check_outputs(route.targets, [*sources, *request.paths.values()], overwrite)
    frames, names = list[Raster](), list[str]()
    for source in sources:
        found = _frames_in(source, len(sources) == 1)
        frames += found
        names += [f"frame {n} of {source}" if found[1:] else str(source) for n in range(len(found))]
        checks.fits_in_memory((len(frames), *frames[0].shape), frames[0].dtype.itemsize)
    if len(frames) == 1:
        raise UsageError(f"{sources[0]} is one frame, and fuse needs several")
    request = replace(request.loaded(read), return_std=std is not None)
    check_results(route, frames[0], request, check_writable)
    announce_compiling()
    write_together(dict(zip(route.targets, fused(frames, request, names), strict=True)), overwrite)


def _frames_in(path: Path, is_alone: bool) -> list[Raster]:
    if is_video(path):
        return _decoded(path)
    image = read(path).squeezed()
    if not is_alone and image.axes == "ZYX" and image.sizes["Z"] == 3:
        return [image.with_axes("CYX")]  # colour, as FITS files keep it without saying so
    return frames_of(image)


def _decoded(path: Path) -> list[Raster]:
    """A clip's frames in RGB, as a player shows them."""
    from ..formats.video.reading import main_stream, opened

    frames: list[Raster] = []
    with opened(path) as container:
        for frame in container.decode(main_stream(container)):
            is_deep = frame.format.components[0].bits > 8
            pixels = frame.to_ndarray(format="rgb48le" if is_deep else "rgb24")
            frames.append(Raster.picture(np.rot90(pixels, round(frame.rotation / 90))))
            checks.fits_in_memory((len(frames), *pixels.shape), 2 * pixels.itemsize)
        if not frames:
            raise ValueError("it has no frames")
    return frames
