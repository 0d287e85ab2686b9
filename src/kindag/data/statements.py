"""The forms in which users state prior knowledge, reduced to positions of variables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from typing import Any

import pandas as pd

from kindag.errors import InputError
from kindag.names import locate
from kindag.reading import constraint_files as files
from kindag.reading.frames import as_pandas


def stated_pairs(statement: Any, variables: Sequence[str], keyword: str) -> list[tuple[int, int]]:
    """From a path, a table with the columns source and target, or (cause, effect) pairs."""
    where = _where(statement, keyword)
    if isinstance(statement, str | PathLike):
        statement = files.read_pairs(statement, variables)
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
    nodes = locate(names, variables, where)
    return list(zip(nodes[::2], nodes[1::2], strict=True))


def stated_tiers(statement: Any, variables: Sequence[str]) -> list[list[int]]:
    """From a path, a mapping from name to tier number, or lists of names with the earliest first."""
    where = _where(statement, "tiers")
    if isinstance(statement, str | PathLike):
        statement = files.read_tiers(statement, variables)
    elif isinstance(statement, Mapping | pd.Series):
        statement = files.tiers_by_number(statement.items(), where)
    items = _ranked_items(statement, where, "a list of tiers, each a list of names")
    tiers = [list(tier) if _is_collection(tier) else [tier] for tier in items]
    nodes = iter(locate((name for tier in tiers for name in tier), variables, where))
    members = [sorted({next(nodes) for _ in tier}) for tier in tiers]
    _refuse_repeats([node for tier in members for node in tier], variables, f"{where}: more than one tier holds")
    return [tier for tier in members if tier]


def stated_order(statement: Any, variables: Sequence[str]) -> list[int]:
    """From a path or a list of names, causes first. It may leave variables out."""
    where = _where(statement, "order")
    if isinstance(statement, str | PathLike):
        statement = files.read_order(statement, variables)
    nodes = locate(_ranked_items(statement, where, "a list of names"), variables, where)
    _refuse_repeats(nodes, variables, f"{where}: more than one place holds")
    return nodes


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
