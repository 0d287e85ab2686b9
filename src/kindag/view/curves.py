"""Curved edges as points in the data's units."""

import numpy as np
import pandas as pd

from kindag.arrays import Ints
from kindag.model.graph import Graph

POINTS = 41


def most_curved_first(graph: Graph) -> Ints:
    return np.argsort(-graph.curves.chi_square, kind="stable")


def curve_table(graph: Graph) -> pd.DataFrame:
    """Each curve's whole effect on its target, against that at the source's mean."""
    curves = graph.curves.take(order := most_curved_first(graph))
    scale, names = graph.encoding.scale, pd.Index(graph.variables, dtype=str)
    x = np.linspace(curves.knots[:, 0], curves.knots[:, -1], POINTS, axis=1)
    bend = (curves.at(x) - curves.at(np.zeros((len(x), 1)))) * scale[curves.target, None]
    x = x * scale[curves.source, None]
    return pd.DataFrame(
        {
            "source": names[curves.source].repeat(POINTS),
            "target": names[curves.target].repeat(POINTS),
            "value": (x + graph.encoding.centre[curves.source, None]).ravel(),
            "effect": (bend + x * graph.edge_weights[graph.curved_edges[order], None]).ravel(),
        }
    )
