"""Images that go with another one: masks, noise maps and point-spread functions."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.nodata import blockwise
from .orientation import flipped, turned_upright
from .raster import Raster

_log = logging.getLogger("pixelfit")


def mask(drawing: Raster, image: Raster) -> Any:
    """True where `drawing` marks a pixel of `image`: by being opaque, or else by not being zero."""
    marks = drawing.arranged("TZYXC")
    marks = _gaps_as(marks, drawing.nodata != 0)
    if drawing.alpha:
        opacity, marks = marks[..., -1:], marks[..., :-1]
        if opacity.min() < opacity.max():
            marks = opacity
    # Compression leaves faint ripples round every stroke.
    marked = marks > marks.max() / 2 if drawing.metadata.get("lossy") else marks != 0
    if drawing.colour or marked.shape[-1] != image.sizes["C"]:
        marked = marked.any(axis=-1, keepdims=True)
    layer = replace(drawing, pixels=marked.astype(np.uint8), axes="TZYXC")
    return _aligned("mask", layer, image)


def noise_map(noise: Raster, image: Raster) -> Any:
    return _aligned(
        "noise map", replace(noise, pixels=_gaps_as(noise.pixels.astype(float), np.nan)), image
    )


def point_spread(psf: Raster, image: Raster) -> Any:
    grey = replace(psf, pixels=_gaps_as(psf.pixels.astype(float), 0)).arranged("TZYXC")
    if psf.alpha:
        grey = grey[..., :-1] * grey[..., -1:]
    if len(grey) > 1 or (grey.shape[-1] > 1 and not psf.colour):
        raise ValueError(f"the psf must be one plane or one volume, not {psf.axes} of {psf.shape}")
    volume = Raster(grey[0].mean(axis=-1), "ZYX")
    if volume.sizes["Z"] > 1 and "Z" not in image.axes:
        raise ValueError("the psf is a volume, and the image is not")
    return volume.arranged(image.spatial_axes)


def _gaps_as(pixels: Any, value: float) -> Any:
    return blockwise(lambda block: np.ma.filled(block, value), pixels)


def _aligned(name: str, layer: Raster, image: Raster) -> Any:
    """`layer` in the shape of `image`, repeated along the axes that it lacks."""
    layer = _turned_with(name, layer.squeezed(), image)
    if layer.transform and image.transform and layer.transform[4] * image.transform[4] < 0:
        layer = flipped(layer)  # datasets often start in the south, and GeoTIFFs in the north
    # Plain stacks do not say what their pages are.
    stack = [axis for axis in image.axes if axis not in "YX"]
    if "Z" in layer.axes and "Z" not in stack:
        alike = [a for a in stack if a not in layer.axes and image.sizes[a] == layer.sizes["Z"]]
        layer = replace(layer, axes=layer.axes.replace("Z", alike[0] if alike else "Z"))
    if any(layer.sizes[axis] != image.sizes[axis] for axis in layer.axes):
        raise ValueError(
            f"the {name} is {layer.axes} of {layer.shape}, "
            f"which does not match the image's {image.axes} of {image.shape}"
        )
    return np.broadcast_to(layer.arranged(image.axes), image.shape)


def _turned_with(name: str, layer: Raster, image: Raster) -> Raster:
    """A layer with no EXIF orientation of its own turns as the image did, if it then fits."""
    orientation = image.metadata.get("orientation") or 1
    if orientation == 1 or layer.metadata.get("orientation"):
        return layer
    turned = turned_upright(layer, orientation)
    if any(turned.sizes[axis] != image.sizes[axis] for axis in "YX"):
        return layer
    _log.info("the %s was turned upright with the image (EXIF orientation %d)", name, orientation)
    return turned
