"""Where the table is in a grid of text: titles above it, the row of names, a row of units."""

import re
from typing import NamedTuple

from kindag.names import is_unnamed, names_identifier
from kindag.reading.numbers import is_missing, looks_numeric

Row = list[str]
INSPECTED_COLUMNS = 200
_WHOLE = re.compile(r"\d+")


class Layout(NamedTuple):
    header: int | None
    first_data: int


def find_layout(rows: list[Row], header: bool | None) -> Layout:
    """`rows` are the first rows that are not empty, all of one length. `header` is None to go by their look."""
    rows = [row[:INSPECTED_COLUMNS] for row in rows]
    numeric = [j for j in range(len(rows[0])) if _holds_numbers([row[j] for row in rows[len(rows) // 2 :]])]
    width = max(map(_filled, rows))
    broad = [k for k, row in enumerate(rows) if 2 * _filled(row) > width or (not row[0] and _filled(row) == width - 1)]
    with_numbers = [k for k in broad if 2 * sum(looks_numeric(rows[k][j]) for j in numeric) > len(numeric)]
    first = with_numbers[0] if with_numbers else len(rows)
    above = [k for k in broad if k < first]
    if header is False:
        return Layout(None, first if with_numbers else broad[0])
    if above:
        names = _fullest(rows, above)
        if numeric and _mostly_data(rows[names], numeric) and not header:
            return Layout(None, names)
        return Layout(names, names + 1 + (names + 1 in range(first) and _holds_units(rows, names + 1, numeric)))
    if header or _numbers_are_names(rows[first], rows[first + 1 :], numeric):
        return Layout(first, first + 1)
    # Rows before the first broad one may be data with many gaps.
    return Layout(None, next(k for k, row in enumerate(rows) if k == first or _mostly_data(row, numeric)))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _holds_numbers(cells: Row) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(looks_numeric, present)) > len(present)


def _fullest(rows: list[Row], candidates: list[int]) -> int:
    """Rows of group names or of units repeat themselves or have blanks, and the row of names does not."""
    first = candidates[0]
    if _filled(rows[first][1:]) == len(rows[first]) - 1 and len(set(rows[first])) > 0.75 * len(rows[first]):
        return first
    return max(candidates[:3], key=lambda k: len({cell for cell in rows[k][1:] if not is_missing(cell)}))


def _mostly_data(row: Row, numeric: list[int]) -> bool:
    cells = [row[j] for j in numeric]
    return any(map(looks_numeric, cells)) and all(looks_numeric(cell) or is_missing(cell) for cell in cells)


def _holds_units(rows: list[Row], k: int, numeric: list[int]) -> bool:
    if k >= len(rows) or any(looks_numeric(rows[k][j]) for j in numeric):
        return False
    words = sum(not is_missing(rows[k][j]) for j in numeric)
    return words >= 3 or words == _filled(rows[k]) >= 2


def _numbers_are_names(row: Row, below: list[Row], numeric: list[int]) -> bool:
    """Names may be integers, such as atlas codes or the 0, 1, 2 of a saved array."""
    corner = not looks_numeric(row[0])
    names = [row[j] for j in numeric if looks_numeric(row[j])]
    if not all(map(_WHOLE.fullmatch, names)) or len(set(names)) < len(names):
        return False
    cells = [other[j] for other in below for j in numeric if not is_missing(other[j])]
    if 3 * sum(not _WHOLE.fullmatch(cell.lstrip("+-")) for cell in cells) > 2 * len(cells):
        return True
    if corner and (is_unnamed(row[0]) or names_identifier(row[0])):
        return True
    return len(names) > 3 and any(names == [str(start + k) for k in range(len(names))] for start in (0, 1))
