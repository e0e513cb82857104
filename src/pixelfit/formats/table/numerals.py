"""Cells as numbers, under the one decimal mark that makes sense of them all."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

_NO_VALUE = re.compile(
    r"|[-\u2013\u2014.?*]+|[-+]?(nan|inf|infinity)|<na>|n\.?/?[ad]\.?|null|none|missing|no ?data"
    r"|\\n|#n/a|#nv|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_SPELLINGS = str.maketrans("\u2212dD\u00a0\u202f\u2009\u2019", "-ee   '")
_GRAMMARS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} '])\d{{3}}(\2\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
# Most cells go straight to float(), once what it would misread (1_0, a grouping point) is spoilt.
_FOR_FLOAT = {".": str.maketrans("_", "?"), ",": str.maketrans(",._", ".??")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


class CellError(ValueError):
    """A fault in one cell; `row` counts from the first row below the header."""

    def __init__(self, row: int, column: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.column = row, column


def is_missing(cell: str) -> bool:
    return bool(_NO_VALUE.fullmatch(cell.strip()))


@dataclass
class Numerals:
    """Converts blocks of cells under each of `marks`, and drops a mark when a cell refutes it."""

    marks: str
    prefer_point: bool  # take 1.234 as a fraction if no cell says otherwise
    _blocks: dict[str, list[np.ndarray]] = field(init=False)
    _doubt: CellError | None = None

    def __post_init__(self) -> None:
        self._blocks = {mark: [] for mark in self.marks}

    def add(self, cells: np.ndarray, rows: np.ndarray) -> None:
        """Take an array of strings, whose rows have the given numbers in the table."""
        faults = []
        for mark in list(self._blocks):
            try:
                self._blocks[mark].append(_convert(cells, rows, mark))
            except CellError as fault:
                faults.append(fault)
                del self._blocks[mark]
        if not self._blocks:
            # The mark that held out longest is the table's own.
            raise max(faults, key=lambda fault: (fault.row, fault.column))
        if len(self._blocks) == 2 and self._doubt is None:
            self._doubt = self._first_doubt(cells, rows)

    def result(self) -> np.ndarray:
        """All rows so far, with NaN where a cell holds no value."""
        if len(self._blocks) == 2 and self._doubt:
            raise self._doubt
        return np.concatenate(next(iter(self._blocks.values())))

    def _first_doubt(self, cells: np.ndarray, rows: np.ndarray) -> CellError | None:
        point, comma = self._blocks["."][-1], self._blocks[","][-1]
        differ = np.abs(point) > np.abs(comma)
        if not self.prefer_point:
            differ |= np.abs(point) < np.abs(comma)
        if not differ.any():
            return None
        at = tuple(np.argwhere(differ)[0])
        return CellError(
            rows[at[0]],
            at[1],
            f"{cells[at]!r} could be {point[at]:.12g} or {comma[at]:.12g}; "
            "pass --decimal point or --decimal comma",
        )


def _convert(cells: np.ndarray, rows: np.ndarray, mark: str) -> np.ndarray:
    numbers = []
    plain = "\0".join(cells.flat).translate(_FOR_FLOAT[mark]).split("\0") if cells.size else []
    for index, text in enumerate(plain):
        try:
            numbers.append(float(text))
        except ValueError:
            row, column = divmod(index, cells.shape[1])
            if (number := _number(cells[row, column], mark)) is None:
                raise CellError(rows[row], column, _complaint(cells[row, column], mark)) from None
            numbers.append(number)
    return np.reshape(numbers, cells.shape)


def _number(cell: str, mark: str) -> float | None:
    """A cell in any of the spellings that spreadsheets use; None if it is not a number."""
    if is_missing(cell):
        return math.nan
    text = cell.strip().translate(_SPELLINGS)
    return float(text.translate(_TO_PLAIN[mark])) if _GRAMMARS[mark].fullmatch(text) else None


def _complaint(cell: str, mark: str) -> str:
    own, other = ("point", ",") if mark == "." else ("comma", ".")
    if _number(cell, other) is None:
        return f"{cell[:40]!r} is not a number; write it like -12{mark}5, or leave the cell empty"
    return f"{cell!r} does not fit the table's decimal {own}; use one decimal mark throughout"
