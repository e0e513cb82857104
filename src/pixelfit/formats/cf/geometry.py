"""Where a dataset's pixels lie, and what becomes of that on another grid."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.extras import require
from .. import crs, units
from ..raster import Move, Raster, Transform, moved_transform
from . import packing
from .dataset import Dataset, Variable
from .packing import Packing

_log = logging.getLogger("pixelfit")
_TRANSFORMS = ("transform", "proj:transform", "spatial:transform")
_SYSTEMS = ("crs_wkt", "spatial_ref", "crs", "proj:wkt2", "proj:code", "proj:epsg", "epsg", "_CRS")
_SHAPES = ("proj:shape", "spatial:shape")
_SIDES = {"X": "DX dx geospatial_lon_resolution", "Y": "DY dy geospatial_lat_resolution"}
_RESOLUTIONS = ("res", "resolution", "gsd", "spatial_resolution")
_UNDER_A_MICROSCOPE = ("Å", "nm", "µm", "mm")


def placement(dataset: Dataset, image: Variable, dims: Mapping[str, str]) -> dict[str, Any]:
    """The fields of a Raster that place `image`. `dims` names the dimension of each axis."""
    mappings = [dataset.variables[name] for name in dataset.named_by(image, "grid_mapping")]
    mappings += [
        v for n, v in dataset.variables.items() if n in ("spatial_ref", "crs") and not v.dims
    ]
    said = dataset.attrs | image.attrs | (mappings[0].attrs if mappings else {})
    along = {a: own for a in "ZYX" if a in dims and (own := dataset.coordinate(dims[a]))}
    lines = {a: line for a, c in along.items() if (line := _line(c))}
    named = {axis: units.standard(coordinate.text("units")) for axis, coordinate in along.items()}
    transform, system, unit = _transform_in(said), _system_in(said), named.get("X")
    if {*"XY"} <= lines.keys() and not (transform and (transform[1] or transform[3])):
        (x, across), (y, down) = lines["X"], lines["Y"]
        counts = not (unit or system) and (across, down) == (1, 1) and {x, y} <= {0, 1}
        angles = along["X"].is_longitude(dims["X"])
        if unit in _UNDER_A_MICROSCOPE or (counts and not angles):
            spacing = {a: abs(step) for a, (_, step) in lines.items() if named[a] == unit}
            return {"spacing": spacing, "unit": unit}
        height = said.get("perspective_point_height", 1) if str(unit).startswith("rad") else 1
        gain = 1000 if unit == "km" and system and '"kilomet' not in system else float(height)
        a, c, e, f = (gain * term for term in (across, x - across / 2, down, y - down / 2))
        transform, unit = (a, 0, c, 0, e, f), "degree" if angles else "m" if gain != 1 else unit
        system = system or ("EPSG:4326" if angles and not mappings else None)
    if transform is None:
        return {}
    spacing = {**Raster.georeferenced(np.eye(1), transform).spacing}
    if "Z" in lines and unit and named["Z"] == unit:
        spacing["Z"] = abs(lines["Z"][1])
    return {"transform": transform, "spacing": spacing, "unit": unit} | crs.described(system)


def _line(coordinate: Variable) -> tuple[float, float] | None:
    """The first value and the step of a coordinate that is evenly spaced, as far as it can say."""
    stored = np.asarray(coordinate.values)
    if stored.dtype.kind not in "iuf" or len(stored) < 2:
        return None
    values = Packing.of(coordinate).values(stored)
    step = (values[-1] - values[0]) / (len(values) - 1)
    rounding = 2 * np.spacing(np.abs(stored).max()) if stored.dtype.kind == "f" else 0
    error = np.abs(values - values[0] - step * np.arange(len(values))).max()
    even = step and error <= max(rounding, abs(step) / 1000)
    return (float(values[0]), float(step)) if even else None


def _numbers(value: Any) -> list[float]:
    if isinstance(value, str):
        return [float(word) for word in re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", value)]
    array = np.ravel(tuple(value) if isinstance(value, tuple) else value)
    return array.astype(float).tolist() if array.dtype.kind in "iuf" else []


def _transform_in(attrs: Mapping[str, Any]) -> Transform | None:
    if len(terms := _numbers(attrs.get("GeoTransform"))) == 6:
        c, a, b, f, d, e = terms
        return a, b, c, d, e, f
    for terms in (_numbers(attrs.get(name)) for name in _TRANSFORMS):
        if len(terms) in (6, 9):
            a, b, c, d, e, f = terms[:6]
            return a, b, c, d, e, f
    return None


def _system_in(attrs: Mapping[str, Any]) -> str | None:
    for value in (attrs[name] for name in _SYSTEMS if name in attrs):
        text = str((value.get("wkt") or value.get("url")) if isinstance(value, dict) else value)
        text = re.sub(r"^(.*/EPSG/0/)?(\d+)$", r"EPSG:\2", text)
        if any(crs.described(text).values()):
            return text
    if "grid_mapping_name" not in attrs:
        return None
    try:
        system = require("pyproj", "geo").CRS.from_cf(dict(attrs))
    except (ImportError, RuntimeError, KeyError) as error:
        _log.warning("the grid mapping is kept only within this format: %s", error)
        return None
    return system.to_wkt()


def moved_attributes(attrs: Mapping[Any, Any], x: Move, y: Move) -> dict[Any, Any]:
    """Attributes with the transforms and the pixel sizes among them brought up to date."""
    moved = dict(attrs)
    if x == y == Move():
        return moved
    if len(_numbers(attrs.get("GeoTransform"))) == 6 and (transform := _transform_in(attrs)):
        a, b, c, d, e, f = moved_transform(transform, x, y)
        moved["GeoTransform"] = _like(attrs["GeoTransform"], [c, a, b, f, d, e])
    for name in _TRANSFORMS:
        if len(terms := _numbers(attrs.get(name))) in (6, 9):
            moved[name] = _like(attrs[name], [*moved_transform(terms, x, y), *terms[6:]])
    gains = {name: [x.step, y.step] for name in _RESOLUTIONS}
    gains |= {name: [move.step] for a, move in (("X", x), ("Y", y)) for name in _SIDES[a].split()}
    for name in gains.keys() & attrs.keys():
        if len(terms := _numbers(attrs[name])) == len(gains[name]) or (terms and x.step == y.step):
            moved[name] = _like(attrs[name], (np.resize(gains[name], len(terms)) * terms).tolist())
        elif len(terms) == 1:  # one number cannot describe pixels that are not square
            del moved[name]
    for name in attrs.keys() & {*_SHAPES}:
        moved[name] = np.rint(np.divide(attrs[name], (y.step, x.step))).astype(int).tolist()
    return moved


def _like(old: Any, numbers: list[float]) -> Any:
    """New numbers in the form that the old ones had."""
    if isinstance(old, str):
        words = iter(numbers)
        return re.sub(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", lambda _: repr(next(words)), old)
    if type(old).__name__ == "Affine":
        return type(old)(*numbers[:6])
    if isinstance(old, tuple | list):
        return tuple(numbers) if isinstance(old, tuple) else numbers
    return np.array(numbers) if np.ndim(old) else numbers[0]


def moved(dataset: Dataset, dims: Mapping[str, str], moves: Mapping[str, Move]) -> Dataset:
    """Coordinates are interpolated, cells divided, and all else repeated. `dims` is by axis."""
    along = {dims[axis]: move for axis, move in moves.items() if axis in dims and move != Move()}
    plane = moves.get("X", Move()), moves.get("Y", Move())
    coordinates, bounds = dataset.coordinates(), dataset.named_by_any("bounds")
    measures = dataset.named_by_any("cell_measures")
    variables = {}
    for name, old in dataset.variables.items():
        own = {axis: along[dim] for axis, dim in enumerate(old.dims) if dim in along}
        variable = replace(old, attrs=moved_attributes(old.attrs, *plane))
        numeric = old.values.dtype.kind in "iuf"
        if own and numeric and name in coordinates:
            cells = [
                n for n, v in dataset.variables.items() if name in dataset.named_by(v, "bounds")
            ]
            period = 360 if any(dataset.variables[n].is_longitude(n) for n in (name, *cells)) else 0
            values = Packing.of(old).values(old.values)
            values = (_cells if name in bounds else interpolated)(values, own, period)
            variable = packing.plain(variable, values)
        elif own and numeric and (name in measures or is_extensive(old.attrs)):
            share = np.prod([move.step for move in own.values()])
            variable = packing.plain(
                variable, _repeated(Packing.of(old).values(old.values), own) * share
            )
        elif own:
            variable = replace(variable, values=_repeated(old.values, own))
        variables[name] = variable
    return replace(dataset, variables=variables, attrs=moved_attributes(dataset.attrs, *plane))


def is_extensive(attrs: Mapping[Any, Any]) -> bool:
    """Whether each value is an amount within its own cell."""
    summed = re.search(r"\barea:\s*sum\b", str(attrs.get("cell_methods")))
    is_area = attrs.get("standard_name") == "cell_area"
    return bool(summed) or is_area or units.is_per_pixel(attrs.get("units"))


def _repeated(values: Any, moves: Mapping[int, Move]) -> Any:
    for axis, move in moves.items():
        values = np.take(values, move.nearest(values.shape[axis]), axis)
    return values


def interpolated(values: Any, moves: Mapping[int, Move], period: float = 0) -> Any:
    """Linear between samples and beyond the ends, along each axis that moves."""
    for axis, move in moves.items():
        values = _at(values, axis, move.positions(values.shape[axis]), period)
    return values


def _at(values: Any, axis: int, positions: np.ndarray, period: float) -> Any:
    last = values.shape[axis] - 1
    nearest = np.clip(np.floor(positions + 0.5).astype(int), 0, last)
    if last == 0:
        return np.take(values, nearest, axis)
    below = np.clip(np.floor(positions).astype(int), 0, last - 1)
    step = _shortest(np.take(values, below + 1, axis) - np.take(values, below, axis), period)
    offset = (positions - nearest).reshape(-1, *[1] * (values.ndim - axis - 1))
    return np.take(values, nearest, axis) + step * offset


def _shortest(difference: Any, period: float) -> Any:
    return difference - period * np.round(difference / period) if period else difference


def _cells(bounds: Any, moves: Mapping[int, Move], period: float) -> Any:
    """The bounds of the new cells. The last axis counts a cell's ends or corners."""
    if bounds.ndim == 2 and bounds.shape[1] == 2:
        (move,), bounds = moves.values(), np.asarray(bounds)
        backwards = (bounds[0, 1] - bounds[0, 0]) * (bounds[-1, 0] - bounds[0, 0]) < 0
        order = slice(None, None, -1 if backwards else 1)
        edges = np.append(bounds[:, order][:, 0], bounds[:, order][-1, 1])
        count = len(move.positions(len(bounds)))
        edges = _at(edges, 0, move.edge + move.step * np.arange(count + 1), 0)
        return np.stack([edges[:-1], edges[1:]], axis=1)[:, order]
    corners = interpolated(bounds, moves, period)
    first = corners[..., :1]
    corners = first + _shortest(corners - first, period)
    centres = corners.mean(axis=-1, keepdims=True)
    if len({move.step for move in moves.values()}) > 1 or len(moves) < 2:
        _log.warning("the corners of curved cells are approximate unless both scales are equal")
    return centres + (corners - centres) * min(move.step for move in moves.values())
