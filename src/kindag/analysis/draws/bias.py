"""How far borrowing may have pulled the weights. Resamples cannot show it, since each is pulled alike."""

import numpy as np

from kindag.arrays import Floats
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress
from kindag.scores.design import Design
from kindag.scores.standard_errors import equation_of, with_own_covariance


def borrowing_bias(graph: Graph, design: Design) -> Floats:
    """Per edge, the typical size of the bias in its baseline.

    No single edge reveals it, but together the borrowed edges lie further from the target's own estimates than
    sampling explains. The bias is taken to be proportional to the target's own standard error.
    """
    borrowed = graph.borrowed.any(1) & (graph.coefficients[:, 0] != 0)
    (own, variance), curved = np.zeros((2, len(borrowed))), graph.nonlinear
    for node in np.unique(graph.target[borrowed]):
        incoming = np.flatnonzero(graph.target == node)
        slot, member = np.nonzero(graph.coefficients[incoming].T)
        terms = design.terms.of_parent[graph.source[incoming[member]], slot]
        bends = design.terms.of_parent[graph.source[incoming[curved[incoming]]], design.terms.n_modifiers :]
        fit = with_own_covariance(design, equation_of(design, regress(design.gram, node, np.append(terms, bends))))
        edges, lines = incoming[member[slot == 0]], np.flatnonzero(slot == 0)
        own[edges], variance[edges] = fit.coefficients[lines], fit.covariance.diagonal()[lines]
    own, variance = own / graph.standardising, variance * borrowed / graph.standardising**2
    if not (known := (variance > 0) & ~curved).any():  # a curve's weight is more than its line
        return 0 * variance
    expected = np.maximum(1 - graph.covariance[known, 0, 0] / variance[known], 0.0)
    excess = np.mean((graph.coefficients[known, 0] - own[known]) ** 2 / variance[known] - expected)
    chance = np.sqrt(2 * expected @ expected) / known.sum()
    return np.sqrt(variance * max(excess - chance / 2, 0.0))
