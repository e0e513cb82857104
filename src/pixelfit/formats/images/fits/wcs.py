"""World coordinates in a FITS header, moved with the pixels. `moves[0]` is FITS's axis 1."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ...raster import Move

TABLES = {"DP": "WCSDVARR", "D2IM": "D2IMARR"}  # distortion keywords, and their extensions
_PIXEL_SIZES = {
    **dict.fromkeys(("XPIXELSZ", "XPIXSZ", "PIXSCALE", "PIXSCAL1", "SECPIX", "SECPIX1"), 0),
    **dict.fromkeys(("YPIXELSZ", "YPIXSZ", "PIXSCAL2", "SECPIX2"), 1),
}
_SECTIONS = ("DATASEC", "TRIMSEC", "BIASSEC")


def spacing(header: Any) -> dict[str, float]:
    """A pixel's sides in degrees, if the first two axes are on the sky."""
    if not all(re.match(r"....-...", str(header.get(f"CTYPE{n}"))) for n in (1, 2)):
        return {}
    sides = [math.hypot(*(_element(header, i, j) for i in (1, 2))) for j in (1, 2)]
    return {"Y": sides[1], "X": sides[0]} if all(sides) else {}


def _element(header: Any, i: int, j: int) -> float:
    if "CD1_1" in header or "CD1_2" in header:
        return float(header.get(f"CD{i}_{j}", 0))
    return float(header.get(f"CDELT{i}", 1)) * float(header.get(f"PC{i}_{j}", i == j))


def moved(old: Any, moves: Sequence[Move]) -> Any:
    header = old.copy()
    steps = dict(enumerate((move.step for move in moves), 1))
    for key in old:
        if (gain := _gain(key, steps)) != 1:
            header[key] = float(old[key]) * gain
    systems = {m[1] for key in old if (m := re.fullmatch(r"C(?:RPIX|RVAL|DELT)\d([A-Z]?)", key))}
    for number, move in enumerate(moves, 1):
        if move == Move():
            continue
        for system in systems:
            key = f"CRPIX{number}{system}"
            header[key] = _pixel(float(old.get(key, 0)), move)
            if not any(re.fullmatch(rf"CD(\d_\d{system}|\d{{6}})", key) for key in old):
                header.setdefault(f"CDELT{number}{system}", move.step)
        if f"LTV{number}" in old or f"LTM{number}_{number}" in old:  # IRAF's detector pixels
            header[f"LTV{number}"] = _pixel(float(old.get(f"LTV{number}", 0)), move)
            header.setdefault(f"LTM{number}_{number}", 1 / move.step)
        if f"CNPIX{number}" in old:  # the corner of a scanned plate
            header[f"CNPIX{number}"] = (float(old[f"CNPIX{number}"]) + move.edge) / move.step
    for key in _SECTIONS:
        header.remove(key, ignore_missing=True)
    return header


def _gain(key: str, steps: dict[int, float]) -> float:
    """What a keyword's value is multiplied by."""

    def step(number: str | int) -> float:
        return steps.get(int(number), 1.0)

    if match := re.fullmatch(r"CDELT(\d)[A-Z]?", key):
        return step(match[1])
    if match := re.fullmatch(r"(CD|PC|LTM)(?:00)?(\d)(?:_|00)(\d)[A-Z]?", key):
        row, column = step(match[2]), step(match[3])
        return {"CD": column, "PC": column / row, "LTM": 1 / row}[match[1]]
    if match := re.fullmatch(r"([AB])P?_(?:(\d+)_(\d+)|DMAX)", key):  # SIP gives offsets in pixels
        powers = step(1) ** int(match[2] or 0) * step(2) ** int(match[3] or 0)
        return powers / step(1 if match[1] == "A" else 2)
    return step(_PIXEL_SIZES[key] + 1) if key in _PIXEL_SIZES else 1.0


def _pixel(old: float, move: Move) -> float:
    """FITS counts pixels from 1."""
    return (old - 1 - move.first) / move.step + 1


def tables(header: Any) -> dict[tuple[str, int], int]:
    """For the name and version of each distortion table, the axis whose offsets it holds."""
    return {
        (name, int(header[f"{key}{axis}.EXTVER"])): axis
        for key, name in TABLES.items()
        for axis in (1, 2)
        if f"{key}{axis}.EXTVER" in header
    }


def moved_table(old: Any, moves: Sequence[Move]) -> Any:
    """A distortion table's header: its world coordinates are the image's pixels."""
    header = old.copy()
    for number, move in enumerate(moves[:2], 1):
        header[f"CRVAL{number}"] = _pixel(old.get(f"CRVAL{number}", 0), move)
        header[f"CDELT{number}"] = old.get(f"CDELT{number}", 1) / move.step
    for key in ("CHECKSUM", "DATASUM"):
        header.remove(key, ignore_missing=True)
    return header
