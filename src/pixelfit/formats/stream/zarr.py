"""Zarr arrays and OME-Zarr images."""

import base64
import struct
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ...runtime.dimensions import letters_for
from ...runtime.grids import regular_grid
from ...runtime.nodata import gaps_of, representable, with_gaps, with_nodata
from ...runtime.tiles import Region
from ..raster import Raster, guess_axes
from . import ome
from .blocks import Restage, block_sides, lazy_pixels
from .result import Result, Work

_DIMENSIONS = "_ARRAY_DIMENSIONS"  # where xarray keeps the names in Zarr 2


def open_raster(path: Path, restage: Restage) -> Raster:
    node = zarr.open(path, mode="r")
    kept: dict[str, Any] = {"attributes": dict(node.attrs), "format": node.metadata.zarr_format}
    fields: dict[str, Any] = {}
    if isinstance(node, zarr.Array):
        array = node
        kept["names"] = getattr(array.metadata, "dimension_names", None) or array.attrs.get(
            _DIMENSIONS
        )
        axes = letters_for(kept["names"] or ()) or guess_axes(array.shape)
    elif entry := ome.first_entry(kept["attributes"]):
        levels: list[Any] = [node[dataset["path"]] for dataset in entry["datasets"]]
        array, kept["ome"] = levels[0], ome.Multiscale.parse(entry, [a.shape for a in levels])
        axes, fields = kept["ome"].letters, kept["ome"].geometry()
    else:
        inside = ", ".join(sorted(node.keys())[:8]) or "nothing"
        raise ValueError(f"it is a group that holds {inside}; name one array or image inside it")
    pixels, nodata = lazy_pixels(array, axes, path, "Zarr", restage), _nodata(array)
    fields |= {"axes": axes, "format": "Zarr", "metadata": {"zarr": kept | {"axes": axes}}}
    raster = Raster(with_gaps(pixels, nodata), nodata=nodata, **fields)
    transform: Any = array.attrs.get("transform")
    if np.shape(transform) not in ((6,), (9,)):
        return raster
    crs = str(array.attrs.get("crs"))
    code = crs if crs.upper().startswith("EPSG:") else None
    return Raster.georeferenced(raster.pixels, transform, code, nodata=nodata, **fields)


def _nodata(array: zarr.Array) -> Any:
    """As xarray and GDAL write it. A bare array's fill value is only a default, often 0."""
    value: Any = array.attrs.get("_FillValue", array.attrs.get("nodata"))
    if value is None and _DIMENSIONS in array.attrs and array.metadata.fill_value:
        value = array.metadata.fill_value
    if isinstance(value, str):
        return (
            float(value)
            if value.lower() == "nan"
            else struct.unpack("<d", base64.b64decode(value))[0]
        )
    return value


def write(path: Path, result: Result, work: Work) -> None:
    """OME-Zarr if the input was, or if the name ends in .ome.zarr; else one array."""
    header = result.header
    kept = header.metadata.get("zarr", {})
    if "ome" in kept or path.name.lower().endswith(".ome.zarr"):
        _write_image(path, result, kept, work)
        return
    # Axes of length 1 come back, unless the user has renamed the axes since.
    order = kept["axes"] if set(header.axes) <= set(kept.get("axes", "")) else header.axes
    names = kept.get("names") if order == kept.get("axes") else None
    attributes = kept.get("attributes", {})
    if header.transform is not None:
        attributes = attributes | {"transform": list(header.transform)}
        attributes = ({"crs": header.crs} if header.crs else {}) | attributes
    pixels = result.arranged(order)
    array = _create(path, pixels.shape, order, names, header, kept.get("format", 3), attributes)
    work.in_parallel(partial(_copy, pixels, array), regular_grid(array.shape, array.chunks))


def _write_image(path: Path, result: Result, kept: dict[str, Any], work: Work) -> None:
    header, version = result.header, kept.get("format", 3)
    image = kept.get("ome")
    if image is None or not set(header.axes) <= set(image.letters):
        image = ome.Multiscale.describing(header)
    else:
        image = image.moved(result.moves)
    pixels, names = result.arranged(image.letters), [axis["name"] for axis in image.axes]
    factors, derived = image.level_factors(pixels.shape), bool(header.metadata.get("derived"))
    old = kept["attributes"] if "ome" in kept else {}
    attributes = ome.group_attributes(old, image.entry(factors), version, derived)
    zarr.create_group(path, zarr_format=version, attributes=attributes)
    level = _create(path / "0", pixels.shape, image.letters, names, header, version, {})
    work.in_parallel(partial(_copy, pixels, level), regular_grid(level.shape, level.chunks))
    for number, factor in enumerate(factors, 1):
        finer, shape = level, tuple(-(-n // f) for n, f in zip(level.shape, factor, strict=True))
        level = _create(path / str(number), shape, image.letters, names, header, version, {})
        reduce = partial(_reduce, finer, level, factor, header.nodata)
        work.in_parallel(reduce, regular_grid(level.shape, level.chunks))


def _create(
    path: Path,
    shape: tuple[int, ...],
    axes: str,
    names: Any,
    header: Raster,
    version: Any,
    attributes: dict[str, Any],
) -> zarr.Array:
    nodata, names = representable(header.nodata, header.dtype), names or list(axes.lower())
    attributes = {k: v for k, v in attributes.items() if k not in ("_FillValue", "nodata")}
    if nodata is not None and not np.isnan(nodata):
        number = nodata.item()
        packed = base64.b64encode(struct.pack("<d", number)).decode()
        coded = version == 3 and header.dtype.kind == "f"
        attributes["_FillValue"] = packed if coded else number
    if version == 2:
        attributes[_DIMENSIONS] = list(names)
    sides = block_sides(
        [1 if a == "C" and a != axes[-1] else n for a, n in zip(axes, shape, strict=True)], axes
    )
    return zarr.create_array(
        path,
        shape=shape,
        dtype=header.dtype,
        chunks=sides,
        fill_value=nodata,
        zarr_format=version,
        attributes=attributes,
        dimension_names=names if version == 3 else None,
        chunk_key_encoding={"name": "default" if version == 3 else "v2", "separator": "/"},
        # Zarr 2 has no fill value unless there is nodata, and then every chunk must exist.
        config={"write_empty_chunks": version == 2 and nodata is None},
    )


def _copy(pixels: Any, array: zarr.Array, region: Region) -> None:
    array[region] = pixels[region]


def _reduce(
    finer: zarr.Array, level: zarr.Array, factor: tuple[int, ...], nodata: Any, region: Region
) -> None:
    """Means over cells of `factor` pixels, leaving gaps out."""
    cells = tuple(slice(p.start * f, p.stop * f) for p, f in zip(region, factor, strict=True))
    block = with_gaps(finer[cells], nodata)
    known = ~gaps_of(block)
    total, count = np.where(known, np.ma.getdata(block), 0), known
    for axis, step in enumerate(factor):
        starts = np.arange(0, block.shape[axis], step)
        total, count = (np.add.reduceat(part, starts, axis, float) for part in (total, count))
    mean = total / np.maximum(count, 1)
    mean = mean if level.dtype.kind == "f" else np.rint(mean)
    level[region] = with_nodata(np.ma.MaskedArray(mean.astype(level.dtype), count == 0), nodata)
