"""A graph as labelled tables."""

import numpy as np
import pandas as pd

from kindag.analysis.bootstrap_intervals import edge_uncertainty, resampled_edges, total_effect_intervals
from kindag.analysis.effects import rests_on_undecided, total_effect_matrix
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.names import listed
from kindag.view.curves import curve_table
from kindag.view.records import record_tables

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


def edge_table(fit: Fit) -> pd.DataFrame:
    """One row per edge, in the graph's order."""
    graph = fit.graph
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
    return pd.concat(
        [pd.DataFrame(columns), edge_uncertainty(fit), pd.Series(graph.nonlinear, name="nonlinear")], axis=1
    )


def loading_table(graph: Graph) -> pd.DataFrame:
    return pd.DataFrame(graph.loadings.copy(), pd.Index(graph.factors, dtype=str, name="factor"), list(graph.variables))


def effect_table(fit: Fit) -> pd.DataFrame:
    """One row per pair that a path joins, with intervals if the graph was bootstrapped."""
    graph, names = fit.graph, pd.Index(fit.graph.variables, dtype=str)
    if fit.draws is not None:
        table = total_effect_intervals(fit)
    else:
        effects = total_effect_matrix(graph)
        source, target = np.nonzero(effects)
        table = pd.DataFrame({"source": names[source], "target": names[target], "effect": effects[source, target]})
    pairs = names.get_indexer(table["source"]), names.get_indexer(table["target"])
    return table.assign(oriented=~rests_on_undecided(graph)[pairs])


def layer_table(fit: Fit) -> pd.DataFrame:
    graph = fit.graph
    return pd.DataFrame({"node": graph.variables, "layer": graph.depths()}).sort_values("layer", kind="stable")


def named_table(fit: Fit, name: str) -> pd.DataFrame:
    """One of the fit's records, or one of the tables that are derived from the graph."""
    derived = {
        "edges": edge_table,
        "layers": layer_table,
        "loadings": lambda fit: loading_table(fit.graph).reset_index(allow_duplicates=True),
        "curves": lambda fit: curve_table(fit.graph),
        "resampled_edges": resampled_edges,
    }
    if name in derived:
        return derived[name](fit)
    if name not in (tables := record_tables(fit)):
        raise InputError(f"The model has no table {name!r}. It has: {', '.join([*derived, *tables])}.")
    return tables[name]
