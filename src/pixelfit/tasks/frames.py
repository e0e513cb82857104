"""Frame-rate conversion."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ..execution.layout import AxisChoice, Layout
from ..execution.rounding import cast
from ..execution.source import Source
from ..execution.units import Units
from ..motion.cuts import shots
from ..motion.flow import brightness, estimate_flow
from ..motion.tweening import CONTEXT, frames_between
from ..observation.gaps import smooth_guess
from ..runtime.nodata import is_lazy, specimen
from ..runtime.progress import Progress, reporting
from ..runtime.threads import parallel_map, parallel_run, threads
from ..runtime.tiles import grown, split, within
from . import checks

_STEPS = 16  # between frames, done at a time


def interpolate_frames(
    frames: Any,
    factor: int,
    *,
    time_axis: int = 0,
    channel_axis: AxisChoice = "auto",
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Any:
    """Put `factor - 1` new frames between every two, following the motion.

    n frames give `(n - 1) * factor + 1`, the originals unchanged. Across a scene cut the nearer
    frame is repeated. A new pixel is a gap only where the frames on both sides have one. Volumes
    are followed slice by slice. The other keywords are those of `denoise`.

    >>> import numpy as np, pixelfit as pf
    >>> y, x = np.indices((32, 32))
    >>> spot = [np.exp(-((y - 16) ** 2 + (x - at) ** 2) / 18) for at in (14, 18)]
    >>> int(pf.interpolate_frames(spot, 4)[1, 16].argmax())
    15
    """
    frames, factor = checks.real_array("frames", frames), checked_factor(factor)
    if time_axis is None:
        raise ValueError("time_axis must name the axis of frames, not None")
    layout = Layout.of(frames.shape, channel_axis, time_axis)
    count = checks.workers(workers)

    def slices_first(array: Any) -> Any:
        return array if layout.temporal else array.swapaxes(0, 2)

    videos = slices_first(layout.canonical(frames))
    if is_lazy(frames):
        return layout.original(slices_first(_lazily(videos, factor)))
    shape = (*videos.shape[:2], (videos.shape[2] - 1) * factor + 1, *videos.shape[3:])
    checks.fits_in_memory(shape, frames.dtype.itemsize + 1)
    result = _empty_like(videos, shape)
    cores = split((len(videos), videos.shape[2]), (1, _STEPS))
    with threads(count), reporting(progress) as report:
        for done, (video, core) in enumerate(cores, 1):
            window, inner = _window(core, videos.shape[2])
            part = _retimed_block(videos[video, :, window], inner, factor)
            result[video, :, core.start * factor : core.stop * factor] = part
            if report:
                report(done / len(cores))
    return layout.original(slices_first(result))


def checked_factor(factor: Any) -> int:
    if isinstance(factor, bool) or not isinstance(factor, Real):
        raise TypeError(f"factor must be a whole number, not {factor!r}")
    if not (float(factor) >= 1 and float(factor).is_integer()):
        raise ValueError(f"factor must be a whole number from 1 up, not {factor!r}")
    return int(float(factor))


def retimed(planes: Sequence[np.ndarray], core: slice, factor: int) -> list[np.ndarray]:
    """The frames `core`, each followed by the new ones up to the next frame, if there is one.

    `planes` are (C, Z, Y, X) arrays of the same frames, with `CONTEXT + 1` beyond the core where
    there are any. Motion is measured on the first; the others may be subsampled.
    """
    layers = [_Layer(pixels, core, factor) for pixels in planes]
    steps = range(core.start, min(core.stop, planes[0].shape[1] - 1))
    if factor == 1 or not steps:
        return [layer.result for layer in layers]
    lead, wanted = layers[0], range(steps.start - CONTEXT, steps.stop + CONTEXT)
    joined = [z for s in shots(lead.values, lead.known) for z in range(s.start, s.stop - 1)]
    pairs = [pair for z in joined if z in wanted for pair in ((z, z + 1), (z + 1, z))]
    grey = brightness(lead.values)
    found = parallel_map(lambda pair: estimate_flow(grey[pair[0]], grey[pair[1]]), pairs)
    flows = dict(zip(pairs, found, strict=True))

    def chain(start: int, direction: int) -> list[np.ndarray]:
        links = []
        for link in pairwise(range(start, start + direction * (CONTEXT + 2), direction)):
            if link not in flows:
                break
            links.append(flows[link])
        return links

    def bridge(z: int) -> None:
        for layer in layers:
            layer.bridge(z, chain(z, 1), chain(z + 1, -1))

    parallel_run(bridge, [z for z in steps if z in joined])
    return [layer.result for layer in layers]


class _Layer:
    """One array of frames, normalised, and its result, which starts as the nearest frames."""

    def __init__(self, pixels: np.ndarray, core: slice, factor: int) -> None:
        self.pixels, self.first, self.factor = pixels, core.start, factor
        source = Source(pixels[None])
        known = np.ascontiguousarray(source.known()[0])
        self.units, self.known = Units.of([source]), None if known.all() else known
        self.values = self.units.normalise(pixels, known)
        if self.known is not None:
            self.values = smooth_guess(self.values, known)
        end = min(core.stop * factor, (pixels.shape[1] - 1) * factor + 1)
        nearest = (np.arange(core.start * factor, end) + (factor - 1) // 2) // factor
        self.result = pixels[:, nearest].astype(pixels.dtype.newbyteorder("="), copy=False)

    def bridge(self, z: int, onward: list[np.ndarray], back: list[np.ndarray]) -> None:
        """Estimate the frames between z and the next."""
        pair, known = self.values[:, z : z + 2], None
        if np.array_equal(pair[:, 0], pair[:, 1]):
            return
        if self.known is not None:
            known = self.known[:, z : z + 2]
        onward, back = ([self._on_own_grid(flow) for flow in flows] for flows in (onward, back))
        times = [step / self.factor for step in range(1, self.factor)]
        start = (z - self.first) * self.factor + 1
        for place, frame in enumerate(frames_between(pair, known, onward, back, times), start):
            pixels = cast(self.units.restore(frame[:, None]), self.result.dtype)[:, 0]
            measured = ... if known is None else known.any(axis=1)
            self.result[:, place][measured] = pixels[measured]

    def _on_own_grid(self, flow: np.ndarray) -> np.ndarray:
        lengths = zip(flow.shape[1:], self.values.shape[2:], strict=True)
        down, along = (-(-full // own) for full, own in lengths)
        return flow[:, ::down, ::along] / np.array([down, along], np.float32)[:, None, None]


def _window(core: slice, count: int) -> tuple[slice, slice]:
    """The frames that are read for `core`, and where it lies among them."""
    window = grown((core,), (CONTEXT + 1,), (count,))
    return window[0], within((core,), window)[0]


def _retimed_block(block: np.ndarray, core: slice, factor: int) -> np.ndarray:
    return retimed([block[0]], core, factor)[0][None]


def _empty_like(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    empty = np.empty(shape, pixels.dtype.newbyteorder("="))
    if isinstance(pixels, np.ma.MaskedArray):
        return np.ma.MaskedArray(empty, False, fill_value=pixels.fill_value)
    return empty


def _lazily(videos: Any, factor: int) -> Any:
    """A Dask array whose chunks are runs of whole frames."""
    import dask.array

    count, parts = videos.shape[2], []
    for (core,) in split((count,), (_STEPS,)):
        window, inner = _window(core, count)
        length = min(core.stop * factor, (count - 1) * factor + 1) - core.start * factor
        block = videos[:, :, window].rechunk((1, -1, -1, -1, -1))
        chunks = (*block.chunks[:2], (length,), *block.chunks[3:])
        parts.append(
            block.map_blocks(_retimed_block, inner, factor, chunks=chunks, meta=specimen(block))
        )
    return dask.array.concatenate(parts, axis=2)
