"""The folder that the fits of several studies or subjects leave behind."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from kindag.model.fit import Fit
from kindag.writing.csv import write_csv
from kindag.writing.outputs import PathLike, atomic_path, result_paths
from kindag.writing.results import write_results
from kindag.writing.saved import save_fit

TABLES = "each_edges.csv", "departures.csv"
MODELS = "each"
LONGEST_NAME = 60


def each_paths(folder: PathLike, names: Iterable[str] = ()) -> list[Path]:
    """The common graph's files, the two tables and a model for each name."""
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        stem = re.sub(r"^\.|[^\w .-]", lambda found: f"%{ord(found[0]):02X}", name)[:LONGEST_NAME]
        while stem.casefold() in taken:  # as some file systems ignore case
            stem += f"-{number}"
        taken[stem.casefold()] = stem
    models = [Path(folder, MODELS, f"{stem}.json") for stem in taken.values()]
    return [*result_paths(folder), *(Path(folder, name) for name in TABLES), *models]


def write_each(
    common: Fit, fits: Mapping[str, Fit], tables: Sequence[pd.DataFrame], folder: PathLike, coordinates: Any = None
) -> None:
    """`tables` holds those of TABLES. No file is replaced until all are ready."""
    with ExitStack() as drafts:
        paths = [drafts.enter_context(atomic_path(path)) for path in each_paths(folder, fits)[3:]]
        for table, path in zip(tables, paths, strict=False):
            write_csv(table, path)
        for fit, path in zip(fits.values(), paths[len(TABLES) :], strict=True):
            save_fit(fit, path)
        write_results(common, folder, coordinates)
