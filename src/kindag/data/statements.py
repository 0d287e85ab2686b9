"""The forms in which users state prior knowledge, reduced to positions of variables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from typing import Any

import pandas as pd

from kindag.errors import InputError
from kindag.names import label, match_names, measured
from kindag.reading import constraint_files as files
from kindag.reading.frames import as_pandas


class Roster:
    """The variables, and the names stated so far that are none of them."""

    def __init__(self, variables: Sequence[str], others: Sequence[str] = ()) -> None:
        self.variables, self.others = variables, others
        self.unmeasured: dict[str, None] = {}

    def locate(self, names: Iterable[Any], where: str) -> list[int]:
        """-1 for a name that was not measured."""
        texts = [label(name) for name in names]
        places = measured(texts, self.variables, where, self.others)
        self.unmeasured |= dict.fromkeys(text for text in texts if text not in places)
        return [places.get(text, -1) for text in texts]


def stated_pairs(statement: Any, roster: Roster, keyword: str) -> list[tuple[int, int]]:
    """From a path, a table with the columns source and target, or (cause, effect) pairs."""
    where = _where(statement, keyword)
    if isinstance(statement, str | PathLike):
        statement = files.read_pairs(statement, roster.variables)
    elif isinstance(statement := as_pandas(statement), pd.DataFrame):
        if not {"source", "target"} <= set(statement.columns):
            raise InputError(f"{where}: a table of edges needs the columns 'source' and 'target'.")
        statement = zip(statement["source"], statement["target"], strict=True)
    names = []
    for item in _items(statement, where, "a list of (cause, effect) pairs"):
        pair = list(item) if _is_collection(item) and not isinstance(item, Set) else []
        if len(pair) != 2:
            raise InputError(f"{where}: {item!r} is not a (cause, effect) pair. Write, for example, [('a', 'b')].")
        names += pair
    nodes = roster.locate(names, where)
    return [pair for pair in zip(nodes[::2], nodes[1::2], strict=True) if min(pair) >= 0]


def stated_tiers(statement: Any, roster: Roster) -> list[list[int]]:
    """From a path, a mapping from name to tier number, or lists of names with the earliest first."""
    where = _where(statement, "tiers")
    if isinstance(statement, str | PathLike):
        statement = files.read_tiers(statement, roster.variables)
    elif isinstance(statement, Mapping | pd.Series):
        statement = files.tiers_by_number(statement.items(), where)
    items = _ranked_items(statement, where, "a list of tiers, each a list of names")
    tiers = [list(tier) if _is_collection(tier) else [tier] for tier in items]
    nodes = iter(roster.locate((name for tier in tiers for name in tier), where))
    members = [sorted({next(nodes) for _ in tier} - {-1}) for tier in tiers]
    _refuse_repeats([node for tier in members for node in tier], roster.variables, f"{where}: more than one tier holds")
    return [tier for tier in members if tier]


def stated_order(statement: Any, roster: Roster) -> list[int]:
    """From a path or a list of names, causes first. It may leave variables out."""
    where = _where(statement, "order")
    if isinstance(statement, str | PathLike):
        statement = files.read_order(statement, roster.variables)
    nodes = [j for j in roster.locate(_ranked_items(statement, where, "a list of names"), where) if j >= 0]
    _refuse_repeats(nodes, roster.variables, f"{where}: more than one place holds")
    return nodes


def stated_causes(statement: Any, roster: Roster) -> list[int]:
    """From a path, one name, or any collection of names."""
    where = _where(statement, "causes")
    if isinstance(statement, str) and match_names([statement], roster.variables):
        statement = [statement]
    elif isinstance(statement, str | PathLike):
        statement = [name for row in files.read_tiers(statement, roster.variables) for name in row]
    elif isinstance(statement := as_pandas(statement), pd.DataFrame):
        raise InputError(f"{where} must be a list of names or a path. Give one column of the table.")
    if not (names := _items(statement, where, "a list of names")):
        raise InputError(f"{where} names no variable. Leave it out to let every variable have children.")
    return [j for j in roster.locate(names, where) if j >= 0]


def _where(statement: Any, keyword: str) -> str:
    return f"{keyword} ({statement})" if isinstance(statement, str | PathLike) else keyword


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _items(statement: Any, where: str, form: str) -> list[Any]:
    if statement is not None and not _is_collection(statement):
        raise InputError(f"{where} must be {form} or a path, not {statement!r}.")
    return [] if statement is None else list(statement)


def _ranked_items(statement: Any, where: str, form: str) -> list[Any]:
    if isinstance(statement, set | frozenset | Mapping | pd.DataFrame):
        raise InputError(f"{where} must be {form}, causes first, not a {type(statement).__name__}.")
    return _items(statement, where, form)


def _refuse_repeats(nodes: list[int], variables: Sequence[str], problem: str) -> None:
    if repeated := [repr(variables[node]) for node, count in Counter(nodes).items() if count > 1]:
        raise InputError(f"{problem} {', '.join(repeated)}.")
