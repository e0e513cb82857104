"""Tasks on images with straight alpha, whose hidden colours must never show."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..observation.noise import NoiseModel
from ..runtime.nodata import blockwise, gaps_of, with_gaps
from .raster import Raster

Run = Callable[[Any, dict[str, Any]], tuple[Any, Any]]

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


def run_task(raster: Raster, name: str, run: Run, keywords: dict[str, Any]) -> tuple[Any, Any]:
    """The task's (result, std or None), with colour and opacity restored apart."""
    axis, full = raster.axes.index("C"), raster.dtype.type(opaque(raster.dtype))
    first, colours, last = (_index(axis, part) for part in (slice(1), slice(-1), slice(-1, None)))
    opacity, opacity_std = raster.pixels[last], None
    per_pixel = {
        k: _without_alpha(keywords[k], raster) for k in ("missing", "noise") if k in keywords
    }
    for_opacity = {k: v for k, v in keywords.items() if k not in ("keep_flux", "progress", "noise")}
    moves_edges = name in ("upscale", "deblur")
    given = _bled(raster)[colours] if moves_edges else visible_colour(raster)
    colour, std = run(given, keywords | per_pixel)
    unseen = blockwise(np.ma.getmaskarray, colour[first])
    colour = blockwise(np.ma.getdata, colour)

    if moves_edges and isinstance(opacity, np.ndarray) and opacity.min() == full:
        opacity = np.full(unseen.shape, full)
    elif moves_edges:
        exact = {"noise": 0} if name == "upscale" else {}
        opacity, opacity_std = run(opacity, for_opacity | exact)
        opacity = np.clip(opacity, 0, full) * ~unseen
    elif name == "fill" and (missing := per_pixel.get("missing")) is not None:
        missing = np.expand_dims(missing, axis) if np.ndim(missing) < colour.ndim else missing
        missing = np.any(missing, axis, keepdims=True)
        colour = np.where((opacity == 0) & ~missing, raster.pixels[colours], colour)
        opacity, opacity_std = run(opacity, for_opacity | {"missing": missing})
    elif name == "fill":  # with no mask, what was erased is what is missing
        opacity = np.where((opacity == 0) & ~unseen, full, opacity)

    pixels = np.concatenate([colour, blockwise(np.ma.getdata, opacity)], axis)
    if std is None:
        return pixels, None
    opacity_std = np.zeros_like(std[first]) if opacity_std is None else opacity_std
    return pixels, np.concatenate([std, opacity_std], axis)


def opaque(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def visible_colour(raster: Raster) -> Any:
    """The pixels without straight alpha, masked where they are wholly transparent."""
    if not is_separate(raster):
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


def _index(axis: int, part: slice) -> tuple[slice, ...]:
    return (*(slice(None),) * axis, part)


def _whole_along(pixels: Any, axis: int) -> Any:
    return pixels if isinstance(pixels, np.ndarray) else pixels.rechunk({axis: -1})
