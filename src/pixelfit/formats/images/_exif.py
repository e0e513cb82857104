"""EXIF and XMP, brought up to date with the pixels."""

import re
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .. import units
from ..raster import Raster

if TYPE_CHECKING:
    from PIL.Image import Exif

ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
CAMERA, GPS, INTEROPERABILITY = 34665, 34853, 40965  # directories of their own
RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_WIDTH, _HEIGHT, _CAMERA_WIDTH, _CAMERA_HEIGHT = 256, 257, 40962, 40963


def parse(block: bytes | None) -> "Exif":
    """The tags of an EXIF block; none if it is too damaged to read, as viewers have it."""
    from PIL.Image import Exif

    exif = Exif()
    try:
        exif.load(block or b"")
    except (SyntaxError, struct.error):
        return Exif()
    return exif


def serialised(exif: "Exif") -> bytes:
    """The block, without the old thumbnail."""
    for code in (CAMERA, GPS):
        if code in exif and isinstance(exif[code], int):
            exif.get_ifd(code).update(as_bytes(exif.get_ifd(code)))
    exif.update(as_bytes(exif))
    return exif.tobytes()


def as_bytes(tags: Mapping[int, Any]) -> dict[int, Any]:
    """Pillow reads text as Latin-1 but writes "?" for all beyond ASCII, unless given bytes."""
    return {
        code: value.encode("latin-1", "replace")
        if isinstance(value, str) and not value.isascii()
        else value
        for code, value in tags.items()
    }


def updated_exif(raster: Raster) -> bytes:
    """The image's EXIF block, now upright and with its present size and resolution."""
    exif = parse(raster.metadata.get("exif"))
    if not exif:
        return b""
    width, height = raster.sizes["X"], raster.sizes["Y"]
    changes: dict[int, float] = {ORIENTATION: 1, _WIDTH: width, _HEIGHT: height}
    if dpi := units.density(raster, "inch"):
        changes |= {X_RESOLUTION: dpi[0], Y_RESOLUTION: dpi[1], RESOLUTION_UNIT: 2}
    exif.update({code: value for code, value in changes.items() if code in exif})
    if CAMERA in exif:
        camera, sizes = exif.get_ifd(CAMERA), {_CAMERA_WIDTH: width, _CAMERA_HEIGHT: height}
        camera.update({code: value for code, value in sizes.items() if code in camera})
    return serialised(exif)


def updated_xmp(raster: Raster) -> bytes:
    xmp = raster.metadata.get("xmp") or b""
    for names, value in (
        (rb"tiff:Orientation", 1),
        (rb"tiff:ImageWidth|exif:PixelXDimension", raster.sizes["X"]),
        (rb"tiff:ImageLength|exif:PixelYDimension", raster.sizes["Y"]),
    ):
        xmp = re.sub(rb"((?:%b)(?:=[\"']|>))\d+" % names, rb"\g<1>%d" % value, xmp)
    return xmp
