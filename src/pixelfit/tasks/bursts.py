"""From a burst of any kind of images to the fused one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..execution import fusing
from ..execution.frames import Frame
from ..execution.plan import Plan
from ..execution.source import Source
from ..formats.placement import pixel_map
from ..formats.raster import Raster
from ..observation.noise import NoiseModel
from ..runtime.nodata import is_lazy
from ..runtime.progress import reporting
from ..runtime.threads import parallel_map, threads
from . import checks, mosaics
from .containers import alpha, error_plane, unwrap
from .planning import prepare
from .psf import settled
from .request import Request

_log = logging.getLogger("pixelfit")


def frames_of(burst: Any) -> list[Any]:
    """The frames of a list, of an array whose first axis counts them, or of a `Raster`'s stack."""
    if isinstance(burst, Raster):
        stack = burst.squeezed()
        if not (letter := next((axis for axis in "TZ" if axis in stack.axes), None)):
            return [stack]
        index = [(*[slice(None)] * stack.axes.index(letter), n) for n in range(stack.sizes[letter])]
        flat = partial(replace, stack, axes=stack.axes.replace(letter, ""))
        return [
            flat(pixels=stack.pixels[i], std=None if stack.std is None else stack.std[i])
            for i in index
        ]
    if isinstance(burst, list | tuple):
        return [frame.squeezed() if isinstance(frame, Raster) else frame for frame in burst]
    if (dimensions := checks.real_array("frames", getattr(burst, "variable", burst)).ndim) not in (
        3,
        4,
    ):
        raise ValueError(f"frames must be a list of images, or have 3 or 4 axes, not {dimensions}")
    return list(burst)


def fused(frames: Sequence[Any], request: Request, names: Sequence[str] = ()) -> list[Any]:
    """The result, as the kind of thing that the first frame is; then its error, if asked for."""
    if not frames:
        raise ValueError("there are no frames to fuse")
    names = names or [f"frame {number}" for number in range(len(frames))]
    patterns = [mosaics.pattern_in(frame, request) for frame in frames]
    images = [
        mosaics.in_colour(f) if p else _opaque(f) for f, p in zip(frames, patterns, strict=True)
    ]
    request = settled(frames[0], request)
    noises = _each_noise(request.noise, images, request)
    containers = [unwrap(i, replace(request, noise=n)) for i, n in zip(images, noises, strict=True)]

    def prepared(number: int, request: Request) -> tuple[Plan, Source]:
        pixels = containers[number].pixels
        pixels = pixels.compute() if is_lazy(pixels) else pixels
        if pattern := patterns[number]:
            request = mosaics.as_gaps(pixels, replace(request, channel_axis=-1), pattern)
        plan, source = prepare(pixels, replace(request, pattern=None))
        if plan.extent[:2] != (1, 1):
            raise ValueError(
                f"{names[number]} has shape {pixels.shape}, and frames must be flat images"
            )
        return plan, source

    def alone(number: int) -> Frame:
        own, image = containers[number].request, images[number]
        own = error_plane.informed(own, image) if isinstance(image, Raster) else own
        return Frame.alone(
            *prepared(number, Request("denoise", noise=own.noise, channel_axis=own.channel_axis))
        )

    def restore(_pixels: Any, request: Request) -> list[Any]:
        noise = request.noise if isinstance(request.noise, NoiseModel) else 0
        plan, source = prepared(0, replace(request, task="upscale", noise=noise))
        checks.fits_in_memory(
            (source.pixels.shape[1], *plan.sampling.shape), plan.dtype.itemsize + 5
        )
        if not source.known().any():
            raise ValueError(f"{names[0]} holds no data, and the result takes its grid and level")
        with threads(checks.workers(request.workers)), reporting(request.progress) as report:
            matched = _matched(list(parallel_map(alone, range(len(frames)))), frames, names)
            if isinstance(request.noise, str) and len(matched) > 1:
                matched = fusing.with_true_noise(plan, matched)
            return [plan.layout.original(part) for part in fusing.fuse(plan, matched, report)]

    return containers[0].restored(restore)


def _matched(frames: Sequence[Frame], images: Sequence[Any], names: Sequence[str]) -> list[Frame]:
    """The first frame, and those of the others that can be registered to it."""
    first, starts = frames[0], []
    for frame, image, name in zip(frames, images, names, strict=True):
        if len(frame.level.gain) != len(first.level.gain):
            counts = f"{len(frame.level.gain)} channels, and {names[0]} has {len(first.level.gain)}"
            raise ValueError(f"{name} has {counts}; fuse frames of one kind")
        try:
            placed = isinstance(image, Raster) and isinstance(images[0], Raster)
            starts.append(pixel_map(images[0], image) if placed else None)
        except ValueError as error:
            raise ValueError(f"{name} does not fit {names[0]}: {error}") from None
    pyramid = first.pyramid()
    others = parallel_map(
        lambda n: frames[n].matched(first, pyramid, starts[n]), range(1, len(frames))
    )
    kept = [first]
    for name, other in zip(names[1:], others, strict=True):
        if other is None:
            _log.warning("%s does not register to %s, and is left out", name, names[0])
        else:
            kept.append(other)
    return kept


def _opaque(image: Any) -> Any:
    """What is transparent is a gap, for the other frames to fill."""
    if not isinstance(image, Raster) or not alpha.is_separate(image):
        return image
    return replace(image, pixels=alpha.visible_colour(image), alpha=None)


def _each_noise(noise: Any, frames: Sequence[Any], request: Request) -> list[Any]:
    """A list, or an array shaped like the burst, has an entry for each frame."""
    if isinstance(noise, list) and len(noise) != len(frames):
        raise ValueError(
            f"a list of noises needs one for each of {len(frames)} frames, not {len(noise)}"
        )
    if isinstance(noise, list) or (
        not isinstance(noise, Raster) and np.shape(noise) == (len(frames), *np.shape(frames[0]))
    ):
        return list(noise)
    return [noise] * len(frames)
