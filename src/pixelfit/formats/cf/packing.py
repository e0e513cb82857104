"""A variable's attributes on how its numbers stand for values and for gaps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...runtime.nodata import blockwise, gaps_of, representable, with_gaps, with_nodata
from ..raster import Storage
from ..values import native, unpacked
from .dataset import Variable

NODATA = ("_FillValue", "missing_value", "nodata")
VALID = ("valid_range", "valid_min", "valid_max")
ATTRIBUTES = (*NODATA, *VALID, "scale_factor", "add_offset", "_Unsigned", "actual_range")


@dataclass(frozen=True)
class Packing:
    storage: Storage
    blanks: tuple[Any, ...]  # every stored value that marks a gap
    valid: tuple[float, float]  # stored values outside are gaps too

    @classmethod
    def of(cls, variable: Variable) -> "Packing":
        attrs, raw = variable.attrs, np.dtype(variable.values.dtype).newbyteorder("=")
        kind = {"true": "u", "false": "i"}.get(variable.text("_Unsigned").lower())
        dtype = np.dtype(f"{kind}{raw.itemsize}") if kind and raw.kind in "iu" else raw
        dtype = np.dtype(np.uint8) if raw.kind == "b" else dtype

        def numbers(*names: str) -> list[Any]:
            given = [n for name in names for n in np.ravel(attrs.get(name, ())).tolist()]
            return [n for n in map(_number, given) if n is not None]

        def stored(number: Any) -> Any:
            held = representable(number, raw) if {raw.kind, dtype.kind} == {*"iu"} else None
            return number if held is None else held.view(dtype).item()

        (slope, *_), (intercept, *_) = numbers("scale_factor") or [1], numbers("add_offset") or [0]
        marks = numbers(*NODATA) or [variable.default_fill]
        blanks = [representable(stored(mark), dtype) for mark in marks if mark is not None]
        blanks = [blank.item() for blank in blanks if blank is not None]
        low, high = [*numbers("valid_range"), -np.inf, np.inf][:2]
        ends = [
            stored((numbers(k) or [end])[0]) for k, end in zip(VALID[1:], (low, high), strict=True)
        ]
        in_values = [np.asarray(attrs[key]).dtype.kind == "f" for key in VALID if key in attrs]
        if dtype.kind != "f" and any(in_values):  # against the rules, but common
            ends = np.rint(np.sort((np.array(ends) - intercept) / (slope or 1))).tolist()
        storage = Storage(dtype, slope or 1, intercept, next(iter(blanks), None))
        return cls(storage, tuple(blanks), (ends[0], ends[1]))

    @property
    def is_limited(self) -> bool:
        return self.valid != (-np.inf, np.inf)

    def masked(self, stored: Any) -> Any:
        """The stored numbers, masked in the gaps."""
        return blockwise(self._masked, stored)

    def _masked(self, block: np.ndarray) -> np.ndarray:
        block = native(block).view(self.storage.dtype)
        if not self.is_limited and len(self.blanks) < 2:
            return with_gaps(block, self.storage.blank)
        outside = (block < self.valid[0]) | (block > self.valid[1])
        return np.ma.MaskedArray(block, outside | np.isin(block, self.blanks) | gaps_of(block))

    def values(self, stored: Any, dtype: Any = float) -> Any:
        """What the numbers stand for, with NaN in the gaps."""
        values = blockwise(partial(unpacked, storage=self.storage), self.masked(stored))
        return blockwise(partial(np.ma.filled, fill_value=np.nan), values.astype(dtype))


def _number(value: Any) -> Any:
    try:
        return value if isinstance(value, int | float) else float(value)
    except (TypeError, ValueError):
        return None


def plain(variable: Variable, values: Any) -> Variable:
    """The variable with floats that stand for themselves."""
    attrs = {key: value for key, value in variable.attrs.items() if key not in ATTRIBUTES}
    return replace(variable, values=values, attrs=attrs, default_fill=None)


def describing(old: Variable | None, storage: Storage) -> tuple[dict[str, Any], Packing]:
    """The attributes for numbers stored in this way: the old ones if they still serve."""
    if old is not None:
        before = Packing.of(old)
        alike = before.storage[:3] == storage[:3]
        if alike and same_blank(before.storage.blank, storage.blank):
            return {k: v for k, v in old.attrs.items() if k != "actual_range"}, before
    attrs = plain(old, None).attrs if old else {}
    if (storage.slope, storage.intercept) != (1, 0):
        attrs |= {"scale_factor": float(storage.slope), "add_offset": float(storage.intercept)}
    blank = representable(storage.blank, storage.dtype)
    if blank is not None and not np.isnan(blank):
        attrs["_FillValue"] = blank
    return attrs, Packing(storage, (), (-np.inf, np.inf))


def same_blank(*blanks: float | None) -> bool:
    """NaN marks a gap whether it is declared or not."""
    return len({repr(float(np.nan if blank is None else blank)) for blank in blanks}) == 1


def within_valid(block: np.ndarray, packing: Packing) -> np.ndarray:
    """Stored numbers of which no reader takes one for a gap, unless it is the blank."""
    if not packing.is_limited and len(packing.blanks) < 2:
        return block
    gaps = block == packing.storage.blank
    kept = np.clip(block, *packing.valid).astype(block.dtype)
    for blank in sorted(packing.blanks, key=abs, reverse=True):  # a value gives way towards 0
        kept = with_nodata(kept, blank)
    return np.where(gaps, block, kept)
