"""HEIC of 8, 10 and 12 bits. More than 8 bits come as the whole of 16."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..raster import Raster
from ..registry import Format, check_claim
from . import _exif, _photo
from ._attached import Attached

_QUALITY = 98
_PRESET = "ultrafast"  # the default takes six times as long, to save a fifth
_CODES = ("color_primaries", "transfer_characteristics")
_LIGHT = ("content_light_level", "mastering_display_colour_volume", "ambient_viewing_environment")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read(path: Path) -> Raster:
    from pillow_heif import open_heif

    file = open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_claim((*file.size[::-1], 3), np.uint16)
    info, pixels = file.info, np.array(file[file.primary_index])
    if info["bit_depth"] > 8:
        pixels = _photo.rescaled(pixels, 2 ** info["bit_depth"] - 1, 2**16 - 1)
    names = ["HDR gain map" if "gainmap" in kind else "mattes" for kind in info.get("aux", ())]
    names += ["depth map"] * bool(info["depth_images"]) + ["other pictures"] * (len(file) > 1)
    codes = tuple(int(info.get("nclx_profile", {}).get(name, 2)) for name in _CODES)
    metadata = _photo.blocks_of(info) | {
        "bits": info["bit_depth"],
        "cicp": None if {*codes} & {0, 2} else codes,
        "light": {name: info[name] for name in _LIGHT if name in info},
        "attached": list(map(Attached, names)),
        # libheif has turned the picture as its container says, which EXIF only repeats.
        "orientation": _exif.parse(info["exif"]).get(_exif.ORIENTATION),
        "lossy": True,
    }
    raster = _photo.with_resolution(Raster.picture(pixels, metadata=metadata))
    return replace(raster, alpha="premultiplied") if file.premultiplied_alpha else raster


def write(path: Path, raster: Raster) -> None:
    from pillow_heif import encode

    pixels, bits, options = _photo.plane(raster), _photo.depth(raster), _photo.embedded(raster)
    if bits > 8:
        pixels = _photo.rescaled(pixels, 2**16 - 1, 2**bits - 1) << (16 - bits)
    if not raster.metadata.get("derived"):
        options |= raster.metadata.get("light", {})
        options |= zip(_CODES, raster.metadata.get("cicp") or (), strict=False)
    mode, size = _MODES[raster.sizes["C"]] + ";16" * (bits > 8), pixels.shape[1::-1]
    options |= {"quality": _QUALITY, "chroma": 444, "enc_params": {"preset": _PRESET}}
    encode(mode, size, pixels.tobytes(), path, bit_depth=bits, **options)


FORMAT = Format(
    "HEIC",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(?:....){0,12}?he[iv][cxms]",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8", "uint16"), longest=16384),
    needs=("pillow_heif", "heic"),
)
