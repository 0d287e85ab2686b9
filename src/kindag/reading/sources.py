"""Any supported source as a labelled table, with the file options of the command line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.names import as_names, label, listed, match_names
from kindag.reading.files import FileOptions, is_folder, read_file, stem
from kindag.reading.folders import read_folder
from kindag.reading.frames import from_memory, is_table
from kindag.reading.joining import join_tables
from kindag.reading.selection import expand_patterns, filter_rows, parse_conditions, select_columns
from kindag.reading.table import Table, describe
from kindag.reading.transforms import transform_tables
from kindag.reading.transposing import transpose_table

ANY_STUDY = object()


def read(
    source: Any,
    *,
    join: Any = None,
    on: str | None = None,
    where: Any = None,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    transpose: bool = False,
    transform: str | None = None,
    top_variable: int | None = None,
    keep: Sequence[str] | str = (),
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a file, a folder of per-subject files, a frame or an array into a pandas DataFrame.

    The options apply in this order.

    header, sheet, encoding: whether a file has a row of names, which sheet of a workbook holds the table, and a
        text file's encoding. Each is needed only when the file itself does not show it. Any path, a joined one
        too, can name its own sheet: "book.xlsx#Clinical".
    transpose: the variables are in rows, as genes often are.
    join, on: a second table (or a list of them) with one row per subject or sample, and its ID column if that
        cannot be found. Its columns become variables only if `columns` names them.
    where: the rows to keep, such as "diagnosis=autism", ["age<18", "site=KKI,NYU"] or {"sex": "female"}.
    columns, exclude: the columns to keep and to leave out. Wildcards such as "Mean_*" work. With
        `transpose`, `exclude` also takes the file's own columns.
    transform: "log" (which is "log1p" if there are zeros), "log1p", "rank", or "counts", which removes
        sequencing depth and takes logarithms.
    top_variable: keep only this many variables, those with the largest variance.
    keep: covariates and other columns that `columns`, `transform` and `top_variable` must leave alone.

    The frame remembers what was done, for the fit and its summary.
    """
    options = dict(locals())
    return read_studies(options.pop("source"), **options)[0]


def read_studies(
    target: Any,
    auxiliary: Any = None,
    *,
    study_column: str | None = None,
    target_study: Any = None,
    join: Any = None,
    on: str | None = None,
    where: Any = None,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    transpose: bool = False,
    transform: str | None = None,
    top_variable: int | None = None,
    keep: Sequence[str] | str = (),
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The target and the auxiliary studies by name, all read alike. The options are those of `read`.

    With `study_column`, that column splits the tables into studies, and `target_study` names the target.
    """
    options = FileOptions(header, sheet, encoding, transpose, as_names(exclude))
    tables = [load_table(source, name, options) for name, source in named_sources(target, auxiliary)]
    exclude = [pattern for pattern in options.exclude if not any(pattern in table.excluded for table in tables)]
    for source in join if isinstance(join, list | tuple) else [] if join is None else [join]:
        other = load_table(source, "", FileOptions(encoding=encoding))
        tables = [join_tables(table, other, on) for table in tables]
    if study_column is not None or target_study is not None:
        tables = _split(tables, study_column, target_study)
    if conditions := parse_conditions(where):
        tables = _filtered(tables, conditions)
    wanted = expand_patterns(as_names(columns), tables[:1], "columns") or None
    unwanted = expand_patterns(exclude, tables, "exclude")
    # A row's depth counts the genes that `columns` does not choose as well.
    whole = (
        [select_columns(table, None, unwanted, ()) for table in tables] if transform == "counts" and wanted else None
    )
    tables = [select_columns(table, wanted, unwanted, as_names(keep)) for table in tables]
    if transform is not None or top_variable is not None:
        tables = transform_tables(tables, transform, top_variable, as_names(keep), whole)
    return tables[0].to_frame(), {table.study: table.to_frame() for table in tables[1:]}


def read_each(paths: Sequence[str], study_column: str | None, **options: Any) -> dict[str, pd.DataFrame]:
    """The studies by name, all read alike, where none is the target."""
    (name, first), *others = named_sources(None, paths)[1:]
    split: dict[str, Any] = {} if study_column is None else {"study_column": study_column, "target_study": ANY_STUDY}
    target, auxiliary = read_studies(first, dict(others), **split, **options)
    return {Table.from_frame(target).study if split else name: target, **auxiliary}


def load_table(source: Any, study: str, options: FileOptions | None = None) -> Table:
    options = options or FileOptions()
    if not isinstance(source, str | PathLike):
        table = replace(from_memory(source, describe(study)), study=study)
        return transpose_table(table, options.exclude) if options.transpose else table
    if source == "":
        raise InputError(f"The path of {describe(study)} is empty.")
    path = Path(expanduser(source))
    return replace((read_folder if is_folder(path) else read_file)(path, options), study=study)


def named_sources(target: Any, auxiliary: Any) -> list[tuple[str, Any]]:
    """The target, then the auxiliary studies, named by their keys, their files or their positions."""
    if isinstance(auxiliary, Mapping):
        sources, names = list(auxiliary.values()), [label(name) for name in auxiliary]
        if len(set(names)) < len(names) or not all(names):
            raise InputError(f"The auxiliary studies need names that differ, but they are named {listed(names)}.")
        return [(_own_name(target) or "target", target), *zip(names, sources, strict=True)]
    one = isinstance(auxiliary, str | PathLike) or is_table(auxiliary)
    sources = (
        [] if auxiliary is None else [auxiliary] if one or not isinstance(auxiliary, Iterable) else list(auxiliary)
    )
    own = [_own_name(source) for source in sources]
    names = []
    for k, (name, source) in enumerate(zip(own, sources, strict=True), 1):
        if own.count(name) > 1 and isinstance(source, str | PathLike):
            name = f"{Path(source).resolve().parent.name}/{name}"
        name = name or f"study{k}"
        while name in names:
            name = f"{name}-{k}"
        names.append(name)
    return [(_own_name(target) or "target", target), *zip(names, sources, strict=True)]


def _own_name(source: Any) -> str:
    if isinstance(source, str | PathLike):
        return stem(Path(source))
    table = Table.from_frame(source) if isinstance(source, pd.DataFrame) else None
    return table.study if table and table.study != "target" else ""


def split_studies(tables: list[Table], column: str) -> dict[str, Table]:
    """One table per study. Further files that lack the column are one study each."""
    studies: dict[str, Table] = {}
    for k, table in enumerate(tables):
        name = table.require(label(column), "to tell the studies apart") if k == 0 else table.find(label(column))
        for part in [table] if name is None else _parts(table, name):
            if studies.setdefault(part.study, part) is not part:
                raise table.error(f"there is a study '{part.study}', and another file has one too. Rename one of them.")
    return studies


def _split(tables: list[Table], column: str | None, target: Any) -> list[Table]:
    """One table per study, the target first."""
    if column is None:
        raise InputError(f"To pick the target '{target}' from a file, name the column that holds it with study_column.")
    studies = split_studies(tables, column)
    if target is ANY_STUDY:
        return list(studies.values())
    if not (found := match_names(as_names(target), studies)):
        problem = "Name the target" if target is None else f"There is no study '{target}'. Name the target"
        raise InputError(f"{problem} with --target: column '{column}' of {tables[0].title} has {listed(studies)}.")
    return [studies.pop(found[label(target)]), *studies.values()]


def _parts(table: Table, column: str) -> list[Table]:
    cells = table.column(column)
    if cells.isna().any():
        table = table.noted(f"Left out {cells.isna().sum():,} rows of {table.title} that have no '{column}'.")
    labels = cells.astype(object).map(label, na_action="ignore")
    keys = labels.str.casefold().to_numpy(object, na_value=None)
    groups = pd.Series(np.arange(len(keys))).groupby(keys).indices
    return [replace(table, frame=table.frame.iloc[rows], study=labels.iloc[rows].min()) for rows in groups.values()]


def _filtered(tables: list[Table], conditions: Sequence[tuple[str, str, list[str]]]) -> list[Table]:
    target, *others = (filter_rows(table, conditions) for table in tables)
    text = " and ".join(f"{name}{comparison}{','.join(values)}" for name, comparison, values in conditions)
    if target.frame.empty:
        name = target.require(conditions[0][0], "to filter by")
        present = sorted(set(map(label, tables[0].column(name).dropna().unique())))
        raise target.error(f"no row has {text}. Change where; '{name}' has the values {listed(present)}.")
    kept = f"{len(target.frame):,} of {len(tables[0].frame):,} in {target.title}"
    target = target.noted(f"Kept the rows with {text}: {kept}.")
    if emptied := [table.study for table in others if table.frame.empty]:
        target = target.noted(f"Left out the studies that have no such row: {listed(emptied)}.")
    return [target, *(table for table in others if not table.frame.empty)]
