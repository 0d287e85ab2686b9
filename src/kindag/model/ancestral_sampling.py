"""From noise to values, causes first."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from kindag.arrays import Floats, Ints
from kindag.model.graph import Graph

# What each of some edges, given by their numbers, adds beyond its line for its source's values. Both are edges x rows.
Bends = Callable[[Ints, Floats], Floats]


def propagate(
    graph: Graph,
    noise: Floats,
    covariates: Floats,
    factors: Floats | None = None,
    fixed: Mapping[int, Floats] | None = None,
    bends: Bends | None = None,
) -> Floats:
    """Turn standardised noise, variables x rows, into values, in place. `bends` replaces the graph's own curves.

    `covariates` and `factors` are rows x columns. The covariates, the values and the `fixed` values of nodes count from
    the target's means. A two-valued node takes its upper value with the chance that gives its equation's mean.
    """
    p, fixed, encoding = len(graph.variables), fixed or {}, graph.encoding
    incoming = [csr_array((weights, (graph.target, graph.source)), shape=(p, p)) for weights in graph.coefficients.T]
    curved, values = graph.curved_edges, noise
    for layer in reversed(graph.layers()):
        mean = graph.intercept[layer, None] + graph.main_effects[: len(graph.point), layer].T @ covariates.T
        if factors is not None:
            mean += graph.loadings[:, layer].T @ factors.T
        for weights, modifier in zip(incoming, (1.0, *covariates.T), strict=True):
            mean += weights[layer] @ values * modifier
        if len(own := np.flatnonzero(np.isin(graph.curves.target, layer))):
            curves, edges = graph.curves.take(own), curved[own]
            if bends is None:
                added: Floats = (
                    curves.at(values[curves.source] / encoding.scale[curves.source, None])
                    * encoding.scale[curves.target, None]
                )
            else:
                added = bends(edges, values[curves.source])
            np.add.at(mean, np.searchsorted(layer, curves.target), added)
        for place in np.flatnonzero(np.isin(layer, list(encoding.two_valued))):
            low, high = np.subtract(encoding.two_valued[layer[place]], encoding.centre[layer[place]])
            mean[place] = np.where(ndtr(noise[layer[place]]) * (high - low) < mean[place] - low, high, low)
            noise[layer[place]] = 0.0
        values[layer] = noise[layer] * np.sqrt(graph.noise_variance[layer, None]) + mean
        for node in fixed.keys() & set(layer):
            values[node] = fixed[node]
    return values
