"""Stream a video through a task in sliding windows of frames."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..formats import Raster, read
from ..formats.video.planes import PlaneFormat, Planes
from ..formats.video.reading import Clip, Frame, survey
from ..formats.video.writing import container_for, writing
from ..motion.tweening import CONTEXT
from ..observation.blur import Blur
from ..runtime.progress import announce_compiling, is_watched, reporting
from ..runtime.threads import threads
from ..tasks import checks
from ..tasks.containers.raster import bare_request
from ..tasks.frames import retimed
from ..tasks.psf import blur_of
from ..tasks.request import Request
from .blur import save_psf
from .planes import PlaneTask
from .routes import is_video
from .task import FileTask, Route

_WINDOW_PIXELS = 2**27  # of the result, which a window exceeds only to outweigh its margins
_WINDOW_FRAMES = 32  # besides the margins, which are restored twice
_LARGEST_SIDE = 16384
_log = logging.getLogger("pixelfit")


class Window(NamedTuple):
    start: int  # the number of its first frame
    frames: list[Frame]
    core: slice  # the frames that are not margin


def restore(task: FileTask, route: Route) -> None:
    source, output, std, request = route.source, route.output, route.std, task.request
    if not is_video(source):
        raise ValueError(f"{output}: only a video can be written as one, and {source} is not")
    for path in route.results:
        container_for(path)
    if request.keep_flux:
        raise ValueError("--keep-flux is for counts, and a video holds levels")
    if request.task == "fill" and request.missing is None:
        raise ValueError(f"{source} has no gaps of its own; mark them with --mask")
    clip, bursts = survey(source)
    request = _as_stored(clip, replace(request.loaded(read), return_std=std is not None))
    blur = None
    if request.psf is not None:
        frames = np.concatenate([_stacked(burst, 0) for burst in bursts.values()], axis=1)
        blur = blur_of(
            frames,
            Request(
                "deblur", psf=request.psf, spacing=task.request.spacing, channel_axis=0, time_axis=1
            ),
        )
        request = replace(request, psf=request.psf if np.ndim(request.psf) == 1 else blur)
    result, lossless, overwrite = _enlarged(clip, request.scale), task.lossless, task.overwrite
    tasks = _plane_tasks(clip, result.shape, request)
    announce_compiling()
    with ExitStack() as stack:
        writers = [
            stack.enter_context(writing(path, result, lossless=lossless, overwrite=overwrite))
            for path in route.outputs
        ]
        if blur is not None:
            shown = clip.as_stored(clip.as_stored(clip.as_stored(blur.psf)))  # four make a circle
            save_psf(stack, task, route, Blur(shown), Raster(shown[0]))
        write_std = None if std is None else _std_writer(stack, std, result, overwrite)
        stack.enter_context(threads(checks.workers(request.workers)))
        tasks = [
            plane_task.fitted({start: _stacked(burst, group) for start, burst in bursts.items()})
            for group, plane_task in enumerate(tasks)
        ]
        del bursts
        margin = max(plane_task.reach(clip.count) for plane_task in tasks)
        room = _WINDOW_PIXELS // (result.shape[0] * result.shape[1]) - 2 * margin
        length = max(min(_WINDOW_FRAMES, room), 2 * margin, 4)
        for window in _sliding(stack, clip, length, margin):
            _restore_window(tasks, window, writers, write_std)


def retime(
    source: Path, output: Path, factor: int, *, lossless: bool, overwrite: bool, workers: int | None
) -> None:
    container_for(output)
    clip = survey(source)[0]
    result = replace(clip, tick=clip.tick / factor, rate=clip.rate * factor)
    if result.tick.denominator >= 2**31 or (result.rate > 1000 and container_for(output) != "mp4"):
        raise ValueError(f"{output} cannot time {float(result.rate):g} frames a second")
    length = max(min(16, _WINDOW_PIXELS // (factor * clip.shape[0] * clip.shape[1])), 1)
    checks.fits_in_memory((length * factor, *clip.shape), 8)
    with ExitStack() as stack:
        write = stack.enter_context(writing(output, result, lossless=lossless, overwrite=overwrite))
        stack.enter_context(threads(checks.workers(workers)))
        for _, frames, core in _sliding(stack, clip, length, CONTEXT + 1):
            planes = [frame.planes for frame in frames]
            groups = retimed([_stacked(planes, g) for g in range(len(planes[0]))], core, factor)
            spans = [after.time - frame.time for frame, after in pairwise(frames)]
            spans.append(frames[-1].duration)
            for new in range(groups[0].shape[1]):
                old, part = divmod(core.start * factor + new, factor)
                time = frames[old].time * factor + part * spans[old]
                write(Frame([group[:, new] for group in groups], time, spans[old]))


def _as_stored(clip: Clip, request: Request) -> Request:
    """The request, turned from how a player shows the frames."""
    shown = clip.shape[::-1] if clip.sideways else clip.shape
    request = bare_request(
        Raster(np.broadcast_to(np.uint8(0), (clip.count, *shown)), "TYX"), request
    )
    stored: dict[str, Any] = {}
    for name, value in request.settings.items():
        if np.ndim(value) >= 2:
            stored[name] = clip.as_stored(value)
        elif name in ("scale", "psf") and np.ndim(value) == 1:
            if len(value) != 2:
                raise ValueError(f"a video's {name} is one number or Y,X; retime adds frames")
            stored[name] = value[::-1] if clip.sideways else value
    return replace(request, **stored)


def _enlarged(clip: Clip, scale: Any) -> Clip:
    """The clip at this scale, with whole chroma samples and the same shape on the screen."""
    down, along = scales = np.broadcast_to(scale, 2).tolist()
    exact = [round(n * s) for n, s in zip(clip.shape, scales, strict=True)]
    sides = zip(exact, clip.shape, clip.format.subsampling, strict=True)
    height, width = (new if new == old else -(-new // step) * step for new, old, step in sides)
    if max(height, width) > _LARGEST_SIDE:
        raise ValueError(f"frames of {width}x{height} are too large; {_LARGEST_SIDE} is the most")
    if [height, width] != exact:
        _log.info("the size is rounded up to %dx%d, to suit the chroma planes", width, height)
    aspect = clip.aspect
    if down != along:
        aspect = ((aspect or 1) * Fraction(down / along)).limit_denominator(1000)
    return replace(clip, shape=(height, width), aspect=aspect)


def _plane_tasks(clip: Clip, size: tuple[int, int], request: Request) -> list[PlaneTask]:
    groups, noise = clip.format.groups, request.noise
    planes = sum(map(len, groups))
    if np.ndim(noise) == 1 and len(noise) != planes:
        raise ValueError(f"--noise takes one number, or {planes} for {clip.format.name} video")
    tasks, done = [], 0
    for number, group in enumerate(groups):
        own = replace(request, return_std=request.return_std and number == 0)
        if np.ndim(noise) == 1:
            own = replace(own, noise=noise[done : done + len(group)])
        done += len(group)
        task = PlaneTask(own, clip.shape, size)
        if clip.format.family == "yuv" and number == 1:
            task = replace(task, steps=clip.format.subsampling, siting=clip.siting)
        tasks.append(task)
    return tasks


def _std_writer(
    stack: ExitStack, path: Path, clip: Clip, overwrite: bool
) -> Callable[[Frame], None]:
    """Writes standard errors as 16-bit grey, whose full scale is that of the video."""
    if container_for(path) != "matroska":
        raise ValueError(f"{path}: a video's standard error needs a .mkv file")
    grey = replace(clip, format=PlaneFormat("gray", 16), colour={}, aspect=None)
    write = stack.enter_context(
        writing(path, grey, lossless=True, overwrite=overwrite, sound=False)
    )

    def write_levels(frame: Frame) -> None:
        levels = np.nan_to_num(frame.planes[0]).mean(axis=0) * 2 ** (16 - clip.format.bits)
        write(frame._replace(planes=[np.minimum(levels + 0.5, 65535).astype(np.uint16)[None]]))

    return write_levels


def _sliding(stack: ExitStack, clip: Clip, length: int, margin: int) -> Iterator[Window]:
    """Windows whose cores of `length` frames cover the clip, with a progress bar."""
    report = stack.enter_context(reporting(is_watched()))
    incoming = stack.enter_context(closing(clip.frames()))
    frames: list[Frame] = []
    start = first = 0
    while first < clip.count:
        # A window that reaches the end needs no margin there, so takes those frames too.
        stop = clip.count if first + length + margin >= clip.count else first + length
        dropped = max(first - margin, 0) - start
        frames, start = frames[dropped:], start + dropped
        frames += islice(incoming, stop + margin - start - len(frames))
        if start + len(frames) < stop:
            raise ValueError(f"{clip.path} changed while it was being read")
        yield Window(start, frames, slice(first - start, stop - start))
        first = stop
        if report:
            report(stop / clip.count)


def _restore_window(
    tasks: list[PlaneTask],
    window: Window,
    writers: list[Callable[[Frame], None]],
    write_std: Callable[[Frame], None] | None,
) -> None:
    planes = [frame.planes for frame in window.frames]
    results = [task.run(_stacked(planes, group), window.start) for group, task in enumerate(tasks)]
    for z in range(window.core.start, window.core.stop):
        frame = window.frames[z]
        for number, write in enumerate(writers):
            write(frame._replace(planes=[group[number][:, z] for group in results]))
        if write_std:
            write_std(frame._replace(planes=[results[0][-1][:, z]]))


def _stacked(frames: Sequence[Planes], group: int) -> np.ndarray:
    """One group of planes as a (C, T, Y, X) array."""
    return np.stack([planes[group] for planes in frames], axis=1)
