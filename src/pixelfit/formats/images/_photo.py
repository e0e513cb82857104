"""What the formats for single pictures have in common."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from .. import alpha, units
from ..orientation import turned_upright
from ..raster import Raster
from . import _exif, _xmp


def upright(raster: Raster) -> Raster:
    """The photograph as EXIF turns it."""
    if not raster.metadata.get("exif"):
        return raster
    orientation = _exif.parse(raster.metadata["exif"]).get(_exif.ORIENTATION)
    return turned_upright(with_resolution(raster), orientation)


def with_resolution(raster: Raster) -> Raster:
    """The photograph with EXIF's resolution, if it has none of its own."""
    exif = _exif.parse(raster.metadata["exif"])
    densities = [exif.get(code) for code in (_exif.X_RESOLUTION, _exif.Y_RESOLUTION)]
    unit = _exif.RESOLUTION_UNITS.get(exif.get(_exif.RESOLUTION_UNIT, 2))
    if raster.unit is None and unit and all(hasattr(value, "denominator") for value in densities):
        return replace(raster, spacing=units.spacing_of(*np.array(densities, float)), unit=unit)
    return raster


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


def plane(raster: Raster, stretched: bool = True) -> np.ndarray:
    """Contiguous (Y, X) or (Y, X, C) pixels: straight alpha, black at 0 and white at the top."""
    pixels = np.ma.getdata(alpha.straightened(raster).arranged("YXC"))
    pixels = np.ascontiguousarray(pixels, raster.dtype.newbyteorder("="))
    if stretched:
        pixels = rescaled(pixels, white(raster), np.iinfo(pixels.dtype).max)
    if raster.metadata.get("inverted") and pixels.shape[-1] == 1:
        pixels = ~pixels
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def white(raster: Raster) -> int:
    """The top of the dtype, or the lower value that a file of this dtype calls white."""
    top, stated = int(np.iinfo(raster.dtype).max), raster.metadata.get("white", 0)
    return stated if top >> 8 < stated <= top and not raster.metadata.get("derived") else top


def rescaled(pixels: np.ndarray, white: int, new_white: int) -> np.ndarray:
    """Unsigned samples of another depth in the same dtype, such as 10 bits as 16."""
    if white == new_white:
        return pixels
    levels = np.rint(np.arange(white + 1) * (new_white / white)).astype(pixels.dtype)
    return levels.take(pixels, mode="clip")


def proportions(raster: Raster) -> tuple[int, int] | None:
    """Pixels along X and Y in a square, if they are not square themselves."""
    spacing = raster.spacing
    if not {*"XY"} <= spacing.keys() or spacing["X"] == spacing["Y"]:
        return None
    ratio = Fraction(spacing["Y"] / spacing["X"]).limit_denominator(10_000)
    return ratio.as_integer_ratio() if 0 < ratio < 10_000 else None


def depth(raster: Raster) -> int:
    """The bits for AVIF and HEIC, which go up to 12."""
    return 8 if raster.dtype.itemsize == 1 else 10 if raster.metadata.get("bits") == 10 else 12


def expanded(image: Any) -> np.ndarray:
    """A Pillow image's pixels without a palette: grey if all its colours are, else RGB."""
    if image.mode not in ("1", "P") and "transparency" not in image.info:
        return np.array(image)
    rgba = np.array(image.convert("RGBA"))
    channels = [0, 1, 2] if np.ptp(rgba[..., :3], axis=-1).any() else [0]
    return rgba[..., channels + [3] * bool(rgba[..., 3].min() < 255)]


def refuse_animation(frames: int) -> None:
    if frames > 1:
        raise ValueError(f"it is an animation of {frames} frames; convert it to video")


def embedded(raster: Raster) -> dict[str, Any]:
    """The profile, EXIF and XMP, under the names that Pillow saves them by."""
    exif = raster.metadata.get("exif") and _exif.updated_exif(raster)
    blocks = {
        "icc_profile": raster.metadata.get("icc"),
        "exif": exif,
        "xmp": _xmp.updated(raster),
    }
    return {name: block for name, block in blocks.items() if block}


def blocks_of(info: dict[Any, Any]) -> dict[str, Any]:
    """The profile, EXIF and XMP that Pillow found."""
    return {"icc": info.get("icc_profile"), "exif": info.get("exif"), "xmp": info.get("xmp")}
