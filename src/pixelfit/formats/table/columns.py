"""Which column is which."""

import re
import unicodedata
from dataclasses import dataclass

_LONGITUDE = ("lon", "long", "lng", "longitude", "decimallongitude")
_LATITUDE = ("lat", "latitude", "decimallatitude")
_PLANAR = [(("x",), ("y",)), (("easting",), ("northing",))]
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


@dataclass(frozen=True)
class Wanted:
    """Columns by name, or by number from 1. Those left as None are looked for."""

    x: str | None = None
    y: str | None = None
    value: str | None = None
    errors: str | None = None
    prefer_degrees: bool = False  # where a table holds both kinds of coordinates

    def is_header(self, cells: list[str]) -> bool:
        """Whether these cells name both coordinates."""
        words = [cell for cell in cells if not cell.isdecimal()]  # --x 2 does not make "2" a name
        return any(_named(words, x) and _named(words, y) for x, y in self._coordinate_names())

    def locate(self, names: list[str]) -> list[int]:
        """The indices of x, y, the value and, if it is wanted, its error."""
        x, y = self._coordinates(names)
        errors = [] if self.errors is None else [_find(names, self.errors)]
        if self.value is None:
            others = [i for i, name in enumerate(names) if name and i not in (x, y, *errors)]
            if len(others) != 1:
                raise ValueError(f"say which column to grid with --value; {_listing(names)}")
            value = others[0]
        else:
            value = _find(names, self.value)
        if x == y:
            raise ValueError(f"x and y are the same column, {names[x]!r}; {_listing(names)}")
        return [x, y, value, *errors]

    def _coordinate_names(self) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        degrees = [(_LONGITUDE, _LATITUDE)]
        usual = degrees + _PLANAR if self.prefer_degrees else _PLANAR + degrees
        return [((self.x,) if self.x else x, (self.y,) if self.y else y) for x, y in usual]

    def _coordinates(self, names: list[str]) -> tuple[int, int]:
        given = [_find(names, name) if name else None for name in (self.x, self.y)]
        for pair in self._coordinate_names():
            x, y = (
                _named(names, spellings) if index is None else [index]
                for index, spellings in zip(given, pair, strict=True)
            )
            if x and y:
                return _only(x, names), _only(y, names)
        raise ValueError(
            "no columns are called x and y, lon and lat, or easting and northing: name or number "
            f"them with --x and --y; {_listing(names)}"
        )


def are_degrees(x_name: str, y_name: str) -> bool:
    """Whether the names say longitude and latitude, as "Lon (deg)" and "site_lat" do."""
    x, y = (set(re.findall("[a-z]+", _folded(name))) for name in (x_name, y_name))
    if x & set(_LATITUDE) and y & set(_LONGITUDE):
        raise ValueError(f"x runs east and y north: pass --x {y_name!r} --y {x_name!r}")
    return bool(x & set(_LONGITUDE) and y & set(_LATITUDE))


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _named(names: list[str], spellings: tuple[str, ...]) -> list[int]:
    """The columns with one of these names, in any letter case, with or without a unit."""
    wanted, folded = {_folded(name) for name in spellings}, [_folded(name) for name in names]
    whole = [i for i, name in enumerate(folded) if name in wanted]
    return whole or [i for i, name in enumerate(folded) if _UNIT.sub("", name) in wanted]


def _find(names: list[str], wanted: str) -> int:
    matches = [i for i, name in enumerate(names) if name == wanted] or _named(names, (wanted,))
    if matches:
        return _only(matches, names)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise ValueError(f"there is no column {wanted!r}; {_listing(names)}")


def _only(matches: list[int], names: list[str]) -> int:
    if len(matches) > 1:
        first, second = matches[:2]
        raise ValueError(
            f"columns {first + 1} ({names[first]!r}) and {second + 1} ({names[second]!r}) could "
            "both be meant; give the number of one to --x, --y, --value or --errors"
        )
    return matches[0]


def _listing(names: list[str]) -> str:
    shown = ", ".join(repr(name[:80]) for name in names[:100] if name)
    return f"the columns are {shown}" + (f" and {len(names) - 100} more" if names[100:] else "")
