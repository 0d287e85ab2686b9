"""Parameter transfer: the weights of a given graph, partially pooled with other samples node by node.

At each node, a donor's weights differ from ours by an amount that inflates the sampling variance of the difference
by one of the factors in INFLATIONS, or they are zero. How often each case occurs is estimated per donor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from kindag.arrays import Floats
from kindag.regression.least_squares import LeastSquares, invert, regress_all, times
from kindag.scores.statistics import Statistics
from kindag.search.estimates import rows_left
from kindag.search.solution import Solution

INFLATIONS = np.array([1.0, 4.0, 16.0, 64.0, 512.0])
NEGLIGIBLE = 0.2  # an expected 1 / inflation below which a donor adds more bias than precision
STACK_PRIOR_NODES = 30.0  # imagined nodes with equal weights: the stacked studies have passed that test as a whole


@dataclass(frozen=True, eq=False)
class Pooled:
    """The nodes of one batch of equations."""

    own: LeastSquares
    information: Floats  # of the target alone
    total: Floats  # with the donors'
    moment: Floats

    @cached_property
    def covariance(self) -> Floats:
        return invert(self.total)

    @cached_property
    def coefficients(self) -> Floats:
        return times(self.covariance, self.moment)


def pool(
    target: Statistics, donors: Sequence[Statistics], graph: Solution, stack_spread: float | None = None
) -> tuple[list[Pooled], Floats]:
    """Pool the donors in turn. Also return, per donor and node, the weight that one of its rows got.

    With `stack_spread`, the first donor is the stack, whose weights vary between studies by that much.
    """
    p = target.n_variables
    pooled = []
    for batch in regress_all(target.gram, p, graph.node, graph.term):
        information = information_of(batch, target)
        pooled.append(Pooled(batch, information, information, times(information, batch.coefficients)))
    weights = np.zeros((len(donors), p))
    for turn, (donor, weight) in enumerate(zip(donors, weights, strict=True)):
        is_stack = turn == 0 and stack_spread is not None
        discount = 1 / (1 + is_stack * (stack_spread or 0.0) * donor.effective_rows * (1 + 1 / len(donor.members)))
        theirs = regress_all(donor.gram, p, graph.node, graph.term)
        offered = [discount * information_of(batch, donor) for batch in theirs]
        cases = np.zeros((p, len(INFLATIONS) + 1))
        for ours, batch, information in zip(pooled, theirs, offered, strict=True):
            cases[batch.node] = _case_likelihoods(ours, batch.coefficients, information, target.tolerance)
        sizes = np.bincount(graph.node, minlength=p)
        able = donor.present & (sizes > 0) & (sizes < donor.free_rows - 2)
        able[graph.node[~donor.present[target.terms.parent[graph.term]]]] = False
        trust = np.zeros(p)
        trust[able] = _posterior(cases[able], STACK_PRIOR_NODES * is_stack) @ np.append(1 / INFLATIONS, 0.0)
        trust[trust < NEGLIGIBLE] = 0.0
        for k, (ours, batch, information) in enumerate(zip(pooled, theirs, offered, strict=True)):
            ratio = np.einsum("jab,jba->j", information, ours.covariance) / max(batch.size, 1)
            share = trust[batch.node]
            weight[batch.node] = share / (1 + ratio * (1 - share))
            added = information * weight[batch.node, None, None]
            pooled[k] = replace(ours, total=ours.total + added, moment=ours.moment + times(added, batch.coefficients))
        weight *= discount
    return pooled, weights


def information_of(batch: LeastSquares, statistics: Statistics) -> Floats:
    noise = batch.residual_sum / rows_left(statistics, batch.size)
    return batch.block / noise[:, None, None]


def _case_likelihoods(ours: Pooled, theirs: Floats, information: Floats, tolerance: float) -> Floats:
    """The log-density of the donor's estimates in each case, up to a constant per node."""
    size = theirs.shape[1]
    gap = theirs - ours.coefficients
    # With V our covariance and I their information, the gap's precision is (1 + I V)^-1 I. I may be singular.
    widening = np.eye(size) + information @ ours.covariance
    distance = (gap * np.linalg.solve(widening, times(information, gap)[..., None])[..., 0]).sum(1)
    near = (
        distance[:, None] / tolerance / INFLATIONS + size * np.log(INFLATIONS) + np.linalg.slogdet(widening)[1][:, None]
    )
    return -0.5 * np.column_stack([near, (theirs * times(information, theirs)).sum(1)])


def _posterior(cases: Floats, prior_nodes: float) -> Floats:
    """Each node's case, with the cases' frequencies fitted by expectation-maximisation."""
    if not len(cases):
        return cases
    likelihood, frequency = softmax(cases, axis=1), np.ones(cases.shape[1])
    for _ in range(40):
        posterior = likelihood * frequency
        posterior /= posterior.sum(1, keepdims=True)
        frequency = posterior.sum(0) + 0.1
        frequency[0] += prior_nodes
    return posterior
