"""GeoTIFF: the transform, the coordinate system, nodata and GDAL's notes on the bands."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ....runtime.extras import require
from ....runtime.nodata import blockwise, with_gaps
from ...epsg import is_geographic
from ...raster import Move, Raster, Storage, Transform
from ...values import unpacked
from .tags import raw

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from tifffile import TiffFile, TiffPage

_SCALE, _TIE_POINTS, _MATRIX, _RPC = 33550, 33922, 34264, 50844
_KEYS, _KEY_DOUBLES, _KEY_TEXT, _NOTES, _NODATA = 34735, 34736, 34737, 42112, 42113
_ASCII, _SHORT, _DOUBLE = 2, 3, 12
_TYPES = {_KEYS: _SHORT, _KEY_TEXT: _ASCII, _NOTES: _ASCII, _NODATA: _ASCII}
_MODEL, _RASTER_TYPE, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT = 1024, 1025, 2048, 3072, 3076
_USER_DEFINED = 32767


def read(
    raster: Raster, tiff: "TiffFile", page: "TiffPage", decode: Callable[[Any], Any]
) -> Raster:
    header: dict[int, Any] = {
        code: raw(tiff, page, code).rstrip(b"\0")
        if _TYPES.get(code) == _ASCII
        else tuple(np.ravel(page.tags[code].value).tolist())
        for code in (_SCALE, _TIE_POINTS, _MATRIX, _RPC, _KEYS, _KEY_DOUBLES, _KEY_TEXT, _NOTES)
        if code in page.tags
    }
    # tifffile's own `nodata` is 0 whenever it cannot cast the text.
    text = str(page.tags.valueof(_NODATA, "")).strip().replace(",", ".")
    nodata = (int(text) if text.lstrip("-").isdecimal() else float(text)) if text else None
    if storage := _storage(header, raster, nodata):
        pixels = blockwise(partial(unpacked, storage=storage), raster.pixels)
        raster = replace(raster, pixels=pixels, storage=storage)
    else:
        raster = replace(raster, pixels=with_gaps(raster.pixels, nodata), nodata=nodata)
    raster = _with_mask_page(raster, tiff, decode)
    if transform := _transform(header):
        placed = Raster.georeferenced(raster.pixels, transform, axes=raster.axes)
        crs, unit = _system(header)
        raster = replace(raster, transform=transform, spacing=placed.spacing, crs=crs, unit=unit)
        header = {
            c: value for c, value in header.items() if c not in (_SCALE, _TIE_POINTS, _MATRIX)
        }
    return replace(raster, metadata={**raster.metadata, "geotiff": header}) if header else raster


def _with_mask_page(raster: Raster, tiff: "TiffFile", decode: Callable[[Any], Any]) -> Raster:
    """GDAL may keep gaps in a page of their own, which is 0 there."""
    masks = [s for s in tiff.series if s.keyframe.is_mask and not s.keyframe.is_reduced]
    if not masks:
        return raster
    layer = Raster((decode(masks[0]) == 0).astype(np.uint8), "YX")
    gaps = np.broadcast_to(layer.arranged(raster.axes), raster.shape)
    masked = np.ma if isinstance(raster.pixels, np.ndarray) else require("dask.array.ma", "large")
    return replace(raster, pixels=masked.masked_where(gaps, raster.pixels))


def _keys(header: Mapping[int, Any]) -> dict[int, int]:
    """The keys that hold their value in place."""
    entries = np.reshape(header.get(_KEYS, ()), (-1, 4))[1:].tolist()
    return {key: value for key, location, _, value in entries if location == 0}


def _system(header: Mapping[int, Any]) -> tuple[str | None, str | None]:
    """The coordinate system's code and its unit."""
    keys = _keys(header)
    geographic = keys.get(_MODEL) == 2
    code = keys.get(_GEOGRAPHIC if geographic else _PROJECTED, 0)
    unit = "degree" if geographic else {9001: "m", 9002: "ft"}.get(keys.get(_LINEAR_UNIT, 0))
    return f"EPSG:{code}" if 0 < code < _USER_DEFINED else None, unit


def _corner(header: Mapping[int, Any]) -> float:
    """The raster coordinate of the outer corner: PixelIsPoint puts 0 at the first centre."""
    return -0.5 if _keys(header).get(_RASTER_TYPE) == 2 else 0.0


def _transform(header: Mapping[int, Any]) -> Transform | None:
    if _SCALE in header and len(header.get(_TIE_POINTS, ())) >= 6:
        (a, e, *_), (column, row, _, x, y, *_) = header[_SCALE], header[_TIE_POINTS]
        b, d, e = 0.0, 0.0, -e
        c, f = x - column * a, y - row * e
    elif len(header.get(_MATRIX, ())) == 16:
        a, b, _, c, d, e, _, f = header[_MATRIX][:8]
    else:
        return None
    corner = _corner(header)
    placed = (a, b, c + (a + b) * corner, d, e, f + (d + e) * corner)
    return placed if np.isfinite(placed).all() and a * e != b * d else None


def _notes(header: Mapping[int, Any]) -> "Element":
    from xml.etree import ElementTree

    return ElementTree.fromstring(header.get(_NOTES, b"<GDALMetadata/>"))


def _storage(header: Mapping[int, Any], raster: Raster, nodata: float | None) -> Storage | None:
    """The scale and offset that all bands share, if they do."""
    if _NOTES not in header:
        return None
    notes, packing = _notes(header), []
    for role, default in (("scale", 1.0), ("offset", 0.0)):
        given = [float(item.text or default) for item in notes if item.get("role") == role]
        packing.append({*given, *[default] * (raster.sizes["C"] - len(given))})
    (slope, *slopes), (intercept, *intercepts) = packing
    if slopes or intercepts or not slope or (slope, intercept) == (1, 0):
        return None
    return Storage(raster.dtype, slope, intercept, nodata)


def follow(header: dict[int, Any], moves: Mapping[str, Move]) -> dict[int, Any]:
    """Move control points and the rational camera model; the transform is the raster's own."""
    moved, corner = dict(header), _corner(header)
    if _TIE_POINTS in header:
        points = np.reshape(header[_TIE_POINTS], (-1, 6)).astype(float)
        for column, move in enumerate((moves["X"], moves["Y"])):
            points[:, column] = (points[:, column] - corner - move.edge) / move.step + corner
        moved[_TIE_POINTS] = tuple(points.ravel())
    if _RPC in header:
        model = list(header[_RPC])
        for offset, scale, move in ((2, 7, moves["Y"]), (3, 8, moves["X"])):
            model[offset] = (model[offset] - move.first) / move.step
            model[scale] /= move.step
        moved[_RPC] = tuple(model)
    return moved


def tags(raster: Raster) -> list[tuple[Any, ...]]:
    """The extra tags of an image whose pixels are already as they will be stored."""
    header = dict(raster.metadata.get("geotiff", {}))
    if raster.crs and raster.crs != _system(header)[0]:
        header = {
            code: value for code, value in header.items() if code not in (_KEY_DOUBLES, _KEY_TEXT)
        }
        header[_KEYS] = _keys_for(int(raster.crs.removeprefix("EPSG:")))
    if raster.transform is not None:
        (a, b, c, d, e, f), corner = raster.transform, _corner(header)
        c, f = c - (a + b) * corner, f - (d + e) * corner
        if b == d == 0 and a > 0 > e:
            header |= {_SCALE: (a, -e, 0), _TIE_POINTS: (0, 0, 0, c, f, 0)}
        else:
            header[_MATRIX] = (a, b, 0, c, d, e, 0, f, *[0] * 7, 1)
    if _NOTES in header:
        header[_NOTES] = _updated_notes(header, raster)
    if raster.nodata is not None:
        header[_NODATA] = str(np.asarray(raster.nodata).item()).removesuffix(".0").encode()
    return [(code, _TYPES.get(code, _DOUBLE), len(v), v, True) for code, v in header.items()]


def _keys_for(code: int) -> tuple[int, ...]:
    model, key = (2, _GEOGRAPHIC) if is_geographic(f"EPSG:{code}") else (1, _PROJECTED)
    return (1, 1, 0, 3, _MODEL, 0, 1, model, _RASTER_TYPE, 0, 1, 1, key, 0, 1, code)


def _updated_notes(header: Mapping[int, Any], raster: Raster) -> bytes:
    from xml.etree import ElementTree

    notes, storage = _notes(header), raster.storage
    for item in list(notes):
        role = item.get("role")
        if storage and role in ("scale", "offset"):
            item.text = repr(storage.slope if role == "scale" else storage.intercept)
        about_band = raster.metadata.get("derived") and "sample" in item.attrib
        if about_band or item.get("name", "").startswith("STATISTICS_"):
            notes.remove(item)
    return ElementTree.tostring(notes, "unicode").encode()
