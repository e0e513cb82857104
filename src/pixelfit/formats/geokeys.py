"""GeoTIFF's keys, which name the coordinate system. A `header` maps tags to their values."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.extras import require
from . import crs
from .epsg import is_geographic
from .raster import Raster

KEYS, DOUBLES, TEXT = 34735, 34736, 34737
_ASCII, _SHORT, _DOUBLE = 2, 3, 12
TYPES = {KEYS: _SHORT, DOUBLES: _DOUBLE, TEXT: _ASCII}
_MODEL, _RASTER_TYPE, _GEOGRAPHIC, _PROJECTED, _CITATION = 1024, 1025, 2048, 3072, 3073
_LINEAR_UNIT, _VERTICAL, _VERTICAL_DATUM, _VERTICAL_UNIT = 3076, 4096, 4098, 4099
_USER_DEFINED = 32767
_SPELT_OUT = "ESRI PE String = "  # by which GDAL and ArcGIS keep a system that has no code


def _entries(header: Mapping[int, Any]) -> list[list[int]]:
    return np.reshape(header.get(KEYS, ()), (-1, 4)).tolist()


def _keys(header: Mapping[int, Any]) -> dict[int, int]:
    """The keys that hold their value in place."""
    return {key: value for key, location, _, value in _entries(header)[1:] if location == 0}


def system(header: Mapping[int, Any]) -> dict[str, Any]:
    """The `crs`, `wkt` and `unit` of a Raster."""
    keys = _keys(header)
    _, found, rest = header.get(TEXT, b"").decode(errors="replace").partition(_SPELT_OUT)
    if found and keys.get(_MODEL) == _USER_DEFINED:
        wkt = rest.partition("|")[0]
        return crs.described(wkt) | {"unit": "degree" if crs.is_angular(wkt) else None}
    geographic = keys.get(_MODEL) == 2 or (_MODEL not in keys and _PROJECTED not in keys)
    code = keys.get(_GEOGRAPHIC if geographic else _PROJECTED, 0)
    unit = {9001: "m", 9002: "ft"}.get(keys.get(_LINEAR_UNIT, 0))
    return {
        "crs": f"EPSG:{code}" if 0 < code < _USER_DEFINED else None,
        "wkt": None,
        "unit": "degree" if geographic and (code or _MODEL in keys) else unit,
    }


def corner(header: Mapping[int, Any]) -> float:
    """The raster coordinate of the outer corner: PixelIsPoint puts 0 at the first centre."""
    return -0.5 if _keys(header).get(_RASTER_TYPE) == 2 else 0.0


def has_heights(header: Mapping[int, Any]) -> bool:
    """Whether there is a vertical system. Like GDAL, trust it only from GeoTIFF 1.1 on."""
    vertical = _keys(header).keys() & {_VERTICAL, _VERTICAL_DATUM, _VERTICAL_UNIT}
    return bool(vertical) and header[KEYS][2] >= 1


def with_system(header: Mapping[int, Any], text: str) -> dict[int, Any]:
    """The header with another system, given as a code or as WKT."""
    changed = {code: value for code, value in header.items() if code not in TYPES}
    horizontal, vertical = crs.codes_in(text)
    entries = [(_RASTER_TYPE, 0, 1, 2 if corner(header) else 1)]
    if horizontal:
        angular = crs.is_angular(text) or is_geographic(f"EPSG:{horizontal}")
        model, key = (2, _GEOGRAPHIC) if angular else (1, _PROJECTED)
        entries += [(_MODEL, 0, 1, model), (key, 0, 1, horizontal)]
        entries += [(_VERTICAL, 0, 1, vertical)] if vertical else []
    else:
        changed[TEXT] = f"{_SPELT_OUT}{text.strip()}|".encode()
        entries += [(_MODEL, 0, 1, _USER_DEFINED), (_CITATION, TEXT, len(changed[TEXT]), 0)]
    first = (1, 1, int(bool(vertical)), len(entries))
    return changed | {KEYS: tuple(np.ravel([first, *sorted(entries)]).tolist())}


def full_system(raster: Raster) -> str | None:
    """The image's whole system, as a code or as WKT, for a format other than GeoTIFF."""
    if raster.wkt and crs.described(raster.wkt)["crs"] == raster.crs:
        return raster.wkt
    header = raster.metadata.get("geotiff", {})
    keys = _keys(header)
    if _MODEL not in keys or system(header)["crs"] != raster.crs:
        return raster.crs
    if not raster.crs:
        return _translated(header)
    coded = has_heights(header) and 0 < keys.get(_VERTICAL, 0) < _USER_DEFINED
    return f"{raster.crs}+{keys[_VERTICAL]}" if coded else raster.crs


def _translated(header: Mapping[int, Any]) -> str | None:
    """A projection that the keys give term by term, as GDAL understands it."""
    from tifffile import imwrite

    file = io.BytesIO()
    tags: list[Any] = [(t, TYPES[t], len(header[t]), header[t]) for t in TYPES if t in header]
    anywhere: Any = (34264, _DOUBLE, 16, (2 * np.eye(4)).ravel().tolist())
    imwrite(file, np.zeros((1, 1), np.uint8), extratags=[*tags, anywhere])
    with require("rasterio", "geo").MemoryFile(file.getvalue()) as memory, memory.open() as image:
        return image.crs.to_wkt() if image.crs else None
