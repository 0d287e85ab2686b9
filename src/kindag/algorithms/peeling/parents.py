"""A node's regression on the nodes that remain, from the target alone or pooled with a lending study."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from kindag.algorithms.peeling.sample import Sample
from kindag.algorithms.peeling.stepwise import select_terms
from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.least_squares import NodeFit, invert, residual_sum

AGREEMENT_LEVEL = 0.001
NONE = np.zeros(0, np.int64)


class Equation(NamedTuple):
    fit: NodeFit
    lent_share: float  # what one of the lender's rows counts for, against one of the target's


class Regressions:
    """Selects terms and fits them. The lender is used only for nodes at which it agrees with the target."""

    def __init__(self, target: Sample, lender: Sample | None = None) -> None:
        self.target, self.lender = target, lender
        if lender is not None:
            self._pooled = target.rows * target.covariance + lender.rows * lender.covariance

    def select(self, node: int, candidates: Bools, start: Ints, required: Ints = NONE) -> tuple[Ints, bool]:
        """The terms, and whether the lender helped to choose them."""
        target, lender = self.target, self.lender
        own = select_terms(target.covariance, target.rows, node, candidates, start, required)
        if lender is None or not (lender.present[node] and lender.present[own].all()):
            return own, False
        pooled = select_terms(self._pooled, target.rows + lender.rows, node, candidates & lender.present, own, required)
        return (pooled, True) if _agree(target, lender, node, np.union1d(own, pooled)) else (own, False)

    def fit(self, node: int, terms: Ints, pooled: bool, coefficients: Floats | None = None) -> Equation:
        """Least squares, unless the coefficients are given. Each study counts by its rows over its noise variance."""
        own = _least_squares(self.target, node, terms)
        estimate, covariance, share = own.coefficients, own.covariance, 0.0
        if pooled and self.lender is not None:
            lent = _least_squares(self.lender, node, terms)
            gain = own.covariance @ invert(own.covariance + lent.covariance)
            estimate, covariance = estimate + gain @ (lent.coefficients - estimate), gain @ lent.covariance
            share = min(own.noise_variance / lent.noise_variance, 1.0)
        if coefficients is not None:
            estimate = coefficients
        return Equation(
            NodeFit(terms, estimate, covariance, _noise_variance(self.target, node, terms, estimate)), share
        )


def _noise_variance(sample: Sample, node: int, terms: Ints, coefficients: Floats) -> float:
    left = residual_sum(sample.covariance, node, terms, coefficients)
    return left * sample.free_rows / max(sample.free_rows - len(terms), 1)


def _least_squares(sample: Sample, node: int, terms: Ints) -> NodeFit:
    inverse = invert(sample.block(terms))
    coefficients = inverse @ sample.covariance[node, terms]
    variance = _noise_variance(sample, node, terms, coefficients)
    return NodeFit(terms, coefficients, inverse * variance / sample.rows, variance)


def _agree(target: Sample, lender: Sample, node: int, terms: Ints) -> bool:
    """Wald's test of equal coefficients."""
    if not len(terms):
        return True
    own, lent = _least_squares(target, node, terms), _least_squares(lender, node, terms)
    gap = own.coefficients - lent.coefficients
    return bool(chdtrc(len(terms), gap @ invert(own.covariance + lent.covariance) @ gap) > AGREEMENT_LEVEL)
