"""Opacity as files store it."""

from dataclasses import replace

import numpy as np

from .raster import Raster


def opaque(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def straightened(raster: Raster) -> Raster:
    """The image with straight alpha, for the formats that know no other."""
    if raster.alpha != "premultiplied":
        return raster
    axes = raster.axes.replace("C", "") + "C"
    pixels, full = raster.arranged(axes).copy(), opaque(raster.dtype)
    colour = pixels[..., :-1] * (full / np.maximum(pixels[..., -1:], 1))
    pixels[..., :-1] = np.rint(np.minimum(colour, full))
    return replace(raster, pixels=pixels, axes=axes, alpha="straight")
