"""GeoTIFF: the place on the map, the gaps and the packing, from the tags and from sidecars."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ....runtime.nodata import blockwise, representable, with_gaps
from ... import crs, geokeys
from ...raster import Move, Raster, Storage, Transform
from ...sidecars import Sidecars
from ...units import is_per_pixel
from ...values import masked_where, with_packing
from . import notes
from .tags import raw

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

Header = dict[int, Any]

_SCALE, _TIE_POINTS, _MATRIX, _RPC, _NOTES, _NODATA = 33550, 33922, 34264, 50844, 42112, 42113
_ASCII, _DOUBLE = 2, 12
_TYPES = dict.fromkeys((_SCALE, _TIE_POINTS, _MATRIX, _RPC), _DOUBLE)
_TYPES |= geokeys.TYPES | {_NOTES: _ASCII, _NODATA: _ASCII}


def header_of(tiff: "TiffFile", page: "TiffPage") -> Header:
    return {
        code: raw(tiff, page, code).rstrip(b"\0")
        if kind == _ASCII
        else tuple(np.ravel(page.tags[code].value).tolist())
        for code, kind in _TYPES.items()
        if code in page.tags
    }


def nodata_of(header: Header) -> float | None:
    # tifffile's own `nodata` is 0 whenever it cannot cast the text.
    text = header.get(_NODATA, b"").decode().strip().replace(",", ".")
    return (int(text) if text.lstrip("-").isdecimal() else float(text)) if text else None


def read(raster: Raster, header: Header, beside: Sidecars, masks: Sequence[Raster]) -> Raster:
    """The image with all that is declared of it. Each of `masks` is 0 in the gaps."""
    about = notes.parse(header.get(_NOTES), beside.notes)
    bands = raster.sizes["C"]
    nodata = [beside.nodata.get(band, nodata_of(header)) for band in range(bands)]
    packing = notes.packing(about, bands) or _height_packing(header, bands)
    has_legend = beside.legend or beside.palette is not None or notes.declare_classes(about)
    raster = replace(
        raster,
        value_unit=notes.unit(about),
        per_pixel=is_per_pixel(notes.unit(about)),
        classes=bool(has_legend) and bands == 1 and raster.dtype.kind != "f",
        palette=beside.palette if bands == 1 else None,
    )
    raster = _with_gaps(raster, nodata, notes.empty_colour(about), masks)
    if packing:
        raster = with_packing(raster, Storage(raster.dtype, packing[0], packing[1], raster.nodata))

    header = {code: value for code, value in header.items() if code not in (_NOTES, _NODATA)}
    header |= {_NOTES: notes.serialised(about)} if len(about) else {}
    transform = _usable(beside.transform) or _transform(header) or _usable(beside.world)
    if beside.system:
        header = geokeys.with_system(header, beside.system)
    if beside.camera:
        header.setdefault(_RPC, beside.camera)
    if transform:
        header = {c: v for c, v in header.items() if c not in (_SCALE, _TIE_POINTS, _MATRIX)}
        spacing = Raster.georeferenced(raster.pixels, transform, axes=raster.axes).spacing
        system = geokeys.system(header) | (crs.described(beside.system) if beside.system else {})
        raster = replace(raster, transform=transform, spacing=spacing, **system)
    elif beside.control_points:
        points = np.reshape(beside.control_points, (-1, 6))
        points[:, :2] += geokeys.corner(header)
        header[_TIE_POINTS] = tuple(points.ravel().tolist())
    found = {"geotiff": header, "legend": beside.legend, "placed": {_TIE_POINTS, _RPC} & {*header}}
    return replace(raster, metadata={**raster.metadata, **{k: v for k, v in found.items() if v}})


def _with_gaps(
    raster: Raster, nodata: list[float | None], colour: list[float], masks: Sequence[Raster]
) -> Raster:
    gaps = [np.broadcast_to(mask.arranged(raster.axes) == 0, raster.shape) for mask in masks]
    shared = nodata[0] if len({str(value) for value in nodata}) == 1 else None
    if shared is None and any(value is not None for value in nodata):
        gaps.append(_equals(raster, nodata))
    if len(colour) == len(nodata) > 1:
        everywhere = _equals(raster, colour).all(raster.axes.index("C"), keepdims=True)
        gaps.append(np.broadcast_to(everywhere, raster.shape))
    pixels = with_gaps(raster.pixels, shared)
    for marked in gaps:
        pixels = masked_where(marked, pixels)
    if gaps and shared is None and raster.dtype.kind == "f":
        shared = np.nan
    return replace(raster, pixels=pixels, nodata=shared)


def _equals(raster: Raster, values: Sequence[float | None]) -> Any:
    """True where each band holds its own value."""
    held = [representable(value, raster.dtype) for value in values]
    along = [-1 if axis == "C" else 1 for axis in raster.axes]
    marks = np.array([0 if value is None else value for value in held], raster.dtype)
    usable = np.reshape([value is not None for value in held], along)
    return (blockwise(np.ma.getdata, raster.pixels) == marks.reshape(along)) & usable


def _height_packing(header: Header, bands: int) -> tuple[float, float] | None:
    """With a vertical system, the third terms of the scale and of the tie point pack heights."""
    scale, point = header.get(_SCALE, ()), header.get(_TIE_POINTS, ())
    if bands > 1 or len(scale) < 3 or len(point) < 6 or not geokeys.has_heights(header):
        return None
    return (scale[2], point[5] - point[2] * scale[2]) if scale[2] else None


def _transform(header: Header) -> Transform | None:
    if _SCALE in header and len(header.get(_TIE_POINTS, ())) >= 6:
        (a, e, *_), (column, row, _, x, y, *_) = header[_SCALE], header[_TIE_POINTS]
        b, d, e = 0.0, 0.0, -abs(e)  # writers disagree on the sign, so GDAL ignores it
        c, f = x - column * a, y - row * e
    elif len(header.get(_MATRIX, ())) == 16:
        a, b, _, c, d, e, _, f = header[_MATRIX][:8]
    else:
        return None
    corner = geokeys.corner(header)
    return _usable((a, b, c + (a + b) * corner, d, e, f + (d + e) * corner))


def _usable(transform: Transform | None) -> Transform | None:
    if transform is None or not np.isfinite(transform).all():
        return None
    return transform if transform[0] * transform[4] != transform[1] * transform[3] else None


def follow(header: Header, moves: Mapping[str, Move]) -> Header:
    """Move control points and the rational camera model; the transform is the raster's own."""
    moved, corner = dict(header), geokeys.corner(header)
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
    if raster.crs != geokeys.system(header)["crs"] or geokeys.KEYS not in header:
        same = crs.described(raster.wkt)["crs"] == raster.crs
        if system := (raster.wkt if same else None) or raster.crs:
            header = geokeys.with_system(header, system)
    if raster.transform is not None:
        (a, b, c, d, e, f), corner = raster.transform, geokeys.corner(header)
        c, f = c - (a + b) * corner, f - (d + e) * corner
        if b == d == 0 and a > 0 > e:
            scale, offset = _height_terms(header, raster)
            header |= {_SCALE: (a, -e, scale), _TIE_POINTS: (0, 0, 0, c, f, offset)}
        else:
            header[_MATRIX] = (a, b, 0, c, d, e, 0, f, *[0] * 7, 1)
    header[_NOTES] = notes.updated(header.get(_NOTES), raster)
    if raster.nodata is not None:
        header[_NODATA] = str(np.asarray(raster.nodata).item()).removesuffix(".0").encode()
    return [
        (code, _TYPES[code], len(value), value, True) for code, value in header.items() if value
    ]


def _height_terms(header: Header, raster: Raster) -> tuple[float, float]:
    if raster.sizes["C"] > 1 or not geokeys.has_heights(header):
        return 0, 0
    return (raster.storage.slope, raster.storage.intercept) if raster.storage else (1, 0)
