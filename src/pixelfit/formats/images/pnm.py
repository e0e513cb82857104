"""PBM, PGM and PPM, plain or raw, up to 16 bits. Pillow would cut colour to 8, and rescale grey."""

import logging
import math
import re
from functools import partial
from pathlib import Path

import numpy as np

from ..raster import Raster
from ..registry import Format, check_claim
from . import _photo

_COMMENT = rb"#([^\r\n]*+)"
_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d+)"
_log = logging.getLogger("pixelfit")


def read(path: Path) -> Raster:
    data = path.read_bytes()
    kind = int(data[1:2])
    bilevel, channels = kind in (1, 4), 3 if kind in (3, 6) else 1
    if not (header := re.match(rb"P\d" + _NUMBER * (2 if bilevel else 3) + rb"(?:#.*)?\s", data)):
        raise ValueError("its header is truncated or damaged")
    width, height, white = (*map(int, header.groups()), 255)[:3]
    if not 0 < white < 2**16:
        raise ValueError(f"its largest value must be from 1 to 65535, not {white}")
    dtype, body = np.dtype(np.uint8 if white < 256 else np.uint16), data[header.end() :]
    shape = (height, -(-width // 8) if kind == 4 else width, channels)
    if kind > 3:
        check_claim(shape, dtype, len(body))
        samples = np.frombuffer(body, dtype.newbyteorder(">"), math.prod(shape))
        if re.match(rb"\s*P\d\s", body[samples.nbytes :]):
            raise ValueError("it holds several pictures; split it, as with pnmsplit")
    else:
        text = re.sub(_COMMENT, b"", body)
        samples = np.array(re.findall(rb"[01]", text) if bilevel else text.split(), dtype)
        check_claim(shape, np.uint8, samples.size)
    pixels = samples[: math.prod(shape)].reshape(shape).astype(dtype)
    if kind == 4:
        pixels = np.unpackbits(pixels, axis=1, count=width)
    metadata = {"white": white, "remarks": re.findall(_COMMENT, header[0])}
    return Raster.picture(255 * (1 - pixels) if bilevel else pixels, metadata=metadata)


def write(path: Path, raster: Raster) -> None:
    pixels, metadata = _photo.plane(raster, stretched=False), raster.metadata
    white = _photo.white(raster)
    remarks = b"".join(b"#%b\n" % remark for remark in metadata.get("remarks", ()))
    size = remarks + b"%d %d\n" % pixels.shape[1::-1]
    if path.suffix.lower() == ".pbm":
        if pixels.ndim > 2:
            raise ValueError(f"{path.name} cannot hold colour; a .ppm file can")
        if not np.isin(pixels, (0, white)).all():
            _log.warning("%s is rounded to black and white; .pgm keeps the greys", path.name)
        path.write_bytes(b"P4\n" + size + np.packbits(pixels <= white // 2, axis=1).tobytes())
        return
    samples = np.minimum(pixels, white).astype(pixels.dtype.newbyteorder(">"))
    kind = b"P5\n" if pixels.ndim == 2 else b"P6\n"
    path.write_bytes(kind + size + b"%d\n" % white + samples.tobytes())


FORMAT = Format(
    "PNM",
    (".pnm", ".pbm", ".pgm", ".ppm"),
    rb"P[1-6][\s#]",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8", "uint16"), longest=2**31 - 1, has_alpha=False),
)
