"""What a TIFF's samples mean: grey, colour, a palette, alpha or bands of data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ....runtime.nodata import blockwise
from ...raster import Raster

if TYPE_CHECKING:
    from tifffile import TiffPage

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_COLOURS: dict[int, Literal["rgb", "cmyk"] | None] = {
    _WHITE_IS_ZERO: None,
    _BLACK_IS_ZERO: None,
    _RGB: "rgb",
    _PALETTE: None,
    _CMYK: "cmyk",
}
_ALPHAS: dict[int, Literal["premultiplied", "straight"]] = {1: "premultiplied", 2: "straight"}
_JPEG = (6, 7, 33007, 34892)  # these decode YCbCr to RGB


def read(raster: Raster, page: "TiffPage") -> Raster:
    meaning = _RGB if page.photometric == _YCBCR and page.compression in _JPEG else page.photometric
    if meaning not in _COLOURS:
        name = getattr(meaning, "name", meaning)
        raise ValueError(f"its colours are {name}; convert it to grey, RGB or CMYK")
    if meaning == _PALETTE and "imagej" not in raster.metadata:  # ImageJ's only tints a display
        if page.colormap is None:
            raise ValueError("its pixels are indices into a palette that it does not hold")
        return _expanded(raster, page.colormap)
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        gain = np.uint8(255 // (2**page.bitspersample - 1))
        raster = replace(raster, pixels=raster.pixels * gain)
    return replace(
        raster,
        colour=_COLOURS[meaning],
        alpha=_ALPHAS.get(page.extrasamples[-1]) if page.extrasamples else None,
        metadata={**raster.metadata, "inverted": meaning == _WHITE_IS_ZERO},
    )


def _expanded(raster: Raster, colormap: np.ndarray) -> Raster:
    """RGB for a palette's indices, and transparency for its nodata."""
    if "C" in raster.axes:
        raise ValueError("it has both a palette and extra channels; convert it to RGB")
    tables = (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)
    if raster.nodata is not None:
        opacity = np.where(np.arange(tables.shape[1]) == raster.nodata, 0, 255)
        tables = np.vstack([tables, opacity.astype(np.uint8)])
    indices = blockwise(np.ma.getdata, raster.pixels)
    return replace(
        raster,
        pixels=np.stack([blockwise(table.take, indices) for table in tables], axis=-1),
        axes=raster.axes + "C",
        colour="rgb",
        alpha=None if raster.nodata is None else "straight",
        nodata=None,
    )


def options(raster: Raster, axes: str) -> dict[str, Any]:
    inverted = raster.metadata.get("inverted") and not raster.metadata.get("derived")
    grey = _WHITE_IS_ZERO if inverted else _BLACK_IS_ZERO
    meaning, colours = {"rgb": (_RGB, 3), "cmyk": (_CMYK, 4), None: (grey, 1)}[raster.colour]
    if "S" not in axes:
        return {"photometric": meaning}
    extras = [0] * (raster.sizes["C"] - colours)
    if raster.alpha:
        extras[-1] = next(code for code, name in _ALPHAS.items() if name == raster.alpha)
    return {
        "photometric": meaning,
        "planarconfig": "contig" if axes.endswith("S") else "separate",
        "extrasamples": extras or None,
    }
