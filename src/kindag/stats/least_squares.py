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
