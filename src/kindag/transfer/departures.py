"""From the graph of a stack to that of one of its studies, by a search of that study's rows alone.

The common graph only sets the price of each term. One that it has is worth its odds in the hierarchy. Turning one, or
adding one, costs as much more than usual as such departures are rare in this study. So the study's rows always have
the last word, and where it departs everywhere, the search is that of the study alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kindag.arrays import Bools, Floats
from kindag.data.constraints import Constraints
from kindag.model.terms import Terms
from kindag.scores.statistics import Statistics
from kindag.search.local_search import LocalSearch
from kindag.search.searcher import Searcher, size_costs
from kindag.search.solution import Solution
from kindag.transfer.hierarchy import fit_hierarchy
from kindag.transfer.weights import StudyWeights

# A stack is large enough to detect traces of measurement noise, and of the differences between its studies.
FAINT = 0.08  # of the median squared z-score
FAINT_ODDS = -2.0  # that such a term is an edge of the study, in logs
IMAGINED_DEPARTURES = 0.25
LEAST_ADDED = 0.1  # so that the first edge of a study's own needs little more evidence than it would alone
ROUNDS = 5
SURE = 30.0  # nats


class Rates(NamedTuple):
    """Per term of the common graph."""

    added: float
    turned: float

    @classmethod
    def of(cls, graph: Solution, common: Solution, terms: Terms, counted: Bools) -> "Rates":
        """No departure vouches for itself, so one of each kind is not counted."""
        ours, theirs = graph.selected(terms) & counted, common.selected(terms)
        turned = (ours & terms.mirrored(theirs)).sum()
        counts = np.maximum([(ours & ~theirs).sum() - turned, turned], 1) - 1 + IMAGINED_DEPARTURES
        return cls(*np.clip(counts / (theirs.sum() + 1), [LEAST_ADDED, 0], [1.0, 0.5]).tolist())


class Departed(NamedTuple):
    solution: Solution
    rates: Rates
    search: LocalSearch
    tested: Bools  # per node: the study has the rows to say anything about it

    def chances(self, common: Floats, lent: Bools) -> Floats:
        """Nodes x terms: from each term's chance in the common graph to that in the study's."""
        own = expit(self.search.term_odds())
        return np.where(self.tested[:, None], np.where(lent, common * own, np.maximum(common, own)), common)


def departed(
    studies: Sequence[Statistics],
    common: Solution,
    start: Solution,
    searcher: Searcher,
    unit_doubt: Floats | None = None,
    rates: Rates | None = None,
) -> Departed:
    """For the first of the studies. Unless the rates are given they are learned, from those of the other `start`."""
    own, terms = studies[0], studies[0].terms
    lent, tested = common.selected(terms), np.bincount(common.node, minlength=own.n_variables) < own.free_rows / 2
    price = np.zeros(lent.shape, np.float32)
    price[common.node, common.term] = _prices(StudyWeights.of(studies, common), unit_doubt)
    turned = terms.mirrored(lent) & ~lent

    shared = np.all([study.present for study in studies], 0)

    def advice(cost: Floats, _: Solution) -> tuple[Floats, list[Solution]]:
        added, reverse = cost - np.log(present.added), terms.mirrored(price) + np.log(1 / present.turned - 1)
        prices = np.minimum(added, np.select([lent, turned], [price, reverse], np.inf))
        return np.where(comparable, prices, cost).astype(np.float32), [start]

    kept = ~tested[common.node]
    searcher = replace(searcher, stages=(0.0,), thorough=False, constraints=_pinned(searcher, common, tested, terms))
    comparable = _comparable(start, shared, terms)
    present = rates or Rates.of(start, common, terms, comparable)
    for _ in range(1 if rates else ROUNDS):
        search = searcher.search(own, common, advice, common)
        selected = search.solution.selected(terms)
        selected[common.node[kept], common.term[kept]] = True
        start, before, compared = search.solution.selecting(selected), present, comparable
        comparable = _comparable(start, shared, terms)
        present = Rates.of(start, common, terms, comparable)
        if present == before and np.array_equal(comparable, compared):
            break
    return Departed(start, before, search, tested)


def _comparable(graph: Solution, shared: Bools, terms: Terms) -> Bools:
    """Nodes x terms. The others cannot speak of a variable that they lack, nor of a link that it could fake."""
    causes = terms.joined(graph.selected(terms))
    children, neighbours = causes[:, ~shared], (causes | causes.T)[:, ~shared]
    faked = children @ (neighbours | causes.T @ children).T
    return (np.outer(shared, shared) & ~faked & ~faked.T)[:, terms.parent]


def _prices(weights: StudyWeights, unit_doubt: Floats | None) -> Floats:
    """Per term, the cost at which the search would give it the odds that it has in the hierarchy."""
    own, graph, hierarchy = weights.studies[0], weights.graph, fit_hierarchy(weights, unit_doubt)
    if not len(graph.term):
        return np.zeros(0)
    precision = np.vstack([1 / weights.variance[0], hierarchy.target.shared / hierarchy.population.variance])
    strength = (precision * [weights.estimate[0], hierarchy.population.mean[0]]).sum(0) ** 2 / precision.sum(0)
    faint = strength < FAINT * np.median(strength)
    odds = np.where(faint, FAINT_ODDS + hierarchy.target.support[0], hierarchy.target.log_odds[0])

    gain = np.zeros(len(odds))
    for batch, place in zip(weights.batches[0], weights.places, strict=True):
        explained = batch.coefficients**2 / np.einsum("jaa->ja", batch.inverse) / batch.residual_sum[:, None]
        gain[place] = own.effective_rows / 2 * np.log1p(explained)
    steps = np.diff(size_costs(own, np.bincount(graph.node).max()))
    price = np.minimum(gain - steps[np.bincount(graph.node)[graph.node] - 1] - odds, gain + SURE).clip(-SURE)
    # A weight of the study's own must pay for itself, also once its node's other terms have changed.
    return price + (1 - hierarchy.shared) * np.maximum(0.5 * np.log(own.effective_rows) - price, 0)


def _pinned(searcher: Searcher, common: Solution, tested: Bools, terms: Terms) -> Constraints:
    """The other nodes keep their parents, which must still come before them."""
    given, kept = searcher.constraints, ~tested[common.node]
    precedes = given.precedes.copy()
    precedes[terms.parent[common.term[kept]], common.node[kept]] = True
    return Constraints(given.required & tested, given.allowed & tested, precedes, given.order)
