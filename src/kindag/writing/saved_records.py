"""A Fit as plain JSON values, and back. docs/saved-models.md describes the fields."""

import base64
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.depth import Depth
from kindag.model.draws import Draws, Predictor, Probabilities
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import RECORDS, Fit
from kindag.model.graph import Graph
from kindag.model.splines import N_KNOTS, Curves
from kindag.view.records import record_tables

Record = dict[str, Any]


def fit_record(fit: Fit) -> Record:
    graph, encoding = fit.graph, fit.graph.encoding
    return {
        "variables": list(encoding.variables),
        "centre": encoding.centre.tolist(),
        "scale": encoding.scale.tolist(),
        "covariates": [asdict(feature) for feature in encoding.covariates],
        "nuisance": [asdict(feature) for feature in encoding.nuisance],
        "levels": {column: list(levels) for column, levels in encoding.levels.items()},
        "subject": encoding.subject,
        "series": bool(encoding.series),
        "transform": encoding.transform,
        "depth": encoding.depth and encoding.depth._asdict(),
        "two_valued": {graph.variables[j]: list(values) for j, values in encoding.two_valued.items()},
        "studies": list(graph.study_names),
        "edges": [_edge_record(fit, edge) for edge in range(len(graph.source))],
        **_node_record(graph),
        "point": graph.point.tolist(),
        "probabilities": fit.probabilities and _probability_record(fit.probabilities),
        "predictor": fit.predictor and _predictor_record(fit.predictor),
        "method": fit.method,
        "notes": list(fit.notes),
        "settings": dict(fit.settings),
        "tables": {name: _table_record(table) for name, table in record_tables(fit).items()},
    }


def fit_from_record(record: Record) -> Fit:
    """Raises the ordinary errors of indexing and conversion when the record is not a valid model."""
    graph, tables = _graph(record), {name: _columns(table) for name, table in record["tables"].items()}
    draws = _draws(tables.pop("resamples"), record["edges"], graph) if "resamples" in tables else None
    records = {name: RECORDS[name](**columns) for name, columns in tables.items()}
    if (draws is None) == ("resampling" in records):
        raise ValueError("it has resamples without their scheme, or the reverse")
    (method,) = _texts([record["method"]])
    probabilities = record["probabilities"] and _probabilities(record["probabilities"], graph)
    predictor = _predictor(record["predictor"], draws, graph) if record["predictor"] and draws else None
    return Fit(
        graph, _texts(record["notes"]), method, dict(record["settings"]), draws, probabilities, predictor, **records
    )


def _node_record(graph: Graph) -> Record:
    """All of the equations but the edges' lines."""
    arrays = {name: vars(graph)[name].tolist() for name in ("intercept", "main_effects", "noise_variance", "loadings")}
    return arrays | {"curves": {name: field.tolist() for name, field in graph.curves._asdict().items()}}


def _node_arrays(record: Record, encoding: Encoding) -> dict[str, Any]:
    p = len(encoding.variables)
    if ((noise := _numbers(record["noise_variance"], p)) <= 0).any() or (encoding.scale <= 0).any():
        raise ValueError("a variance is not positive")
    return {
        "intercept": _numbers(record["intercept"], p),
        "main_effects": _numbers(record["main_effects"], len(encoding.features), p),
        "noise_variance": noise,
        "loadings": _numbers(record["loadings"], len(record["loadings"]), p),
        "curves": _curves(record["curves"]),
    }


def _probability_record(probabilities: Probabilities) -> Record:
    codes = base64.b64encode(probabilities.codes.astype("<u2").tobytes()).decode()
    return {"edges": codes, "slopes": probabilities.slopes.tolist()}


def _probabilities(record: Record, graph: Graph) -> Probabilities:
    p, (edges, width) = len(graph.variables), graph.coefficients.shape
    codes = np.frombuffer(base64.b64decode(record["edges"], validate=True), "<u2").reshape(p, p)
    return Probabilities(codes, _numbers(record["slopes"], edges, width - 1))


def _predictor_record(predictor: Predictor) -> Record:
    """The edges are in the table of resamples."""
    graphs = [{"centre": graph.encoding.centre.tolist(), **_node_record(graph)} for graph in predictor.graphs]
    return {"freedom": predictor.freedom, "draws": graphs}


def _predictor(record: Record, draws: Draws, graph: Graph) -> Predictor:
    graphs = [
        replace(
            draws.graph(number, graph),
            encoding=replace(graph.encoding, centre=_numbers(own["centre"], len(graph.variables))),
            **_node_arrays(own, graph.encoding),
        )
        for number, own in enumerate(record["draws"])
    ]
    if not (graphs and record["freedom"] > 2):
        raise ValueError("its predictor has no draws or no variance")
    return Predictor(tuple(graphs), float(record["freedom"]))


def _graph(record: Record) -> Graph:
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
        record["transform"],
        record["depth"] and Depth(float(record["depth"]["scale"]), int(record["depth"]["n_columns"])),
        {record["variables"].index(name): (float(a), float(b)) for name, (a, b) in record["two_valued"].items()},
    )
    graph = Graph(
        encoding,
        **_edge_arrays(record["edges"], encoding, _texts(record["studies"])),
        **_node_arrays(record, encoding),
        point=_numbers(record["point"], q),
        study_names=_texts(record["studies"]),
    )
    if len(set(graph.variables)) < p or (np.diff(graph.source * p + graph.target) <= 0).any():
        raise ValueError("its variables or edges are repeated or out of order")
    if not np.isin(graph.curves.source * p + graph.curves.target, graph.source * p + graph.target).all():
        raise ValueError("a curve has no edge")
    graph.layers()  # refuses a cycle
    return graph


def _curves(record: Record) -> Curves:
    count = len(record["source"])
    source, target = (_numbers(record[name], count).astype(np.intp) for name in ("source", "target"))
    knots, weights = (_numbers(record[name], count, N_KNOTS) for name in ("knots", "weights"))
    variance, chi_square = (_numbers(record[name], count) for name in ("variance", "chi_square"))
    curves = Curves(source, target, knots, weights, variance, chi_square)
    if (np.diff(curves.knots) <= 0).any() or (curves.variance <= 0).any():
        raise ValueError("a curve's knots are out of order, or its variance is not positive")
    return curves


def _edge_record(fit: Fit, edge: int) -> Record:
    graph = fit.graph
    terms = np.flatnonzero((graph.coefficients[edge] != 0) | graph.covariance[edge].any(0))
    least = (
        {}
        if fit.draws is None
        else {"least_covariance": fit.draws.least_covariance[edge][np.ix_(terms, terms)].tolist()}
    )
    return {
        "source": graph.variables[graph.source[edge]],
        "target": graph.variables[graph.target[edge]],
        "terms": terms.tolist(),
        "coefficients": graph.coefficients[edge, terms].tolist(),
        "covariance": graph.covariance[edge][np.ix_(terms, terms)].tolist(),
        "oriented": bool(graph.oriented[edge]),
        "borrowed_from": [graph.study_names[k] for k in np.flatnonzero(graph.borrowed[edge])],
        **least,
    }


def _edge_arrays(edges: list[Record], encoding: Encoding, studies: tuple[str, ...]) -> dict[str, Any]:
    node, width = {name: j for j, name in enumerate(encoding.variables)}, 1 + len(encoding.covariates)
    coefficients, borrowed = np.zeros((len(edges), width)), np.zeros((len(edges), len(studies)), bool)
    for row, edge in enumerate(edges):
        terms = np.array(edge["terms"], np.intp)
        coefficients[row, terms] = _numbers(edge["coefficients"], len(terms))
        borrowed[row, [studies.index(name) for name in edge["borrowed_from"]]] = True
    return {
        "source": np.array([node[edge["source"]] for edge in edges], np.intp),
        "target": np.array([node[edge["target"]] for edge in edges], np.intp),
        "coefficients": coefficients,
        "covariance": _covariances(edges, "covariance", width),
        "oriented": np.array([edge["oriented"] for edge in edges], bool),
        "borrowed": borrowed,
    }


def _covariances(edges: list[Record], key: str, width: int) -> Floats:
    matrices = np.zeros((len(edges), width, width))
    for matrix, edge in zip(matrices, edges, strict=True):
        matrix[np.ix_(edge["terms"], edge["terms"])] = _numbers(edge[key], len(edge["terms"]), len(edge["terms"]))
    return matrices


def _draws(columns: Record, edges: list[Record], graph: Graph) -> Draws:
    number, source, target, oriented, *coefficients = columns.values()
    width = graph.coefficients.shape[1]
    return Draws(
        number,
        source,
        target,
        oriented,
        _numbers(coefficients, width, len(number)).T.copy(),
        _covariances(edges, "least_covariance", width),
    )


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


def _columns(table: list[Record]) -> Record:
    if len({len(column["values"]) for column in table}) > 1:
        raise ValueError("the columns of a table differ in length")
    return {
        column["name"]: _texts(column["values"])
        if column["type"] == "text"
        else np.array(column["values"], column["type"])
        for column in table
    }


def _numbers(values: Any, *shape: int) -> Floats:
    array = np.array(values, float).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a number is missing or infinite")
    return array


def _texts(values: list[str]) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("a list of names holds something that is not text")
    return tuple(values)
