"""The metadata of OME-Zarr images, versions 0.1 to 0.5."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..raster import Move, Raster

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}
_UNITS = {
    "angstrom": ("Å",),
    "nanometer": ("nm",),
    "micrometer": ("µm", "μm", "um", "micron", "microns"),
    "millimeter": ("mm",),
    "centimeter": ("cm",),
    "meter": ("m",),
    "inch": ("in",),
}
_LABELS = "image-label"
_SMALLEST_LEVEL = 1024


@dataclass(frozen=True)
class Multiscale:
    """One image's entry, with its finest level's place in the world."""

    letters: str
    axes: list[dict[str, Any]]
    scale: list[float]
    translation: list[float]
    # For each further level, how many pixels of the one before make one of its own.
    factors: list[tuple[int, ...]] | None
    rest: dict[str, Any]  # the name, and the transformations that all levels share

    @classmethod
    def parse(cls, entry: Mapping[str, Any], shapes: Sequence[tuple[int, ...]]) -> "Multiscale":
        if "coordinateSystems" in entry:
            raise ValueError("it follows a version of OME-Zarr later than 0.5")
        axes = [_axis(a.upper()) if isinstance(a, str) else a for a in entry.get("axes", "tczyx")]
        finest = entry["datasets"][0].get("coordinateTransformations", [])
        factors = [
            tuple(max(round(before / after), 1) for before, after in zip(*pair, strict=True))
            for pair in pairwise(shapes)
        ]
        return cls(
            _letters(axes),
            axes,
            _vector(finest, "scale", [1.0] * len(axes)),
            _vector(finest, "translation", [0.0] * len(axes)),
            factors,
            {key: entry[key] for key in ("name", "coordinateTransformations") if key in entry},
        )

    @classmethod
    def describing(cls, raster: Raster) -> "Multiscale":
        """The entry for an image from another format."""
        letters = "".join(letter for letter in _TYPES if letter in raster.axes)
        unit = next((name for name, short in _UNITS.items() if raster.unit in (name, *short)), None)
        axes = [
            _axis(a) | ({"unit": unit} if unit and a in raster.spacing else {}) for a in letters
        ]
        scale = [float(raster.spacing.get(letter, 1)) for letter in letters]
        return cls(letters, axes, scale, [0.0] * len(letters), None, {})

    def geometry(self) -> dict[str, Any]:
        """The `spacing` and `unit` of a Raster. An axis in another unit than X is left out."""
        shared = _vector(self.rest.get("coordinateTransformations", []), "scale", 1.0)
        steps = np.abs(np.multiply(self.scale, shared)).tolist()
        unit = self.axes[self.letters.index("X")].get("unit")
        spacing = {
            letter: step
            for letter, axis, step in zip(self.letters, self.axes, steps, strict=True)
            if letter in "ZYX" and axis.get("unit") == unit and step > 0
        }
        return {"spacing": spacing, "unit": _UNITS.get(unit or "", (unit,))[0]}

    def moved(self, moves: Mapping[str, Move]) -> "Multiscale":
        step, first = np.transpose([moves.get(letter, Move()) for letter in self.letters])
        scale, translation = self.scale * step, self.translation + self.scale * first
        return replace(self, scale=scale.tolist(), translation=translation.tolist())

    def level_factors(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        """The input's own levels, or else halvings of Y and X down to what a screen shows."""
        if self.factors is not None:
            return self.factors
        longest = max(shape[self.letters.index(letter)] for letter in "YX")
        count = (-(-longest // _SMALLEST_LEVEL) - 1).bit_length()
        return [tuple(2 if letter in "YX" else 1 for letter in self.letters)] * count

    def entry(self, factors: Sequence[tuple[int, ...]]) -> dict[str, Any]:
        """The JSON for levels named 0, 1, ..., each holding the means of the one before."""
        datasets = []
        for number, total in enumerate(np.cumprod([(1,) * len(self.axes), *factors], axis=0)):
            centre = self.translation + self.scale * (total - 1) / 2
            placing = [
                {"type": "scale", "scale": (self.scale * total).tolist()},
                {"type": "translation", "translation": centre.tolist()},
            ]
            datasets.append({"path": str(number), "coordinateTransformations": placing})
        return {**self.rest, "axes": self.axes, "datasets": datasets, "type": "mean"}


def first_entry(attributes: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return next(iter(attributes.get("ome", attributes).get("multiscales", [])), None)


def holds_labels(attributes: Mapping[str, Any]) -> bool:
    return _LABELS in attributes.get("ome", attributes)


def _colours(image: Raster) -> dict[str, Any]:
    rows = [] if image.palette is None else (image.palette >> 8).tolist()
    colours = [
        {"label-value": code, "rgba": [*row, 255]} for code, row in enumerate(rows) if any(row)
    ]
    return {"colors": colours} if colours else {}


def group_attributes(
    kept: Mapping[str, Any], entry: dict[str, Any], zarr_format: int, image: Raster
) -> dict[str, Any]:
    """Version 0.4 goes with Zarr 2, and 0.5 with Zarr 3. Display ranges do not suit errors."""
    own = dict(kept if zarr_format == 2 else kept.get("ome", {}))
    if image.metadata.get("derived"):
        own.pop("omero", None)
    labels = own.pop(_LABELS, {})
    if image.classes:
        own[_LABELS], entry = _colours(image) | labels, entry | {"type": "nearest"}
    if zarr_format == 2:
        return own | {"multiscales": [entry | {"version": "0.4"}]}
    return {**kept, "ome": own | {"version": "0.5", "multiscales": [entry]}}


def _axis(letter: str) -> dict[str, Any]:
    return {"name": letter.lower(), "type": _TYPES[letter]}


def _letters(axes: Sequence[Mapping[str, Any]]) -> str:
    """By name where that is t, c, z, y or x; else by type, with any other type as channels."""
    names = [str(axis["name"]).upper() for axis in axes]
    if set(names) <= set(_TYPES):
        return "".join(names)
    kinds = [axis.get("type") for axis in axes]
    space = iter("ZYX"[-kinds.count("space") :])
    return "".join(next(space) if k == "space" else "T" if k == "time" else "C" for k in kinds)


def _vector(transformations: Sequence[Mapping[str, Any]], kind: str, default: Any) -> Any:
    return next((step[kind] for step in transformations if step["type"] == kind), default)
