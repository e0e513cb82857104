"""Zarr arrays, datasets as xarray writes them, and OME-Zarr images."""

import base64
import logging
import struct
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ...runtime.dimensions import letters_for
from ...runtime.grids import regular_grid
from ...runtime.nodata import gaps_of, representable, with_gaps, with_nodata
from ...runtime.tiles import Region
from ..cf import reading
from ..cf.dataset import PLACING, Dataset, Variable, base
from ..cf.writing import dataset_of, system_of
from ..raster import Move, Raster, guess_axes, moved_transform
from . import ome
from .blocks import Restage, block_sides, loader
from .result import Result, Work
from .stores import is_group

_log = logging.getLogger("pixelfit")
_DIMENSIONS = "_ARRAY_DIMENSIONS"  # where xarray keeps the names in Zarr 2
_HUGE = 1e19


def open_raster(path: Path, restage: Restage) -> Raster:
    node, load = zarr.open(path, mode="r"), loader(path, "Zarr", restage)
    kept: dict[str, Any] = {"format": node.metadata.zarr_format, "is_group": is_group(path)}
    if isinstance(node, zarr.Array):
        raster = _open_array(path, node, load)
    elif entry := ome.first_entry(attributes := dict(node.attrs)):
        levels: list[Any] = [node[dataset["path"]] for dataset in entry["datasets"]]
        image = ome.Multiscale.parse(entry, [level.shape for level in levels])
        finest = replace(_variable(levels[0], is_image=True), dims=tuple(image.letters))
        letters = {letter: letter for letter in image.letters}
        raster = reading.raster_of(Dataset({"0": finest}), load, "0", letters)
        geometry = {} if raster.transform else image.geometry()
        metadata = {"placed": any(image.translation)}
        raster = replace(
            raster, classes=ome.holds_labels(attributes), metadata=metadata, **geometry
        )
        if "labels" in node:
            _log.warning("the label images are left out; restore each one by its own path")
        kept |= {"ome": image, "attributes": attributes}
    elif variables := _variables(node):
        raster = reading.raster_of(Dataset(variables, attributes), load)
        if others := sorted({*node.keys()} - variables.keys()):
            _log.warning("inner groups and unnamed arrays are left out: %s", ", ".join(others))
    else:
        inside = ", ".join(sorted(node.keys())[:8]) or "nothing"
        raise ValueError(f"it is a group that holds {inside}; name one array or image inside it")
    return replace(raster, format="Zarr", metadata={**raster.metadata, "zarr": kept})


def _open_array(path: Path, array: zarr.Array, load: reading.Load) -> Raster:
    """One array, with the coordinates that stand beside it in its group."""
    variable, name = _variable(array), path.name
    if not variable.dims:
        variable = replace(variable, dims=tuple(guess_axes(array.shape).lower()))
    beside = _variables(zarr.open_group(path.parent, mode="r")) if is_group(path.parent) else {}
    dataset, sizes = Dataset(beside | {name: variable}), _sizes(variable)
    wanted = {*variable.dims, "spatial_ref", *dataset.named_by(variable, *PLACING)} & beside.keys()
    wanted |= {key for other in wanted for key in dataset.named_by(beside[other], "bounds")}
    fitting = {
        key: beside[key]
        for key in sorted(wanted)
        if _sizes(beside[key]) | sizes == sizes | _sizes(beside[key])
    }
    dataset = Dataset(fitting | {name: variable})
    axes = None if fitting else letters_for(variable.dims) or guess_axes(array.shape)
    letters = dict(zip(variable.dims, axes, strict=True)) if axes else None
    return reading.raster_of(dataset, load, name, letters)


def _sizes(variable: Variable) -> dict[str, int]:
    return dict(zip(variable.dims, variable.values.shape, strict=True))


def _variables(group: zarr.Group) -> dict[str, Variable]:
    """The arrays whose dimensions have names."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about other files in the folder
        found = {name: _variable(array) for name, array in sorted(group.arrays())}
    return {name: v for name, v in found.items() if len(v.dims) == v.values.ndim}


def _variable(array: zarr.Array, is_image: bool = False) -> Variable:
    attrs: dict[str, Any] = dict(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attrs.get(_DIMENSIONS) or ()
    # To xarray, Zarr 2's fill value marks gaps. Elsewhere it is a default, often 0 or the value of
    # a background, and marks gaps only if it is below 0 or huge, as GDAL's nodata values are.
    fill: Any = array.metadata.fill_value
    by_xarray = attrs.pop(_DIMENSIONS, None) is not None
    if fill is not None and array.dtype.kind in "iuf":
        stands_out = fill < 0 or float(fill) > _HUGE
        if stands_out or (by_xarray and (fill or not is_image)):
            attrs.setdefault("_FillValue", fill)
    if isinstance(text := attrs.get("_FillValue"), str) and text.endswith("="):
        attrs["_FillValue"] = struct.unpack("<d", base64.b64decode(text))[0]
    return Variable(tuple(names) if all(names) else (), array, attrs)


def write(path: Path, result: Result, work: Work) -> None:
    """OME-Zarr if the input was or the name ends in .ome.zarr; a dataset if the input was one."""
    header = result.header
    kept = header.metadata.get("zarr", {})
    if "ome" in kept or path.name.lower().endswith(".ome.zarr"):
        _write_image(path, result, kept, work)
    elif kept.get("is_group") or header.format == "NetCDF":
        dataset, _ = dataset_of(header, result.pieces)
        version: Any = kept.get("format", 3)
        zarr.create_group(path, zarr_format=version, attributes=_json(dataset.attrs))
        for name, variable in dataset.variables.items():
            _write_variable(path / name, variable, version, work)
        _consolidate(path)
    else:
        _write_variable(path, _lone_array(result), kept.get("format", 3), work)


def _lone_array(result: Result) -> Variable:
    header = result.header
    if "cf" not in header.metadata:
        return _plain(header, result.pieces, list(header.axes.lower()), Move(), Move())
    dataset, (name,) = dataset_of(header, result.pieces)
    variable = dataset.variables[name]
    return replace(variable, attrs=_place(header, Move(), Move()) | variable.attrs)


def _plain(header: Raster, values: Any, names: list[str], x: Move, y: Move) -> Variable:
    attrs = _place(header, x, y) | ({"units": header.value_unit} if header.value_unit else {})
    if (nodata := representable(header.nodata, header.dtype)) is not None:
        attrs["_FillValue"] = nodata
    return Variable(tuple(names), values, attrs)


def _place(header: Raster, x: Move, y: Move) -> dict[str, Any]:
    if header.transform is None:
        return {}
    system = system_of(header)
    return {"transform": moved_transform(header.transform, x, y)} | (
        {"crs": system} if system else {}
    )


def write_coordinates(path: Path, result: Result, work: Work) -> None:
    """Put the coordinates of the array at `path` beside it, if that is in a group with room."""
    header = result.header
    if is_group(path) or "cf" not in header.metadata:
        return
    dataset, fields = dataset_of(header, result.pieces)
    wanted = {name: v for name, v in dataset.variables.items() if name not in fields}
    if not is_group(path.parent):
        dims = header.metadata["cf"].dims
        held = (dims["Y"], dims["X"]) if header.transform else ()
        if lost := [name for name, v in wanted.items() if v.dims and name not in held]:
            advice = "write it inside a group, or restore the whole group, to keep"
            _log.warning("%s is one array: %s %s", path.name, advice, ", ".join(lost))
        return
    group = zarr.open_group(path.parent, mode="r", use_consolidated=False)
    present = _variables(group)
    if clashes := [n for n in wanted if n in group and not _same(present.get(n), wanted[n])]:
        _log.warning(
            "%s lacks its coordinates: its group has other %s", path.name, ", ".join(clashes)
        )
        return
    for name in wanted.keys() - present.keys():
        _write_variable(path.with_name(name), wanted[name], group.metadata.zarr_format, work)
    if zarr.open_group(path.parent, mode="r").metadata.consolidated_metadata is not None:
        _consolidate(path.parent)


def _same(present: Variable | None, wanted: Variable) -> bool:
    return present is not None and np.array_equal(present.values[...], wanted.values)


def _consolidate(path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that Zarr 3 has not adopted it; xarray looks for it
        zarr.consolidate_metadata(str(path))


def _write_image(path: Path, result: Result, kept: dict[str, Any], work: Work) -> None:
    header, version = result.header, kept.get("format", 3)
    image = kept.get("ome")
    if image is None or not set(header.axes) <= set(image.letters):
        image = ome.Multiscale.describing(header)
    else:
        image = image.moved(result.moves)
    if header.transform or (header.metadata.get("placed") and "ome" not in kept):
        where = "the attributes `transform` and `crs`" if header.transform else "the input"
        _log.warning("OME-Zarr has no world coordinates: %s's are only in %s", path.name, where)
    pixels, names = result.arranged(image.letters), [axis["name"] for axis in image.axes]
    factors = image.level_factors(pixels.shape)
    attributes = ome.group_attributes(
        kept.get("attributes", {}), image.entry(factors), version, header
    )
    zarr.create_group(path, zarr_format=version, attributes=attributes)
    finest = _plain(header, pixels, names, Move(), Move())
    level = _write_variable(path / "0", finest, version, work, image.letters)
    for number, total in enumerate(np.cumprod(factors, axis=0).tolist(), 1):
        finer, factor = level, factors[number - 1]
        shape = [-(-n // f) for n, f in zip(level.shape, factor, strict=True)]
        x, y = (Move(step := total[image.letters.index(a)], (step - 1) / 2) for a in "XY")
        variable = _plain(header, np.broadcast_to(header.dtype.type(0), shape), names, x, y)
        level = _create(path / str(number), variable, version, image.letters)
        reduce = partial(_reduce, finer, level, factor, header.nodata, header.classes)
        work.in_parallel(reduce, regular_grid(level.shape, level.chunks))


def _write_variable(
    path: Path, variable: Variable, version: Any, work: Work, axes: str | None = None
) -> zarr.Array:
    values = variable.values
    if isinstance(values, np.ndarray):
        variable = replace(
            variable, values=values.astype(str) if values.dtype.kind == "O" else values
        )
    array = _create(path, variable, version, axes)
    if isinstance(values, np.ndarray):
        array[...] = variable.values
    else:
        work.in_parallel(partial(_copy, values, array), regular_grid(array.shape, array.chunks))
    return array


def _create(path: Path, variable: Variable, version: Any, axes: str | None) -> zarr.Array:
    shape, dtype, names = variable.values.shape, variable.values.dtype, [*map(base, variable.dims)]
    attributes = dict(variable.attrs)
    nodata = attributes.pop("_FillValue", None)
    nodata = representable(nodata, dtype) if dtype.kind in "iuf" else None
    if nodata is not None and not np.isnan(nodata):
        number = nodata.item()
        packed = base64.b64encode(struct.pack("<d", number)).decode()
        attributes["_FillValue"] = packed if version == 3 and dtype.kind == "f" else number
    if version == 2:
        attributes[_DIMENSIONS] = names
    sides = tuple(max(length, 1) for length in shape)
    if len(shape) > 1:
        axes = axes or letters_for(names) or "YX".rjust(len(shape), "_")
        lengths = [1 if a == "C" and a != axes[-1] else n for a, n in zip(axes, sides, strict=True)]
        sides = block_sides(lengths, axes)
    return zarr.create_array(
        path,
        shape=shape,
        dtype=dtype,
        chunks=sides,
        fill_value=nodata,
        zarr_format=version,
        attributes=_json(attributes),
        dimension_names=names if version == 3 else None,
        chunk_key_encoding={"name": "default" if version == 3 else "v2", "separator": "/"},
        # Zarr 2 has no fill value unless there is nodata, and then every chunk must exist.
        config={"write_empty_chunks": version == 2 and nodata is None},
    )


def _json(attributes: dict[str, Any]) -> dict[str, Any]:
    arrays = np.ndarray | np.generic
    return {k: v.tolist() if isinstance(v, arrays) else v for k, v in attributes.items()}


def _copy(pixels: Any, array: zarr.Array, region: Region) -> None:
    block = pixels[region]
    array[region] = block if isinstance(block, np.ndarray) else block.compute(scheduler="sync")


def _reduce(
    finer: zarr.Array,
    level: zarr.Array,
    factor: tuple[int, ...],
    nodata: Any,
    classes: bool,
    region: Region,
) -> None:
    """Means over cells of `factor` pixels, leaving gaps out; of classes, each cell's first."""
    cells = tuple(slice(p.start * f, p.stop * f) for p, f in zip(region, factor, strict=True))
    block = with_gaps(finer[cells], nodata)
    if classes:
        level[region] = np.ma.getdata(block)[tuple(slice(None, None, step) for step in factor)]
        return
    known = ~gaps_of(block)
    total, count = np.where(known, np.ma.getdata(block), 0), known
    for axis, step in enumerate(factor):
        starts = np.arange(0, block.shape[axis], step)
        total, count = (np.add.reduceat(part, starts, axis, float) for part in (total, count))
    mean = total / np.maximum(count, 1)
    mean = mean if level.dtype.kind == "f" else np.rint(mean)
    level[region] = with_nodata(np.ma.MaskedArray(mean.astype(level.dtype), count == 0), nodata)
