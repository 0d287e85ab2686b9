"""What a model remembers of its data: the files, so that no output replaces one, and the transform."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kindag.data.preparation import encode_table
from kindag.data.studies import Study
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.reading.sources import read
from kindag.reading.table import Table
from kindag.writing.outputs import file_sources


def input_files(*arguments: Any) -> tuple[Path, ...]:
    """The files among the arguments of a fit, and those that its frames were read from."""
    paths = list(file_sources(*arguments))
    for argument in arguments:
        several = argument.values() if isinstance(argument, Mapping) else argument
        for member in several if isinstance(argument, Mapping | list | tuple) else [argument]:
            if isinstance(member, pd.DataFrame):
                table = Table.from_frame(member)
                paths += file_sources(*filter(None, [table.path, *table.joined.values()]))
    return tuple(dict.fromkeys(paths))


def transform_of(table: Any) -> str | None:
    """The transform that `kindag.read` applied."""
    return Table.from_frame(table).transform if isinstance(table, pd.DataFrame) else None


def encode_new_rows(graph: Graph, table: Any) -> Study:
    """A file gets the fit's transform. A table in memory may have been changed by hand, so it must show its own."""
    wanted = graph.encoding.transform
    if wanted and isinstance(table, str | os.PathLike):
        table = read_as_fitted(graph, table)
    if wanted and (found := transform_of(table)) != wanted:
        if (wanted, found) == ("log", "log1p"):
            raise InputError("The model was fitted on logarithms, but this table has zeros. Fit it again with log1p.")
        raise InputError(
            f"The model was fitted with the transform {wanted}, but this table shows {found or 'none'}. "
            f'Give the path of the untransformed file, or kindag.read(table, transform="{wanted}", keep=[covariates]).'
        )
    return encode_table(table, graph.encoding)


def read_as_fitted(graph: Graph, path: Any, **options: Any) -> pd.DataFrame:
    transform = graph.encoding.transform
    columns = graph.variables if transform == "counts" else None  # other columns need not be counts
    return read(path, **{"transform": transform, "columns": columns, **options}, keep=_role_columns(graph))


def _role_columns(graph: Graph) -> list[str]:
    """The columns that the model uses and that are not variables."""
    encoding = graph.encoding
    columns = [feature.column for feature in encoding.features]
    return [*dict.fromkeys(columns), *filter(None, [encoding.subject])]
