"""GDAL's notes inside a TIFF: each band's packing, unit and name, and whatever else was said."""

from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ...raster import Raster

_CLASSES = ("LAYER_TYPE", "thematic")
_ALL_BANDS_EMPTY = "NODATA_VALUES"


def parse(text: bytes | None, overrides: Iterable[Element] = ()) -> Element:
    notes = ElementTree.fromstring(text or b"<GDALMetadata/>")
    items = {tuple(map(i.get, ("name", "sample", "domain"))): i for i in (*notes, *overrides)}
    notes[:] = list(items.values())
    return notes


def serialised(notes: Element) -> bytes:
    return ElementTree.tostring(notes, "unicode").encode() if len(notes) else b""


def packing(notes: Element, bands: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Each band's scale and offset, if any has one."""
    scales, offsets = _by_band(notes, "scale"), _by_band(notes, "offset")
    if not scales and not offsets:
        return None
    return (
        np.array([float(scales.get(band, 1)) or 1 for band in range(bands)]),
        np.array([float(offsets.get(band, 0)) for band in range(bands)]),
    )


def unit(notes: Element) -> str | None:
    units = {*_by_band(notes, "unittype").values()}
    return units.pop() if len(units) == 1 else None


def declare_classes(notes: Element) -> bool:
    return any((item.get("name"), item.text) == _CLASSES for item in notes)


def empty_colour(notes: Element) -> list[float]:
    """A value for each band: together they mark a gap."""
    text = notes.findtext(f"Item[@name='{_ALL_BANDS_EMPTY}']") or ""
    return [float(word) for word in text.split()]


def _by_band(notes: Element, role: str) -> dict[int, str]:
    items = notes.findall(f"Item[@role='{role}']")
    return {int(item.get("sample", 0)): item.text for item in items if item.text}


def updated(text: bytes | None, raster: Raster) -> bytes:
    """The notes for an image whose pixels are already as they will be stored."""
    notes, bands = parse(text), raster.sizes["C"]
    notes[:] = [item for item in notes if not _is_stale(item, raster)]
    roles: dict[str, Any] = {}
    if storage := raster.storage:
        roles |= {"offset": storage.intercept, "scale": storage.slope}
    if raster.value_unit and not _by_band(notes, "unittype") and (text or raster.transform):
        roles["unittype"] = raster.value_unit
    for role, values in roles.items():
        for band, value in enumerate(np.broadcast_to(values, bands).tolist()):
            item = SubElement(notes, "Item", name=role.upper(), sample=str(band), role=role)
            item.text = str(value)
    if raster.classes:
        SubElement(notes, "Item", name=_CLASSES[0], sample="0").text = _CLASSES[1]
    return serialised(notes)


def _is_stale(item: Element, raster: Raster) -> bool:
    name = item.get("name", "")
    return (
        item.get("role") in ("scale", "offset")
        or name.startswith("STATISTICS_")
        or name == _ALL_BANDS_EMPTY
        or (name == _CLASSES[0] and (raster.classes or item.text == _CLASSES[1]))
        or bool(raster.metadata.get("derived") and "sample" in item.attrib)
    )
