"""Search one sample for its graph, with or without sources to borrow from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.climb import Climb, Solution
from kindag.algorithms.search.estimates import estimates
from kindag.algorithms.search.lending import Source, lend, source_of, with_loans
from kindag.algorithms.search.parent_sets import BARRED, Problem
from kindag.algorithms.search.sample import Sample
from kindag.algorithms.search.sparsity import first_prior, learned_prior
from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.constraints import Constraints

NO_TERMS = np.empty(0, np.intp)
MIN_SPARE_ROWS = 2.5
TRIED_SOURCES, MIN_KEPT = 2, 0.2  # the orders of the closest sources are tried as starts too
FEWEST_KICKS = 50
MAX_PRIOR_ROWS = 8  # a narrower prior on the weights adds many edges that predict nothing
DENSE = 3.0  # terms per node, above which kicks cost more and gain less


class Fit(NamedTuple):
    sample: Sample
    solution: Solution
    source: Source | None


@dataclass(frozen=True, eq=False)
class Searcher:
    constraints: Constraints
    shaped: Bools
    penalty: float
    stages: tuple[float, ...]  # kicks per variable in each search; the prior is learned again between them
    seed: int
    deadline: float
    candidates: Bools | bool = True  # nodes x terms

    def fit(
        self,
        sample: Sample,
        start: Solution | None = None,
        sources: Sequence[Source] = (),
        as_source: bool = False,
        prior_graph: Solution | None = None,
    ) -> Fit:
        """Search, learn the prior from the graph found (or from `prior_graph`), and search again."""
        rng = np.random.default_rng(self.seed)
        p, n_terms = sample.n_variables, len(sample.gram)
        solution = start or Solution(_chained_order(sample), NO_TERMS, NO_TERMS)
        for stage, effort in enumerate(self.stages):
            prior = learned_prior(prior_graph or solution, n_terms) if stage or start else first_prior(p, n_terms)
            if start and not (stage or prior_graph):
                # The start may come from fewer rows, which show fewer edges.
                prior = np.minimum(prior, first_prior(p, n_terms))
            cost, trials = prior + np.float32(_occam(sample, solution)), [solution]
            if sources:
                loans = [lend(source, prior_graph or solution) for source in sources]
                cost = with_loans(cost, sample.worth, sources, loans)
                closest = np.argsort([-loan.kept for loan in loans], kind="stable")[:TRIED_SOURCES]
                trials += [sources[k].solution for k in closest if stage == 0 and loans[k].kept > MIN_KEPT]
            problem = self._problem(sample, cost)
            climbs = [self._climb(problem, trial) for trial in trials]
            found = [climb.run(np.empty((0, 3)), self.deadline) for climb in climbs]
            best = int(np.argmin([trial.cost for trial in found]))
            density = len(found[best].term) / p
            kicks = effort * max(p, FEWEST_KICKS) * DENSE / max(density, DENSE)
            known = self.constraints.order is not None
            solution = climbs[best].run(rng.random((0 if known else round(kicks), 3)), self.deadline)
            if not solution.finished:
                break
        return Fit(
            sample,
            solution,
            source_of(sample, solution, climbs[best].evidence()) if as_source and solution.finished else None,
        )

    def _climb(self, problem: Problem, start: Solution) -> Climb:
        precedes = self.constraints.precedes
        selected = np.zeros(problem.penalty.shape, bool)
        selected[start.node, start.term] = True
        selected = (selected & (problem.penalty < BARRED / 2)) | (problem.penalty < -BARRED / 2)
        order = self.constraints.consistent_order(start.order) if precedes.any() else start.order
        node, term = np.nonzero(selected)
        return Climb(problem, precedes, Solution(order, node, term))

    def _problem(self, sample: Sample, cost: Floats) -> Problem:
        p, n_terms = cost.shape
        allowed = np.tile(self.constraints.allowed.T & sample.present[:, None], n_terms // p) & sample.usable
        allowed &= self.candidates
        penalty = np.where(allowed, cost * np.float32(self.penalty), np.float32(BARRED))
        penalty[:, :p][self.constraints.required.T] = -BARRED
        # Each term uses up a row, so chance gains grow with the set. This keeps p > n from fitting perfectly.
        free = sample.free_rows
        size = np.arange(
            max(min(n_terms - n_terms // p, int(free - MIN_SPARE_ROWS)), self.constraints.required.sum(0).max())
        )
        usual = 0.5 * np.log(sample.worth) + np.log(max(p, 10))
        size_cost = np.append(0.0, np.cumsum(usual * (free / np.maximum(free - size - MIN_SPARE_ROWS + 1, 0.5) - 1)))
        owner = np.arange(n_terms, dtype=np.int32) % np.int32(p)
        return Problem(
            sample.gram, sample.rows, penalty, size_cost, self.shaped, owner, sample.worth, sample.shape_worth
        )


def _occam(sample: Sample, graph: Solution) -> float:
    """What a weight costs for having been unknown: half the log of its prior variance over its sampling variance.

    The prior is worth one row. In subjects' series edges are much weaker than that, and their size is learned.
    """
    ratio = sample.worth
    if sample.n_series and len(graph.term) >= sample.n_variables:
        found = estimates(sample, graph)
        ratio = float(np.clip(1 + np.mean(found.weight**2 / found.variance), ratio / MAX_PRIOR_ROWS, ratio))
    return 0.5 * float(np.log(ratio))


def _chained_order(sample: Sample) -> Ints:
    """A first order: next comes the variable that is most correlated with one already placed."""
    p = sample.n_variables
    strength = np.square(sample.gram[:p, :p] / sample.spread / sample.spread[:, None], dtype=np.float32)
    order, pull = [int(strength.sum(0).argmax())], np.zeros(p, np.float32)
    placed = np.zeros(p, bool)
    for _ in range(p - 1):
        placed[order[-1]] = True
        np.maximum(pull, strength[order[-1]], out=pull)
        order.append(int(np.where(placed, -1, pull).argmax()))
    return np.array(order)
