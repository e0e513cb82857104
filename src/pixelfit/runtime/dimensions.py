"""What the names of dimensions mean, in xarray and in Zarr."""

from collections.abc import Sequence

LONGITUDE = {"lon", "longitude", "nav_lon", "xlong"}
_NAMES = {
    "T": {"t", "time", "times", "frame", "frames", "date", "datetime", "valid_time"},
    "C": {"c", "ch", "channel", "channels", "band", "bands", "color", "colour", "rgb", "variable"},
    "Z": {"z", "depth", "level", "slice", "plane"},
    "Y": {"y", "lat", "latitude", "row"},
    "X": {"x", "col", "column", *LONGITUDE},
}


def letter_for(name: object) -> str | None:
    """T (time), C (channels), Z, Y or X; None for a name that says nothing."""
    return next((letter for letter, names in _NAMES.items() if str(name).lower() in names), None)


def letters_for(names: Sequence[object]) -> str | None:
    """A letter for each name, the unknown ones being spatial; None if that makes no image."""
    known = [letter_for(name) for name in names]
    spare = [letter for letter in "ZYX" if letter not in known]
    letters = "".join(letter or (spare.pop() if spare else "?") for letter in known[::-1])[::-1]
    valid = any(known) and len(set(letters)) == len(letters) and {*"YX"} <= {*letters} <= {*_NAMES}
    return letters if valid else None
