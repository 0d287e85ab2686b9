"""Least squares for one node, on a Gram matrix."""

from typing import NamedTuple

import numpy as np

from kindag.core.arrays import Floats, Ints
from kindag.stats.design import Design

JITTER = 1e-10  # relative; keeps collinear terms solvable


class NodeFit(NamedTuple):
    """One node's equation in the units of Studies."""

    terms: Ints
    coefficients: Floats
    covariance: Floats
    noise_variance: float


def invert(block: Floats) -> Floats:
    """The inverse of a Gram block, or of a stack of them."""
    return np.linalg.inv(block * (1 + JITTER * np.eye(block.shape[-1])) + 1e-100 * np.eye(block.shape[-1]))


def residual_sum(gram: Floats, node: int, terms: Ints, coefficients: Floats) -> float:
    explained = coefficients @ (2 * gram[terms, node] - gram[np.ix_(terms, terms)] @ coefficients)
    return float(max(gram[node, node] - explained, JITTER * gram[node, node], 1e-100))


def fit_node(design: Design, node: int, terms: Ints) -> NodeFit:
    """Regress the node on the terms. The covariance counts effective rows."""
    terms = np.asarray(terms, np.intp)
    inverse = invert(design.gram[np.ix_(terms, terms)])
    coefficients = inverse @ design.gram[terms, node]
    variance = residual_sum(design.gram, node, terms, coefficients) / max(design.free_rows - len(terms), 1)
    return NodeFit(terms, coefficients, inverse * variance / design.effective_fraction, variance)


class Equations(NamedTuple):
    """The regressions of all nodes that have the same number of terms, stacked."""

    nodes: Ints
    terms: Ints  # nodes x size
    block: Floats  # the Gram matrix of the terms
    inverse: Floats
    coefficients: Floats
    residual_sum: Floats


def regress_all(gram: Floats, n_nodes: int, node: Ints, term: Ints) -> list[Equations]:
    """Regress every node on its terms, in one batch per size. `node` (ascending) and `term` list the pairs."""
    sizes, batches = np.bincount(node, minlength=n_nodes), []
    for size in np.unique(sizes):
        nodes = np.flatnonzero(sizes == size)
        terms = term[np.searchsorted(node, nodes)[:, None] + np.arange(size)]
        block, cross, total = (
            gram[terms[:, :, None], terms[:, None, :]],
            gram[nodes[:, None], terms],
            gram[nodes, nodes],
        )
        inverse = invert(block)
        coefficients = np.einsum("jab,jb->ja", inverse, cross)
        left = np.maximum(total - (coefficients * cross).sum(1), JITTER * total + 1e-100)
        batches.append(Equations(nodes, terms, block, inverse, coefficients, left))
    return batches
