"""A given graph's least-squares weights, residuals and their shapes in one study."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.cholesky import TINY
from kindag.regression.least_squares import regress_all
from kindag.scores.node_score import new_workspace, node_score, set_cost
from kindag.scores.statistics import Statistics
from kindag.search.solution import Solution

MIN_SHARE = 0.1  # of the rows that count as left over for the noise, however many terms there are


class Estimates(NamedTuple):
    """Per term of a graph. The order depends on the graph alone."""

    node: Ints
    term: Ints
    parent: Ints
    weight: Floats
    variance: Floats

    def where(self, keep: Bools) -> "Estimates":
        columns: list[np.ndarray] = list(self)
        return Estimates(*(column[keep] for column in columns))


def estimates(statistics: Statistics, graph: Solution) -> Estimates:
    parts = []
    for batch in regress_all(statistics.gram, statistics.n_variables, graph.node, graph.term):
        size = batch.size
        noise = np.repeat(batch.residual_sum / rows_left(statistics, size), size)
        variance = np.einsum("jaa->ja", batch.inverse).ravel() * noise
        pairs = np.repeat(batch.node, size), batch.terms.ravel(), statistics.terms.parent[batch.terms.ravel()]
        parts.append((*pairs, batch.coefficients.ravel(), variance))
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))


def rows_left(statistics: Statistics, spent: Floats | Ints | int) -> Floats:
    """The effective rows that estimate a node's noise, once `spent` of them have gone into its weights."""
    return np.maximum(statistics.effective_rows - spent, MIN_SHARE * statistics.effective_rows)


def unmixing(statistics: Statistics, graph: Solution) -> csr_array:
    """Nodes x terms: the matrix that turns terms into residuals."""
    found, nodes = estimates(statistics, graph), np.arange(statistics.n_variables)
    cells = np.append(found.node, nodes), np.append(found.term, nodes)
    return csr_array((np.append(-found.weight, np.ones(len(nodes))), cells), shape=(len(nodes), len(statistics.gram)))


def residual_sums(statistics: Statistics, unmix: csr_array) -> Floats:
    return np.maximum(unmix.multiply(unmix @ statistics.gram).sum(1), TINY)


def shape_gains(statistics: Statistics, graph: Solution, shaped: Bools) -> Floats:
    """Per variable that is present, what its residual's shape adds to the Gaussian log-likelihood."""
    p, sizes = statistics.n_variables, np.bincount(graph.node, minlength=statistics.n_variables)
    score = node_score(statistics, shaped, np.zeros((p, len(statistics.terms)), np.float32), np.zeros(sizes.max() + 1))
    work, sets = new_workspace(score), np.split(graph.term.astype(np.int32), np.cumsum(sizes))
    return np.array([set_cost(score, work, node, sets[node])[1] for node in np.flatnonzero(statistics.present)])
