"""A table's rows as places, values and errors."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from ...runtime.extras import require
from ...runtime.nodata import HUGE, is_usual_marker
from .columns import Wanted, are_degrees
from .dialect import BLANKS, Dialect, find_dialect
from .numerals import CellError, Numerals, is_missing

_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Samples:
    points: np.ndarray  # (n, 2): x, then y
    values: np.ndarray
    errors: np.ndarray | None
    names: list[str]  # of x, y and the value
    degrees: bool  # the names say longitude and latitude
    without_value: int  # rows that were skipped
    without_place: int


def read_samples(
    path: Path, wanted: Wanted, *, decimal: str | None = None, nodata: float | None = None
) -> Samples:
    """Read a table, or raise a ValueError that names the line, the cell and the remedy.

    `decimal` is "." or ",", and `nodata` a number that stands for no value (NaN: none does).
    """
    # Only numbers are read, so a label in another encoding does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return _samples(text, wanted, decimal, nodata)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _samples(text: str, wanted: Wanted, decimal: str | None, nodata: float | None) -> Samples:
    dialect = find_dialect(text, wanted.is_header)
    columns = wanted.locate(dialect.names)
    names = [dialect.names[column] for column in columns]
    body = _without_remarks(text.split("\n", dialect.start)[-1], labelled=0 not in columns)
    # Spreadsheets that group thousands by points separate cells by neither commas nor spaces.
    numerals = Numerals(decimal or ".,", prefer_point=dialect.separator in (",", BLANKS))
    try:
        rows = []
        for cells, numbered in _blocks(body, dialect, columns):
            numerals.add(cells, numbered)
            rows.append(numbered)
        return _usable(numerals.result(), np.concatenate(rows), names, nodata)
    except CellError as error:
        place = f"line {_line_number(body, dialect, error.row)}"
        if error.column >= 0:
            place += f", column {names[error.column]!r}"
        raise ValueError(f"{place}: {error}") from error


def _without_remarks(body: str, labelled: bool) -> str:
    """Empty the lines that start with #, but not those that start with #N/A or a label like #12."""
    remark = r"#+( .*)?" if labelled else r"#(?!N/A|NV\b|[A-Z/0]+[!?]).*"
    return re.sub(rf"(?m)^ *{remark}$", "", body) if "#" in body else body


def _blocks(
    body: str, dialect: Dialect, columns: list[int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The wanted cells of the rows that hold data, and those rows' numbers, a block at a time."""
    pandas = require("pandas", "tables")
    x_name = dialect.names[columns[0]]
    try:
        for block in pandas.read_csv(
            io.BytesIO(body.replace("\0", " ").encode()),
            sep=r"\s+" if dialect.separator == BLANKS else dialect.separator,
            header=None,
            names=range(dialect.widest + 1),  # a spare column shows up rows that are too long
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=_CELLS_AT_ONCE // dialect.widest + 1,
        ):
            cells, rows = block.to_numpy(), block.index.to_numpy()
            keep = (cells != "").any(axis=1)
            if not x_name.isdecimal():  # files joined end to end repeat their header
                keep &= (cells[:, columns[0]] != x_name) & (
                    cells[:, columns[0]] != f"\ufeff{x_name}"
                )
            if rows[0] == 0:
                units = takewhile(_holds_units, cells[keep][:, columns])
                keep[np.flatnonzero(keep)[: len(list(units))]] = False
            _check_widths(cells[keep], rows[keep], dialect)
            yield cells[keep][:, columns], rows[keep]
    except pandas.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw", str(error)):
            raise _too_long(int(long[1]) - 1, dialect) from error
        if unclosed := re.search(r"inside string starting at row (\d+)", str(error)):
            raise CellError(int(unclosed[1]), -1, "a quotation mark is never closed") from error
        raise


def _holds_units(cells: np.ndarray) -> bool:
    """Whether a row below the header is words or rules rather than a sample."""
    numbers = any(re.match(r"\W*\d+(?!/)", cell) for cell in cells)
    return not numbers and not all(is_missing(cell) and set(cell) != {"-"} for cell in cells)


def _check_widths(cells: np.ndarray, rows: np.ndarray, dialect: Dialect) -> None:
    """Refuse rows whose cells may have slipped into other columns."""
    width = len(dialect.names)
    long = (cells[:, width:] != "").any(axis=1)
    if long.any():
        raise _too_long(rows[long][0], dialect)
    short = cells[:, width - 1] == ""
    if dialect.separator == BLANKS and short.any():
        raise CellError(
            rows[short][0],
            -1,
            f"there are fewer cells than the table's {width} columns; "
            "between spaces, write NaN for an empty cell",
        )


def _too_long(row: int, dialect: Dialect) -> CellError:
    separator = "a space" if dialect.separator == BLANKS else repr(dialect.separator)
    return CellError(
        row,
        -1,
        f"there are more cells than the table's {len(dialect.names)} columns; name every column, "
        f"and put quotation marks round a number or text that holds {separator}",
    )


def _line_number(body: str, dialect: Dialect, row: int) -> int:
    """The line, from 1, on which a row starts: a quoted cell above it may span several."""
    reader = csv.reader(io.StringIO(body), delimiter=dialect.separator, skipinitialspace=True)
    deque(islice(reader, row), maxlen=0)
    return dialect.start + reader.line_num + 1


def _usable(table: np.ndarray, rows: np.ndarray, names: list[str], nodata: float | None) -> Samples:
    if nodata is not None:
        digits_vary = 1e-5 if abs(nodata) > HUGE else 0  # float32's limit is written many ways
        table[np.isclose(table[:, 2], nodata, rtol=digits_vary, atol=0), 2] = np.nan
    valued = np.isfinite(table[:, 2])
    placed = np.isfinite(table[:, :2]).all(axis=1)
    table, rows = table[valued & placed], rows[valued & placed]
    if not len(table):
        raise ValueError(f"no row has numbers in all of {', '.join(map(repr, names[:3]))}")
    if nodata is None:
        _refuse_sentinels(table[:, 2], rows)
    errors = table[:, 3] if len(names) > 3 else None
    if errors is not None and not (valid := np.isfinite(errors) & (errors >= 0)).all():
        raise CellError(rows[~valid][0], 3, "every value needs a standard deviation of 0 or more")
    skipped = int((~valued).sum()), int((valued & ~placed).sum())
    return Samples(table[:, :2], table[:, 2], errors, names[:3], are_degrees(*names[:2]), *skipped)


def _refuse_sentinels(values: np.ndarray, rows: np.ndarray) -> None:
    """Stop at a number such as -9999 that lies far from all the others."""
    usual = is_usual_marker(values)
    if usual.all():
        return
    low, high = values[~usual].min(), values[~usual].max()
    # Depths and counts may well reach -9999 or 999, but seldom with nothing on the way there.
    stray = usual & ((values < min(low - (high - low) / 2, 0)) | (values > high + (high - low)))
    if stray.any():
        marker = f"{values[stray][0]:.10g}"
        raise CellError(
            rows[stray][0],
            2,
            f"{marker} looks like a marker for no value; pass --nodata {marker} to skip such rows, "
            "or --nodata nan if it is a measurement",
        )
