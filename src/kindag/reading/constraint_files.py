"""Files of prior knowledge: one file with every kind of constraint, or one file per kind."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any

from kindag.errors import InputError
from kindag.names import folded
from kindag.reading.plain import read_plain

Rows = dict[int, list[str]]  # by line number
Layout = Sequence[Sequence[str]]  # for each column, the headings that it may have

KIND = ("constraint", "kind", "type")
SOURCE = ("source", "cause", "from", "parent")
TARGET = ("target", "effect", "to", "child")
VARIABLE = ("variable", "name", "node", "cause", "regulator", "gene", "tf")
RANK = ("tier", "order", "position", "rank")
_KIND = re.compile(r"required|forbidden|order|causes|tier[ _]?[-\d.]*")


def read_constraints(path: str | PathLike[str]) -> dict[str, Any]:
    """Read a file of constraints as keywords for `kindag.learn`.

    Each row starts with its kind: `required,a,b`, `forbidden,c,a`, `tier 1,a,b`, `order,a,b,c` or `causes,a,b`.
    The last three may run over several rows. A header such as `constraint,source,target` is optional.
    """
    _, rows = _body(path, [(KIND, SOURCE, TARGET), (KIND, VARIABLE)], _KIND.fullmatch, keep_unnamed=True)
    stated: dict[str, list[Any]] = defaultdict(list)
    for line, (first, *cells) in rows.items():
        kind, names, where = first.casefold(), [cell for cell in cells if cell], f"{path}, line {line}"
        if kind in ("required", "forbidden"):
            stated[kind].append(_pair(names, where))
        elif not _KIND.fullmatch(kind):
            raise InputError(
                f"{where}: {first!r} is not one of required, forbidden, causes, order, tier 1, tier 2, ..."
            )
        elif not names:
            raise InputError(f"{where}: {first!r} names no variable.")
        elif kind in ("order", "causes"):
            stated[kind] += names
        else:
            number = _number(kind.removeprefix("tier").lstrip(" _"), f"{where}: {first!r}")
            stated["tiers"] += [(name, number) for name in names]
    if "tiers" in stated:
        stated["tiers"] = tiers_by_number(stated["tiers"], str(path))
    return dict(stated)


def read_pairs(path: str | PathLike[str], variables: Sequence[str]) -> list[tuple[str, str]]:
    """Two names a row, or any table with the columns source and target, such as edges.csv."""
    _, rows = _body(path, [(SOURCE, TARGET)], _among(variables))
    return [_pair([cell for cell in row if cell], f"{path}, line {line}") for line, row in rows.items()]


def read_tiers(path: str | PathLike[str], variables: Sequence[str]) -> list[list[str]]:
    """A table with the columns variable and tier, or one tier a row, the earliest first."""
    is_variable = _among(variables)
    layout, rows = _body(path, [(VARIABLE, RANK), (VARIABLE,), (("order",),)], is_variable)
    if RANK in layout:
        return tiers_by_number(((name, number) for name, number in rows.values()), str(path))
    tiers = [[cell for cell in row if cell] for row in rows.values()]
    # A list in which every name has two words reads as two columns.
    return [[" ".join(tier)] if is_variable(folded(" ".join(tier))) else tier for tier in tiers]


def read_order(path: str | PathLike[str], variables: Sequence[str]) -> list[str]:
    """Names down one column or along one row, causes first, or a table with the columns variable and order."""
    tiers = read_tiers(path, variables)
    if len(tiers) > 1 and (tied := next((tier for tier in tiers if len(tier) > 1), None)):
        raise InputError(f"{path}: {tied[0]!r} and {tied[1]!r} share a place. Give one name a line, or use tiers.")
    return [name for tier in tiers for name in tier]


def tiers_by_number(numbers: Iterable[tuple[Any, Any]], where: str) -> list[list[Any]]:
    """Group (name, tier number) pairs into tiers, lowest number first."""
    tiers = defaultdict(list)
    for name, number in numbers:
        tiers[_number(number, f"{where}: {name!r}")].append(name)
    return [tiers[number] for number in sorted(tiers)]


def _among(variables: Sequence[str]) -> Callable[[str], bool]:
    return {folded(name) for name in variables}.__contains__


def _body(
    path: str | PathLike[str], layouts: Sequence[Layout], is_data: Callable[[str], object], keep_unnamed: bool = False
) -> tuple[Layout, Rows]:
    """The first layout that a header matches, and its columns below that header; without a header, every row."""
    table = read_plain(path, header=False)
    rows = {line: list(row) for line, row in zip(table.index, table.to_numpy(), strict=True) if any(row)}
    for line, row in rows.items():
        cells = [folded(cell) for cell in row]
        if all(is_data(cell) for cell in cells if cell):
            break
        for layout in layouts:
            places = [next((cells.index(word) for word in words if word in cells), -1) for words in layout]
            if min(places) >= 0:
                places += [i for i in range(max(places), len(cells)) if keep_unnamed and not cells[i]]
                return layout, {later: [rows[later][i] for i in places] for later in rows if later > line}
        if any(map(is_data, cells)):
            break  # no title, so what follows is no header
    return (), rows


def _pair(names: list[str], where: str) -> tuple[str, str]:
    if len(names) != 2:
        raise InputError(f"{where}: an edge needs two names, the cause and the effect, but there are {names}.")
    return names[0], names[1]


def _number(value: Any, where: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{where} needs a number for its tier or place, such as 1, not {value!r}.")
    return number
