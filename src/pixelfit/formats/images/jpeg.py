"""JPEG: 8-bit grey, RGB and CMYK, with the gain maps and further views that a file may hold."""

import re
import struct
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from .. import units
from ..orientation import turned_upright
from ..raster import Raster
from ..registry import Format, check_claim
from . import _multipicture, _photo, _xmp
from ._attached import Attached, kept_layers, kept_views
from ._multipicture import APP2, APP13, MARK, segment, segments

_QUALITY = 98
_PIXELS_A_BYTE = 512  # a block of 8 x 8 takes at least one bit
_GAIN_MAP, _ISO_GAIN_MAP = "HDR gain map", b"urn:iso:std:iso:ts:21496:-1\0"
_JFIF_DENSITIES = 14  # bytes into the file
_PREVIEW, _VIEW = 1, 2  # classes of picture in the index
_PHOTOSHOP_RESOLUTION = rb"(?<=8BIM\x03\xed\0\0\0\0\0\x10).{4}(.{4}).{4}"


def read(path: Path) -> Raster:
    data = path.read_bytes()
    raster = _decoded(data)
    index, xmp = raster.metadata["index"], raster.metadata["xmp"] or b""
    wants_gain_map = b"hdrgm:Version" in xmp or raster.metadata["iso_gain_map"]
    layers, views = list[Attached](), []
    for kind, picture in _multipicture.others(data, index) if index else ():
        if (group := kind >> 16 & 0xFF) == _PREVIEW:
            continue
        notes = b"".join(body for _, body in segments(picture))
        if re.search(rb"(?i)gain-?map|21496", notes) or (wants_gain_map and not layers):
            layers.append(Attached(_GAIN_MAP, picture, kind))
        elif group == _VIEW or (picture and _decoded(picture).shape == raster.shape):
            view = replace(_decoded(picture), format="JPEG")
            views.append(replace(view, metadata={**view.metadata, "kind": kind}))
        else:
            layers.append(Attached("depth map or matte", picture, kind))
    if re.search(rb"(?:MotionPhoto|MicroVideo)(?:=.|>)1", xmp):
        layers.append(Attached("motion clip"))
    if b"HasExtendedXMP" in xmp:
        layers.append(Attached("extended XMP"))
    return replace(raster, metadata={**raster.metadata, "attached": layers, "views": views})


def _decoded(data: bytes) -> Raster:
    # Image.open would refuse a true panorama, whatever the size of its file.
    from PIL.JpegImagePlugin import JpegImageFile

    with JpegImageFile(BytesIO(data)) as image:
        check_claim(image.size[::-1], np.uint8, len(data) * _PIXELS_A_BYTE)
        info, pixels, notes = image.info, np.array(image), image.applist
    metadata = _photo.blocks_of(info) | {
        "comment": info.get("comment"),
        "iptc": [body for name, body in notes if name == "APP13"],
        "index": next((body for _, body in notes if body.startswith(MARK)), None),
        "iso_gain_map": [body for _, body in notes if body.startswith(_ISO_GAIN_MAP)],
        "lossy": True,
    }
    unit = {1: "inch", 2: "cm"}.get(info.get("jfif_unit", 0))
    across, down = info.get("jfif_density", (0, 0))
    spacing = units.spacing_of(across, down) if unit or across != down else {}
    raster = Raster.picture(pixels, spacing=spacing, unit=unit, metadata=metadata)
    return _photo.upright(replace(raster, colour="cmyk", alpha=None) if raster.alpha else raster)


def write(path: Path, raster: Raster) -> None:
    metadata, xmp, notes = raster.metadata, _xmp.updated(raster), []
    # Ultra HDR expects the gain map straight after the picture.
    layers = sorted(kept_layers(raster), key=lambda layer: layer.name != _GAIN_MAP)
    rest = [
        (layer.kind, _turned(layer.jpeg or b"", metadata.get("orientation"))) for layer in layers
    ]
    if layers and layers[0].name == _GAIN_MAP:
        notes += metadata["iso_gain_map"]
        if b"hdrgm:Version" in (metadata["xmp"] or b""):
            xmp = _xmp.with_gain_map(xmp, len(rest[0][1]))
    for view in kept_views(raster):
        own = [view.metadata["index"]] if view.metadata["index"] else []
        rest.append((view.metadata["kind"], _encoded(view, _xmp.updated(view), own)))
    data = _encoded(raster, xmp, [*notes, metadata["index"]] if rest else [])
    path.write_bytes(_multipicture.joined(data, metadata["index"], rest) if rest else data)


def _encoded(raster: Raster, xmp: bytes = b"", notes: list[bytes] | None = None) -> bytes:
    """`notes` are the bodies of further APP2 segments."""
    from PIL import Image

    pixels, options = _photo.plane(raster), _photo.embedded(raster) | {"xmp": xmp}
    mode, iptc = {1: "L", 3: "RGB", 4: "CMYK"}[raster.sizes["C"]], raster.metadata.get("iptc", ())
    if (dpi := units.density(raster, "inch")) and max(dpi) < 65535:
        options["dpi"] = dpi
        iptc = [_with_resolution(body, dpi) for body in iptc]
    extra = [segment(APP13, body) for body in iptc] + [segment(APP2, body) for body in notes or ()]
    Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).save(
        file := BytesIO(),
        "JPEG",
        quality=_QUALITY,
        subsampling="4:4:4",
        comment=raster.metadata.get("comment"),
        extra=b"".join(extra),
        **options,
    )
    densities = None if "dpi" in options or mode == "CMYK" else _photo.proportions(raster)
    if densities and max(densities) < 2**16:  # Pillow writes them only with a unit
        file.seek(_JFIF_DENSITIES)
        file.write(struct.pack(">HH", *densities))
    return file.getvalue()


def _with_resolution(resources: bytes, dpi: tuple[float, float]) -> bytes:
    """Photoshop trusts its own record of the resolution before any other."""
    across, down = (struct.pack(">I", round(value * 2**16)) for value in dpi)
    return re.sub(_PHOTOSHOP_RESOLUTION, lambda m: across + m[1] + down, resources, flags=re.DOTALL)


def _turned(layer: bytes, orientation: int | None) -> bytes:
    """A layer as it lies on the upright picture, with its own notes."""
    from imagecodecs import jpeg8_decode

    if orientation in (None, 1):
        return layer
    turned = _encoded(turned_upright(Raster.picture(jpeg8_decode(layer)), orientation))
    notes = [
        segment(marker, body)
        for marker, body in segments(layer)
        if marker in (_multipicture.APP1, APP2) and not body.startswith(b"Exif")
    ]
    start = 6 + len(next(segments(turned))[1])  # JFIF's segment stays first
    return turned[:start] + b"".join(notes) + turned[start:]


FORMAT = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    rb"\xff\xd8\xff",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8",), longest=65500, has_alpha=False, has_cmyk=True),
)
