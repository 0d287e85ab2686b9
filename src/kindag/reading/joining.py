"""Adding per-subject or per-sample columns from a second table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.names import counted, folded, is_unnamed, label, listed, match_names, names_identifier
from kindag.reading.frames import with_index_column
from kindag.reading.table import Table

_PADDED_NUMBER = re.compile(r"(?:sub(?:j|ject)?[-_]?|x)?0*(\d+)(?:\.0*)?")  # R puts an X before a number in a header


def join_tables(table: Table, other: Table, on: str | None) -> Table:
    """A left join. `on` is the ID column's name, or DATA_NAME=JOIN_NAME."""
    table, other = with_index_column(table), with_index_column(other)
    own, theirs = _id_columns(table, other, on)
    keys = _keys(other.column(theirs))
    ids = _keys(table.column(own))
    taken = {folded(name) for name in table.names}
    new = [j for j, n in enumerate(other.names) if n != theirs and folded(n) not in taken and not is_unnamed(n)]

    used = keys.notna() & keys.isin(ids.unique())
    added, keys = other.frame.iloc[used.to_numpy(), new], keys[used]
    distinct = ~added.set_axis(range(len(new)), axis=1).assign(key=keys.to_numpy()).duplicated().to_numpy()
    added, keys = added[distinct], keys[distinct]
    if keys.empty:
        raise InputError(
            f"No '{own}' of {table.title}, such as '{label(table.column(own).iloc[0])}', is in column '{theirs}' of "
            f"{other.title}. Check that the two files belong together, or name the ID columns with on."
        )
    if keys.duplicated().any():
        raise other.error(
            f"'{theirs}' {keys[keys.duplicated()].iloc[0]} has several rows that differ. Keep one row for each ID."
        )
    added = added.set_axis(pd.Index(keys)).reindex(ids.to_numpy()).set_axis(table.frame.index)
    joined = replace(
        table,
        frame=pd.concat([table.frame, added], axis=1),
        joined={**table.joined, own: table.title, **dict.fromkeys(added.columns, other.title)},
        strays={**other.strays, **table.strays},
    ).noted(*other.notes)
    if len(unmatched := table.column(own)[~ids.isin(keys).to_numpy()].unique()):
        return joined.noted(
            f"{other.title} has no row for {counted(len(unmatched), 'ID')} of {table.title}, so the joined columns "
            f"are missing there: {listed(map(label, unmatched))}."
        )
    return joined


def _keys(cells: pd.Series) -> pd.Series:
    """IDs in one spelling: 0050003, sub-50003, 50003 and 50003.0 are the same, and so are TCGA-18 and TCGA.18."""
    codes, distinct = pd.factorize(cells)
    words = [folded(cell) for cell in distinct.tolist()]
    words = [number[1] if (number := _PADDED_NUMBER.fullmatch(word)) else re.sub(r"[\W_]", "-", word) for word in words]
    return pd.Series(np.array([*words, None], object)[codes], dtype=object)


def _id_columns(table: Table, other: Table, on: str | None) -> tuple[str, str]:
    if on is not None:
        own, _, theirs = on.partition("=") if table.find(on) is None else (on, "", on)
        return table.require(own.strip(), "to join on"), other.require((theirs or own).strip(), "to join on")
    candidates = [n for n, numeric in zip(table.names, table.numeric, strict=True) if not numeric or _names_rows(n)]
    same_name = [pair for pair in match_names(table.names, other.names).items() if not is_unnamed(pair[0])]
    any_name = [(own, theirs) for own in candidates for theirs in other.names]
    for pairs in (same_name, any_name):
        fits = {
            pair: _fit(table.column(pair[0]), other.column(pair[1])) for pair in pairs if _can_be_key(other, pair[1])
        }
        best = sorted(fits, key=lambda pair: (fits[pair], _names_rows(pair[1]), not is_unnamed(pair[1])), reverse=True)
        if best and fits[best[0]] > (0 if pairs is same_name else 0.5):
            own, theirs = best[0]
            # Row numbers match small IDs by accident.
            if pairs is same_name or other.column(theirs).dtype.kind not in "fiu" or names_identifier(theirs):
                return own, theirs
    if named := [pair for pair in same_name if names_identifier(pair[0])]:
        return named[0]  # the join then says what is wrong with it
    raise InputError(
        f"{table.title} and {other.title} have no ID column in common. Give both a column of the same name with "
        "the same IDs, or name the two columns with on, as in subject=SUB_ID. If the samples are in columns, "
        "use transpose."
    )


def _names_rows(name: str) -> bool:
    return names_identifier(name) or is_unnamed(name)


def _can_be_key(table: Table, name: str) -> bool:
    cells = table.column(name).dropna()
    return cells.nunique() > 0.8 * len(cells) and (cells.dtype.kind != "f" or bool((cells % 1 == 0).all()))


def _fit(own: pd.Series, theirs: pd.Series) -> float:
    """Above one half if most IDs are found, and then the number found, so that subjects win over sites."""
    found = _keys(own.drop_duplicates().dropna()).isin(_keys(theirs))
    return float(found.sum() if found.mean() > 0.5 else found.mean()) if len(found) else 0.0
