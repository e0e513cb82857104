"""Let the tasks take an xarray `DataArray`, and give one back."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import xarray as xr

from ..observation.sampling import Axis
from ..runtime.dimensions import LONGITUDE, letter_for
from ..runtime.nodata import with_gaps, with_nodata
from . import checks
from .layout import Layout

_NODATA = ("_FillValue", "missing_value", "nodata")
# These describe the values, and would be wrong for their standard errors.
_OF_VALUES = {*_NODATA, "valid_range", "valid_min", "valid_max", "actual_range", "add_offset"}


def apply_to_data_array(task: Callable[..., Any], array: xr.DataArray, **named: Any) -> Any:
    """Run `task` on the array's data, with the roles of its axes taken from their names."""
    named |= _roles(array, named)
    for name in ("missing", "noise"):
        if isinstance(named.get(name), xr.DataArray):
            named[name] = _aligned(name, named[name], array)
    nodata = _nodata(array)
    result = task(with_gaps(array.data, nodata), **named)
    pixels, std = result if isinstance(result, tuple) else (result, None)
    if not isinstance(pixels, np.ndarray) and not checks.is_lazy(pixels):
        return result  # a noise model
    if nodata is not None:
        pixels = with_nodata(pixels, nodata)

    axes = _enlarged_axes(array, named)
    coords = {name: _coordinate(name, coord.variable, axes) for name, coord in array.coords.items()}
    restored = xr.DataArray(pixels, coords, array.dims, array.name, dict(array.attrs))
    restored.encoding = {k: v for k, v in array.encoding.items() if k == "grid_mapping"}
    if std is None:
        return restored
    errors = restored.copy(deep=False, data=std)
    errors.attrs = {key: value for key, value in array.attrs.items() if key not in _OF_VALUES}
    return restored, errors


def _roles(array: xr.DataArray, named: dict[str, Any]) -> dict[str, Any]:
    """`time_axis` and `channel_axis`: as given, by number or by name, or else as recognised."""
    roles: dict[str, Any] = {
        key: named[key] for key in ("time_axis", "channel_axis") if key in named
    }
    if roles.get("channel_axis") == "auto":
        del roles["channel_axis"]
    roles = {k: array.get_axis_num(v) if isinstance(v, str) else v for k, v in roles.items()}
    for role, letter, kinds in (("channel_axis", "C", "OSU"), ("time_axis", "T", "Mm")):
        taken = [axis % array.ndim for axis in roles.values() if isinstance(axis, int)]
        free = [(axis, dim) for axis, dim in enumerate(array.dims) if axis not in taken]
        found = [axis for axis, dim in free if letter_for(dim) == letter]
        found += [a for a, dim in free if not letter_for(dim) and array[dim].dtype.kind in kinds]
        if found and role not in roles and len(free) > 2:
            roles[role] = found[0]
    if array.ndim and letter_for(array.dims[-1]):
        roles.setdefault("channel_axis", None)
    return roles


def _aligned(name: str, beside: xr.DataArray, array: xr.DataArray) -> Any:
    """The data of `beside`, with its axes in the image's order."""
    if not set(beside.dims) <= set(array.dims):
        raise ValueError(f"{name} has dimensions {beside.dims} but the image has {array.dims}")
    try:
        xr.align(beside, array, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"{name} must have the image's coordinates; they differ") from error
    return beside.variable.set_dims(array.sizes).data if beside.ndim else beside.item()


def _nodata(array: xr.DataArray) -> Any:
    """The stored value that marks gaps, unless NaN does."""
    for name in _NODATA:
        value = np.asarray(array.attrs.get(name))
        if value.size == 1 and value.dtype.kind in "iuf" and np.isfinite(value):
            return value.item()
    return None


def _enlarged_axes(array: xr.DataArray, named: dict[str, Any]) -> dict[Hashable, Axis]:
    """The spatial dimensions, in order, each with the places of its new samples."""
    layout = Layout.of(array.shape, named.get("channel_axis", "auto"), named.get("time_axis"))
    scales = checks.per_axis("scale", named.get("scale", 1), layout)
    kind: Any = named.get("sampling")
    return {
        array.dims[axis]: Axis.enlarged(array.shape[axis], scale, kind)
        for axis, scale in zip(layout.roles[2:], scales, strict=True)
        if axis is not None
    }


def _coordinate(name: Hashable, coordinate: xr.Variable, axes: dict[Hashable, Axis]) -> xr.Variable:
    attrs = dict(coordinate.attrs)
    if "GeoTransform" in attrs:
        attrs["GeoTransform"] = _geotransform(attrs["GeoTransform"], axes)
    period = 360 if str(name).lower() in LONGITUDE else None
    for dim, axis in axes.items():
        if axis.scale != 1 and dim in coordinate.dims:
            coordinate = _interpolated(coordinate.to_base_variable(), dim, axis, period)
    coordinate = coordinate.copy(deep=False)
    coordinate.attrs = attrs
    return coordinate


def _interpolated(
    values: xr.Variable, dim: Hashable, axis: Axis, period: int | None
) -> xr.Variable:
    """Linear between samples and beyond the ends; labels that are not numbers are repeated."""
    if values.dtype.kind not in "iufMm" or axis.observed == 1:
        return values.isel({dim: axis.nearest})
    if values.dtype.kind in "iuf":
        values = values.astype(float)
    below = np.clip(np.floor(axis.positions).astype(int), 0, axis.observed - 2)
    step = values.isel({dim: below + 1}) - values.isel({dim: below})
    if period:
        step = step - period * (step / period).round()
    offset = xr.Variable([dim], axis.positions - axis.nearest)
    return values.isel({dim: axis.nearest}) + step * offset


def _geotransform(text: str, axes: dict[Hashable, Axis]) -> str:
    """GDAL's map from the corners of (column, row) to (x, y), as rioxarray keeps it."""
    named = {letter_for(dim): axis for dim, axis in axes.items()}
    *_, rows, columns = axes.values()
    pair = named.get("X", columns), named.get("Y", rows)
    if all(axis.scale == 1 for axis in pair):
        return text
    matrix = np.array(text.split(), float).reshape(2, 3)
    corner = [0.5 - (axis.origin + 0.5) / axis.scale for axis in pair]
    matrix[:, 0] += matrix[:, 1:] @ corner
    matrix[:, 1:] /= [axis.scale for axis in pair]
    return " ".join(map(repr, matrix.ravel().tolist()))
