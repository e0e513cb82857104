"""What a TIFF's samples mean: grey, colour, a palette, alpha or bands of data."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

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
_WINDOW, _FEW = 1024, 16  # the side that is looked at, and the colours that cannot shade


def read(raster: Raster, page: "TiffPage") -> Raster:
    meaning = _RGB if page.photometric == _YCBCR and page.compression in _JPEG else page.photometric
    if meaning not in _COLOURS:
        name = getattr(meaning, "name", meaning)
        raise ValueError(f"its colours are {name}; convert it to grey, RGB or CMYK")
    declared = raster.transform or raster.metadata.get("placed") or raster.storage or raster.classes
    is_map = bool(declared) or raster.nodata is not None
    if meaning == _PALETTE and "imagej" not in raster.metadata:  # ImageJ keeps its own
        return _with_palette(raster, page.colormap, is_map)
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        if is_map:
            raster = replace(raster, classes=raster.sizes["C"] == 1 and not raster.storage)
        else:
            gain = np.uint8(255 // (2**page.bitspersample - 1))
            raster = replace(raster, pixels=raster.pixels * gain)
    return replace(
        raster,
        colour=_COLOURS[meaning],
        alpha=_ALPHAS.get(page.extrasamples[-1]) if page.extrasamples else None,
        metadata={**raster.metadata, "inverted": meaning == _WHITE_IS_ZERO},
    )


def _with_palette(raster: Raster, colormap: np.ndarray | None, is_map: bool) -> Raster:
    """Classes with their table; RGB if it is a picture; or measurements that the table tints."""
    if colormap is None:
        raise ValueError("its pixels are indices into a palette that it does not hold")
    if "ome" in raster.metadata and "C" in raster.axes:
        return raster
    if "C" in raster.axes:
        raise ValueError("it has both a palette and extra channels; convert it to RGB")
    palette = colormap.T.astype(np.uint16) * np.uint16(1 if colormap.max() > 255 else 257)
    measured = raster.storage is not None or "ome" in raster.metadata
    raster = replace(raster, palette=palette, classes=raster.classes or not measured)
    return raster if is_map or measured or not _is_picture(raster, palette) else raster.as_picture()


def _is_picture(raster: Raster, palette: np.ndarray) -> bool:
    """Classes form regions of unrelated colours. A picture is dithered, shaded, or ink on paper."""
    stack = raster.arranged("TZYX")
    middle = [slice(max(n - _WINDOW, 0) // 2, (n + _WINDOW) // 2) for n in stack.shape[2:]]
    codes = np.asarray(stack[(0, stack.shape[1] // 2, *middle)])
    used = palette[np.unique(codes)] >> 8
    if len(used) <= 2:
        return bool(np.all(used == used[:, :1]))
    colours = palette[codes].astype(float) / 256
    borders = codes[:, 1:] != codes[:, :-1]
    steps = np.square(np.diff(colours, axis=1)[borders]).sum(axis=-1)
    unrelated = 2 * used.var(axis=0).sum()  # the mean square between any two of the colours
    shaded = len(used) > _FEW and borders.any() and np.median(steps) < unrelated / 3
    return bool(shaded or np.count_nonzero(borders) > borders.size / 2)


def options(raster: Raster, axes: str) -> dict[str, Any]:
    inverted = raster.metadata.get("inverted") and not raster.metadata.get("derived")
    grey = _WHITE_IS_ZERO if inverted else _BLACK_IS_ZERO
    meaning, colours = {"rgb": (_RGB, 3), "cmyk": (_CMYK, 4), None: (grey, 1)}[raster.colour]
    if raster.palette is not None and "C" not in raster.axes and raster.dtype in ("u1", "u2"):
        colormap = np.zeros((3, 2 ** (8 * raster.dtype.itemsize)), np.uint16)
        colormap[:, : len(raster.palette)] = raster.palette.T[:, : colormap.shape[1]]
        return {"photometric": _PALETTE, "colormap": colormap}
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
