"""World coordinates in a FITS header, moved with the pixels. `moves[0]` is FITS's axis 1."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ...raster import Move

TABLES = {"DP": "WCSDVARR", "D2IM": "D2IMARR"}  # distortion keywords, and their extensions
# Cards that give a pixel's side. A number or a letter in the name says along which axis.
_SIDE = re.compile(
    r"[XY]?(PI?XE?L?_?(SZ|SIZE?|SCL|SCALE?)|SECPIX|SCALE|CCDSCALE|PXSCAL|PLATESCL)_?[12XY]?"
)
_PER_PIXEL = re.compile(
    r"\b(arc-?sec(ond)?|asec|deg(ree)?|mas|um|micron)s? ?(/|per) ?pix", re.IGNORECASE
)
_AREAS = dict.fromkeys(("PIXAR_SR", "PIXAR_A2", "PIXAREA", "PIXELARE", "OMEGAPIX"), 1)
_AREAS |= dict.fromkeys(("PPBEAM", "PIXPBEAM", "NPIXBEAM"), -1)
_LINEAR = re.compile(r"(CD|PC|LTM)(?:00)?(\d)(?:_|00)(\d)([A-Z]?)")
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
    systems = {m[1] for key in old if (m := re.fullmatch(r"C(?:RPIX|RVAL|DELT)\d([A-Z]?)", key))}
    in_matrix = {system for system in systems if _distorts_before_scaling(old, system)}
    for card in old.cards:
        key = card.keyword
        gain = _gain(key, steps, in_matrix) or _size_gain(key, card.comment, steps)
        if gain != 1 and (value := _number(old[key])) is not None:
            header[key] = value * gain
    for number, move in enumerate(moves[: old["NAXIS"] or None], 1):
        if move == Move():
            continue
        for system in systems:
            key = f"CRPIX{number}{system}"
            header[key] = _pixel(float(old.get(key, 0)), move)
            if not any(re.fullmatch(rf"CD(\d_\d{system}|\d{{6}})", key) for key in old):
                scale = f"PC{number}_{number}" if system in in_matrix else f"CDELT{number}"
                header.setdefault(scale + system, move.step)
        if f"LTV{number}" in old or f"LTM{number}_{number}" in old:  # IRAF's detector pixels
            header[f"LTV{number}"] = _pixel(float(old.get(f"LTV{number}", 0)), move)
            header.setdefault(f"LTM{number}_{number}", 1 / move.step)
        if f"CNPIX{number}" in old:  # the corner of a scanned plate
            header[f"CNPIX{number}"] = (float(old[f"CNPIX{number}"]) + move.edge) / move.step
    for key in _SECTIONS:
        header.remove(key, ignore_missing=True)
    return header


def _distorts_before_scaling(header: Any, system: str) -> bool:
    """wcslib applies such polynomials between PC and CDELT, so PC must take the change."""
    kind = str(header.get(f"CTYPE1{system}"))[5:8]
    distorted = kind in ("TPV", "TNX", "ZPX") or f"CQDIS1{system}" in header
    scamp = kind == "TAN" and any(re.fullmatch(rf"PV[12]_([5-9]|\d\d){system}", k) for k in header)
    rotated = "CROTA2" in header and not any(re.match(r"PC\d", key) for key in header)
    return (distorted or scamp) and not rotated


def _gain(key: str, steps: dict[int, float], in_matrix: set[str]) -> float | None:
    """What the value of a keyword of the world coordinates is multiplied by."""

    def step(number: str | int) -> float:
        return steps.get(int(number), 1.0)

    if match := re.fullmatch(r"CDELT(\d)([A-Z]?)", key):
        return 1.0 if match[2] in in_matrix else step(match[1])
    if match := _LINEAR.fullmatch(key):
        row, column = step(match[2]), step(match[3])
        rest = 1 if match[4] in in_matrix else row  # what CDELT takes
        return {"CD": column, "PC": column / rest, "LTM": 1 / row}[match[1]]
    if match := re.fullmatch(r"([AB])P?_(?:(\d+)_(\d+)|DMAX)", key):  # SIP gives offsets in pixels
        powers = step(1) ** int(match[2] or 0) * step(2) ** int(match[3] or 0)
        return powers / step(1 if match[1] == "A" else 2)
    return None


def _size_gain(key: str, comment: str, steps: dict[int, float]) -> float:
    """The same for a keyword that states a pixel's side or area, by its name or its unit."""
    if key in _AREAS:
        return (steps[1] * steps[2]) ** _AREAS[key]
    if not (_SIDE.fullmatch(key) or _PER_PIXEL.search(comment)) or "/mm" in comment:
        return 1.0
    return steps[2 if key.startswith("Y") or key.endswith(("2", "Y")) else 1]


def _number(value: object) -> float | None:
    try:
        return None if isinstance(value, bool) else float(str(value))
    except ValueError:
        return None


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
