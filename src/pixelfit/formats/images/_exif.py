"""EXIF, brought up to date with the pixels."""

import struct
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from .. import units
from ..raster import Raster
from ._framing import Framing

if TYPE_CHECKING:
    from PIL.Image import Exif

ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
CAMERA, GPS, INTEROPERABILITY = 34665, 34853, 40965  # directories of their own
RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_WIDTH, _HEIGHT, _CAMERA_WIDTH, _CAMERA_HEIGHT = 256, 257, 40962, 40963
_FOCAL_PLANE = (41486, 41487)  # pixels to a unit of the sensor, along X and Y
_SUBJECT = (37396, 41492)  # a centre, and perhaps a diameter or a width and height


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
        _follow_camera(camera, Framing.of(raster))
    return serialised(exif)


def _follow_camera(camera: dict[int, Any], framing: Framing) -> None:
    """Photogrammetry takes the focal length in pixels from these."""
    if framing.is_unchanged:
        return
    stated: list[Any] = [camera.get(code, camera.get(_FOCAL_PLANE[0])) for code in _FOCAL_PLANE]
    if all(isinstance(value, Real) and 0 < float(value) < 2**24 for value in stated):
        pairs = zip(_FOCAL_PLANE, framing.lengths(*map(float, stated)), strict=True)
        camera.update({code: value for code, value in pairs if code in camera})
    for code in _SUBJECT:
        if isinstance(area := camera.get(code), tuple) and len(area) >= 2:
            size = framing.lengths(area[2], area[-1])[: len(area) - 2] if area[2:] else ()
            new = (*framing.point(*area[:2]), *size)
            camera[code] = tuple(min(max(round(value), 0), 65535) for value in new)
