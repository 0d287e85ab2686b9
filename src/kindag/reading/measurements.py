"""Telling measurements from the other columns, and getting their numbers."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kindag.names import counted, is_unnamed, label, listed, names_identifier
from kindag.reading.numbers import blank_sentinels, numbers_or_error, parse_numbers
from kindag.reading.table import Table

CLOCK_ROWS = 200
CLOCK_SHARE = 0.8  # of the steps from row to row that must be alike


class Block(NamedTuple):
    """A new array, with NaN for gaps, and each column's extremes."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    notes: list[str]


def find_measurements(table: Table, roles: Collection[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The columns that can be variables, and the others by the reason why they cannot."""
    chosen, joined = set(table.chosen), set(table.joined)
    reasons: dict[str, str] = {}
    for j, name in enumerate(table.names):
        if name in roles or name in reasons:
            continue
        if name in joined and name not in chosen:
            reasons[name] = "joined columns, which are for covariates, adjust and where"
        elif is_unnamed(name):
            reasons[name] = "columns without a name"
        elif names_identifier(name) and holds_labels(table.frame.iloc[:, j]):
            reasons[name] = "IDs or dates"
        elif not table.numeric[j] and (kind := _other_kind(table.frame.iloc[:, j])):
            reasons[name] = kind
    names = [name for name in table.names if name not in roles and name not in reasons]
    free = set(names) - chosen
    for name in _counters(table, [j for j, name in enumerate(table.names) if table.numeric[j] and name in free]):
        reasons[name] = "counters or clocks (name one in columns to keep it)"
    left_out: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        left_out.setdefault(reason, []).append(name)
    return [name for name in dict.fromkeys(names) if name not in reasons], left_out


def holds_labels(cells: pd.Series) -> bool:
    values = parse_numbers(cells).values
    return bool(np.all(np.nan_to_num(values) % 1 == 0) or np.all(np.diff(values) >= 0))


def _other_kind(cells: pd.Series) -> str | None:
    if cells.dtype.kind in "mM":
        return "IDs or dates"
    if cells.dtype.kind == "c":
        return "complex numbers"
    if isinstance(cells.dtype, pd.CategoricalDtype) or not parse_numbers(cells).mostly_numbers:
        return "text, flags or dates"
    return None


def _counters(table: Table, positions: list[int]) -> list[str]:
    """Columns that advance in even steps, perhaps starting again for each subject, or that number the rows."""
    head = replace(table, frame=table.frame.iloc[:CLOCK_ROWS]).floats(positions)
    head = np.where(np.isfinite(head), head, np.nan)
    if len(head) < 5:
        return []
    steps = np.diff(head, axis=0)
    share = CLOCK_SHARE if len(head) >= 20 else 1.0
    counters = []
    for k in np.flatnonzero(np.maximum((steps > 0).mean(0), (steps < 0).mean(0)) >= share):
        usual = np.nanmedian(steps[:, k])
        if np.mean(np.abs(steps[:, k] - usual) < (0.25 if len(head) >= 10 else 1e-6) * abs(usual)) >= share:
            counters.append(k)
    # Shuffled row numbers. If most columns are like that, they are ranks.
    whole = [k for k in np.flatnonzero((head[:5] % 1 == 0).all(0)) if len(np.unique(head[:, k])) == len(head) >= 20]
    numbering = [k for k in whole if _numbers_rows(table.frame.iloc[:, positions[k]].to_numpy(float))]
    if 2 * len(numbering) < len(positions):
        counters += numbering
    return [table.names[positions[k]] for k in counters]


def _numbers_rows(values: np.ndarray) -> bool:
    """All different and close together, as row numbers stay when rows are shuffled or some are deleted."""
    room = 2.0 if len(values) >= 60 else 1.2  # a few counts can all differ by chance
    return bool(np.ptp(values) < room * len(values) and len(np.unique(values)) == len(values))


def named_block(table: Table, names: Sequence[str]) -> Block:
    """Two different columns of one name are an error."""
    position, notes = {name: j for j, name in enumerate(table.names)}, []
    if len(position) < len(table.names):
        counts = Counter(table.names)
        if repeated := [table.column(name).name for name in names if counts[name] > 1]:
            notes.append(f"In {table.title}, a column that is there twice was used once: {listed(repeated)}.")
    block = numeric_block(table, [position[name] for name in names])
    return block._replace(notes=notes + block.notes)


def numeric_block(table: Table, positions: list[int]) -> Block:
    """Stray text and infinite values are errors. Codes such as -9999 become gaps."""
    names, notes = [table.names[j] for j in positions], []
    if not table.numeric[positions].all():
        frame = table.frame.copy(deep=False)
        for j in np.array(positions)[~table.numeric[positions]]:
            frame.isetitem(j, numbers_or_error(table, table.names[j], frame.iloc[:, j]))
        values = replace(table, frame=frame).floats(positions)
    else:
        values = table.floats(positions)
    low, high = extremes(values)
    for j in np.flatnonzero(np.isinf(low) | np.isinf(high)):
        rows = np.flatnonzero(np.isinf(values[:, j]))
        raise table.error(
            f"column '{names[j]}' has an infinite value ({values[rows[0], j]}) in {counted(len(rows), 'row')}, "
            f"first in {table.name_rows(rows[:1])}. Correct it, or leave the cell blank if the value is missing.",
            names[j],
        )
    if codes := blank_sentinels(values, low, high):
        low, high = extremes(values)
        spelled = listed(sorted({label(round(code, 2)) for code in codes.values()}), quote=False)
        origins = listed(dict.fromkeys(table.joined.get(names[j], table.title) for j in codes), quote=False)
        notes.append(f"In {origins}, {spelled} was read as a missing value in {listed(names[j] for j in codes)}.")
    return Block(values, low, high, notes)


def extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per column, ignoring gaps. NaN where there are only gaps."""
    return np.fmin.reduce(values, 0, initial=np.nan), np.fmax.reduce(values, 0, initial=np.nan)
