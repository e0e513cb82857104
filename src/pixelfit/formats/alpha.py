"""Tasks on images with straight alpha, whose hidden colours must never show."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..observation.noise import NoiseModel
from ..runtime.nodata import blockwise
from .raster import Raster

_REACH = 4  # pixels: further than an edge of the alpha channel moves
_FAINT = 0.05  # below this opacity a pixel's own colour counts for less than its neighbours'


def run_task(raster: Raster, task: Callable[..., Any], keywords: dict) -> tuple[Any, Any]:
    """The task's (result, std or None), with colour and opacity restored apart."""
    axis, full = raster.axes.index("C"), opaque(raster.dtype)
    colours, last = _index(axis, slice(-1)), _index(axis, slice(-1, None))
    opacity = raster.pixels[last]
    for_colour = keywords | {
        name: _without_alpha(keywords[name], raster)
        for name in ("missing", "noise")
        if name in keywords
    }
    for_opacity = keywords | {"noise": 0, "progress": False, "keep_flux": False}
    moves_edges = "scale" in keywords or "psf" in keywords
    if moves_edges:
        colour = _call(task, _bled(raster)[colours], for_colour)
        for_opacity.pop("noise" if "psf" in keywords else "keep_flux")
        for_opacity.pop("keep_flux", None)
        restored = _call(task, opacity, for_opacity)
    elif task.__name__ != "fill":
        colour, restored = _call(task, visible_colour(raster), for_colour), (opacity, None)
    elif for_colour.get("missing") is None:  # then what was erased is what is missing
        colour = _call(task, visible_colour(raster), for_colour)
        filled = ~np.ma.getmaskarray(np.asanyarray(colour[0]))[_index(axis, slice(1))]
        restored = np.where((opacity == 0) & filled, opacity.dtype.type(full), opacity), None
    else:
        missing = for_colour["missing"]
        if np.ndim(missing) < len(raster.axes):
            missing = np.expand_dims(missing, axis)
        missing = np.any(missing, axis, keepdims=True)
        estimate, std = _call(task, visible_colour(raster), for_colour)
        colour = np.where((opacity == 0) & ~missing, raster.pixels[colours], estimate), std
        restored = _call(task, opacity, for_opacity | {"missing": missing})
    alpha = np.clip(restored[0], 0, full)
    pixels = np.concatenate([blockwise(np.ma.getdata, part) for part in (colour[0], alpha)], axis)
    if colour[1] is None:
        return pixels, None
    alpha_std = np.zeros_like(alpha, colour[1].dtype) if restored[1] is None else restored[1]
    return pixels, np.concatenate([colour[1], alpha_std], axis)


def opaque(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def visible_colour(raster: Raster) -> Any:
    """The pixels without straight alpha, masked where they are wholly transparent."""
    if raster.alpha != "straight":
        return raster.pixels
    axis = raster.axes.index("C")

    def hide(block: np.ndarray) -> np.ndarray:
        clear = np.ma.getdata(block)[_index(axis, slice(-1, None))] == 0
        return np.ma.MaskedArray(np.ma.getdata(block), np.ma.getmaskarray(block) | clear)

    return blockwise(hide, _whole_along(raster.pixels, axis))[_index(axis, slice(-1))]


def straightened(raster: Raster) -> Raster:
    """The image with straight alpha, for the formats that know no other."""
    if raster.alpha != "premultiplied":
        return raster
    axes = raster.axes.replace("C", "") + "C"
    pixels, full = raster.arranged(axes).copy(), opaque(raster.dtype)
    colour = pixels[..., :-1] * (full / np.maximum(pixels[..., -1:], 1))
    pixels[..., :-1] = np.rint(np.minimum(colour, full))
    return replace(raster, pixels=pixels, axes=axes, alpha="straight")


def _bled(raster: Raster) -> Any:
    """The pixels with visible colours spread under the transparent ones; masked beyond those."""
    axis = raster.axes.index("C")
    radii = [_REACH if letter in "ZYX" else 0 for letter in raster.axes]
    bleed = partial(_bleed, axis=axis, radii=radii, full=opaque(raster.dtype))
    if isinstance(raster.pixels, np.ndarray):
        return bleed(raster.pixels)
    pixels = _whole_along(raster.pixels, axis)
    depth = tuple(min(radius, side) for radius, side in zip(radii, pixels.shape, strict=True))
    return pixels.map_overlap(bleed, depth, "none", meta=np.ma.asarray(pixels._meta))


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


def _call(task: Callable[..., Any], pixels: Any, keywords: dict) -> tuple[Any, Any]:
    result = task(pixels, **keywords)
    return result if keywords.get("return_std") else (result, None)


def _index(axis: int, part: slice) -> tuple[slice, ...]:
    return (*(slice(None),) * axis, part)


def _whole_along(pixels: Any, axis: int) -> Any:
    return pixels if isinstance(pixels, np.ndarray) else pixels.rechunk({axis: -1})
