"""From the record of an older format to that of the next. Each raises the ordinary errors on a damaged one."""

from collections.abc import Callable
from typing import Any

import numpy as np

Record = dict[str, Any]

_METHODS = {"OrderSearch": "order search", "LayerPeeling": "layer peeling", "CovariateLasso": "the covariate lasso"}
_TRANSFERS = {"none": "TL", "global": "Global-Trans", "layer": "layer-level transfer", "local": "Local-Trans"}


def _from_format_1(record: Record) -> Record:
    """Format 1 left the transform and the method in its settings, and widened intervals by two of its tables."""
    settings = record["settings"]
    tables = {name: {column["name"]: column["values"] for column in table} for name, table in record["tables"].items()}
    method = _METHODS.get(estimator := settings.get("estimator", ""), estimator)
    if variant := _TRANSFERS.get(settings.get("transfer")):
        method += f" ({variant})"

    edges = [dict(edge) for edge in record["edges"]]
    if "resamples" in tables:
        shares = tables["observed"]["share"] if "observed" in tables else [1.0] * len(record["variables"])
        observed = dict(zip(record["variables"], shares, strict=True))
        biases = tables["borrowing_bias"]["size"] if "borrowing_bias" in tables else [0.0] * len(edges)
        for edge, bias in zip(edges, biases, strict=True):
            least = np.array(edge["covariance"]) / (observed[edge["source"]] * observed[edge["target"]])
            edge["least_covariance"] = (least + np.diag(np.equal(edge["terms"], 0) * bias**2)).tolist()
    curves: Record = {name: [] for name in ("source", "target", "knots", "weights", "variance", "chi_square")}
    absent: Record = {"loadings": [], "curves": curves, "two_valued": {}, "depth": None}
    absent |= {"probabilities": None, "predictor": None}
    return {**record, **absent, "edges": edges, "method": method, "transform": settings.get("transform")}


MIGRATIONS: dict[int, Callable[[Record], Record]] = {1: _from_format_1}
