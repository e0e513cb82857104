"""Units, as headers spell them."""

import re

from .raster import Raster

_METRES = {"Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "inch": 0.0254, "m": 1.0}
_SPELLINGS = {
    "µm": ("um", "\u03bcm", "micron", "microns", "micrometer"),
    "Å": ("\u212b", "angstrom", "Angstrom"),
    "inch": ("in", "inches"),
    "m": ("meter", "metre", "meters", "metres"),
    "pixel": ("pixels", "px"),
}
_PER_PIXEL = re.compile(
    r"(/|\bper[ _])\s*\(?(grid[ _]?)?(pix(el)?|px|cell|voxel|spaxel)\b"
    r"|\b(pix(el)?|px|cell|voxel|spaxel)\s*(\*\*|\^)?\(?-1"
    r"|^([mnuµ]|micro|milli|nano)?(jy|jansky|maggy|maggies|mgy)$",  # flux with no area named
    re.IGNORECASE,
)


def is_per_pixel(value_unit: object) -> bool:
    """Whether values in this unit, such as Jy/pixel, add up to a total that must not change."""
    return isinstance(value_unit, str) and bool(_PER_PIXEL.search(value_unit.strip()))


def standard(unit: str | None) -> str | None:
    return next((name for name, others in _SPELLINGS.items() if unit in others), unit or None)


def factor(unit: str | None, to: str | None) -> float | None:
    """What turns a length in `unit` into one in `to`; None unless both are lengths."""
    unit, to = standard(unit), standard(to)
    return _METRES[unit] / _METRES[to] if unit in _METRES and to in _METRES else None


def density(raster: Raster, per: str) -> tuple[float, float] | None:
    """Pixels per unit along X and Y, if the image has a physical size."""
    gain = factor(raster.unit, per)
    if gain is None or not {*"XY"} <= raster.spacing.keys():
        return None
    return 1 / (raster.spacing["X"] * gain), 1 / (raster.spacing["Y"] * gain)


def spacing_of(x_density: float, y_density: float) -> dict[str, float]:
    """The spacing for pixels per unit; nothing if a header's figures make no sense."""
    sane = all(0 < value < float("inf") for value in (x_density, y_density))
    return {"Y": 1 / y_density, "X": 1 / x_density} if sane else {}
