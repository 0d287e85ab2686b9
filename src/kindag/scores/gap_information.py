"""How much of the information in complete rows is left by the gaps.

A row informs a node's equation as far as its residual is known. Its reliability is 1 - v / s², where v is the
variance that missing parents leave in the residual and s² is the noise variance, or 0 if the node itself is missing.
"""

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.model.graph import Graph
from kindag.scores.expectation import Expectation
from kindag.scores.residuals import standard_noise, weight_matrices


def reliability(own_variance: Floats, uncertain_share: Floats) -> Floats:
    return np.where(own_variance > 0, 0.0, np.maximum(1 - uncertain_share, 0.0))


def reliabilities(gaps: Expectation, graph: Graph) -> Floats:
    """Rows x variables, of the graph's residuals."""
    squares, variance = gaps.study.modifiers**2, gaps.variance[:, : len(graph.variables)]
    uncertain = sum(variance @ matrix**2 * squares[:, [c]] for c, matrix in enumerate(weight_matrices(graph)))
    found = reliability(variance, uncertain / standard_noise(graph))
    np.multiply.at(found.T, graph.curves.target, variance.T[graph.curves.source] == 0)
    return found


def information_shares(gaps: Expectation, p: int) -> Floats:
    """Between the first p variables. It is symmetric, so that gaps favour neither direction of an edge."""
    observed = (gaps.variance[:, :p] == 0).astype(np.float32)
    one_way = reliabilities(gaps, gaps.model)[:, :p].T.astype(np.float32) @ observed / len(observed)
    return np.sqrt(one_way * one_way.T)


def typical_share(shares: Floats, present: Bools) -> float:
    pairs = np.outer(present, present) & ~np.eye(len(present), dtype=bool)
    return max(float(shares[pairs].mean(dtype=float)) if pairs.any() else 1.0, 1e-6)
