"""Tasks on images with straight alpha, whose hidden colours must never show."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...execution.rounding import cast
from ...formats.alpha import opaque
from ...formats.raster import Raster
from ...observation.noise import NoiseModel
from ...runtime.nodata import blockwise, gaps_of, specimen, with_gaps
from ..request import Request
from .bare import Restore

_REACH = 4  # pixels: further than an edge of the alpha channel moves
_FAINT = 0.05  # below this opacity a pixel's own colour counts for less than its neighbours'


def is_separate(raster: Raster) -> bool:
    """Whether opacity needs care. If it is premultiplied, or 0 is nodata, it is just a channel."""
    return raster.alpha == "straight" and raster.nodata is None


def reconciled(raster: Raster) -> Raster:
    """A map may have both alpha and nodata. Make one of them say all that is missing."""
    if raster.alpha != "straight" or raster.nodata is None:
        return raster
    axis = raster.axes.index("C")
    colours, last = _index(axis, slice(-1)), _index(axis, slice(-1, None))
    data = blockwise(np.ma.getdata, raster.pixels)
    if raster.nodata == 0:
        return replace(raster, pixels=with_gaps(data * (data[last] != 0), 0))
    present = ~blockwise(gaps_of, raster.pixels[colours]).all(axis, keepdims=True)
    pixels = np.concatenate([data[colours], data[last] * present], axis)
    return replace(raster, pixels=pixels, nodata=None)


def restored_apart(raster: Raster, visible: Any, request: Request, restore: Restore) -> list[Any]:
    """Colour and opacity, restored one by one and put together again. Draws share the opacity."""
    axis, full = raster.axes.index("C"), raster.dtype.type(opaque(raster.dtype))
    first, colours, last = (_index(axis, part) for part in (slice(1), slice(-1), slice(-1, None)))
    missing, noise = (_without_alpha(each, raster) for each in (request.missing, request.noise))
    moves_edges = request.task in ("upscale", "deblur")
    given = _bled(raster)[colours] if moves_edges and not request.classes else visible
    pictures, std = request.split(restore(given, replace(request, missing=missing, noise=noise)))
    unseen = blockwise(np.ma.getmaskarray, pictures[0][first])
    pictures = [blockwise(np.ma.getdata, colour) for colour in pictures]

    opacity, opacity_std = raster.pixels[last], [np.zeros_like(each[first]) for each in std]
    noise = 0 if request.task == "upscale" else "auto"
    for_opacity = replace(request, keep_flux=False, progress=False, noise=noise)
    for_opacity = replace(for_opacity, bounds="auto", dtype=raster.dtype)
    for_opacity = replace(for_opacity, draws=None, texture=False)
    if moves_edges and isinstance(opacity, np.ndarray) and opacity.min() == full:
        opacity = np.full(unseen.shape, full)
    elif moves_edges:
        opacity, *opacity_std = restore(opacity, for_opacity)
        opacity = np.clip(opacity, 0, full) * ~unseen
    elif missing is not None:
        missing = np.expand_dims(missing, axis) if np.ndim(missing) < unseen.ndim else missing
        missing = np.any(missing, axis, keepdims=True)
        hidden = (opacity == 0) & ~missing
        pictures = [np.where(hidden, raster.pixels[colours], colour) for colour in pictures]
        opacity, *opacity_std = restore(opacity, replace(for_opacity, missing=missing))
    elif request.task == "fill":  # with no mask, what was erased is what is missing
        opacity = np.where((opacity == 0) & ~unseen, full, opacity)
    opacity = blockwise(np.ma.getdata, opacity)
    if request.dtype is not None:  # each type has its own value for opaque
        kind = np.dtype(request.dtype)
        gain = opaque(kind) / float(full)
        pictures = [colour.astype(kind) for colour in pictures]
        opacity = blockwise(partial(cast, dtype=kind), opacity * gain)
        opacity_std = [(o * gain).astype(c.dtype) for o, c in zip(opacity_std, std, strict=True)]
    pairs = zip(pictures + std, [opacity] * len(pictures) + opacity_std, strict=True)
    return [np.concatenate(pair, axis) for pair in pairs]


def visible_colour(raster: Raster) -> Any:
    """The pixels without straight alpha, masked where they are wholly transparent."""
    if not is_separate(raster):
        return raster.pixels
    axis = raster.axes.index("C")

    def hide(block: np.ndarray) -> np.ndarray:
        clear = np.ma.getdata(block)[_index(axis, slice(-1, None))] == 0
        return np.ma.MaskedArray(np.ma.getdata(block), np.ma.getmaskarray(block) | clear)

    return blockwise(hide, _whole_along(raster.pixels, axis))[_index(axis, slice(-1))]


def _bled(raster: Raster) -> Any:
    """The pixels with visible colours spread under the transparent ones; masked beyond those."""
    axis = raster.axes.index("C")
    radii = [_REACH if letter in "ZYX" else 0 for letter in raster.axes]
    bleed = partial(_bleed, axis=axis, radii=radii, full=opaque(raster.dtype))
    if isinstance(raster.pixels, np.ndarray):
        return bleed(raster.pixels)
    pixels = _whole_along(raster.pixels, axis)
    depth = tuple(min(radius, side) for radius, side in zip(radii, pixels.shape, strict=True))
    return pixels.map_overlap(bleed, depth, "none", meta=np.ma.asarray(specimen(pixels)))


def _bleed(block: np.ndarray, axis: int, radii: list[int], full: int) -> np.ndarray:
    values = np.ma.filled(block, 0)
    opacity = np.nan_to_num(values[_index(axis, slice(-1, None))] / full)
    if opacity.min() >= _FAINT:
        return block
    from scipy.ndimage import gaussian_filter

    spread = partial(gaussian_filter, sigma=np.divide(radii, _REACH), radius=radii)
    weight = spread(opacity)
    nearby = spread(np.nan_to_num(values) * opacity) / np.where(weight > 0, weight, 1)
    own = np.minimum(opacity / _FAINT, 1)
    mixed = np.where(own > 0, own * values + (1 - own) * nearby, nearby)
    mixed = mixed if block.dtype.kind == "f" else np.rint(mixed)
    return np.ma.MaskedArray(mixed.astype(block.dtype), np.broadcast_to(weight <= 0, block.shape))


def _without_alpha(value: Any, raster: Raster) -> Any:
    """A per-pixel or per-channel argument, for the colours alone."""
    if isinstance(value, NoiseModel):
        return value
    if np.shape(value) == raster.shape:
        return value[_index(raster.axes.index("C"), slice(-1))]
    return value[:-1] if np.shape(value) == (raster.sizes["C"],) else value


def _index(axis: int, part: slice) -> tuple[slice, ...]:
    return (*(slice(None),) * axis, part)


def _whole_along(pixels: Any, axis: int) -> Any:
    return pixels if isinstance(pixels, np.ndarray) else pixels.rechunk({axis: -1})
