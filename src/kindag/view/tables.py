"""A graph as labelled tables."""

import numpy as np
import pandas as pd

from kindag.analysis.draws.intervals import edge_uncertainty, resampled_edges
from kindag.errors import InputError
from kindag.model.draws import NO_DRAWS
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
    more = {"nonlinear": graph.nonlinear, "standardised": graph.edge_weights * graph.standardising}
    if fit.probabilities is not None:
        more["probability"] = fit.probabilities.links(graph.source, graph.target)
        for feature, chances in zip(graph.encoding.covariates, fit.probabilities.slopes.T, strict=True):
            more[f"probability_{feature.name}"] = chances
    if fit.own_evidence is not None:
        more["own_evidence"] = fit.own_evidence.share
    return pd.concat([pd.DataFrame(columns), edge_uncertainty(fit), pd.DataFrame(more)], axis=1)


def loading_table(graph: Graph) -> pd.DataFrame:
    return pd.DataFrame(graph.loadings.copy(), pd.Index(graph.factors, dtype=str, name="factor"), list(graph.variables))


def probability_table(fit: Fit) -> pd.DataFrame:
    if fit.probabilities is None:
        raise InputError(NO_DRAWS)
    return labelled(fit.graph, fit.probabilities.edges)


def ranked_pairs(fit: Fit) -> pd.DataFrame:
    """Every ordered pair, the likeliest edge first."""
    pairs = (
        probability_table(fit).rename_axis(index="source", columns="target").stack().rename("probability").reset_index()
    )
    return pairs[pairs.source != pairs.target].sort_values("probability", ascending=False, kind="stable")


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
        "probabilities": ranked_pairs,
        "resampled_edges": resampled_edges,
    }
    if name in derived:
        return derived[name](fit)
    if name not in (tables := record_tables(fit)):
        raise InputError(f"The model has no table {name!r}. It has: {', '.join([*derived, *tables])}.")
    return tables[name]
