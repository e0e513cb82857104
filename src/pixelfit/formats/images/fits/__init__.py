"""FITS: the first image is restored, and every other part of the file is carried along as it is."""

import gzip
import io
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....runtime.nodata import with_gaps
from ...raster import Move, Raster, Storage
from ...registry import Format, check_claim
from ...values import native, packed, storage_for, unpacked
from . import wcs

_log = logging.getLogger("pixelfit")
_BLOCK = 2880
_AXIS_TYPES = {"STOKES": "C", "CHANNEL": "C", "TIME": "T"}
_STALE = ("BSCALE", "BZERO", "BLANK", "DATAMIN", "DATAMAX", "CHECKSUM", "DATASUM")


def read(path: Path) -> Raster:
    from astropy.io import fits

    data = path.read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    with fits.open(io.BytesIO(data), do_not_scale_image_data=True) as hdus:
        parts = _parts(hdus, data)
        images = [n for n, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) >= 2]
        if not images:
            raise ValueError("it holds no image with two or more axes")
        index, *others = images
        header = hdus[index].header.copy()
        check_claim(hdus[index].shape, f"u{abs(header['BITPIX']) // 8}")
        stored = native(np.array(hdus[index].data))
        if others := [n for n in others if hdus[n].name not in wcs.TABLES.values()]:
            _log.warning("of %d images, only the first (HDU %d) is used", len(others) + 1, index)
    axes = _axes(header)
    metadata = {
        "fits": header,
        "fits_axes": axes,
        "fits_parts": [*parts[:index], None, *parts[index + 1 :]],
    }
    spacing = wcs.spacing(header)
    raster = Raster(
        stored, axes, spacing=spacing, unit="deg" if spacing else None, metadata=metadata
    )
    return _with_values(raster, header)


def _parts(hdus: Any, data: bytes) -> list[bytes]:
    """The bytes of each header and its data, checked to be all there."""
    parts, end = [], 0
    for hdu in hdus:
        place = hdu.fileinfo()
        end = place["datLoc"] + place["datSpan"]
        if end - len(data) >= _BLOCK:  # some writers leave out the last padding
            raise ValueError(
                "its header claims more than the file holds: it is truncated or damaged"
            )
        parts.append(_padded(data[place["hdrLoc"] : end]))
    if data[end : end + 8] == b"XTENSION":
        raise ValueError("it is truncated or damaged")
    return parts


def _axes(header: Any) -> str:
    """X and Y come first in the header; then depth, unless an axis says that it is not."""
    count = header["NAXIS"]
    if count > 5:
        raise ValueError(f"it has {count} axes, and the limit is 5")
    letters = {n: _AXIS_TYPES.get(header.get(f"CTYPE{n}")) for n in range(3, count + 1)}
    free = [axis for axis in "ZTC" if axis not in letters.values()]
    return "".join([letter or free.pop(0) for letter in letters.values()][::-1]) + "YX"


def _with_values(raster: Raster, header: Any) -> Raster:
    stored = raster.pixels
    slope, intercept = header.get("BSCALE", 1) or 1, header.get("BZERO", 0)
    blank = header.get("BLANK") if stored.dtype.kind != "f" else None
    blank = blank if isinstance(blank, int) else None
    if stored.dtype.kind != "f" and (slope, intercept) == (1, _sign_shift(stored.dtype)):
        stored, blank = _sign_flipped(stored), None if blank is None else blank + int(intercept)
    elif (slope, intercept) != (1, 0):
        storage = Storage(stored.dtype, slope, intercept, blank)
        return replace(raster, pixels=unpacked(stored, storage), storage=storage)
    return replace(raster, pixels=with_gaps(stored, blank), nodata=blank)


def _sign_shift(stored: np.dtype) -> int:
    """The BZERO by which FITS turns its own integers into those of the other signedness."""
    return -128 if stored.itemsize == 1 else 2 ** (8 * stored.itemsize - 1)


def _sign_flipped(pixels: np.ndarray) -> np.ndarray:
    size, kind = pixels.dtype.itemsize, "i" if pixels.dtype.kind == "u" else "u"
    return (pixels.view(f"u{size}") ^ 2 ** (8 * size - 1)).view(f"{kind}{size}")


def write(path: Path, raster: Raster) -> None:
    from astropy.io import fits

    header, axes = raster.metadata.get("fits"), _file_axes(raster)
    header = fits.Header() if header is None else header.copy()
    for axis in "ZCT":
        if axis not in axes and raster.sizes[axis] > 1:
            axes = axis + (axes or "YX")
            if axis != "Z":
                header[f"CTYPE{len(axes)}"] = "CHANNEL" if axis == "C" else "TIME"
    stored, packing = _stored(raster, native(raster.arranged(axes or "YX")))
    for key in _STALE:
        header.remove(key, ignore_missing=True, remove_all=True)
    for line in raster.history:
        header.add_history(line.encode("ascii", "replace").decode())
    parts = raster.metadata.get("fits_parts", [None])
    hdu = (fits.PrimaryHDU if parts[0] is None else fits.ImageHDU)(stored, header)
    hdu.header.update(packing | ({"EXTEND": True} if parts[0] is None and parts[1:] else {}))
    with gzip.open(path, "wb", 3) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        for part in parts:
            file.write(_encoded(hdu.header, stored) if part is None else part)


def _file_axes(raster: Raster) -> str:
    """The axes that the header describes; a cube's depth may since have been named T or C."""
    axes = raster.metadata.get("fits_axes", "")
    if axes == "ZYX" and raster.axes in ("TYX", "CYX"):
        return raster.axes
    return axes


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


def _encoded(header: Any, stored: np.ndarray) -> bytes:
    # astropy's own writer would scale the data again, and refuse cards that it read gladly.
    data = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    return header.tostring().encode("ascii", "replace") + _padded(data)


def _padded(data: bytes) -> bytes:
    return data.ljust(math.ceil(len(data) / _BLOCK) * _BLOCK, b"\0")


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    from astropy.io import fits

    header, parts = raster.metadata["fits"], list(raster.metadata["fits_parts"])
    numbered = [moves.get(axis, Move()) for axis in reversed(_file_axes(raster))]
    tables = wcs.tables(header)
    for index, part in enumerate(parts):
        if tables and part and index:
            about = fits.Header.fromfile(io.BytesIO(part))
            if axis := tables.get((about.get("EXTNAME"), about.get("EXTVER", 1))):
                offsets = fits.ImageHDU.fromstring(part).data / numbered[axis - 1].step
                table = fits.ImageHDU(offsets.astype(np.float32), wcs.moved_table(about, numbered))
                parts[index] = _encoded(table.header, table.data)
    return {"fits": wcs.moved(header, numbered), "fits_parts": parts}


FORMAT = Format(
    "FITS",
    (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz"),
    rb"SIMPLE  =",
    read,
    write,
    follow=follow,
    marks_gaps=True,
    needs=("astropy.io.fits", "fits"),
)
