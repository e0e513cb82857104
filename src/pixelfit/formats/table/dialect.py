"""Where a table starts in its file, and what separates its cells."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

BLANKS = " "  # as a separator: any run of spaces and tabs

_HEAD_LINES, _HEAD_LETTERS = 2000, 250_000  # the header must lie among these
_SEPARATORS = ("\t", ";", "|", ",", BLANKS)  # the earlier wins a tie
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d([\d.,'\s]*\d)?\.?([eEdD][-+]?\d+)?")
_LETTER = re.compile(r"[^\W\d]")
_REMARK = re.compile(r"\s*(#+|%|//)")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_WORD_WITH_UNIT = re.compile(r'"([^"]*)"|(\S+(?:\s+[(\[][^)\]]*[)\]])?)')


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    start: int  # the index of the first line below the header
    widest: int  # the most cells in a line of the head, empty ones included


def find_dialect(text: str, is_header: Callable[[list[str]], bool]) -> Dialect:
    """The reading of a file's first lines that makes the most regular table of numbers."""
    head = text[:_HEAD_LETTERS].split("\n")
    head = (head[:-1] if len(text) > _HEAD_LETTERS else head)[:_HEAD_LINES]
    readings = [_reading(head, separator, is_header) for separator in _SEPARATORS]
    found = [reading for reading in readings if reading]
    if not found:
        raise ValueError(
            "no rows with two coordinates and a value were found; save the table as UTF-8 text "
            "with commas, semicolons, tabs or spaces between its columns"
        )
    return max(found, key=lambda reading: reading[0])[1]


def _reading(
    head: list[str], separator: str, is_header: Callable[[list[str]], bool]
) -> tuple[tuple[bool, float, int], Dialect] | None:
    """The dialect under one separator, after a rank of how well it fits."""
    rows = [[] if line.lstrip().startswith("# ") else _cells(line, separator) for line in head]
    numbers = [[cell for cell in row if _NUMBER.fullmatch(cell)] for row in rows]
    numeric = [
        len(found) >= 2 and not _REMARK.match(line)
        for found, line in zip(numbers, head, strict=True)
    ]
    header = None
    for index, line in enumerate(head):
        # The last of several candidates: a title may mention x and y too.
        if _LETTER.search(line) and is_header(_names(line, separator)):
            header = index
        elif header is not None and numeric[index]:
            break
    named = header is not None
    if header is not None:
        names, start = _names(head[header], separator), header + 1
    elif any(numeric):
        start = numeric.index(True)
        width = max(len(_trimmed(row)) for row in rows[start:])
        names = _names_above(head[:start], separator, width)
    else:
        return None
    body = [row for row in rows[start:] if any(row)]
    if not body:
        return None
    regular = sum(len(_trimmed(row)) <= len(names) <= len(row) for row in body) / len(body)
    digits = sum(len(cell) for found in numbers[start:] for cell in found)
    widest = max(len(names), *map(len, body))
    rank = (named and regular > 0, regular if named else 0.0, digits)
    return rank, Dialect(separator, names, start, widest)


def _names_above(lines: list[str], separator: str, width: int) -> list[str]:
    """The names in a header without the usual coordinates; without a header, x, y, z or numbers."""
    for between in (separator, *_SEPARATORS):
        for line in lines:
            names = _names(line, between)
            if len(names) == width:
                return names
    return ["x", "y", "z"] if width == 3 else [str(number + 1) for number in range(width)]


def _names(line: str, separator: str) -> list[str]:
    """The cells of a line taken as a header, which may be written as a remark."""
    remark = _REMARK.match(line)
    return _trimmed(_cells(line[remark.end() if remark else 0 :], separator, _WORD_WITH_UNIT))


def _cells(line: str, separator: str, word: re.Pattern[str] = _WORD) -> list[str]:
    if separator == BLANKS:
        return [quoted or bare for quoted, bare in word.findall(line)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]
