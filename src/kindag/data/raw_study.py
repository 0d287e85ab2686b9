"""One study on its way from a table to a Study: the rows and columns that can be used, still in the data's units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kindag.arrays import Bools, Floats, Ints, row_chunks
from kindag.data.outliers import gross_rows
from kindag.data.studies import group_rows
from kindag.names import counted, label, match_names
from kindag.reading.measurements import extremes, named_block
from kindag.reading.table import Table
from kindag.runtime.memory import require_memory

SERIES_ROWS = 20  # the median subject of a study of long series has at least this many rows
SHORTEST_SERIES = 5
ROUNDING = 8 * np.finfo(float).eps


class RawStudy:
    """It owns `values` and changes them in place, as they may fill much of the memory. Gaps are NaN."""

    def __init__(self, table: Table, variables: Sequence[str], subject: str | None) -> None:
        self.table, self.variables = table, list(variables)
        n, p = len(table.frame), len(variables)
        require_memory(8 * n * p, f"Preparing {table.title}", "Use fewer rows, variables or studies.")
        found = match_names(variables, table.names)
        self.values, self.low, self.high, self.notes = named_block(table, list(found.values()))
        self.lacking = [name for name in variables if name not in found]
        if self.lacking:
            own, self.values = self.values, np.full((n, p), np.nan)
            self.values[:, [name in found for name in variables]] = own
            self.low, self.high = extremes(self.values)
        self.rows: Ints = np.arange(n)  # positions in the table
        self.subjects: Ints | None = None
        self.subject_ids: tuple[str, ...] = ()
        self.series = False
        self.totals: Floats = np.zeros((0, p))  # as in Study
        if subject is not None:
            self._find_subjects(table.require(subject, "for subject"))

    def _find_subjects(self, column: str) -> None:
        codes, distinct = pd.factorize(self.table.column(column))
        if (codes < 0).any():
            raise self.table.error(
                f"the subject column '{column}' is blank in {counted(int((codes < 0).sum()), 'row')}, first in row "
                f"{codes.argmin() + 1}. Give every row its subject."
            )
        merged, ids = pd.factorize(np.array([label(cell) for cell in distinct.tolist()], object))
        self.subjects, self.subject_ids = merged[codes], tuple(ids)
        self.series = bool(len(codes) and np.median(np.bincount(self.subjects)) >= SERIES_ROWS)

    def note(self, sentence: str) -> None:
        self.notes.append(f"In {self.table.title}, {sentence}")

    def subject_rows(self) -> list[Ints]:
        return group_rows(self.subjects)

    def gaps(self, columns: Bools | None = None) -> tuple[Ints, Ints]:
        """The number of gaps in each row, among the given columns, and in each column."""
        by_row, by_column = np.zeros(len(self.values), int), np.zeros(self.values.shape[1], int)
        for rows in row_chunks(self.values):
            if (missing := np.isnan(self.values[rows])).any():
                by_row[rows] = (missing if columns is None else missing[:, columns]).sum(1)
                by_column += missing.sum(0)
        return by_row, by_column

    @property
    def varying(self) -> Bools:
        return _varies(self.low, self.high)

    def keep(self, rows: Bools | None = None, columns: Bools | None = None) -> None:
        """Cut the block down inside its own memory."""
        if (rows is None or rows.all()) and (columns is None or columns.all()):
            return
        rows = np.ones(len(self.values), bool) if rows is None else rows
        columns = np.ones(len(self.variables), bool) if columns is None else columns
        memory, filled = self.values.reshape(-1), 0
        for chunk in row_chunks(self.values):
            part = self.values[chunk].compress(rows[chunk], 0).compress(columns, 1)
            memory[filled : filled + part.size] = part.ravel()
            filled += part.size
        self.values, self.rows = memory[:filled].reshape(rows.sum(), columns.sum()), self.rows[rows]
        self.variables = [name for name, kept in zip(self.variables, columns, strict=True) if kept]
        (self.low, self.high), self.totals = extremes(self.values), self.totals[:, columns]
        if self.subjects is not None:
            self.subjects, left = pd.factorize(self.subjects[rows])
            self.subject_ids = tuple(self.subject_ids[k] for k in left)

    def add_absent(self, names: Sequence[str]) -> None:
        if names:
            self.variables += names
            self.values = np.pad(self.values, ((0, 0), (0, len(names))), constant_values=np.nan)
            (self.low, self.high), self.totals = extremes(self.values), np.pad(self.totals, ((0, 0), (0, len(names))))

    def blank(self, columns: Bools | Ints) -> None:
        self.values[:, columns] = self.low[columns] = self.high[columns] = np.nan

    def drop_rows(self, unwanted: Bools, reason: str) -> None:
        if unwanted.any():
            names = self.table.name_rows(self.rows[unwanted])
            self.note(f"left out {counted(int(unwanted.sum()), 'row')} {reason} ({names}).")
            self.keep(rows=~unwanted)

    def drop_outliers(self) -> None:
        """Subjects with long series differ in level and scale, so each is judged alone."""
        gross = np.zeros(len(self.values), bool)
        if self.series:
            for rows in self.subject_rows():
                gross[rows[gross_rows(self.values[rows])]] = True
        else:
            gross[gross_rows(self.values)] = True
        self.drop_rows(gross, "far beyond all the others")

    def drop_short_series(self) -> None:
        if self.series and self.subjects is not None:
            short = np.bincount(self.subjects) < SHORTEST_SERIES
            self.drop_rows(short[self.subjects], f"of subjects with fewer than {SHORTEST_SERIES} rows")

    def centre_series(self) -> Bools:
        """Centre each subject. A column that is constant in a subject was not measured there, and becomes a gap.

        Returns subjects x variables, true where that happened.
        """
        flat = np.zeros((len(self.subject_ids), len(self.variables)), bool)
        for subject, rows in enumerate(self.subject_rows()):
            block = self.values[rows]
            low, high = extremes(block)
            varying = _varies(low, high)
            flat[subject] = ~varying & ~np.isnan(low)
            mean = np.nansum(block, 0) / np.maximum(np.count_nonzero(block == block, axis=0), 1)
            self.values[rows] = block - np.where(varying, mean, np.nan)
        self.low, self.high = extremes(self.values)
        return flat


def _varies(low: Floats, high: Floats) -> Bools:
    return high / 2 - low / 2 > ROUNDING * np.maximum(np.abs(low), np.abs(high))
