"""From a dataset to an image. Fields that share their dimensions become its channels."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..raster import Move, Raster, Storage
from ..values import stacked, with_packing
from . import geometry
from .dataset import Dataset, Variable
from .packing import Packing, same_blank

_log = logging.getLogger("pixelfit")
# Gives a variable's values as a NumPy or Dask array; for a field, it is told the axes.
Load = Callable[[Any, str | None], Any]


@dataclass(frozen=True, eq=False)
class Origin:
    """What an image keeps of its dataset, as `metadata["cf"]`."""

    rest: Dataset  # every variable but the fields
    fields: dict[str, Variable]  # with no values
    dims: dict[str, str]  # by axis
    axes: str  # of the image as it was read
    error: str | None  # the variable that holds the field's standard error

    @property
    def whole(self) -> Dataset:
        return replace(self.rest, variables=self.rest.variables | self.fields)

    def dims_for(self, axes: str) -> dict[str, str]:
        """The dimension of each axis, also if the axes have been renamed since."""
        if len(axes) != len(self.axes) or {*axes} == {*self.axes}:
            return self.dims
        return {
            new: self.dims[old]
            for old, new in zip(self.axes, axes, strict=True)
            if old in self.dims
        }

    def moved(self, axes: str, moves: Mapping[str, Move]) -> "Origin":
        after = geometry.moved(self.whole, self.dims_for(axes), moves)
        plane = moves.get("X", Move()), moves.get("Y", Move())
        fields = {
            name: replace(old, attrs=geometry.moved_attributes(old.attrs, *plane))
            for name, old in self.fields.items()
        }
        rest = {name: after.variables[name] for name in self.rest.variables}
        return replace(self, rest=replace(after, variables=rest), fields=fields)


def raster_of(
    dataset: Dataset, load: Load, name: str | None = None, letters: dict[str, str] | None = None
) -> Raster:
    """The variable `name`, or else the dataset's largest fields."""
    names = [name] if name else _largest_fields(dataset)
    main = dataset.variables[names[0]]
    letters = letters or dataset.letters(main)
    if len(names) > 1 and "C" in letters.values():
        names = names[:1]
    rest = {
        key: replace(variable, values=load(variable.values, None))
        for key, variable in dataset.variables.items()
        if key not in names
    }
    dims = {letter: dim for dim, letter in letters.items()}
    fields = {key: dataset.variables[key] for key in names}
    raster = _stacked(list(fields.values()), letters, load)
    loaded = replace(dataset, variables=rest)
    raster = replace(raster, **geometry.placement(loaded, main, dims))
    error = _error_of(main, loaded) if len(names) == 1 else None
    if error:
        std = Packing.of(rest[error]).values(rest[error].values, np.float32)
        raster = replace(raster, std=std[_kept(main, letters)])

    empty = {
        k: replace(v, values=np.empty((0,) * len(v.dims), v.values.dtype))
        for k, v in fields.items()
    }
    origin = Origin(loaded, empty, dims, raster.squeezed().axes, error)
    plane, coordinates = {dims["Y"], dims["X"]}, dataset.coordinates() & rest.keys()
    unsaid = coordinates | dataset.named_by_any("cell_measures") | {error}
    if others := [key for key, v in rest.items() if plane <= {*v.dims} and key not in unsaid]:
        _log.warning("not restored, only carried along: %s", ", ".join(others))
    on_grid = [key for key in coordinates if plane & {*rest[key].dims}]
    placed = bool(on_grid) and not raster.transform and not raster.spacing
    value_units = {field.text("units") for field in fields.values()}
    return replace(
        raster,
        value_unit=(value_units.pop() or None) if len(value_units) == 1 else None,
        per_pixel=all(geometry.is_extensive(field.attrs) for field in fields.values()),
        classes=all(map(_holds_classes, fields.values())),
        metadata={"cf": origin, "placed": placed},
    )


def _holds_classes(variable: Variable) -> bool:
    return "flag_values" in variable.attrs or "flag_masks" in variable.attrs


def _largest_fields(dataset: Dataset) -> list[str]:
    """The largest variable of measurements, and those of its kind that have its dimensions."""

    def kind(variable: Variable) -> tuple[bool, bool, bool]:
        whole = variable.values.dtype.kind != "f" and not {"scale_factor", "units"} & {
            *variable.attrs
        }
        return not _holds_classes(variable), not whole, not geometry.is_extensive(variable.attrs)

    others = dataset.coordinates() | dataset.named_by_any("ancillary_variables", "cell_measures")
    fields = {
        name: variable
        for name, variable in dataset.variables.items()
        if name not in others and len(variable.dims) >= 2 and variable.values.dtype.kind in "iufb"
    }
    if not fields:
        held = ", ".join(list(dataset.variables)[:8]) or "nothing"
        raise ValueError(f"it holds no field with two or more dimensions, only {held}")
    sizes = {name: prod(variable.values.shape) for name, variable in fields.items()}
    main = fields[max(fields, key=lambda name: (sizes[name], kind(fields[name])))]
    return [name for name, v in fields.items() if (v.dims, kind(v)) == (main.dims, kind(main))]


def _kept(variable: Variable, letters: Mapping[str, str]) -> tuple[Any, ...]:
    return tuple(slice(None) if dim in letters else 0 for dim in variable.dims)


def _stacked(fields: list[Variable], letters: Mapping[str, str], load: Load) -> Raster:
    """Fields that are stored alike keep that storage; others become floats."""
    spelt = "".join(letters.get(dim, "_") for dim in fields[0].dims)
    packings = [Packing.of(field) for field in fields]
    layers = [load(field.values, spelt)[_kept(field, letters)] for field in fields]
    dtype, _, _, blank = packings[0].storage
    axes, pairs = (
        "C" * (len(fields) > 1) + spelt.replace("_", ""),
        list(zip(packings, layers, strict=True)),
    )
    if not all(p.storage.dtype == dtype and same_blank(p.storage.blank, blank) for p in packings):
        floats = np.result_type(np.float32, *(packing.storage.dtype for packing in packings))
        return Raster(stacked([p.values(layer, floats) for p, layer in pairs], 0), axes)
    masked = [packing.masked(layer) for packing, layer in pairs]
    raster = Raster(stacked(masked, 0) if len(masked) > 1 else masked[0], axes, nodata=blank)
    slopes, intercepts = np.array([packing.storage[1:3] for packing in packings], float).T
    return with_packing(raster, Storage(dtype, slopes, intercepts, blank))


def _error_of(field: Variable, dataset: Dataset) -> str | None:
    for name in dataset.named_by(field, "ancillary_variables"):
        other = dataset.variables[name]
        if other.dims == field.dims and other.text("standard_name").endswith(" standard_error"):
            return name
    return None
