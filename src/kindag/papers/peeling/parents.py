"""A node's regression on the nodes that remain, from the target alone or pooled with a lending study."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from kindag.arrays import Bools, Floats, Ints
from kindag.model.equation import Equation
from kindag.papers.peeling.study_data import StudyData
from kindag.regression.least_squares import invert
from kindag.regression.stepwise import NO_TERMS, select_terms
from kindag.scores.standard_errors import needs_own_covariance, own_covariance

AGREEMENT_LEVEL = 0.001
MULTIPLICITY = 0.85  # the weight of log(variables) in the extended BIC


class ParentFit(NamedTuple):
    equation: Equation
    lent_share: float  # what one of the lender's rows counts for, against one of the target's


def select_by_ebic(gram: Floats, rows: float, node: int, candidates: Bools, start: Ints, required: Ints) -> Ints:
    """The candidates that minimise the extended BIC, searched from `start`, together with the required terms."""
    rows = max(rows, 2.0)
    costs = np.full(min(int(rows / 2) - 1, len(gram)), (np.log(rows) + 2 * MULTIPLICITY * np.log(len(gram))) / rows)
    return select_terms(gram, node, costs, candidates, start, required).terms


class Regressions:
    """Selects terms and fits them. The lender is used only for nodes at which it agrees with the target."""

    def __init__(self, target: StudyData, lender: StudyData | None = None) -> None:
        self.target, self.lender = target, lender
        if lender is not None:
            self._pooled = target.rows * target.covariance + lender.rows * lender.covariance

    def select(self, node: int, candidates: Bools, start: Ints, required: Ints = NO_TERMS) -> tuple[Ints, bool]:
        """The terms, and whether the lender helped to choose them."""
        target, lender = self.target, self.lender
        own = select_by_ebic(target.covariance, target.rows, node, candidates, start, required)
        if lender is None or not (lender.present[node] and lender.present[own].all()):
            return own, False
        pooled = select_by_ebic(
            self._pooled, target.rows + lender.rows, node, candidates & lender.present, own, required
        )
        return (pooled, True) if _agree(target, lender, node, np.union1d(own, pooled)) else (own, False)

    def fit(self, node: int, terms: Ints, pooled: bool, coefficients: Floats | None = None) -> ParentFit:
        """Least squares, unless the coefficients are given. Each study counts by its rows over its noise variance."""
        target, share = self.target, 0.0
        own = target.equation(node, terms)
        estimate, covariance = own.coefficients, own.covariance
        if needs_own_covariance(target.design):
            covariance = own_covariance(target.design, target.variables[node], target.variables[terms])
        if pooled and self.lender is not None:
            lent = self.lender.equation(node, terms)
            gain = covariance @ invert(covariance + lent.covariance)
            estimate, covariance = estimate + gain @ (lent.coefficients - estimate), gain @ lent.covariance
            share = min(own.noise_variance / lent.noise_variance, 1.0)
        final = target.equation(node, terms, estimate if coefficients is None else coefficients)
        return ParentFit(final._replace(covariance=covariance), share)


def _agree(target: StudyData, lender: StudyData, node: int, terms: Ints) -> bool:
    """Wald's test of equal coefficients."""
    if not len(terms):
        return True
    own, lent = target.equation(node, terms), lender.equation(node, terms)
    gap = own.coefficients - lent.coefficients
    return bool(chdtrc(len(terms), gap @ invert(own.covariance + lent.covariance) @ gap) > AGREEMENT_LEVEL)
