"""The compiled cost of a node with the terms S:

    (n / 2) log RSS(S)  -  the gain from the residual's shape  +  the terms' penalties  +  a cost by their number,

where n and the residuals are those of the rows that count for the node.
"""

from math import log
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.cholesky import COLLINEAR, coefficients, eliminate, inverse_column, partial_out
from kindag.runtime.kernels import Index, lean_kernel, subroutine
from kindag.scores.node_rows import NodeRows, all_rows
from kindag.scores.shape import add_uncertainty, keep_reliable, residual_rows, shape_gain
from kindag.scores.statistics import Statistics

BARRED = 1e9  # the penalty of a forbidden term, and minus that of a required one
BETA, SQUARES, SHARES, COLUMN, DIAGONAL = range(5)  # the rows of `Workspace.vectors`


class NodeScore(NamedTuple):
    gram: Floats
    rows: Floats  # these two as in Statistics
    uncertainty: Floats
    node_rows: NodeRows
    shape_rows: Floats  # per node: the effective rows behind its shape; 0 if that does not count
    parent: Ints  # per term
    penalty: Floats  # nodes x terms, float32
    size_cost: Floats  # by number of terms; its length bounds a set


class Workspace(NamedTuple):
    factor: Floats
    solved: Floats
    vectors: Floats  # with an entry for each term
    residuals: Floats  # the residual in each sampled row, and the share of it that is uncertain


def node_score(
    statistics: Statistics, shaped: Bools, penalty: Floats, size_cost: Floats, node_rows: NodeRows | None = None
) -> NodeScore:
    """`shaped` marks the nodes whose residual's shape counts."""
    node_rows = node_rows or all_rows(statistics)
    shape_rows = shaped * statistics.shape_rows * node_rows.effective / statistics.effective_rows
    tables = statistics.gram, statistics.rows, statistics.uncertainty, node_rows, shape_rows, statistics.terms.parent
    return NodeScore(*tables, np.ascontiguousarray(penalty, np.float32), size_cost)


def new_workspace(score: NodeScore) -> Workspace:
    width, (n_terms, n_rows) = len(score.size_cost), score.rows.shape
    vectors = np.tile(score.gram.diagonal(), (DIAGONAL + 1, 1))
    return Workspace(np.empty((width, width)), np.empty((width, n_terms)), vectors, np.empty((2, n_rows), np.float32))


@lean_kernel
def set_cost(score: NodeScore, work: Workspace, node: Index, terms: Ints) -> tuple[float, float]:
    """The cost, and the gain from the shape that is part of it."""
    rss, n = _regress(score, work, node, terms), score.node_rows.effective[node]
    shape = _shape(score, work, node, terms, rss / n) if score.shape_rows[node] > 0 else 0.0
    cost = 0.5 * n * log(rss) - shape + score.size_cost[len(terms)]
    for term in terms:
        cost += score.penalty[node, term]
    return cost, shape


@subroutine
def explained_shares(score: NodeScore, work: Workspace, node: Index, terms: Ints) -> None:
    """Leave in vectors[SHARES] the share of the RSS that each term removes when the set's others are fitted too."""
    rss, vectors, own = _regress(score, work, node, terms), work.vectors, score.node_rows
    beta, squares, shares, diagonal = vectors[BETA], vectors[SQUARES], vectors[SHARES], vectors[DIAGONAL]
    for f in range(len(squares)):
        squares[f] = diagonal[f]
    for removed in own.removed[own.starts[node] : own.starts[node + 1]]:
        for f in range(len(squares)):
            squares[f] -= removed[f] * removed[f]
    _gram_row(score, node, node, shares)
    for a in range(len(terms)):
        _gram_row(score, node, np.int64(terms[a]), work.solved[a])
        partial_out(work.factor, a, work.solved, node, squares, shares)
    for f in range(len(squares)):
        shares[f] = shares[f] * shares[f] / (squares[f] * rss) if squares[f] > COLLINEAR * diagonal[f] else 0.0
    for a in range(len(terms)):
        added = beta[a] * beta[a] / inverse_column(work.factor, len(terms), a, vectors[COLUMN])
        shares[terms[a]] = added / (added + rss)


@subroutine
def _regress(score: NodeScore, work: Workspace, node: Index, terms: Ints) -> float:
    """Return the RSS. Leave the factor and, in vectors[BETA], the coefficients."""
    own, rss = score.node_rows, 0.0
    for a in range(len(terms) + 1):
        term, row = np.int64(terms[a]) if a < len(terms) else node, work.factor[a]
        products = score.gram[term]
        for b in range(a):
            row[b] = products[terms[b]]
        row[a] = products[term]
        for removed in own.removed[own.starts[node] : own.starts[node + 1]]:
            for b in range(a):
                row[b] -= removed[term] * removed[terms[b]]
            row[a] -= removed[term] * removed[term]
        rss = eliminate(work.factor, a)
    coefficients(work.factor, len(terms), work.vectors[BETA])
    return rss


@subroutine
def _gram_row(score: NodeScore, node: Index, term: Index, row: Floats) -> None:
    products, own = score.gram[term], score.node_rows
    for f in range(len(row)):
        row[f] = products[f]
    for removed in own.removed[own.starts[node] : own.starts[node + 1]]:
        weight = removed[term]
        for f in range(len(row)):
            row[f] -= weight * removed[f]


@subroutine
def _shape(score: NodeScore, work: Workspace, node: Index, terms: Ints, noise: float) -> float:
    """The reliable rows stand for all, so that a set is not judged by how many of them it has."""
    residual, uncertain, beta = work.residuals[0], work.residuals[1], work.vectors[BETA]
    residual_rows(score.rows, node, terms, beta, residual)
    counted = score.node_rows.counted[node]
    if not (score.uncertainty.size or len(counted)):
        return shape_gain(residual, score.shape_rows[node])
    for i in range(len(uncertain)):
        uncertain[i] = len(counted) and not counted[i]
    if score.uncertainty.size:
        add_uncertainty(score.uncertainty, node, terms, beta, noise, uncertain)
    kept = keep_reliable(residual, uncertain)
    return shape_gain(residual[:kept], min(score.shape_rows[node], 2.0 * kept))
