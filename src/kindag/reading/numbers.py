"""Cells as numbers: missing values, decimal commas, stray text and codes that stand for a gap."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from kindag.names import label
from kindag.reading.table import Table

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "NULL", "null", "#N/A", "<NA>")
_MISSING_NUMBER = {word.casefold() for word in MISSING} | {"na", "none", "."}  # "none" is a level among words
_LOOKS_NUMERIC = re.compile(
    r"(?i)[-+(]?((\d+|\d{1,3}([ ,.']\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?( ?[-)%])?|[-+]?inf(inity)?"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ ,']\d{3})+(\.\d*)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SWAP_MARKS = str.maketrans(",.", ".,")

_NINES = np.array([99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999, 999999999])
_CODES = np.concatenate([_NINES, -_NINES, [-9]])
SENTINELS = np.union1d(_CODES, _CODES.astype(np.float32))


class Parsed(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or stray
    stray: np.ndarray  # positions of the cells that are neither numbers nor missing
    mostly_numbers: bool


def plain(cell: object) -> str:
    """Without the typography that editors add: full-width digits, no-break spaces, the long minus."""
    return unicodedata.normalize("NFKC", label(cell)).replace("\N{MINUS SIGN}", "-")


def looks_numeric(cell: str) -> bool:
    return _LOOKS_NUMERIC.fullmatch(plain(cell)) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING_NUMBER


def decimal_mark(cells: list[str], semicolons: bool = False) -> str:
    """The mark that most numbers use. Those like 1,234 could mean either, and do not count."""
    clear = [cell for cell in cells if not _EITHER_WAY.fullmatch(cell) and looks_numeric(cell)]
    commas = sum(cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".") for cell in clear)
    points = sum(cell.count(".") == 1 and cell.rfind(".") > cell.rfind(",") for cell in clear)
    if commas == points == 0 and semicolons:  # where semicolons are usual, 1.234 among whole numbers is not a fraction
        return "," if clear or any("," in cell for cell in cells) else "."
    return "," if commas > points else "."


def with_decimal_points(cells: pd.Series) -> pd.Series:
    """A text column of a file that has decimal commas, with its numbers written the other way."""
    return cells.map(
        lambda cell: cell.translate(_SWAP_MARKS) if isinstance(cell, str) and looks_numeric(cell) else cell
    )


def parse_numbers(cells: pd.Series) -> Parsed:
    if cells.dtype.kind in "fiu":
        return Parsed(cells.to_numpy(float), np.zeros(0, int), True)
    codes, distinct = pd.factorize(cells if cells.dtype != object else cells.map(label, na_action="ignore"))
    words = [plain(word) for word in distinct.tolist()]
    if any(_GROUPED.fullmatch(word) and not _EITHER_WAY.fullmatch(word) for word in words):
        words = [re.sub("[ ,']", "", word) if _GROUPED.fullmatch(word) else word for word in words]
    # The entry appended to each array serves code -1, which marks an empty cell.
    values = np.append(pd.to_numeric(np.array(words, object), errors="coerce").astype(float), np.nan)[codes]
    filled = np.array([*(not is_missing(word) for word in words), False])[codes]
    numeric = np.array([*(_LOOKS_NUMERIC.fullmatch(word) is not None for word in words), False])[codes]
    return Parsed(values, np.flatnonzero(filled & np.isnan(values)), bool(2 * numeric.sum() >= filled.sum()))


def numbers_or_error(table: Table, name: str, cells: pd.Series | None = None) -> np.ndarray:
    """The column's values. Text among them is an error that says where it is."""
    cells = table.column(name) if cells is None else cells
    values, stray, _ = parse_numbers(cells)
    if not len(stray):
        return values
    text, place = label(cells.iloc[stray[0]]), f"row {stray[0] + 1}"
    if text in table.strays.get(name, {}):
        text, place = table.strays[name][text]
    elif name in table.joined:
        place = table.name_rows(stray[:1])
    elif not cells.index.equals(pd.RangeIndex(len(cells))) or not table.path:
        place += f" (index {cells.index[stray[0]]})"
    others = f" So do {len(stray) - 1:,} more of its cells." if len(stray) > 1 else ""
    remedy = (
        "Write plain numbers, with one kind of decimal mark and no thousands separators, brackets or signs behind"
        if looks_numeric(text)
        else "Correct the cell, leave it blank if the value is missing, or leave the column out with exclude"
    )
    raise table.error(f"column '{name}' holds numbers, but {place} has the text {text!r}.{others} {remedy}.", name)


def blank_sentinels(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[int, float]:
    """Turn codes such as -9999 into NaN, in place, given each column's extremes. Returns the code per column."""
    found = {}
    for j in np.flatnonzero(np.isin(low, SENTINELS) | np.isin(high, SENTINELS)):
        column = values[:, j]
        coded = np.isin(column, SENTINELS)
        rest = column[~coded & ~np.isnan(column)]
        for code in np.unique(column[coded]):
            if _stands_apart(code, rest):
                column[column == code] = np.nan
                found[int(j)] = float(code)
    return found


def _stands_apart(code: float, rest: np.ndarray) -> bool:
    """A measurement can be 999 too; then it has neighbours."""
    if abs(code) > 900 and (not len(rest) or code < 0 <= rest.min()):
        return True
    if not len(rest) or np.ptp(rest) == 0:
        return abs(code) > 900
    gap = max(rest.min() - code, code - rest.max())
    return bool(gap > (1 if code < -900 else 6) * rest.std())
