"""Reading a graph at chosen covariate values."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kindag.data.point import encode_point
from kindag.model.graph import Graph

RANGE_SLACK = 1e-9  # of a standard deviation; the range's own ends must not warn after rounding


def graph_at(graph: Graph, values: Mapping[str, Any]) -> Graph:
    """The same graph with its weights read at `values`. The other covariates stay where they are."""
    point = graph.point.copy()
    for c, offset in encode_point(values, graph.encoding).items():
        feature, point[c] = graph.encoding.covariates[c], offset
        value, slack = feature.centre + offset, RANGE_SLACK * feature.scale
        if not feature.low - slack <= value <= feature.high + slack:
            warnings.warn(
                f"{feature.name} = {value:g} is outside the target's range, {feature.low:g} to {feature.high:g}. "
                "The weights there are extrapolated.",
                stacklevel=3,
            )
    return replace(graph, point=point)
