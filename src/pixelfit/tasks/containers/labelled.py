"""An xarray `DataArray`: its dimensions name the axes, and its coordinates follow the result."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ...execution.layout import Layout
from ...observation.sampling import Axis
from ...runtime.dimensions import LONGITUDE, letter_for
from ...runtime.nodata import carried, with_gaps, with_nodata
from .. import checks
from ..request import PerAxis, Request
from .bare import Container, Restore

_NODATA = ("_FillValue", "missing_value", "nodata")
# These describe the values, and would be wrong for their standard errors.
_OF_VALUES = {*_NODATA, "valid_range", "valid_min", "valid_max", "actual_range", "add_offset"}


class LabelledContainer(Container):
    def __init__(self, array: xr.DataArray, request: Request) -> None:
        self.array, self.nodata = array, _nodata(array)
        beside = {
            name: _aligned(name, value, array)
            for name in ("missing", "noise")
            if isinstance(value := getattr(request, name), xr.DataArray)
        }
        request = replace(request, **_roles(array, request), **beside)
        super().__init__(with_gaps(array.data, self.nodata), request)

    @property
    def spacing(self) -> PerAxis | None:
        lines = [self.array[dim].values for dim in _enlarged_axes(self.array, self.request)]
        usable = all(line.dtype.kind in "iuf" and np.ptp(line) > 0 for line in lines)
        if self.request.spacing is not None or not usable:
            return self.request.spacing
        return [float(np.median(np.abs(np.diff(line.astype(float))))) for line in lines]

    def restored(self, restore: Restore) -> list[Any]:
        array = self.array
        pictures, std = self.request.split(restore(self.pixels, self.request))
        attrs, dtype = dict(array.attrs), pictures[0].dtype
        if (nodata := carried(self.nodata, array.dtype, dtype)) is not None:
            pictures = [with_nodata(pixels, nodata) for pixels in pictures]
            if dtype != array.dtype:
                attrs |= {name: dtype.type(nodata) for name in _NODATA if name in attrs}
        axes = _enlarged_axes(array, self.request)
        coords = {name: _coordinate(name, c.variable, axes) for name, c in array.coords.items()}
        result = xr.DataArray(pictures[0], coords, array.dims, array.name, attrs)
        result.encoding = {k: v for k, v in array.encoding.items() if k == "grid_mapping"}
        errors = [result.copy(deep=False, data=each) for each in std]
        for each in errors:
            each.attrs = {key: value for key, value in array.attrs.items() if key not in _OF_VALUES}
        return [*(result.copy(deep=False, data=pixels) for pixels in pictures), *errors]


def _roles(array: xr.DataArray, request: Request) -> dict[str, Any]:
    """`time_axis` and `channel_axis`: as given, by number or by name, or else as recognised."""
    given = {"time_axis": request.time_axis, "channel_axis": request.channel_axis}
    roles: dict[str, Any] = {
        role: array.get_axis_num(axis) if isinstance(axis, str) else axis
        for role, axis in given.items()
        if axis != "auto"
    }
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


def _enlarged_axes(array: xr.DataArray, request: Request) -> dict[Hashable, Axis]:
    """The spatial dimensions, in order, each with the places of its new samples."""
    layout = Layout.of(array.shape, request.channel_axis, request.time_axis)
    scales = checks.per_axis("scale", request.scale, layout)
    return {
        array.dims[axis]: Axis.enlarged(array.shape[axis], scale, request.sampling)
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
