"""The data that a page's scripts draw, in JSON's types."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.printable import printable
from kindag.view.drawing import style
from kindag.view.drawing.borrowing import borrowing_maps
from kindag.view.drawing.modulation import covariate_slots, modulations
from kindag.view.drawing.network import Network
from kindag.view.drawing.scene import Scene

Json = dict[str, Any]


def plain(values: Any) -> Any:
    """Nested lists, with numbers cut to the digits worth sending and null for a gap."""
    if isinstance(values, np.ndarray | np.generic | pd.Series):
        values = values.tolist()
    if isinstance(values, list | tuple):
        return [plain(value) for value in values]
    if isinstance(values, float):
        return float(f"{values:.7g}") if math.isfinite(values) else None
    if isinstance(values, int):
        return values
    return None if pd.isna(values) else printable(str(values))


def style_data() -> Json:
    return {name: value for name, value in vars(style).items() if name.isupper()}


def table_data(frame: pd.DataFrame) -> Json:
    return {"columns": plain(list(frame.columns)), "rows": plain(frame.to_numpy(object))}


def network_data(network: Network) -> Json:
    fields = {name: plain(value) for name, value in vars(network).items()}
    return {**fields, "labels": [style.label(name) for name in network.names]}


def scene_data(scene: Scene) -> Json:
    rounded = {"points": scene.points.round(1), "outlines": [line.round(1) for line in scene.outlines]}
    return {name: plain(value) for name, value in (vars(scene) | rounded).items()}


def borrowing_data(fit: Fit) -> list[Json]:
    return [
        {
            "title": title,
            "studies": [style.label(study) for study in shares.index],
            "nodes": plain(pd.Index(fit.graph.variables).get_indexer(shares.columns)),
            "shares": plain(shares.to_numpy(float).round(3)),
        }
        for title, shares in borrowing_maps(fit).items()
    ]


def covariate_data(graph: Graph) -> Json | None:
    """The covariates, and the terms of the edges that change with them. None if no edge does."""
    if not (found := modulations(graph)):
        return None
    encoding, slots = graph.encoding, covariate_slots(graph)
    terms = []
    for edge in sorted({modulation.edge for modulation in found}):
        used = np.union1d([0], np.flatnonzero(graph.coefficients[edge]))
        coefficients, covariance = graph.coefficients[edge, used], graph.covariance[edge][np.ix_(used, used)]
        terms.append([edge, {"slots": plain(used), "values": plain(coefficients), "covariance": plain(covariance)}])
    return {
        "features": [asdict(feature) for feature in encoding.covariates],
        "point": graph.point.tolist(),
        "columns": [
            {"name": printable(column), "slots": slots[column], "levels": encoding.levels.get(column)}
            for column in slots
        ],
        "terms": terms,
        "modulations": [[edge, list(slots).index(column)] for edge, column in found],
    }
