"""Between napari's layers and `Raster`s."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels

from ..formats import Raster
from ..formats.raster import Move
from ..runtime.dimensions import letters_for
from ..runtime.tiles import Region

LayerData = tuple[Any, dict[str, Any], str]

_PREVIEW_SIDE, _PREVIEW_DEPTH = 512, 8


def axes_of(layer: Any) -> str:
    """A letter for each of the layer's axes: from its labels, or else the last of T, Z, Y, X."""
    return letters_for(layer.axis_labels) or ("TZYX" if layer.ndim < 5 else "TCZYX")[-layer.ndim :]


def full_size(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def visible(layer: Any, viewer: Any) -> Region:
    """The middle of what is on the screen, with a few slices on either side."""
    shape, region = full_size(layer).shape[: layer.ndim], []
    here = layer.world_to_data(viewer.dims.point)
    shown = [axis - (viewer.dims.ndim - layer.ndim) for axis in viewer.dims.displayed[-2:]]
    steps = layer.downsample_factors[layer.data_level] if layer.multiscale else np.ones(layer.ndim)
    for axis, length in enumerate(shape):
        middle, side = here[axis], _PREVIEW_DEPTH
        if axis in shown:
            first, last = layer.corner_pixels[:, axis] * steps[axis]
            middle, side = (first + last + 1) / 2, min(last - first + 1, _PREVIEW_SIDE)
        start = int(np.clip(round(middle - side / 2), 0, max(length - side, 0)))
        region.append(slice(start, min(start + int(side), length)))
    return tuple(region)


def raster_of(layer: Any, axes: str, region: Region) -> Raster:
    """A region of the layer. `axes` name the layer's own, which leave out that of RGB."""
    pixels, axes = full_size(layer)[region], axes.upper()
    if len(axes) != layer.ndim:
        raise ValueError(f"the layer has {layer.ndim} axes, and {axes!r} names {len(axes)}")
    spacing = {a: abs(float(s)) for a, s in zip(axes, layer.scale, strict=True) if a in "ZYX"}
    fields = {
        "spacing": spacing,
        "classes": isinstance(layer, Labels),
        **layer.metadata.get("pixelfit", {}),
    }
    if not getattr(layer, "rgb", False):
        return Raster(pixels, axes, **fields)
    return Raster(
        pixels, axes + "C", "rgb", "straight" if pixels.shape[-1] == 4 else None, **fields
    )


def beside(layer: Any, main: Any, axes: str, region: Region) -> Raster:
    """The part of a mask or a guide that covers a region of the `main` layer."""
    pairs = zip(
        full_size(layer).shape[: layer.ndim][::-1],
        full_size(main).shape[: main.ndim][::-1],
        region[::-1],
        strict=False,
    )
    own = [slice(part.start * n // whole, part.stop * n // whole) for n, whole, part in pairs]
    return raster_of(layer, axes[-layer.ndim :], tuple(own[::-1]))


def layer_of(raster: Raster, name: str, **placing: Any) -> LayerData:
    """The raster as one layer, with RGB last and NaN in the gaps."""
    is_rgb = raster.colour == "rgb" and raster.sizes["C"] - bool(raster.alpha) == 3
    axes = raster.axes.replace("C", "") if is_rgb else raster.axes
    pixels = raster.arranged(axes + "C" * is_rgb)
    if np.ma.is_masked(pixels) and not (raster.classes or is_rgb):
        pixels = np.ma.filled(pixels.astype(np.result_type(pixels, np.float32)), np.nan)
    elif np.ma.isMaskedArray(pixels):
        pixels = np.ma.filled(pixels, 0)
    options = {
        "name": name,
        "axis_labels": tuple(axes.lower()),
        "scale": [raster.spacing.get(axis, 1.0) for axis in axes],
        "metadata": {"pixelfit": {"mosaic": raster.mosaic}},
    }
    if raster.classes:
        return pixels, options | placing, "labels"
    return pixels, options | {"rgb": is_rgb} | placing, "image"


def placed_on(raster: Raster, name: str, layer: Any, axes: str, region: Region) -> LayerData:
    """A result as a layer that lies exactly over the region of `layer` that it came from."""
    pixels, options, kind = layer_of(raster, name)
    scale, translate = [], []
    for letter in map(str.upper, options["axis_labels"]):
        axis, move = axes.upper().find(letter), raster.moved.get(letter, Move())
        step, start = (layer.scale[axis], region[axis].start) if axis >= 0 else (1.0, 0)
        scale.append(step * move.step)
        translate.append(step * (start + move.first) + (layer.translate[axis] if axis >= 0 else 0))
    return pixels, options | {"scale": scale, "translate": translate}, kind


def split_channels(raster: Raster, name: str) -> list[LayerData]:
    """A layer for each channel, as microscopists expect; RGB and long spectra stay whole."""
    if raster.colour == "rgb" or not 1 < raster.sizes["C"] <= 8:
        return [layer_of(raster, name)]
    rest, colours = raster.axes.replace("C", ""), ("magenta", "green", "cyan", "yellow")
    return [
        layer_of(
            replace(raster, pixels=pixels, axes=rest, alpha=None),
            f"{name} [{number}]",
            **({} if raster.classes else {"colormap": colours[number % 4], "blending": "additive"}),
        )
        for number, pixels in enumerate(raster.arranged("C" + rest))
    ]
