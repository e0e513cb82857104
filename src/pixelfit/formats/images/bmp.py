"""BMP: 8-bit grey, RGB and RGBA. Palettes are expanded."""

from functools import partial
from pathlib import Path

import numpy as np

from .. import units
from ..raster import Raster
from ..registry import Format, check_claim
from . import _photo

_RESOLUTION = slice(38, 46)  # pixels a metre, along X and Y


def read(path: Path) -> Raster:
    from PIL.BmpImagePlugin import BmpImageFile

    with BmpImageFile(path) as image:
        check_claim(image.size[::-1], np.uint8)
        spacing = units.spacing_of(*image.info.get("dpi", (0, 0)))
        pixels = _photo.expanded(image)
    return Raster.picture(pixels, spacing=spacing, unit="inch" if spacing else None)


def write(path: Path, raster: Raster) -> None:
    from imagecodecs import bmp_encode  # unlike Pillow, it says that a fourth channel is alpha

    pixels = _photo.plane(raster)
    data = bytearray(
        bmp_encode(pixels.take([0, 0, 0, 1], -1) if raster.sizes["C"] == 2 else pixels)
    )
    density = np.rint(units.density(raster, "m") or (0, 0))
    data[_RESOLUTION] = (density * (density.max() < 2**31)).astype("<i4").tobytes()
    path.write_bytes(data)


FORMAT = Format(
    "BMP",
    (".bmp",),
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8",), longest=32767),  # RGBA then stays under 4 GiB
)
