"""The cards by which astronomy cameras name their colour filters."""

from typing import Any

import numpy as np

_PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")
_NAMES = ("BAYERPAT", "COLORTYP")
_OFFSETS = (("YBAYROFF", "BAYOFFY"), ("XBAYROFF", "BAYOFFX"))


def pattern(header: Any) -> str | None:
    """The colours of the first two pixels of the first two rows in the file."""
    named = (str(header.get(key)).strip().upper() for key in _NAMES)
    name = next((name for name in named if name in _PATTERNS), None)
    if name is None:
        return None
    down, across = (int(float(header.get(a) or header.get(b) or 0)) for a, b in _OFFSETS)
    if str(header.get("ROWORDER")).strip().upper() == "BOTTOM-UP":  # it starts at the last row
        down += header["NAXIS2"] - 1
    return "".join(np.roll(np.reshape(list(name), (2, 2)), (down, across), (0, 1)).ravel())


def declare(header: Any, mosaic: str | None) -> None:
    """Make the header of an image that is being written name this pattern, or none."""
    if pattern(header) == mosaic:
        return
    for key in (*_NAMES, *_OFFSETS[0], *_OFFSETS[1]):
        header.remove(key, ignore_missing=True, remove_all=True)
    if mosaic:
        header["BAYERPAT"] = mosaic
        header["BAYERPAT"] = pattern(header)  # turning the rows over is its own inverse
