"""A graph as labelled tables, and tables as CSV files."""

import numpy as np
import pandas as pd

from kindag.core.graph import Graph
from kindag.errors import InputError
from kindag.inference.bootstrap_intervals import edge_uncertainty, resampled_edges, total_effect_intervals
from kindag.inference.effects import rests_on_undecided, total_effect_matrix
from kindag.presentation.files import PathLike, atomic_path
from kindag.reading.names import listed
from kindag.reading.spreadsheet_text import escape_frame

STUDY_SEPARATOR = "; "


def labelled(graph: Graph, matrix: np.ndarray) -> pd.DataFrame:
    """A matrix over the variables with their names on it, row = cause."""
    return pd.DataFrame(matrix, index=list(graph.variables), columns=list(graph.variables))


class Slopes(dict[str, pd.DataFrame]):
    def __missing__(self, name: str) -> pd.DataFrame:
        known = f"There are slopes for {listed(self)}." if self else "The graph has no covariates."
        raise KeyError(f"No slope is named {name!r}. {known}")


def slope_tables(graph: Graph) -> dict[str, pd.DataFrame]:
    return Slopes(
        (feature.name, labelled(graph, graph.matrix(graph.coefficients[:, slot])))
        for slot, feature in enumerate(graph.encoding.covariates, 1)
    )


def edge_table(graph: Graph) -> pd.DataFrame:
    """One row per edge, in the graph's order."""
    names, studies = np.array(graph.variables, object), np.array(graph.study_names, object)
    columns = {
        "source": pd.array(names[graph.source], dtype=str),
        "target": pd.array(names[graph.target], dtype=str),
        "weight": graph.edge_weights,
        "std_error": graph.edge_errors,
        "oriented": graph.oriented,
        "borrowed_from": pd.array([STUDY_SEPARATOR.join(studies[helped]) for helped in graph.borrowed], dtype=str),
    }
    for slot, feature in enumerate(graph.encoding.covariates, 1):
        slope = graph.coefficients[:, slot]
        columns[f"slope_{feature.name}"] = slope
        # A slope that was not selected was not estimated, so it has no error.
        columns[f"std_error_{feature.name}"] = np.where(slope, np.sqrt(graph.covariance[:, slot, slot]), np.nan)
    return pd.concat([pd.DataFrame(columns), edge_uncertainty(graph)], axis=1)


def effect_table(graph: Graph) -> pd.DataFrame:
    """One row per pair that a path joins, with intervals if the graph was bootstrapped."""
    names = pd.Index(graph.variables, dtype=str)
    if "resamples" in graph.tables:
        table = total_effect_intervals(graph)
    else:
        effects = total_effect_matrix(graph)
        source, target = np.nonzero(effects)
        table = pd.DataFrame({"source": names[source], "target": names[target], "effect": effects[source, target]})
    pairs = names.get_indexer(table["source"]), names.get_indexer(table["target"])
    return table.assign(oriented=~rests_on_undecided(graph)[pairs])


def layer_table(graph: Graph) -> pd.DataFrame:
    return pd.DataFrame({"node": graph.variables, "layer": graph.depths()}).sort_values("layer", kind="stable")


def named_table(graph: Graph, name: str) -> pd.DataFrame:
    """One of the fit's records, or one of the tables that are derived from the graph."""
    derived = {"edges": edge_table, "layers": layer_table, "resampled_edges": resampled_edges}
    if name in derived:
        return derived[name](graph)
    if name not in graph.tables:
        raise InputError(f"The model has no table {name!r}. It has: {', '.join([*derived, *graph.tables])}.")
    return graph.tables[name]


def record_table(graph: Graph, name: str, *columns: str) -> pd.DataFrame:
    """A copy of one of the fit's records, or an empty table with `columns` if the fit made none."""
    return graph.tables[name].copy() if name in graph.tables else pd.DataFrame(columns=list(columns))


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write the columns, without the index, and so that no spreadsheet takes a name for a formula."""
    with atomic_path(path) as draft:
        escape_frame(frame).to_csv(draft, index=False)
