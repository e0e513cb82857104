"""NetCDF 3 and 4. The library is not safe for threads, so every call to it holds one lock."""

import json
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.grids import regular_grid
from ...runtime.tiles import Region
from ..cf.dataset import Dataset, Variable, base
from ..cf.reading import Load, raster_of
from ..cf.writing import dataset_of
from ..raster import Raster
from ..registry import Format, check_claim

_log = logging.getLogger("pixelfit")
_LOCK = threading.RLock()
_CLASSIC_LIMIT = 2**31 - 2**24  # bytes
_CHUNK_SIDE, _RUN_VALUES = 512, 2**21


@dataclass(frozen=True)
class _Layout:
    """What a file has beyond its variables."""

    model: str = "NETCDF4"
    compressed: bool = False
    unlimited: tuple[str, ...] = ()
    groups: tuple[tuple[str, dict[str, Any]], ...] = ()  # their paths and attributes


@dataclass(frozen=True)
class _Values:
    """A variable's stored values, which any process can slice."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    tiles: tuple[int, ...] | None

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.tiles or (1,) * len(self.shape)

    def __getitem__(self, region: Any) -> np.ndarray:
        with _opened(self.path) as file:
            return np.asarray(file[self.name][region], self.dtype)


@contextmanager
def _opened(path: Path, mode: Any = "r", model: Any = "NETCDF4") -> Iterator[Any]:
    import netCDF4

    with _LOCK, netCDF4.Dataset(path, mode, format=model) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        yield file


def read(path: Path, load: Load | None = None) -> Raster:
    try:
        with _opened(path) as file:
            _check_whole(file, path)
            dataset, layout = _contents(file, path)
    except OSError as error:
        raise ValueError(f"it is truncated or damaged ({error.strerror})") from error
    raster = raster_of(dataset, load or _loaded)
    return replace(raster, format="NetCDF", metadata={**raster.metadata, "netcdf": layout})


def decoded_size(path: Path) -> int:
    """The bytes of all variables, with packed ones as floats."""
    with _opened(path) as file:
        variables = _contents(file, path)[0].variables.values()
    return sum(prod(v.values.shape) * max(v.values.dtype.itemsize, 4) for v in variables)


def _loaded(values: _Values, axes: str | None) -> np.ndarray:
    check_claim(values.shape, values.dtype)
    return values[...]


def _groups(group: Any) -> Iterator[Any]:
    yield group
    for inner in group.groups.values():
        yield from _groups(inner)


def _path(thing: Any) -> str:
    return f"{thing.group().path}/{thing.name}".strip("/")


def _contents(file: Any, path: Path) -> tuple[Dataset, _Layout]:
    variables, compressed, groups = {}, False, list(_groups(file))
    for variable in (v for group in groups for v in group.variables.values()):
        name, dtype = _path(variable), np.dtype(object if variable.dtype is str else variable.dtype)
        if dtype.names or (type(variable.datatype).__name__ == "VLType" and dtype.kind != "O"):
            _log.warning("%s has a type of its own, and is left out", name)
            continue
        chunking = variable.chunking()
        tiles = tuple(chunking) if isinstance(chunking, list) else None
        has_default = dtype.kind in "iuf" and dtype.itemsize > 1  # the rules exempt bytes
        fill = variable.get_fill_value() if has_default else None
        variables[name] = Variable(
            tuple(map(_path, variable.get_dims())),
            _Values(path, name, variable.shape, dtype, tiles),
            dict(variable.__dict__),
            None if fill is None else np.asarray(fill).item(),
        )
        compressed |= bool((variable.filters() or {}).get("complevel"))
    unlimited = [_path(d) for group in groups for d in group.dimensions.values() if d.isunlimited()]
    inner = tuple((group.path, dict(group.__dict__)) for group in groups[1:])
    layout = _Layout(file.data_model, compressed, tuple(unlimited), inner)
    return Dataset(variables, dict(file.__dict__)), layout


def _check_whole(file: Any, path: Path) -> None:
    """The library reads zeros past the end of a NetCDF 3 file, so its least size is worked out."""
    if not file.data_model.startswith("NETCDF3"):
        return

    def padded(value: Any) -> int:
        size = (
            len(value.encode("ascii", "replace"))
            if isinstance(value, str)
            else np.asarray(value).nbytes
        )
        return -(-size // 4) * 4

    def attributes(owner: Any) -> int:
        return 8 + sum(12 + padded(name) + padded(value) for name, value in owner.__dict__.items())

    least = 24 + attributes(file) + sum(8 + padded(name) for name in file.dimensions)
    for name, variable in file.variables.items():
        least += 20 + padded(name) + 4 * variable.ndim + attributes(variable)
        least += prod(variable.shape) * variable.dtype.itemsize
    if path.stat().st_size < least:
        raise ValueError("its header claims more than the file holds: it is truncated or damaged")


def write(path: Path, raster: Raster) -> None:
    write_blocks(path, raster, raster.pixels, lambda items, _: items)


def write_blocks(
    path: Path,
    raster: Raster,
    pixels: Any,
    in_order: Callable[[Iterable[Any], int], Iterable[Any]],
) -> None:
    dataset, _ = dataset_of(raster, pixels, has_default_fill=True)
    layout = raster.metadata.get("netcdf", _Layout())
    arrays = [variable.values for variable in dataset.variables.values()]
    size = sum(prod(array.shape) * array.dtype.itemsize for array in arrays)
    classic = all(array.dtype.str[1:] in ("S1", "i1", "i2", "i4", "f4", "f8") for array in arrays)
    layout = layout if classic and size < _CLASSIC_LIMIT else replace(layout, model="NETCDF4")
    with _opened(path, "w", layout.model) as file:
        file.setncatts(_attributes(dataset.attrs))
        for group, attributes in layout.groups:
            file.createGroup(group).setncatts(attributes)
        for name, variable in dataset.variables.items():
            _create(file, name, variable, layout)
    runs = [(name, run) for name, v in dataset.variables.items() for run in _runs(v.values.shape)]
    for name, region in in_order(runs, len(runs)):
        block = np.asarray(dataset.variables[name].values[region])  # which may need the lock
        with _opened(path, "a") as file:
            file[name][region or ...] = block.astype(object) if block.dtype.kind in "UT" else block


def _create(file: Any, name: str, variable: Variable, layout: _Layout) -> None:
    shape, dtype = variable.values.shape, variable.values.dtype
    for dim, length in zip(variable.dims, shape, strict=True):
        home = file[dim.rpartition("/")[0]] if "/" in dim else file
        if base(dim) not in home.dimensions:
            home.createDimension(base(dim), None if dim in layout.unlimited else length)
    attrs, is_text = _attributes(variable.attrs), dtype.kind in "OUT"
    tiled = layout.compressed and len(shape) > 1 and not is_text and all(shape)
    created = file.createVariable(
        name,
        str if is_text else np.int8 if dtype.kind == "b" else dtype.newbyteorder("="),
        tuple(map(base, variable.dims)),
        compression="zlib" if tiled else None,
        complevel=1,
        chunksizes=_tile(shape) if tiled else None,
        fill_value=attrs.pop("_FillValue", None if variable.default_fill else False),
    )
    created.setncatts(attrs)


def _tile(shape: tuple[int, ...]) -> list[int]:
    return [1] * (len(shape) - 2) + [min(length, _CHUNK_SIDE) for length in shape[-2:]]


def _runs(shape: tuple[int, ...]) -> Iterator[Region]:
    """Regions of whole tiles that are large enough to write quickly."""
    sides = [max(side, 1) for side in _tile(shape)]
    for axis in reversed(range(len(shape))):
        sides[axis] = min(sides[axis] * max(_RUN_VALUES // prod(sides), 1), max(shape[axis], 1))
    return product(*regular_grid(shape, sides))


def _attributes(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """What Zarr's JSON holds and NetCDF does not becomes text."""
    return {
        name: value
        if np.asarray(value).dtype.kind in "iufSU" and np.ndim(value) < 2
        else json.dumps(value)
        for name, value in attrs.items()
    }


FORMAT = Format(
    "NetCDF",
    (".nc", ".nc4", ".cdf"),
    rb"CDF[\1\2\5]|\x89HDF\r\n",
    read,
    write,
    marks_gaps=True,
    needs=("netCDF4", "netcdf"),
)
