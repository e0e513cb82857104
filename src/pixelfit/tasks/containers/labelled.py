"""An xarray `DataArray`: its dimensions name the axes, and its coordinates follow the result."""

from collections.abc import Hashable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from ...execution.layout import Layout
from ...formats.cf.geometry import is_extensive, moved_attributes
from ...formats.cf.packing import NODATA, VALID
from ...formats.raster import Move
from ...observation.sampling import Axis
from ...runtime.dimensions import LONGITUDE, letter_for
from ...runtime.nodata import carried, with_gaps, with_nodata
from .. import checks
from ..request import PerAxis, Request
from .bare import Container, Restore, keeps_flux

# These describe the values, and would be wrong for their standard errors.
_OF_VALUES = {*NODATA, *VALID, "actual_range", "add_offset", "_Unsigned"}


class LabelledContainer(Container):
    def __init__(self, array: xr.DataArray, request: Request) -> None:
        blanks = _blanks(array)
        self.array, self.nodata = array, next(iter(blanks), None)
        beside = {
            name: _aligned(name, value, array)
            for name in ("missing", "noise")
            if isinstance(value := getattr(request, name), xr.DataArray)
        }
        if request.classes is None and "flag_values" in array.attrs:  # CF's word for classes
            request = replace(request, classes=True)
        request = replace(request, **_roles(array, request), **beside)
        request = replace(request, keep_flux=keeps_flux(request, is_extensive(array.attrs)))
        super().__init__(reduce(with_gaps, blanks, array.data), request)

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
        axes, dtype = _enlarged_axes(array, self.request), pictures[0].dtype
        attrs = moved_attributes(array.attrs, *_plane_moves(axes))
        if self.request.keep_flux and "add_offset" in attrs:  # the data are still packed
            attrs["add_offset"] = attrs["add_offset"] * array.size / pictures[0].size
        if (nodata := carried(self.nodata, array.dtype, dtype)) is not None:
            pictures = [with_nodata(pixels, nodata) for pixels in pictures]
            if dtype != array.dtype:
                attrs |= {name: dtype.type(nodata) for name in NODATA if name in attrs}
        coords = {name: _coordinate(name, c.variable, axes) for name, c in array.coords.items()}
        result = xr.DataArray(pictures[0], coords, array.dims, array.name, attrs)
        result.encoding = {k: v for k, v in array.encoding.items() if k == "grid_mapping"}
        errors = [result.copy(deep=False, data=each) for each in std]
        for each in errors:
            each.attrs = {key: value for key, value in attrs.items() if key not in _OF_VALUES}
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


def _blanks(array: xr.DataArray) -> list[Any]:
    """The stored values that mark gaps, unless NaN does."""
    given = [np.ravel(array.attrs[name]) for name in NODATA if name in array.attrs]
    return [v.item() for each in given if each.dtype.kind in "iuf" for v in each if np.isfinite(v)]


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
    attrs = moved_attributes(coordinate.attrs, *_plane_moves(axes))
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


def _plane_moves(axes: dict[Hashable, Axis]) -> tuple[Move, Move]:
    """Along X and Y, which are the last two dimensions unless their names say otherwise."""
    named = {letter_for(dim): axis for dim, axis in axes.items()}
    *_, rows, columns = axes.values()
    x, y = (
        Move(1 / a.scale, -a.origin / a.scale)
        for a in (named.get("X", columns), named.get("Y", rows))
    )
    return x, y
