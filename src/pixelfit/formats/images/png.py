"""PNG of every depth and colour type. libpng codes the pixels; the other chunks are kept here."""

import re
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .. import units
from ..raster import Raster
from ..registry import DEFLATE_RATIO, Format, check_claim
from . import _photo
from ._framing import Framing

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_AFTER_HEADER = 33  # the signature and IHDR
_COLOUR_SPACE = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_PIXEL_SIZE, _CALIBRATION = b"sCAL", b"pCAL"  # of the subject, and of the values
_KEPT = (*_COLOUR_SPACE, *_TEXT, _PIXEL_SIZE, _CALIBRATION)
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"  # the keyword, then no compression, language or translation
_LARGEST_PROFILE = 2**26


def read(path: Path) -> Raster:
    from imagecodecs import png_decode

    data = path.read_bytes()
    chunks = list(_chunks(data))
    first = dict(reversed(chunks))
    _photo.refuse_animation(int.from_bytes(first.get(b"acTL", b"")[:4]))
    width, height, bits = struct.unpack_from(">IIB", first[b"IHDR"])
    check_claim((height, width), np.uint8, len(data) * DEFLATE_RATIO * 8 / max(bits, 1))
    xmp = [body for kind, body in chunks if kind == b"iTXt" and body.startswith(_XMP)]
    metadata = {
        "icc": _profile(first[b"iCCP"]) if b"iCCP" in first else None,
        "exif": first.get(b"eXIf"),
        "xmp": xmp[0].removeprefix(_XMP) if xmp else None,
        "cicp": tuple(first.get(b"cICP", b"")[:2]) or None,
        "png": [(kind, body) for kind, body in chunks if kind in _KEPT and body not in xmp],
    }
    across, down, metric = struct.unpack(">IIB", first.get(b"pHYs", bytes(9)))
    spacing, unit = units.spacing_of(across, down), "m" if metric else None
    return _photo.upright(
        Raster.picture(png_decode(data), spacing=spacing, unit=unit, metadata=metadata)
    )


def write(path: Path, raster: Raster) -> None:
    from imagecodecs import png_encode

    blocks = _photo.embedded(raster)
    chunks = [
        (kind, _pixel_size(body, Framing.of(raster)) if kind == _PIXEL_SIZE else body)
        for kind, body in raster.metadata.get("png", ())
    ]
    if (cicp := raster.metadata.get("cicp")) and b"cICP" not in dict(chunks):
        chunks.append((b"cICP", bytes([*cicp, 0, 1])))  # RGB, over the full range
    if raster.metadata.get("derived"):
        chunks = [(kind, body) for kind, body in chunks if kind in (*_TEXT, _PIXEL_SIZE)]
    if "icc_profile" in blocks:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(blocks["icc_profile"])))
    if "exif" in blocks:
        chunks.append((b"eXIf", blocks["exif"].removeprefix(b"Exif\0\0")))
    if "xmp" in blocks:
        chunks.append((b"iTXt", _XMP + blocks["xmp"]))
    if resolution := _resolution(raster):
        chunks.append((b"pHYs", resolution))
    # Higher levels take several times as long to save a few per cent.
    data = png_encode(_photo.plane(raster), level=3)
    with path.open("wb") as file:
        file.write(data[:_AFTER_HEADER])
        for kind, body in chunks:
            file.write(len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4))
        file.write(memoryview(data)[_AFTER_HEADER:])


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's kind and body, but for the pixels."""
    start = len(_SIGNATURE)
    while start + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        if kind == b"IEND":
            return
        if kind != b"IDAT":
            yield kind, data[start + 8 : start + 8 + length]
        start += length + 12
    raise ValueError("it is truncated")


def _profile(body: bytes) -> bytes:
    compressed = body.partition(b"\0")[2][1:]
    return zlib.decompressobj().decompress(compressed, _LARGEST_PROFILE)


def _pixel_size(body: bytes, framing: Framing) -> bytes:
    """A unit, then a pixel's width and height as text."""
    if not re.fullmatch(rb".(?:\d*\.?\d+(?:[eE][-+]?\d+)?(?:\0|\Z)){2}", body):
        return body
    return body[:1] + b"%.10g\0%.10g" % framing.sizes(*map(float, body[1:].split(b"\0")[:2]))


def _resolution(raster: Raster) -> bytes | None:
    """Pixels a metre; or, for an image with no physical size, just the pixels' proportions."""
    metric = units.density(raster, "m")
    if metric and all(100 <= value < 2**31 for value in metric):
        return struct.pack(">IIB", round(metric[0]), round(metric[1]), 1)
    densities = _photo.proportions(raster)
    return densities and struct.pack(">IIB", *densities, 0)


FORMAT = Format(
    "PNG",
    (".png",),
    _SIGNATURE,
    read,
    write,
    partial(_photo.objection, dtypes=("uint8", "uint16"), longest=1_000_000),  # libpng's limit
)
