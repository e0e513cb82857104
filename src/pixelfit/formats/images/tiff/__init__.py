"""TIFF, with its ImageJ, OME and GeoTIFF dialects.

Headers are handled apart from pixels, so that large files can be streamed: `raster_of` and `layout`
take Dask arrays too.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....runtime.nodata import blockwise, with_nodata
from ...orientation import turned_upright
from ...raster import Move, Raster
from ...registry import Format, check_claim
from ...values import free_nodata, packed
from . import geo, imagej, ome, plain, samples, tags
from .series import main_series, named_axes
from .tags import finish

if TYPE_CHECKING:
    from tifffile import TiffFile

_PLAIN_LIMIT = 2**32 - 2**25  # bytes of pixels that 32-bit offsets can reach


def read(path: Path) -> Raster:
    from tifffile import TiffFile

    with TiffFile(path) as tiff:
        series = main_series(tiff)
        check_claim(series.shape, series.dtype)
        return raster_of(tiff, series.asarray())


def raster_of(
    tiff: "TiffFile", pixels: Any, decode: Callable[[Any], Any] = methodcaller("asarray")
) -> Raster:
    """The file's header round `pixels`, an array with the shape of `main_series(tiff)`.

    `decode` gives the array of another series, should the file keep its gaps in one.
    """
    series = main_series(tiff)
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
    raster = samples.read(geo.read(raster, tiff, page, decode), page)
    if raster.transform is None:  # map readers ignore the tag
        raster = turned_upright(raster, page.tags.valueof(274))
    return raster.squeezed()


def write(path: Path, raster: Raster) -> None:
    from tifffile import imwrite

    stored, options = layout(raster, path)
    imwrite(path, stored, **options)
    finish(path, raster)


def layout(raster: Raster, path: Path) -> tuple[Any, dict[str, Any]]:
    """The array to store, lazy if the pixels are, and the keywords for `tifffile.imwrite`."""
    raster = raster.squeezed()
    storage = raster.storage if raster.format == "TIFF" else None
    nodata = storage.blank if storage else free_nodata(raster)
    encode = partial(packed, storage=storage) if storage else partial(with_nodata, nodata=nodata)
    raster = replace(
        raster, pixels=blockwise(encode, raster.pixels), storage=storage, nodata=nodata
    )

    header, dialect = raster.metadata.get("tiff", {}), _dialect(raster, path)
    axes = _stored_axes(raster, dialect, header.get("letters", {}))
    stored = raster.arranged(axes.replace("S", "C"))
    options = tags.options(raster) | samples.options(raster, axes)
    options["extratags"] += geo.tags(raster)
    options |= {"ome": False, "bigtiff": stored.nbytes > _PLAIN_LIMIT, "byteorder": "<"}
    if header.get("compressed"):
        options |= {"compression": "zlib", "predictor": raster.dtype.itemsize < 8}
    if dialect == "ome":
        return stored, options | ome.options(raster, axes)
    if dialect == "imagej":
        return stored, options | imagej.options(raster, axes)
    return stored, options | plain.options(raster, axes)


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
