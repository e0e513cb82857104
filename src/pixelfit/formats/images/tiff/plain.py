"""TIFF with no dialect, where tifffile describes a stack in a line of JSON."""

from dataclasses import replace
from typing import Any

from ... import units
from ...raster import Raster

_UNNAMED = ("Q", "I")


def read(raster: Raster, description: dict[str, Any]) -> Raster:
    notes = {k: v for k, v in description.items() if k not in ("shape", "axes", "truncated")}
    raster = replace(raster, metadata={**raster.metadata, "tiff_notes": notes})
    depth, unit = notes.get("spacing"), units.standard(str(notes.get("unit") or ""))
    if not isinstance(depth, int | float) or not depth > 0:
        return raster
    spacing = {**raster.spacing, "Z": depth * (units.factor(unit, raster.unit) or 1)}
    return replace(raster, spacing=spacing, unit=raster.unit or unit)


def options(raster: Raster, axes: str) -> dict[str, Any]:
    notes = dict(raster.metadata.get("tiff_notes", {}))
    if "Z" in raster.spacing and "Z" in axes:
        notes |= {"spacing": raster.spacing["Z"], "unit": raster.unit}
    if not notes and axes in ("YX", "YXS", "SYX"):
        return {"metadata": None}
    # Pages are taken for depth, but a file that never said so does not say so now.
    letters = raster.metadata.get("tiff", {}).get("letters", {})
    names = "".join(letters[axis] if letters.get(axis) in _UNNAMED else axis for axis in axes)
    return {"metadata": notes | {"axes": names}}
