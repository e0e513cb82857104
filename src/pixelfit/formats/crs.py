"""Coordinate systems, between EPSG codes and well-known text (WKT)."""

import re
from typing import Any

_CODE = r'(?:AUTHORITY|ID)\["EPSG",\s*"?(\d+)"?\]'
_COMPOUND = ("COMPD_CS", "COMPOUNDCRS")
_LARGEST_CODE = 32766  # that a GeoTIFF key holds


def described(text: str | None) -> dict[str, Any]:
    """The `crs` and the `wkt` of a Raster, from a code or from WKT."""
    horizontal, vertical = codes_in(text)
    code = f"EPSG:{horizontal}" if horizontal else None
    return {"crs": code, "wkt": text.strip() if text and ("[" in text or vertical) else None}


def codes_in(text: str | None) -> tuple[int | None, int | None]:
    """The EPSG codes of the horizontal and of the vertical system, where the text names them."""
    text = (text or "").strip()
    if short := re.fullmatch(r"(?:\+init=)?EPSG:+(\d+)(?:\+(\d+))?", text, re.IGNORECASE):
        found = list(short.groups())
    else:
        systems = _parts(text) if text.startswith(_COMPOUND) else [text]
        found = [own[1] if (own := re.search(_CODE + r"\s*\]$", s)) else None for s in systems]
    codes = [int(code) if code and int(code) <= _LARGEST_CODE else None for code in found]
    horizontal, vertical, *_ = *codes, None, None
    return horizontal, vertical


def is_angular(wkt: str) -> bool:
    """Whether the text is that of longitude and latitude."""
    return bool(re.search(r"GEOGC(S|RS)\[", wkt)) and not re.search(r"PROJC(S|RS)\[", wkt)


def _parts(wkt: str) -> list[str]:
    """The systems that make up a compound one."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(r'"[^"]*"|[][]', wkt):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if (token[0], depth) == ("[", 2):
            start = token.start()
        elif (token[0], depth) == ("]", 1):
            parts.append(wkt[start : token.end()])
    return parts
