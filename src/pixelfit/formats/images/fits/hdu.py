"""One image of a FITS file, between its bytes and its values."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ....runtime.nodata import with_gaps
from ...raster import Raster, Storage
from ...registry import check_claim
from ...values import native, packed, storage_for, unpacked

BLOCK = 2880
_STALE = ("BSCALE", "BZERO", "BLANK", "DATAMIN", "DATAMAX", "CHECKSUM", "DATASUM")


def decoded(hdu: Any, axes: str) -> Raster:
    """The values of an HDU that was opened without scaling."""
    header = hdu.header
    check_claim(hdu.shape, f"u{abs(header['BITPIX']) // 8}")
    slope, intercept = header.get("BSCALE", 1) or 1, header.get("BZERO", 0)
    blank = header.get("BLANK") if header["BITPIX"] > 0 else None
    blank = blank if isinstance(blank, int) else None
    stored = native(np.array(hdu.data))
    raster = Raster(stored, axes)
    if stored.dtype.kind != "f" and (slope, intercept) == (1, _sign_shift(stored.dtype)):
        stored, blank = _sign_flipped(stored), None if blank is None else blank + int(intercept)
    elif (slope, intercept) != (1, 0):
        storage = Storage(stored.dtype, slope, intercept, blank)
        return replace(raster, pixels=unpacked(stored, storage), storage=storage)
    return replace(raster, pixels=with_gaps(stored, blank), nodata=blank)


def prepared(raster: Raster, axes: str, header: Any, primary: bool) -> tuple[Any, np.ndarray]:
    """The header with its account of the pixels brought up to date, and the numbers to write."""
    from astropy.io import fits

    stored, packing = _stored(raster, native(raster.arranged(axes)))
    header = header.copy()
    for key in _STALE:
        header.remove(key, ignore_missing=True, remove_all=True)
    header = (fits.PrimaryHDU if primary else fits.ImageHDU)(stored, header).header
    header.update(packing)
    return header, stored


def encoded(header: Any, stored: np.ndarray) -> bytes:
    # astropy's own writer would scale the data again, and refuse cards that it read gladly.
    data = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    return header.tostring().encode("ascii", "replace") + padded(data)


def padded(data: bytes) -> bytes:
    return data.ljust(math.ceil(len(data) / BLOCK) * BLOCK, b"\0")


def _stored(raster: Raster, pixels: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """The numbers to write, and the keywords that say how they are packed."""
    if pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    storage = storage_for(raster, pixels)
    dtype, slope, intercept, blank = storage
    stored = packed(pixels, storage if dtype.kind != "f" else storage._replace(blank=None))
    if dtype.kind == ("i" if dtype.itemsize == 1 else "u"):
        stored, shift = _sign_flipped(stored), _sign_shift(dtype)
        intercept = shift if (slope, intercept) == (1, 0) else intercept + shift * slope
        blank = None if blank is None else blank - shift
    packing = {"BSCALE": slope, "BZERO": intercept} if (slope, intercept) != (1, 0) else {}
    return stored, packing | ({} if blank is None or dtype.kind == "f" else {"BLANK": int(blank)})


def _sign_shift(stored: np.dtype) -> int:
    """The BZERO by which FITS turns its own integers into those of the other signedness."""
    return -128 if stored.itemsize == 1 else 2 ** (8 * stored.itemsize - 1)


def _sign_flipped(pixels: np.ndarray) -> np.ndarray:
    size, kind = pixels.dtype.itemsize, "i" if pixels.dtype.kind == "u" else "u"
    return (pixels.view(f"u{size}") ^ 2 ** (8 * size - 1)).view(f"{kind}{size}")
