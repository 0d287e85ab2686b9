"""The folder that the fits of several studies or subjects leave behind."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kindag.analysis.each import Each
from kindag.writing.csv import write_csv
from kindag.writing.outputs import PathLike, atomic_path, result_paths
from kindag.writing.results import write_results
from kindag.writing.saved import save_fit

TABLES = "each_edges.csv", "departures.csv"
MODELS = "each"
LONGEST_NAME = 100


def each_paths(folder: PathLike, names: Iterable[str] = ()) -> list[Path]:
    """The common graph's files, the two tables and a model for each name."""
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        stem = quote(name, safe=" ")[:LONGEST_NAME].replace(".", "%2E", name.startswith("."))
        while stem.casefold() in taken:  # as some file systems ignore case
            stem += f"-{number}"
        taken[stem.casefold()] = stem
    models = [Path(folder, MODELS, f"{stem}.json") for stem in taken.values()]
    return [*result_paths(folder), *(Path(folder, name) for name in TABLES), *models]


def write_each(each: Each, tables: Mapping[str, pd.DataFrame], folder: PathLike, coordinates: Any = None) -> None:
    """`tables` holds those of TABLES. No file is replaced until all are ready."""
    with ExitStack() as drafts:
        paths = [drafts.enter_context(atomic_path(path)) for path in each_paths(folder, each.members)[3:]]
        for name, path in zip(TABLES, paths, strict=False):
            write_csv(tables[name], path)
        for member, path in zip(each.members.values(), paths[len(TABLES) :], strict=True):
            save_fit(member.fit, path)
        write_results(each.common, folder, coordinates)
