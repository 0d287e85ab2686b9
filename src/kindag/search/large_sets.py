"""Nodes with many weak parents, none of which pays for itself until most of the others are in."""

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.stepwise import select_terms
from kindag.runtime.jobs import checkpoint
from kindag.scores.statistics import Statistics
from kindag.search.estimates import unmixing
from kindag.search.misfit import exceeds_chance, residual_squares
from kindag.search.moves import GIVE_UP
from kindag.search.solution import Solution

MAX_SUSPECTS = 10
GROWTH = 1.25  # of a set, beyond the terms that the node and its children have now


def with_large_sets(statistics: Statistics, solution: Solution, allowed: Bools) -> Solution | None:
    """The solution with such nodes put last, or None if there are none. `allowed` is nodes x terms.

    Each suspect's regression grows well past its first local minimum, up to all other variables, and is pruned again.
    """
    p, n, selected, found = statistics.n_variables, statistics.effective_rows, solution.selected(statistics.terms), []
    gram, costs = np.ascontiguousarray(statistics.gram[:p, :p]), _extended_bic(p, n)
    patience = GIVE_UP + 2 * p * (p < n)  # nats: enough to reach the full regression, if there is one
    for node in _suspects(statistics, solution):
        checkpoint()
        terms = select_terms(gram, node, costs, allowed[node, :p], patience=2 * patience / n).terms
        family = np.isin(solution.node, [node, *solution.node[solution.term == node]])
        if len(terms) > GROWTH * np.count_nonzero(family) + 1:
            selected[node, :p], selected[:, statistics.terms.of_parent[node]] = False, False
            selected[node, terms] = True
            found.append(node)
    if not found:
        return None
    return Solution(np.append(solution.order[~np.isin(solution.order, found)], found)).selecting(selected)


def _extended_bic(p: int, n: float) -> Floats:
    """Each further term's cost in log RSS. Sets of one size share a prior, and the rows that are left count."""
    size = np.arange(min(p - 1, int(0.75 * n)))
    return (np.log(n) + 2 * np.log(np.maximum((p - 1 - size) / (size + 1), 1))) / (n - size - 1)


def _suspects(statistics: Statistics, solution: Solution) -> Ints:
    """The nodes whose residuals are correlated with all the others' together more than chance explains."""
    squares = residual_squares(statistics, unmixing(statistics, solution))
    worst = np.argsort(-squares, kind="stable")[:MAX_SUSPECTS]
    return worst[exceeds_chance(squares[worst], statistics.present.sum() - 1)]
