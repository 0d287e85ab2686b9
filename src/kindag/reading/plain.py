"""Small side tables, whose cells are mostly names: constraints, coordinates and edge lists."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from kindag.errors import InputError
from kindag.names import label, match_names
from kindag.reading.files import PARQUET, FileOptions, read_file, read_text
from kindag.reading.numbers import decimal_mark, numbers_or_error, with_decimal_points
from kindag.reading.spreadsheet_text import unescape
from kindag.reading.table import Table

_COMMENT = re.compile(r"#(\s.*)?|```\w*")  # but #10 is the name of a region


def read_plain(path: str | PathLike[str], header: bool = True, numeric: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as text, a blank one as "". The index holds the line numbers.

    With `header`, titles above the row of names are skipped, and the columns named in `numeric` become numbers.
    Without it every row is data, and the columns are numbered from 0.
    """
    rows: dict[int, list[str]] = {}
    for line, row in _rows(Path(path).expanduser()):
        if not _COMMENT.fullmatch(row[0]) or (rows and any(row[1:])):
            rows[line] = [label(unescape(cell)) for cell in row]
    if not rows:
        raise InputError(f"{path} is empty.")
    width = max(map(len, rows.values()))
    frame = pd.DataFrame([row + [""] * (width - len(row)) for row in rows.values()], list(rows))
    filled = (frame != "").to_numpy()
    frame = frame.iloc[:, : filled.any(0).nonzero()[0].max(initial=0) + 1]
    if not header:
        return frame
    top = int(filled[:, frame.shape[1] > 1 :].sum(1).argmax())  # the corner is blank above row names
    names = [name or f"Unnamed: {j}" for j, name in enumerate(frame.iloc[top])]
    frame = frame.iloc[top + 1 :].set_axis(names, axis=1)
    columns = list(match_names(numeric, names).values())
    decimal = decimal_mark(frame[columns].to_numpy().ravel().tolist())
    table = Table(frame, str(path))
    for name in columns:
        cells = table.column(name)
        frame[name] = numbers_or_error(table, name, with_decimal_points(cells) if decimal == "," else cells)
    return frame


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    if path.suffix.lower() in PARQUET:
        table = read_file(path, FileOptions())
        cells = table.frame.astype(object).map(label, na_action="ignore").fillna("")
        return list(enumerate([table.names, *cells.to_numpy().tolist()], 1))
    text = read_text(path, FileOptions(), ",;\t|")
    rows = list(text.rows())
    if any(len(row) > 1 for _, row in rows):
        return rows
    # Spaces part the columns only if every line has as many; otherwise they are inside names.
    spaced = [(line, row[0].split()) for line, row in rows if not _COMMENT.fullmatch(row[0])]
    return spaced if len({len(row) for _, row in spaced}) == 1 and path.suffix.lower() != ".csv" else rows
