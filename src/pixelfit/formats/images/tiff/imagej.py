"""ImageJ's dialect: axes and calibration in the description, and display settings."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ... import units
from ...raster import Move, Raster, Storage
from ...values import with_packing

if TYPE_CHECKING:
    from tifffile import TiffPage

_STRUCTURE = ("images", "channels", "slices", "frames", "hyperstack", "axes")
_CALIBRATION = ("unit", "yunit", "zunit", "spacing")
_BINARY = ("Info", "Labels", "Ranges", "LUTs", "Plot", "ROI", "Overlays", "Properties")
_ABOUT_VALUES = ("min", "max", "Ranges", "LUTs", "colormap", "cf", "c0", "c1", "c2", "c3", "c4")
_STRAIGHT_LINE = 0  # the calibration function `c0 + c1 * stored`


def read(raster: Raster, header: dict[str, Any], page: "TiffPage") -> Raster:
    unit = _unescaped(header.get("unit")) or raster.unit
    spacing = dict(raster.spacing)
    if "Z" in raster.axes or "spacing" in header:
        spacing["Z"] = abs(float(header.get("spacing", 1))) or 1.0  # ImageJ leaves out a 1
    for axis in spacing:
        spacing[axis] *= units.factor(_unescaped(header.get(f"{axis.lower()}unit")), unit) or 1
    kept = {key: value for key, value in header.items() if key not in _STRUCTURE + _CALIBRATION}
    if page.colormap is not None:
        kept["colormap"] = page.colormap
    if header.get("cf") == _STRAIGHT_LINE and header.get("c1") and raster.dtype.kind != "f":
        storage = Storage(raster.dtype, kept.pop("c1"), kept.pop("c0", 0))
        raster = with_packing(raster, storage)
        del kept["cf"]
    return replace(raster, spacing=spacing, unit=unit, metadata={**raster.metadata, "imagej": kept})


def follow(header: dict[str, Any], moves: Mapping[str, Move]) -> dict[str, Any]:
    """Move the origin; drop what was drawn on the old pixels."""
    stale = ("ROI", "Overlays", *(() if moves["Z"] == moves["T"] == Move() else ("Labels",)))
    moved = {key: value for key, value in header.items() if key not in stale}
    for axis, move in moves.items():
        if (key := f"{axis.lower()}origin") in header:
            moved[key] = (header[key] - move.edge) / move.step
    for key, power in (("finterval", 1), ("fps", -1)):
        if key in header:
            moved[key] = header[key] * moves["T"].step ** power
    return moved


def can_hold(raster: Raster) -> bool:
    if raster.alpha or raster.colour or raster.transform:
        plain = not raster.alpha and not raster.transform and raster.sizes["C"] == 3
        return plain and raster.dtype.name == "uint8"
    return raster.dtype.name in ("uint8", "uint16", "int16", "float32")


def options(raster: Raster, axes: str) -> dict[str, Any]:
    header = dict(raster.metadata.get("imagej", {}), axes=axes)
    if raster.metadata.get("derived"):
        header = {key: value for key, value in header.items() if key not in _ABOUT_VALUES}
    if storage := raster.storage:
        header |= {"cf": _STRAIGHT_LINE, "c0": storage.intercept, "c1": storage.slope}
    chosen: dict[str, Any] = {"imagej": True, "description": None}
    if "colormap" in header:
        chosen["colormap"] = header.pop("colormap")
    spacing = {"X": 1.0, "Y": 1.0, **raster.spacing}
    if raster.unit or set(spacing.values()) != {1}:
        header["unit"] = raster.unit or "pixel"
        chosen |= {"resolution": (1 / spacing["X"], 1 / spacing["Y"]), "resolutionunit": 1}
    if "Z" in spacing:
        header["spacing"] = spacing["Z"]
    escaped = {k: _escaped(v) for k, v in header.items() if isinstance(v, str) and k not in _BINARY}
    return chosen | {"metadata": header | escaped}


def _unescaped(unit: object) -> str | None:
    text = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), str(unit or ""))
    return units.standard(text)


def _escaped(text: str) -> str:
    """The description is ASCII, with one entry a line."""
    return "".join(c if " " <= c <= "~" and c != "=" else f"\\u{ord(c):04X}" for c in text)
