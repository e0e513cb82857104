"""Still GIF: 256 colours, one of which may be transparent."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from ..raster import Raster
from ..registry import Format, check_claim
from . import _photo

_log = logging.getLogger("pixelfit")


def read(path: Path) -> Raster:
    from PIL.GifImagePlugin import GifImageFile

    with GifImageFile(path) as image:
        check_claim(image.size[::-1], np.uint32)
        pixels, comment = _photo.expanded(image), image.info.get("comment")
        _photo.refuse_animation(image.n_frames)
    return Raster.picture(pixels, metadata={"comment": comment})


def write(path: Path, raster: Raster) -> None:
    from PIL import Image

    rgba = np.array(Image.fromarray(_photo.plane(raster)).convert("RGBA"))
    shown, rgb = rgba[..., 3] >= 128, rgba[..., :3]
    room = 256 - (not shown.all())
    colours, indices = np.unique(rgba.view("<u4")[shown, 0] & 0xFFFFFF, return_inverse=True)
    palette = colours.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
    if len(colours) > room:
        reduced = Image.fromarray(rgb[shown][None]).quantize(room)
        indices, palette = np.array(reduced)[0], bytes(reduced.getpalette() or ())
    if len(colours) > room or not np.isin(rgba[..., 3], (0, 255)).all():
        _log.warning(
            "%s is rounded to 256 colours, each opaque or clear; .png keeps all", path.name
        )
    plane = np.full(shown.shape, 255, np.uint8)
    plane[shown] = indices
    image = Image.fromarray(plane)
    image.putpalette(palette.ljust(768, b"\0"))
    options = {"comment": raster.metadata.get("comment") or b""}
    image.save(path, "GIF", **options, **({} if shown.all() else {"transparency": 255}))


FORMAT = Format(
    "GIF",
    (".gif",),
    rb"GIF8[79]a",
    read,
    write,
    partial(_photo.objection, dtypes=("uint8",), longest=65535),
)
