"""Choosing a table's rows and columns."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.names import as_names, folded, label, match_names, matching, suggestion
from kindag.reading.numbers import blank_sentinels, numbers_or_error, parse_numbers
from kindag.reading.table import SetAside, Table

_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
Condition = tuple[str, str, list[str]]  # column, comparison, values


def parse_conditions(where: Any) -> list[Condition]:
    """From "site=KKI,NYU", "age<18", a list of such, or a mapping from columns to values."""
    if isinstance(where, Mapping):
        return [(label(name), "=", as_names(values)) for name, values in where.items()]
    conditions = []
    for text in where if isinstance(where, list | tuple) else [] if where is None else [where]:
        if not (parts := _CONDITION.fullmatch(str(text))):
            raise InputError(f"where: {text!r} is not a condition. Write it like diagnosis=autism or age<18.")
        conditions.append((label(parts[1]), parts[2].replace("==", "="), [label(parts[3])]))
    return conditions


def filter_rows(table: Table, conditions: Sequence[Condition]) -> Table:
    """The rows that meet every condition. A missing value meets none."""
    meets = np.ones(len(table.frame), bool)
    for name, comparison, values in conditions:
        name = table.require(name, "to filter by")
        if comparison in _ORDERINGS:
            meets &= _ordered(table, name, comparison, values[0])
        else:
            cells = table.column(name)
            meets &= (_equal(cells, values) == (comparison == "=")) & cells.notna().to_numpy()
    return table if meets.all() else replace(table, frame=table.frame[meets])


def _equal(cells: pd.Series, values: list[str]) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    words = [folded(cell) for cell in distinct.tolist()]
    wanted = [folded(value) for value in values]
    wanted = [folded(part) for value in wanted for part in ([value] if value in words else value.split(","))]
    equal = np.isin(np.array(words, str), wanted)
    if cells.dtype.kind in "fiub":
        numbers = parse_numbers(pd.Series(wanted, dtype=object)).values
        equal |= np.isin(distinct, numbers.astype(np.float32) if cells.dtype == np.float32 else numbers)
    return np.append(equal, False)[codes]


def _ordered(table: Table, name: str, comparison: str, value: str) -> np.ndarray:
    (bound,), cells = parse_numbers(pd.Series([value])).values, table.column(name)
    if np.isnan(bound) or not parse_numbers(cells).mostly_numbers:
        raise table.error(f"{name}{comparison}{value} cannot be tested: {comparison} compares numbers. Use = or !=.")
    values = numbers_or_error(table, name)[:, None].copy()
    blank_sentinels(values, np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf))
    return _ORDERINGS[comparison](values[:, 0], bound)


def expand_patterns(patterns: Iterable[str], tables: Sequence[Table], option: str) -> list[str]:
    """The columns that names and wildcards stand for. Each must be in at least one of the tables."""
    available = list(dict.fromkeys(name for table in tables for name in table.names))
    patterns = list(patterns)
    exact, names = match_names(patterns, available), []
    for pattern in patterns:
        found = [exact[pattern]] if pattern in exact else matching(pattern, available)
        if not found:
            raise tables[0].error(f"there is no column '{pattern}' for {option}. {suggestion(pattern, available)}")
        names += found
    return list(dict.fromkeys(names))


def select_columns(table: Table, columns: Sequence[str] | None, exclude: Sequence[str], keep: Sequence[str]) -> Table:
    """Columns that have a role, or were joined, stay even if `columns` does not name them."""
    excluded = named = set(match_names(exclude, table.names).values())
    if columns is not None:
        table = replace(table, chosen=list(match_names(columns, table.names).values()))
        staying = {*table.chosen, *table.joined, table.subject, *match_names(keep, table.names).values()}
        excluded = excluded | (set(table.names) - staying)
    if not excluded:
        return table
    gone = table.frame.columns.isin(excluded)
    aside = table.frame.iloc[:, gone & (table.frame.columns.isin(named) | ~table.numeric)]
    return replace(table.with_columns(np.flatnonzero(~gone)), set_aside=SetAside(aside))
