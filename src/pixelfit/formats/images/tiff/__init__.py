"""TIFF, with its ImageJ, OME and GeoTIFF dialects.

Headers are handled apart from pixels, so that large files can be streamed: `raster_of` and `layout`
take Dask arrays too.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import sidecars
from ...orientation import flipped, turned_upright
from ...raster import Move, Raster
from ...registry import Format, check_claim
from ...values import as_stored
from . import geo, imagej, ome, plain, samples, tags
from .series import main_series, named_axes
from .tags import finish

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

# Gives the pixels of a series in a file.
Decode = Callable[[Path, "TiffPageSeries"], Any]
_PLAIN_LIMIT = 2**32 - 2**25  # bytes of pixels that 32-bit offsets can reach


def read(path: Path) -> Raster:
    from tifffile import TiffFile

    with TiffFile(path) as tiff:
        return raster_of(path, tiff, _decoded)


def _decoded(path: Path, series: "TiffPageSeries") -> np.ndarray:
    check_claim(series.shape, series.dtype)
    return series.asarray()


def raster_of(path: Path, tiff: "TiffFile", decode: Decode) -> Raster:
    """The open file's image, with all that its header and its sidecars say."""
    series = main_series(tiff)
    pixels = decode(path, series)
    page, (pixels, letters) = series.keyframe, named_axes(series, pixels)
    header = {"letters": letters, "compressed": page.compression != 1}
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8)
    raster = Raster(pixels, "".join(letters), format="TIFF", metadata={"tiff": header})
    raster = tags.read(raster, tiff, page, is_described=series.kind in ("imagej", "ome"))
    if series.kind == "ome":
        raster = ome.read(raster, tiff.ome_metadata or "")
    elif tiff.is_imagej:
        raster = imagej.read(raster, tiff.imagej_metadata or {}, page)
    elif series.kind == "shaped" and tiff.shaped_metadata:
        raster = plain.read(raster, tiff.shaped_metadata[0])
    beside = sidecars.beside(path) or sidecars.Sidecars()
    masks = [
        _mask(path, other, decode)
        for other in tiff.series
        if other.keyframe.is_mask and not other.keyframe.is_reduced
    ]
    masks = masks[:1] or masks_beside(beside, decode)
    raster = samples.read(geo.read(raster, geo.header_of(tiff, page), beside, masks), page)
    if raster.transform is None:  # map readers ignore the tag
        raster = turned_upright(raster, page.tags.valueof(274))
    return raster.squeezed()


def masks_beside(beside: sidecars.Sidecars, decode: Decode = _decoded) -> list[Raster]:
    from tifffile import TiffFile

    if beside.mask is None:
        return []
    with TiffFile(beside.mask) as tiff:
        return [_mask(beside.mask, main_series(tiff), decode)]


def _mask(path: Path, series: "TiffPageSeries", decode: Decode) -> Raster:
    pixels, letters = named_axes(series, decode(path, series))
    return Raster(pixels.astype(np.uint8), "".join(letters))


def write(path: Path, raster: Raster) -> None:
    from tifffile import imwrite

    stored, options = layout(raster, path)
    imwrite(path, stored, **options)
    finish(path, raster)


def layout(raster: Raster, path: Path) -> tuple[Any, dict[str, Any]]:
    """The array to store, lazy if the pixels are, and the keywords for `tifffile.imwrite`."""
    raster = raster.squeezed()
    if "cf" in raster.metadata and raster.transform:
        raster = _as_gdal_shows(raster)
    # Only GDAL and ImageJ know a packing in a TIFF, so other files hold the values themselves.
    calibrated = "imagej" in raster.metadata and not raster.transform
    packs = raster.format == "TIFF" or "geotiff" in raster.metadata
    if not packs or (calibrated and ".ome." in path.name.lower()):
        raster = replace(raster, storage=None)
    raster = as_stored(raster)

    header, dialect = raster.metadata.get("tiff", {}), _dialect(raster, path)
    axes = _stored_axes(raster, dialect, header.get("letters", {}))
    stored = raster.arranged(axes.replace("S", "C"))
    options = tags.options(raster) | samples.options(raster, axes)
    options["extratags"] += geo.tags(replace(raster, storage=None) if calibrated else raster)
    options |= {"ome": False, "bigtiff": stored.nbytes > _PLAIN_LIMIT, "byteorder": "<"}
    if header.get("compressed"):
        options |= {"compression": "zlib", "predictor": raster.dtype.itemsize < 8}
    if dialect == "ome":
        return stored, options | ome.options(raster, axes)
    if dialect == "imagej":
        return stored, options | imagej.options(raster, axes)
    return stored, options | plain.options(raster, axes)


def _as_gdal_shows(raster: Raster) -> Raster:
    """A dataset's map with north at the top, and with its times or levels as bands."""
    assert raster.transform is not None
    if raster.transform[4] > 0:
        raster = flipped(raster)
    if len(raster.axes) == 3:
        raster = raster.with_axes("".join(a if a in "YX" else "C" for a in raster.axes))
    return raster


def _dialect(raster: Raster, path: Path) -> str:
    """The input's own; for a volume from elsewhere, one that can hold its voxel size."""
    has_depth = "Z" in raster.spacing and "Z" in raster.axes and raster.format != "TIFF"
    wants_ome = ".ome." in path.name.lower() or "ome" in raster.metadata
    wants_imagej = "imagej" in raster.metadata or has_depth
    if wants_imagej and not wants_ome and imagej.can_hold(raster):
        return "imagej"
    return "ome" if (wants_ome or wants_imagej) and ome.can_hold(raster) else "plain"


def _stored_axes(raster: Raster, dialect: str, letters: Mapping[str, str]) -> str:
    """The order to store, with S for channels that share a page."""
    axes = raster.axes
    stack = "".join(axis for axis in axes if axis not in "YX")
    if dialect == "imagej":
        stack = "".join(axis for axis in "TZC" if axis in axes)
    interleaved = axes.endswith("C") and dialect == "plain"
    shared = raster.colour or raster.alpha or raster.transform or letters.get("C") == "S"
    if "C" not in axes or not (shared or interleaved):
        return stack + "YX"
    planar = dialect == "plain" and not interleaved
    return stack.replace("C", "") + ("SYX" if planar else "YXS")


def follow(raster: Raster, moves: Mapping[str, Move]) -> dict[str, Any]:
    dialects = {"geotiff": geo, "imagej": imagej, "ome": ome}
    return {
        name: dialect.follow(raster.metadata[name], moves)
        for name, dialect in dialects.items()
        if name in raster.metadata
    }


FORMAT = Format(
    "TIFF",
    (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf"),
    rb"II[*+]\0|MM\0[*+]",
    read,
    write,
    follow=follow,
    marks_gaps=True,
)
