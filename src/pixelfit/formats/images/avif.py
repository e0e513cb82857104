"""AVIF of 8, 10 and 12 bits, written without loss. More than 8 bits come as the whole of 16."""

import struct
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from ..raster import Raster
from ..registry import Format, check_claim
from . import _boxes, _photo
from ._attached import Attached

_LOSSLESS = 100
_SPEED = 9  # slower ones take up to 15 times as long, to save a sixth
_UNSPECIFIED = (2, 2)
_LIGHT = (b"clli", b"mdcv", b"amve")  # the levels of HDR content, its display and its room


def read(path: Path) -> Raster:
    from imagecodecs import avif_decode
    from PIL.AvifImagePlugin import AvifImageFile

    data = path.read_bytes()
    described = _boxes.meta(data)
    own = _boxes.properties(described)
    with AvifImageFile(BytesIO(data)) as image:  # Pillow has the headers, but only 8 bits
        _photo.refuse_animation(image.n_frames)
        check_claim((*image.size[::-1], 3), np.uint16)
        metadata = _photo.blocks_of(image.info)
    pixels, bits = avif_decode(data), 8
    if pixels.dtype != np.uint8:
        coding = dict(own).get(b"av1C") or described[b"iprp"].partition(b"av1C")[2]  # or a tile's
        bits = 12 if coding[2] & 0x20 else 10
        pixels = _photo.rescaled(pixels, 2**bits - 1, 2**16 - 1)
    if window := dict(own).get(b"clap"):
        pixels = _cropped(pixels, window)
    codes = [struct.unpack_from(">HH", body, 4) for _, body in own if body.startswith(b"nclx")]
    metadata |= {
        "bits": bits,
        "cicp": next((pair for pair in codes if not {*pair} & {0, 2}), None),
        "avif": [_boxes.box(kind, body) for kind, body in own if kind in _LIGHT],
        "attached": [Attached("HDR gain map")] * (b"tmap" in described[b"iinf"]),
        "lossy": True,
    }
    return _photo.upright(Raster.picture(pixels, metadata=metadata))


def _cropped(pixels: np.ndarray, window: bytes) -> np.ndarray:
    """The clean aperture: a width, a height, and its centre's offset, each as a fraction."""
    fractions = np.frombuffer(window, ">i4").reshape(2, 2, 2)
    size, offset = (fractions[..., 0] / fractions[..., 1])[:, ::-1]
    first = np.maximum(offset + (pixels.shape[:2] - size) / 2, 0)
    return pixels[tuple(slice(int(at), int(at + n)) for at, n in zip(first, size, strict=True))]


def write(path: Path, raster: Raster) -> None:
    from imagecodecs import avif_encode

    pixels, bits = _photo.plane(raster), _photo.depth(raster)
    metadata = {} if raster.metadata.get("derived") else raster.metadata
    primaries, transfer = metadata.get("cicp") or _UNSPECIFIED
    data = avif_encode(
        _photo.rescaled(pixels, np.iinfo(pixels.dtype).max, 2**bits - 1),
        _LOSSLESS,
        speed=_SPEED,
        bitspersample=bits,
        primaries=primaries,
        transfer=transfer,
        numthreads=4,  # a fixed number gives the same bits everywhere
    )
    path.write_bytes(
        _boxes.with_blocks(bytes(data), metadata.get("avif", ()), **_photo.embedded(raster))
    )


FORMAT = Format(
    "AVIF",
    (".avif",),
    rb"....ftyp(?:....){0,12}?avi[fs]",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8", "uint16"), longest=16384),  # what libavif reads
)
