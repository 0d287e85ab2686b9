"""Delimited text as a table: CSV, TSV and columns parted by spaces."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import pandas as pd

from kindag.errors import InputError
from kindag.names import STATISTIC, counted, label, listed
from kindag.reading.layout import Row, find_layout
from kindag.reading.numbers import MISSING, decimal_mark, looks_numeric, parse_numbers, with_decimal_points
from kindag.reading.spreadsheet_text import unescape
from kindag.reading.table import Table

HEAD_ROWS = 60
SNIFFED_CHARACTERS = 6000
LOCATED_STRAYS = 100
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
_LEADING_COMMENTS = re.compile(r"((#.*|```.*| *)\n)*")
_SUMMARY_ROW = re.compile(STATISTIC.pattern + "|```")
_SHORT_STATISTIC = re.compile(r"(?i)(s\.?[de]\.?m?|std|var|cv|min|max|range|iqr|n|count|(25|50|75)%)\W*")


class Text(NamedTuple):
    """Text whose line numbers are those of the file."""

    content: str
    delimiter: str
    path: str

    def rows(self) -> Iterator[tuple[int, Row]]:
        """The line number and the trimmed cells of each row that is not empty."""
        lines = (match[0] for match in re.finditer(r".*\n", self.content))
        reader, end = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), 0
        try:
            for row in reader:
                start, end = end + 1, reader.line_num
                if any(cells := [cell.strip() for cell in row]):
                    yield start, cells
        except csv.Error as error:
            raise InputError(f"In {self.path}, line {end + 1} cannot be read ({error}). Check its quotes.") from error


def split_text(content: str, path: str, delimiters: str = ",;\t| ") -> Text:
    """Find the delimiter, and blank the lines that only Excel or a Markdown viewer would read."""
    content = content.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").rstrip("\n\x1a") + "\n"
    if declared := _SEPARATOR_LINE.match(content):
        return Text(content[declared.end() - 1 :], declared[1], path)
    delimiter = _delimiter(content, delimiters)
    if delimiter == " ":
        content = "".join(" ".join(line.split()) + "\n" for line in content.split("\n"))
    return Text(content, delimiter, path)


def _delimiter(content: str, delimiters: str) -> str:
    from clevercsv import Detector

    # The last lines are clear of titles. Runs of spaces align columns, and would hide the pattern.
    lines = [line for line in content[-200 * SNIFFED_CHARACTERS :].split("\n") if line.strip(",;\t| `")]
    count = min(max(SNIFFED_CHARACTERS // len(max(lines[-3:], key=len, default=" ")), 2), HEAD_ROWS)
    lines = [re.sub(" +", " ", line.strip(" ")) for line in lines[-count:]]
    uses = {mark: sum(mark in line for line in lines) for mark in delimiters}
    present = [mark for mark in delimiters if 2 * uses[mark] > len(lines)]
    present = present or [mark for mark in delimiters if uses[mark] and mark != " "]
    if len(present) > 1:
        dialect = Detector().detect("\n".join(lines), delimiters=present)
        present = [dialect.delimiter] if dialect and dialect.delimiter else present
    return present[0] if present else ","


def parse_table(text: Text, header: bool | None, labels_first: bool) -> Table:
    """`labels_first` keeps the first column as text, whatever it looks like."""
    text = _without_comments(text)
    head = list(islice(text.rows(), HEAD_ROWS))
    if not head:
        raise InputError(f"{text.path} is empty. It needs a row of column names and rows of numbers.")
    lengths = [len(row) for _, row in head[len(head) // 2 :]]
    width = max(lengths, key=lengths.count)
    rows = [(row + [""] * width)[:width] for _, row in head]
    layout = find_layout(rows, header)
    if layout.first_data >= len(head):
        raise InputError(f"{text.path} has no rows of data below its column names.")

    if layout.header is None:
        names = [f"x{j}" for j in range(width)]
    else:
        names = [label(unescape(cell)) for cell in head[layout.header][1]]
        if len(names) == width - 1 and any(row[-1] for row in rows[layout.first_data :]):
            names.insert(0, "")  # R writes no name above the row names
        names += [""] * (width - len(names))
        while len(names) > width and not names[-1]:
            names.pop()
    first_line = head[layout.first_data][0]
    decimal = decimal_mark([cell for row in rows[layout.first_data :] for cell in row[:50]], text.delimiter == ";")
    frame = _parse_rows(text, first_line, len(names), decimal, labels_first)
    frame.columns = [name or f"Unnamed: {j}" for j, name in enumerate(names)]

    notes = []
    if layout.header is None:
        notes.append(f"{text.path} has no row of names, so its columns are named x0, x1, ... (header overrides this).")
    if skipped := [str(head[k][0]) for k in range(layout.first_data) if k != layout.header]:
        lines = f"line{'s' * (len(skipped) > 1)} {listed(skipped, quote=False)}"
        notes.append(f"Skipped {lines} of {text.path}, as titles or units.")
    table = _tidy_rows(Table(frame, text.path, notes=notes))
    table = _type_columns(table, text, first_line, decimal, labels_first)
    blank = [j for j, name in enumerate(names) if not name and table.frame.iloc[:, j].isna().all()]
    frame = table.frame.drop(columns=[f"Unnamed: {j}" for j in blank]) if blank else table.frame
    return replace(table, frame=frame.reset_index(drop=True))


def _without_comments(text: Text) -> Text:
    """Blank the leading comments. The last is no comment if it names the columns, as `#10 #11` or `# a,b` does."""
    match = _LEADING_COMMENTS.match(text.content)
    comments, body = (match[0], text.content[match.end() :]) if match else ("", text.content)
    if not comments.strip():
        return text
    last = comments.rstrip().rpartition("\n")[2]
    names = text._replace(content=last.removeprefix("# ") + "\n")
    candidate, first = (next(part.rows(), (0, []))[1] for part in (names, text._replace(content=body)))
    blanks = "\n" * comments.count("\n")
    if len(candidate) == len(first) and any(map(looks_numeric, first)):
        line = comments.rstrip().count("\n")
        blanks = blanks[:line] + names.content + blanks[line + 1 :]
    return text._replace(content=blanks + body)


def _parse_rows(text: Text, first_line: int, width: int, decimal: str, labels_first: bool) -> pd.DataFrame:
    """One row for each record from `first_line` on, empty ones included."""
    body = text.content.split("\n", first_line - 1)[-1]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # columns with text are typed afterwards
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it would cut long rows short
            frame = pd.read_csv(
                io.BytesIO(body.encode()),
                sep=text.delimiter,
                names=range(width),
                index_col=False,
                decimal=decimal,
                na_values=dict.fromkeys(range(1, width), MISSING) if labels_first else MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                dtype={0: str} if labels_first else None,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _check_widths(text, first_line, width)
        raise InputError(f"{text.path} cannot be read as a table ({str(error).strip()}). Check its quotes.") from error
    if frame[width - 1].isna().any():  # pandas pads short rows without a word
        _check_widths(text, first_line, width)
    return frame


def _check_widths(text: Text, first_line: int, width: int) -> None:
    for line, row in text.rows():
        if line >= first_line and len(row) != width and not _SUMMARY_ROW.fullmatch(row[0]):
            raise InputError(
                f"In {text.path}, line {line} has {counted(len(row), 'cell')}, but the table has {width} columns. "
                "Correct or delete that line; a missing value needs a blank cell or NA."
            )


def _tidy_rows(table: Table) -> Table:
    """Drop the empty rows, and rows of totals and other statistics at the end."""
    frame = table.frame
    blank = frame.isna().to_numpy(copy=True)
    for j in (~table.numeric).nonzero()[0]:
        blank[:, j] |= frame.iloc[:, j].astype(str).str.strip().eq("").to_numpy(bool)
    kept = (~blank.all(1)).nonzero()[0]
    footer: list[str] = []
    for end in range(len(kept) - 1, 0, -1):
        column = int(blank[kept[end]].argmin())
        word = str(frame.iat[kept[end], column]).strip()
        statistic = _SUMMARY_ROW.fullmatch(word) or _SHORT_STATISTIC.fullmatch(word)
        if not statistic or frame.iloc[kept[:end], column].eq(word).any():
            break
        footer.insert(0, word)
    # Alone, SD may be a state and MAX a gene.
    if any(map(_SUMMARY_ROW.fullmatch, footer)) or {"min", "max"} <= set(map(str.casefold, footer)):
        table, kept = table.noted(f"Skipped {listed(footer)} at the end of {table.path}."), kept[: -len(footer)]
    return replace(table, frame=frame if len(kept) == len(frame) else frame.iloc[kept])


def _type_columns(table: Table, text: Text, first_line: int, decimal: str, labels_first: bool) -> Table:
    """Give the columns that pandas left as text a second look, and record where text strays among numbers."""
    frame = table.frame.copy(deep=False)
    strays: dict[str, dict[str, tuple[str, str]]] = {}
    for j in (~table.numeric).nonzero()[0]:
        written = frame.iloc[:, j]
        if written.dtype.kind == "b":
            continue
        written = written.map(lambda cell: label(unescape(cell)) if isinstance(cell, str) else cell)
        if labels_first and j == 0:
            frame.isetitem(j, written)
            continue
        cells = with_decimal_points(written) if decimal == "," else written
        values, stray, mostly_numbers = parse_numbers(cells)
        for row in stray[:LOCATED_STRAYS] if mostly_numbers else ():
            place = f"row {row + 1} of the data (line {first_line + frame.index[row]} of {text.path})"
            strays.setdefault(table.names[j], {}).setdefault(label(cells.iloc[row]), (label(written.iloc[row]), place))
        if len(stray):
            frame.isetitem(j, (cells if mostly_numbers else written).mask(written.isin(MISSING)))
        else:
            frame.isetitem(j, values)
    return replace(table, frame=frame, strays=strays)
