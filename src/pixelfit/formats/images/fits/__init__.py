"""FITS: the first image is restored, its planes follow it, and all else is carried along."""

import gzip
import io
import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....runtime.nodata import gaps_of
from ...raster import Move, Raster
from ...registry import Format
from ...units import is_per_pixel
from . import hdu, mosaic, planes, wcs
from .planes import Plane

_log = logging.getLogger("pixelfit")
_AXIS_TYPES = {"STOKES": "C", "CHANNEL": "C", "TIME": "T"}
# A file's HDUs in order: None for the image itself, its planes, and the bytes of all others.
Parts = list[Plane | bytes | None]


def read(path: Path) -> Raster:
    from astropy.io import fits

    data = path.read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    with fits.open(io.BytesIO(data), do_not_scale_image_data=True) as hdus:
        parts: Parts = [*_parts(hdus, data)]
        images = [n for n, part in enumerate(hdus) if part.is_image and len(part.shape) >= 2]
        if not images:
            raise ValueError("it holds no image with two or more axes")
        index = next((n for n in images if not planes.is_plane(hdus[n].header)), images[0])
        header, parts[index] = hdus[index].header.copy(), None
        axes = _axes(header)
        raster = hdu.decoded(hdus[index], axes)
        others = [n for n in images if n != index and hdus[n].name not in wcs.TABLES.values()]
        for n in others:
            if planes.belongs(hdus[n].header, header):
                about = hdus[n].header.copy()
                parts[n] = Plane(about, hdu.decoded(hdus[n], _axes(about)).pixels)
        if unused := [str(n) for n in others if isinstance(parts[n], bytes)]:
            _log.warning("the image is HDU %d; HDU %s is left as it is", index, ", ".join(unused))
        unit = header.get("BUNIT") or hdus[0].header.get("BUNIT")
    spacing = wcs.spacing(header)
    placed = any(f"{key}1" in header for key in ("CRVAL", "CNPIX"))
    raster = replace(
        raster,
        spacing=spacing,
        unit="deg" if spacing else None,
        value_unit=str(unit).strip() if unit else None,
        per_pixel=is_per_pixel(unit),
        mosaic=mosaic.pattern(header) if raster.sizes["C"] == 1 else None,
        metadata={"fits": header, "fits_axes": axes, "fits_parts": parts, "placed": placed},
    )
    return _with_planes(raster, [part for part in parts if isinstance(part, Plane)])


def _with_planes(raster: Raster, found: list[Plane]) -> Raster:
    """The image with the gaps and the errors that its planes declare."""
    alike = [plane for plane in found if plane.values.shape == raster.shape]
    gaps = np.any([plane.gaps() for plane in alike], axis=0)
    pixels = np.ma.masked_where(gaps, raster.pixels) if gaps.any() else raster.pixels
    errors = (plane.std() for plane in alike if plane.power)
    return replace(raster, pixels=pixels, std=next((e for e in errors if (e > 0).any()), None))


def _parts(hdus: Any, data: bytes) -> list[bytes]:
    """The bytes of each header and its data, checked to be all there."""
    parts, end = [], 0
    for part in hdus:
        place = part.fileinfo()
        end = place["datLoc"] + place["datSpan"]
        if end - len(data) >= hdu.BLOCK:  # some writers leave out the last padding
            raise ValueError(
                "its header claims more than the file holds: it is truncated or damaged"
            )
        parts.append(hdu.padded(data[place["hdrLoc"] : end]))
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


def write(path: Path, raster: Raster) -> None:
    from astropy.io import fits

    header, axes = raster.metadata.get("fits"), _file_axes(raster)
    header = fits.Header() if header is None else header.copy()
    for axis in "ZCT":
        if axis not in axes and raster.sizes[axis] > 1:
            axes = axis + (axes or "YX")
            if axis != "Z":
                header[f"CTYPE{len(axes)}"] = "CHANNEL" if axis == "C" else "TIME"
    axes = axes or "YX"
    for line in raster.history:
        header.add_history(_ascii(line))
    if raster.value_unit:
        header["BUNIT"] = _ascii(raster.value_unit)
    elif raster.metadata.get("derived"):
        header.remove("BUNIT", ignore_missing=True)
    parts = list(_current_parts(raster, axes))
    header, stored = hdu.prepared(raster, axes, header, parts[0] is None)
    header.update({"EXTEND": True} if parts[0] is None and parts[1:] else {})
    mosaic.declare(header, raster.mosaic)
    with gzip.open(path, "wb", 3) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        for part in parts:
            file.write(hdu.encoded(header, stored) if part is None else part)


def _ascii(text: str) -> str:
    return " ".join(text.replace("µ", "u").encode("ascii", "replace").decode().split())


def _current_parts(raster: Raster, axes: str) -> Iterator[bytes | None]:
    """The file's HDUs, with planes that describe the image as it now is, or else without them."""
    parts: Parts = raster.metadata.get("fits_parts", [None])
    found = [part for part in parts if isinstance(part, Plane)]
    gaps = gaps_of(raster.arranged(axes)) if found else np.empty(0, bool)
    errors = [p for p in found if p.power and p.values.shape == gaps.shape and (p.std() > 0).any()]
    total = np.square(errors[0].std()) if errors else np.nan
    std = None if raster.std is None else Raster(raster.std, raster.axes).arranged(axes)
    std = None if std is None or not raster.history else np.ma.filled(std, np.nan)
    count = 0
    for part in parts:
        if isinstance(part, Plane):
            # A mosaic's errors gain the three colours with it.
            fits = gaps.shape[-part.values.ndim :] if part.power else gaps.shape
            unknown = std is None or part.values.shape != fits
            stale = (part.power or part.is_share) and raster.history and unknown
            if stale or raster.metadata.get("derived"):
                continue
            plane = part.describing(gaps, std, total)
            own = axes if plane.values.shape == gaps.shape else _axes(plane.header)
            image = Raster(plane.values, own)
            part = hdu.encoded(*hdu.prepared(image, image.axes, plane.header, count == 0))
        count += 1
        yield part


def _file_axes(raster: Raster) -> str:
    """The axes that the header describes; a cube's depth may since have been named T or C."""
    axes = raster.metadata.get("fits_axes", "")
    if axes == "ZYX" and raster.axes in ("TYX", "CYX"):
        return raster.axes
    return axes


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    header = raster.metadata["fits"]
    numbered = [moves.get(axis, Move()) for axis in reversed(_file_axes(raster))]
    parts = (_moved_part(part, header, numbered) for part in raster.metadata["fits_parts"])
    return {"fits": wcs.moved(header, numbered), "fits_parts": [p for p in parts if p != b""]}


def _moved_part(part: Plane | bytes | None, image: Any, moves: list[Move]) -> Plane | bytes | None:
    """A part for the new grid; no bytes if it cannot follow."""
    from astropy.io import fits

    if part is None:
        return None
    if isinstance(part, Plane):
        return part.moved(wcs.moved(part.header, moves), moves)
    about = fits.Header.fromfile(io.BytesIO(part))
    if "SIMPLE" in about and not about["NAXIS"]:
        header = wcs.moved(about, moves)  # an empty first HDU speaks for the image
        if header == about:
            return part
        header.remove("CHECKSUM", ignore_missing=True)
        return hdu.encoded(header, np.empty(0))
    if about.get("EXTNAME") == "ASDF":
        _log.warning("the ASDF extension describes the old pixels, and is left out")
        return b""
    if axis := wcs.tables(image).get((about.get("EXTNAME"), about.get("EXTVER", 1))):
        offsets = fits.ImageHDU.fromstring(part).data / moves[axis - 1].step
        table = fits.ImageHDU(offsets.astype(np.float32), wcs.moved_table(about, moves))
        return hdu.encoded(table.header, table.data)
    return part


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
