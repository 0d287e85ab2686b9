"""Problems with curved effects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.api.dag import DAG
from kindag.arrays import Floats, Ints
from kindag.model.ancestral_sampling import propagate
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.splines import KNOT_QUANTILES, N_KNOTS, Curves, spline_values
from kindag.simulate import graphs
from kindag.simulate.noise import draw_noise
from kindag.simulate.simulation import Simulation, check_sizes

BENDS = (lambda x: 2 * np.tanh(x), np.abs, lambda x: np.maximum(x, 0), lambda x: 2 * np.sin(x))
STRENGTH = 1.6  # against the weights of a random graph, as a bend passes on less variance than a line
TRUTH_CELLS, FEWEST_TRUTH_ROWS = 800_000, 1000


def curved_example(
    *, n: int = 300, p: int = 40, noise: str = "laplace", edges_per_node: float = 1.5, seed: int = 0
) -> Simulation:
    """A random graph whose effects are x, 2 tanh x, |x|, max(x, 0) or 2 sin x, times weights of size 0.64 to 1.44.

    The noise has variance 1. The truth holds the splines that are nearest to those functions.
    """
    check_sizes(p, n, edges_per_node, seed)
    rng = np.random.default_rng(seed)
    graph = graphs.shuffled_graph(p, edges_per_node, rng)
    weights, kinds = STRENGTH * graph.edge_weights, rng.integers(len(BENDS) + 1, size=len(graph.source))
    curved = np.flatnonzero(is_curved := kinds < len(BENDS))

    def bends(edges: Ints, sources: Floats) -> Floats:
        return np.reshape([weights[e] * BENDS[kinds[e]](x) for e, x in zip(edges, sources, strict=True)], sources.shape)

    blank = Curves(
        graph.source[curved], graph.target[curved], *np.zeros((2, len(curved), N_KNOTS)), *np.zeros((2, len(curved)))
    )
    graph = replace(graph, coefficients=(weights * ~is_curved)[:, None], curves=blank)
    reference, values = (
        propagate(graph, draw_noise(noise, (p, rows), rng), np.zeros((rows, 0)), bends=bends)
        for rows in (max(TRUTH_CELLS // max(p, 40), FEWEST_TRUTH_ROWS), n)
    )
    truth = _with_splines(graph, sources := reference[blank.source], bends(curved, sources))
    return Simulation(pd.DataFrame(values.T, columns=list(graph.variables)), {}, DAG(Fit(truth)))


def _with_splines(graph: Graph, sources: Floats, effects: Floats) -> Graph:
    """Both are curves x rows."""
    knots = np.quantile(sources, KNOT_QUANTILES, 1).T
    columns = spline_values(np.tile(np.eye(N_KNOTS), (len(knots), 1, 1)), knots, sources)
    weights = effects[:, None] @ np.linalg.pinv(columns)
    slopes = spline_values(weights, knots, sources, 1).mean((1, 2))
    weights[:, 0, 1] -= slopes
    coefficients, variance = graph.coefficients.copy(), (weights @ columns).var((1, 2))
    coefficients[graph.curved_edges, 0] = slopes
    curves = graph.curves._replace(knots=knots, weights=weights[:, 0], variance=variance)
    return replace(graph, coefficients=coefficients, curves=curves)
