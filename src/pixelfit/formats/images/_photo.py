"""What PNG, JPEG and WebP have in common."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import alpha, units
from ..orientation import turned_upright
from ..raster import Raster
from . import _exif


def upright(raster: Raster) -> Raster:
    """The photograph as EXIF turns it, with EXIF's resolution if it has none of its own."""
    if not raster.metadata.get("exif"):
        return raster
    exif = _exif.parse(raster.metadata["exif"])
    densities = [exif.get(code) for code in (_exif.X_RESOLUTION, _exif.Y_RESOLUTION)]
    unit = _exif.RESOLUTION_UNITS.get(exif.get(_exif.RESOLUTION_UNIT, 2))
    if raster.unit is None and unit and all(hasattr(value, "denominator") for value in densities):
        raster = replace(raster, spacing=units.spacing_of(*np.array(densities, float)), unit=unit)
    return turned_upright(raster, exif.get(_exif.ORIENTATION))


def objection(
    raster: Raster,
    dtypes: tuple[str, ...],
    longest: int,
    has_alpha: bool = True,
    has_cmyk: bool = False,
) -> str | None:
    sizes = raster.sizes
    colours = sizes["C"] - bool(raster.alpha)
    if sizes["T"] * sizes["Z"] > 1:
        return f"a stack of {sizes['T'] * sizes['Z']} planes"
    if raster.dtype.name not in dtypes:
        return f"{raster.dtype.name} values"
    if raster.colour == "cmyk" and not has_cmyk:
        return "CMYK"
    if raster.alpha and not has_alpha:
        return "transparency"
    if colours not in ((4,) if raster.colour == "cmyk" else (1, 3)):
        return f"{colours} channels of data"
    if max(sizes["Y"], sizes["X"]) > longest:
        return f"a side of more than {longest} pixels"
    return None


def plane(raster: Raster) -> np.ndarray:
    """Contiguous (Y, X) or (Y, X, C) pixels, with straight alpha and with black at 0."""
    pixels = np.ma.getdata(alpha.straightened(raster).arranged("YXC"))
    pixels = np.ascontiguousarray(pixels, raster.dtype.newbyteorder("="))
    if raster.metadata.get("inverted") and pixels.shape[-1] == 1:
        pixels = ~pixels
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def embedded(raster: Raster) -> dict[str, Any]:
    """The profile, EXIF and XMP, under the names that Pillow saves them by."""
    exif = raster.metadata.get("exif") and _exif.updated_exif(raster)
    blocks = {
        "icc_profile": raster.metadata.get("icc"),
        "exif": exif,
        "xmp": _exif.updated_xmp(raster),
    }
    return {name: block for name, block in blocks.items() if block}


def blocks_of(info: dict[Any, Any]) -> dict[str, Any]:
    """The profile, EXIF and XMP that Pillow found."""
    return {"icc": info.get("icc_profile"), "exif": info.get("exif"), "xmp": info.get("xmp")}
