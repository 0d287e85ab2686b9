"""The forms in which users give a graph."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kindag.api.dag import DAG, load
from kindag.errors import InputError
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.reading.plain import read_plain


def as_dag_or_edges(graph: Any, array_names: list[str] | None = None) -> DAG | pd.DataFrame:
    """A DAG from a DAG, a saved model or a square weight matrix; or a table with the columns source and target.

    Raises InputError for anything else. A matrix may have cycles, so ask for its layers before relying on them.
    """
    if isinstance(graph, str | PathLike):
        graph = load(graph) if Path(graph).suffix == ".json" else read_plain(graph)
    elif isinstance(graph, np.ndarray) and graph.ndim == 2 and graph.shape[0] == graph.shape[1]:
        names = array_names or [f"x{j}" for j in range(len(graph))]
        if len(names) != len(graph):
            raise InputError(f"The true matrix has {len(graph)} rows, but the graph has {len(names)} variables.")
        graph = pd.DataFrame(graph, names, names)
    elif isinstance(graph, list | set | tuple) and all(isinstance(e, tuple | list) and len(e) == 2 for e in graph):
        graph = pd.DataFrame(list(graph), columns=["source", "target"])

    if isinstance(graph, DAG):
        return graph
    if isinstance(graph, pd.DataFrame):
        if {"source", "target"} <= set(graph.columns) - set(graph.index):
            return graph
        graph = graph.rename(index=str, columns=str)
        if graph.size and graph.columns.is_unique and sorted(graph.index) == sorted(graph.columns):
            weights = graph.loc[graph.columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
            if np.isfinite(weights).all():
                return DAG(Fit(Graph.from_weights(Encoding.plain(graph.columns), weights)))
    raise InputError(
        "A graph must be a DAG, a saved model, a square matrix of numbers with the same names on its rows and columns "
        "or, to evaluate it, an edge list with the columns 'source' and 'target'."
    )


def as_dag(graph: Any) -> DAG:
    """The same without edge lists. Any path is taken for a saved model."""
    found = load(graph) if isinstance(graph, str | PathLike) else as_dag_or_edges(graph)
    if not isinstance(found, DAG):
        raise InputError("An edge list has no model behind it. Give a DAG, a saved model or a square matrix.")
    return found
