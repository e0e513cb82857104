"""From an image to a dataset, whose values are converted a block at a time."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...runtime.extras import require
from ...runtime.nodata import with_gaps
from ...runtime.tiles import Region
from .. import crs
from ..epsg import is_geographic
from ..geokeys import full_system
from ..raster import Raster, Storage
from ..values import free_nodata, packed
from . import packing
from .dataset import Dataset, Variable
from .packing import Packing
from .reading import Origin

_log = logging.getLogger("pixelfit")
_DIMS = {"T": "time", "C": "band", "Z": "z", "Y": "y", "X": "x"}
_FIELD, _MAPPING = "data", "spatial_ref"
_OF_PLACE = ("coordinates", "grid_mapping", "cell_measures", "transform", "crs")
_OF_CLASSES = ("flag_values", "flag_masks", "flag_meanings")


@dataclass(frozen=True, eq=False)
class Stored:
    """One field of an image's pixels, as the numbers to write."""

    pixels: Any  # anything that can be sliced
    axes: str
    nodata: float | None
    order: str  # the axis of each of the variable's dimensions; "_" for a spare one
    band: int
    packing: Packing
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = dict(zip(self.axes, self.pixels.shape, strict=True))
        return tuple(sizes.get(axis, 1) for axis in self.order)

    def __getitem__(self, region: Region) -> np.ndarray:
        parts = {"C": slice(self.band, self.band + 1)} | dict(zip(self.order, region, strict=True))
        block = self.pixels[tuple(parts.get(axis, slice(None)) for axis in self.axes)]
        block = block if isinstance(block, np.ndarray) else block.compute()
        block = Raster(with_gaps(block, self.nodata), self.axes).arranged(self.order)
        stored = packing.within_valid(packed(block, self.packing.storage), self.packing)
        return stored.view(self.dtype)


def dataset_of(
    raster: Raster, pixels: Any, has_default_fill: bool = False
) -> tuple[Dataset, list[str]]:
    """The dataset, and the names of the image's fields in it. `pixels` holds the image's values."""
    origin = raster.metadata.get("cf") or _described(raster)
    dims, fields = origin.dims_for(raster.axes), origin.fields
    as_fields = len(fields) > 1 and len(fields) == raster.sizes["C"] and "C" not in dims
    is_other = raster.metadata.get("derived") not in (None, "standard_error")
    if not as_fields and (is_other or len(fields) > 1):
        first = next(iter(fields.values()))
        fields = {_FIELD: replace(first, attrs=_only(first.attrs, _OF_PLACE))}
    added = [
        a
        for a in raster.axes
        if a not in dims and raster.sizes[a] > 1 and (a, as_fields) != ("C", True)
    ]
    dims = {axis: _DIMS[axis] for axis in added} | dims
    axis_of = {dim: axis for axis, dim in dims.items()}
    variables = _companions(raster, origin, {dim: raster.sizes[a] for dim, a in axis_of.items()})
    for band, (name, old) in enumerate(fields.items()):
        own = (*(dims[axis] for axis in added), *old.dims)
        order = "".join(axis_of.get(dim, "_") for dim in own)
        about = replace(old, attrs=_attributes(raster, old))
        attrs, how = packing.describing(about, _storage(raster, band, as_fields))
        # Not every reader knows NetCDF's default. It stays unsaid only among NetCDF's integers,
        # which xarray would otherwise turn into floats.
        unsaid = how.blanks and not attrs.keys() & {*packing.NODATA}
        if unsaid and (how.storage.dtype.kind == "f" or not has_default_fill):
            attrs["_FillValue"] = old.default_fill
        dtype = old.values.dtype.newbyteorder("=") if "_Unsigned" in attrs else how.storage.dtype
        stored = Stored(pixels, raster.axes, raster.nodata, order, band, how, dtype)
        variables[name] = Variable(own, stored, attrs, old.default_fill)
        if origin.error in variables and raster.history and raster.std is not None:
            floats = Storage(np.dtype(np.float32))
            how = packing.describing(None, floats)[1]
            std = Stored(raster.std, raster.axes, None, order, band, how, floats.dtype)
            variables[origin.error] = packing.plain(variables[origin.error], std)
    attrs = dict(origin.rest.attrs)
    if raster.history:
        attrs["history"] = "\n".join(filter(None, (str(attrs.get("history", "")), *raster.history)))
    return replace(origin.rest, variables=variables, attrs=attrs), list(fields)


def _only(attrs: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: attrs[name] for name in names if name in attrs}


def _companions(raster: Raster, origin: Origin, sizes: dict[str, int]) -> dict[str, Variable]:
    """The other variables that still fit. Another quantity shares only the coordinates."""
    placing = origin.whole.coordinates() | origin.whole.named_by_any("cell_measures")
    return {
        name: variable
        for name, variable in origin.rest.variables.items()
        if all(
            sizes.get(d, n) == n for d, n in zip(variable.dims, variable.values.shape, strict=True)
        )
        and (name in placing or not raster.metadata.get("derived"))
    }


def _attributes(raster: Raster, old: Variable) -> dict[str, Any]:
    derived = raster.metadata.get("derived")
    if not derived:
        return {k: v for k, v in old.attrs.items() if raster.classes or k not in _OF_CLASSES}
    if derived != "standard_error":
        return _only(old.attrs, _OF_PLACE)
    attrs = _only(old.attrs, (*_OF_PLACE, "units"))
    for name, form in (
        ("standard_name", "{} standard_error"),
        ("long_name", "standard error of {}"),
    ):
        attrs |= {name: form.format(old.attrs[name])} if name in old.attrs else {}
    return attrs


def _storage(raster: Raster, band: int, as_fields: bool) -> Storage:
    storage = raster.storage if "cf" in raster.metadata else None
    if storage and as_fields and np.ndim(storage.slope):
        return storage._replace(slope=storage.slope[band], intercept=storage.intercept[band])
    if storage and not np.ndim(storage.slope):
        return storage
    dtype = np.dtype(np.float32) if raster.dtype == np.float16 else raster.dtype.newbyteorder("=")
    return Storage(dtype, blank=free_nodata(raster))


def _described(raster: Raster) -> Origin:
    """Coordinates and a grid mapping for an image from another format."""
    dims = {axis: dim for axis, dim in _DIMS.items() if axis in raster.axes}
    system = system_of(raster)
    attrs: dict[str, Any] = {"units": raster.value_unit} if raster.value_unit else {}
    lines = {a: (0.0, step) for a, step in raster.spacing.items() if a in dims and raster.unit}
    about = {axis: {"axis": axis, "units": raster.unit} for axis in lines}
    variables = {}
    if raster.transform:
        a, b, c, d, e, f = map(float, raster.transform)
        mapping, axes = _grid_mapping(system)
        mapping["GeoTransform"] = " ".join(map(repr, (c, a, b, f, d, e)))
        variables[_MAPPING] = Variable((), np.zeros((), np.int32), mapping)
        attrs |= {"grid_mapping": _MAPPING, "coordinates": _MAPPING}
        lines = {} if b or d else {"Y": (f + e / 2, e), "X": (c + a / 2, a)}
        about = {axis: {"axis": axis} | axes.get(axis, {}) for axis in lines}
        if is_geographic(raster.crs) if raster.crs else crs.is_angular(system or ""):
            dims |= {"Y": "lat", "X": "lon"}
    for axis, (first, step) in lines.items():
        values = first + step * np.arange(raster.sizes[axis])
        variables[dims[axis]] = Variable((dims[axis],), values, about[axis])
    field = Variable(tuple(dims.values()), np.empty((0,) * len(dims), raster.dtype), attrs)
    rest = Dataset(variables, {"Conventions": "CF-1.8"})
    return Origin(rest, {_FIELD: field}, dims, raster.axes, None)


def system_of(raster: Raster) -> str | None:
    try:
        return full_system(raster)
    except ImportError as error:
        _log.warning("the map's projection has no code, and is lost; to keep it, %s", error)
        return None


def _grid_mapping(text: str | None) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The attributes of the grid mapping, and those of the coordinates by axis."""
    if text is None:
        return {}, {}
    system = require("pyproj", "geo").CRS.from_user_input(text)
    mapping = system.to_cf()
    return mapping | {"spatial_ref": mapping["crs_wkt"]}, {a["axis"]: a for a in system.cs_to_cf()}
