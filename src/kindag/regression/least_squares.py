"""Least squares on a Gram matrix, for one node or for a batch of nodes with equally many terms."""

from typing import Any, NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.regression.cholesky import COLLINEAR, TINY


class LeastSquares(NamedTuple):
    """In a batch, every field has a first axis over the nodes."""

    node: Ints
    terms: Ints
    block: Floats  # the Gram matrix of the terms
    inverse: Floats
    coefficients: Floats
    residual_sum: Floats

    @property
    def size(self) -> int:
        return int(self.terms.shape[-1])

    def residual_sum_at(self, coefficients: Floats) -> Floats:
        """With other coefficients than the best."""
        shift = coefficients - self.coefficients
        return self.residual_sum + (shift * times(self.block, shift)).sum(-1)


def regress(gram: Floats, node: Any, terms: Ints) -> LeastSquares:
    node, terms = np.asarray(node), np.asarray(terms, np.intp)
    block, cross, total = gram[terms[..., None], terms[..., None, :]], gram[node[..., None], terms], gram[node, node]
    # A product with the inverse would lose the small residual of a node that its parents nearly determine.
    sides = np.concatenate([np.broadcast_to(np.eye(terms.shape[-1]), block.shape), cross[..., None]], -1)
    solved = np.linalg.solve(_regularised(block), sides)
    coefficients = solved[..., -1]
    left = total - (coefficients * (2 * cross - times(block, coefficients))).sum(-1)
    return LeastSquares(node, terms, block, solved[..., :-1], coefficients, np.maximum(left, COLLINEAR * total + TINY))


def regress_last(block: Floats) -> LeastSquares:
    """The last column of a Gram block on all the others."""
    return regress(block, len(block) - 1, np.arange(len(block) - 1))


def regress_all(gram: Floats, n_nodes: int, node: Ints, term: Ints) -> list[LeastSquares]:
    """Every node on its terms, in one batch per size. `node` (ascending) and `term` list the pairs."""
    sizes, batches = np.bincount(node, minlength=n_nodes), []
    for size in np.unique(sizes):
        nodes = np.flatnonzero(sizes == size)
        batches.append(regress(gram, nodes, term[np.searchsorted(node, nodes)[:, None] + np.arange(size)]))
    return batches


def invert(block: Floats) -> Floats:
    """The inverse of a Gram block, or of a stack of them."""
    return np.linalg.inv(_regularised(block))


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def _regularised(block: Floats) -> Floats:
    """Solvable even if the terms are collinear."""
    unit = np.eye(block.shape[-1])
    return block * (1 + COLLINEAR * unit) + TINY * unit
