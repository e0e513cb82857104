"""Named arrays with named dimensions, whichever format holds them."""

from dataclasses import dataclass, field
from typing import Any

from ...runtime.dimensions import LONGITUDE, letter_for

_LONGITUDE_UNITS = ("degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee")
_LATITUDE_UNITS = tuple(
    u.replace("east", "north").replace("_e", "_n") for u in _LONGITUDE_UNITS[:4]
)
_STANDARD_NAMES = {
    "X": ("longitude", "grid_longitude", "projection_x_coordinate"),
    "Y": ("latitude", "grid_latitude", "projection_y_coordinate"),
}
PLACING = ("coordinates", "bounds", "grid_mapping", "climatology", "formula_terms")


@dataclass(frozen=True, eq=False)
class Variable:
    dims: tuple[str, ...]
    values: Any  # as stored: anything that has a shape and a dtype, and can be sliced
    attrs: dict[str, Any] = field(default_factory=dict)
    default_fill: float | None = None  # marks gaps if no attribute names a value

    def text(self, attribute: str) -> str:
        return str(self.attrs.get(attribute, "")).strip()

    @property
    def letter(self) -> str | None:
        """The axis that a coordinate says it runs along."""
        units, name = self.text("units").lower(), self.text("standard_name")
        clues = {
            "X": units in _LONGITUDE_UNITS or name in _STANDARD_NAMES["X"],
            "Y": units in _LATITUDE_UNITS or name in _STANDARD_NAMES["Y"],
            "T": " since " in units or self.values.dtype.kind in "Mm",
            "Z": "positive" in self.attrs,
            "C": self.values.dtype.kind in "OSUT",
        }
        said = [axis for axis in "XYZT" if self.text("axis").upper() == axis]
        return next(iter(said + [axis for axis, found in clues.items() if found]), None)

    def is_longitude(self, name: str) -> bool:
        return (
            base(name).lower() in LONGITUDE
            or self.text("units").lower() in _LONGITUDE_UNITS
            or self.text("standard_name") == "longitude"
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Variables and dimensions in a group go by their path, such as "ocean/depth"."""

    variables: dict[str, Variable]
    attrs: dict[str, Any] = field(default_factory=dict)

    def named_by(self, variable: Variable, *attributes: str) -> list[str]:
        """The variables that these attributes of a variable refer to."""
        words = [base(word.rstrip(":")) for a in attributes for word in variable.text(a).split()]
        return [name for word in words for name in self.variables if base(name) == word]

    def named_by_any(self, *attributes: str) -> set[str]:
        whole = Variable((), None, self.attrs)
        return {n for v in (*self.variables.values(), whole) for n in self.named_by(v, *attributes)}

    def coordinates(self) -> set[str]:
        """The variables that say where the others lie."""
        return self.named_by_any(*PLACING) | {
            name
            for name, variable in self.variables.items()
            if variable.dims in ((name,), ())
            or variable.letter in ("X", "Y")
            or base(name).lower() in (*LONGITUDE, "lat", "latitude", "nav_lat", "xlat")
        }

    def coordinate(self, dim: str) -> Variable | None:
        found = self.variables.get(dim)
        return found if found and found.dims == (dim,) else None

    def letters(self, variable: Variable) -> dict[str, str]:
        """An axis for each dimension, without spare ones of length 1. Unknown ones are spatial."""
        letters: dict[str, str] = {}
        for dim in reversed(variable.dims):
            coordinate = self.coordinate(dim)
            letter = (coordinate and coordinate.letter) or letter_for(base(dim))
            if letter and letter not in letters.values():
                letters[dim] = letter
        sizes = dict(zip(variable.dims, variable.values.shape, strict=True))
        rest = [dim for dim in reversed(variable.dims) if dim not in letters]
        lacking = [axis for axis in "XY" if axis not in letters.values()]
        if len(rest) < len(lacking):  # a section, such as depth against time
            letters, rest, lacking = {}, [*reversed(variable.dims)], ["X", "Y"]
        rest = rest[: len(lacking)] + [dim for dim in rest[len(lacking) :] if sizes[dim] > 1]
        free = [axis for axis in "XYZTC" if axis not in letters.values()]
        if len(rest) > len(free) or len(sizes) < 2:
            raise ValueError(f"an image has 2 to 5 dimensions, not ({', '.join(variable.dims)})")
        letters |= zip(rest, free, strict=False)
        return {dim: letters[dim] for dim in variable.dims if dim in letters}


def base(name: str) -> str:
    return name.rpartition("/")[2]
