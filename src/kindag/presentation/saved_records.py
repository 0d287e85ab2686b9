"""A Graph as plain JSON values, and back. docs/saved-models.md describes the fields."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from kindag.core.arrays import Floats
from kindag.core.encoding import Encoding, Feature
from kindag.core.graph import Graph

Record = dict[str, Any]


def graph_record(graph: Graph) -> Record:
    encoding = graph.encoding
    return {
        "variables": list(encoding.variables),
        "centre": encoding.centre.tolist(),
        "scale": encoding.scale.tolist(),
        "covariates": [asdict(feature) for feature in encoding.covariates],
        "nuisance": [asdict(feature) for feature in encoding.nuisance],
        "levels": {column: list(levels) for column, levels in encoding.levels.items()},
        "subject": encoding.subject,
        "series": bool(encoding.series),
        "studies": list(graph.study_names),
        "edges": [_edge_record(graph, edge) for edge in range(len(graph.source))],
        "intercept": graph.intercept.tolist(),
        "main_effects": graph.main_effects.tolist(),
        "noise_variance": graph.noise_variance.tolist(),
        "point": graph.point.tolist(),
        "notes": list(graph.notes),
        "settings": dict(graph.settings),
        "tables": {name: _table_record(table) for name, table in graph.tables.items()},
    }


def graph_from_record(record: Record) -> Graph:
    """Raises the ordinary errors of indexing and conversion when the record is not a valid model."""
    p, q = len(record["variables"]), len(record["covariates"])
    encoding = Encoding(
        _texts(record["variables"]),
        _numbers(record["centre"], p),
        _numbers(record["scale"], p),
        tuple(Feature(**feature) for feature in record["covariates"]),
        tuple(Feature(**feature) for feature in record["nuisance"]),
        {column: _texts(levels) for column, levels in record["levels"].items()},
        record["subject"],
        bool(record["series"]),
    )
    graph = Graph(
        encoding,
        **_edge_arrays(record["edges"], encoding, _texts(record["studies"])),
        intercept=_numbers(record["intercept"], p),
        main_effects=_numbers(record["main_effects"], q + len(encoding.nuisance), p),
        noise_variance=_numbers(record["noise_variance"], p),
        point=_numbers(record["point"], q),
        study_names=_texts(record["studies"]),
        tables={name: _table(columns) for name, columns in record["tables"].items()},
        notes=_texts(record["notes"]),
        settings=dict(record["settings"]),
    )
    if len(set(graph.variables)) < p or (np.diff(graph.source * p + graph.target) <= 0).any():
        raise ValueError("its variables or edges are repeated or out of order")
    if (graph.noise_variance <= 0).any() or (encoding.scale <= 0).any():
        raise ValueError("a variance is not positive")
    graph.layers()  # refuses a cycle
    return graph


def _edge_record(graph: Graph, edge: int) -> Record:
    terms = np.flatnonzero((graph.coefficients[edge] != 0) | graph.covariance[edge].any(0))
    return {
        "source": graph.variables[graph.source[edge]],
        "target": graph.variables[graph.target[edge]],
        "terms": terms.tolist(),
        "coefficients": graph.coefficients[edge, terms].tolist(),
        "covariance": graph.covariance[edge][np.ix_(terms, terms)].tolist(),
        "oriented": bool(graph.oriented[edge]),
        "borrowed_from": [graph.study_names[k] for k in np.flatnonzero(graph.borrowed[edge])],
    }


def _edge_arrays(edges: list[Record], encoding: Encoding, studies: tuple[str, ...]) -> dict[str, Any]:
    node, width = {name: j for j, name in enumerate(encoding.variables)}, 1 + len(encoding.covariates)
    coefficients, covariance = np.zeros((len(edges), width)), np.zeros((len(edges), width, width))
    borrowed = np.zeros((len(edges), len(studies)), bool)
    for row, edge in enumerate(edges):
        terms = np.array(edge["terms"], np.intp)
        coefficients[row, terms] = _numbers(edge["coefficients"], len(terms))
        covariance[row][np.ix_(terms, terms)] = _numbers(edge["covariance"], len(terms), len(terms))
        borrowed[row, [studies.index(name) for name in edge["borrowed_from"]]] = True
    return {
        "source": np.array([node[edge["source"]] for edge in edges], np.intp),
        "target": np.array([node[edge["target"]] for edge in edges], np.intp),
        "coefficients": coefficients,
        "covariance": covariance,
        "oriented": np.array([edge["oriented"] for edge in edges], bool),
        "borrowed": borrowed,
    }


def _table_record(table: pd.DataFrame) -> list[Record]:
    columns = []
    for name, cells in table.items():
        # JSON has no NaN or infinity.
        values = [
            None if pd.isna(cell) else str(cell) if cell in (np.inf, -np.inf) else cell for cell in cells.tolist()
        ]
        kind = str(cells.dtype) if pd.api.types.is_numeric_dtype(cells) else "text"
        columns.append({"name": name, "type": kind, "values": values})
    return columns


def _table(columns: list[Record]) -> pd.DataFrame:
    # Arrays, unlike Series, must agree in length.
    return pd.DataFrame(
        {
            column["name"]: pd.Series(
                column["values"], dtype=None if column["type"] == "text" else column["type"]
            ).array
            for column in columns
        }
    )


def _numbers(values: Any, *shape: int) -> Floats:
    array = np.array(values, float).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a number is missing or infinite")
    return array


def _texts(values: list[str]) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("a list of names holds something that is not text")
    return tuple(values)
