"""WebP: 8-bit RGB and RGBA, written without loss."""

from functools import partial
from pathlib import Path

import numpy as np

from ..raster import Raster
from ..registry import Format
from . import _photo


def read(path: Path) -> Raster:
    from PIL.WebPImagePlugin import WebPImageFile

    with WebPImageFile(path) as image:
        _photo.refuse_animation(image.n_frames)
        pixels, metadata = np.array(image), _photo.blocks_of(image.info)
    return _photo.upright(Raster.picture(pixels, metadata=metadata))


def write(path: Path, raster: Raster) -> None:
    from PIL import Image

    options = _photo.embedded(raster)
    if raster.sizes["C"] < 3:  # WebP stores grey as RGB, which a grey profile does not describe
        options.pop("icc_profile", None)
    Image.fromarray(_photo.plane(raster)).save(path, "WEBP", lossless=True, exact=True, **options)


FORMAT = Format(
    "WebP",
    (".webp",),
    rb"RIFF....WEBP",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8",), longest=16383),
)
