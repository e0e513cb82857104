"""JPEG: 8-bit grey, RGB and CMYK."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .. import units
from ..raster import Raster
from ..registry import Format, check_claim
from . import _photo

_QUALITY = 98
_PIXELS_A_BYTE = 512  # a block of 8 x 8 takes at least one bit
_IPTC = ("APP13", b"\xff\xed")


def read(path: Path) -> Raster:
    # Image.open would refuse a true panorama, whatever the size of its file.
    from PIL.JpegImagePlugin import JpegImageFile

    with JpegImageFile(path) as image:
        check_claim(image.size[::-1], np.uint8, path.stat().st_size * _PIXELS_A_BYTE)
        info, pixels = image.info, np.array(image)
        iptc = [segment for name, segment in image.applist if name == _IPTC[0]]
    metadata = _photo.blocks_of(info) | {
        "comment": info.get("comment"),
        "iptc": iptc,
        "lossy": True,
    }
    unit = {1: "inch", 2: "cm"}.get(info.get("jfif_unit", 0))
    spacing = units.spacing_of(*info["jfif_density"]) if unit else {}
    raster = Raster.picture(pixels, spacing=spacing, unit=unit, metadata=metadata)
    return _photo.upright(replace(raster, colour="cmyk", alpha=None) if raster.alpha else raster)


def write(path: Path, raster: Raster) -> None:
    from PIL import Image

    pixels, options = _photo.plane(raster), _photo.embedded(raster)
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[raster.sizes["C"]]
    if (dpi := units.density(raster, "inch")) and max(dpi) < 65535:
        options["dpi"] = dpi
    Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).save(
        path,
        "JPEG",
        quality=_QUALITY,
        subsampling="4:4:4",
        comment=raster.metadata.get("comment"),
        extra=b"".join(
            _IPTC[1] + (len(segment) + 2).to_bytes(2) + segment
            for segment in raster.metadata.get("iptc", ())
        ),
        **options,
    )


FORMAT = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    rb"\xff\xd8\xff",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8",), longest=65500, has_alpha=False, has_cmyk=True),
)
