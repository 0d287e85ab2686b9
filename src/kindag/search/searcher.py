"""Search one study's statistics for its graph, learning the prior on terms along the way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kindag.arrays import Bools, Floats
from kindag.data.constraints import Constraints, topological_order
from kindag.scores.node_score import BARRED, NodeScore, node_score
from kindag.scores.statistics import Statistics
from kindag.search.counting_noise import denoised
from kindag.search.estimates import estimates
from kindag.search.large_sets import with_large_sets
from kindag.search.local_search import LocalSearch
from kindag.search.long_moves import with_stretches_reversed
from kindag.search.prior import first_prior, learned_prior
from kindag.search.repair import repaired
from kindag.search.solution import Solution
from kindag.search.starts import elimination_orders, spanning_tree

MIN_SPARE_ROWS = 2.5
FEWEST_PERTURBATIONS = 50
MAX_PRIOR_ROWS = 8  # a narrower prior on the weights adds many edges that predict nothing
MARGIN, OCCAM_SHIFT = 1.5, 1.0  # standard errors past the threshold that count as just detectable, and nats
HOPELESS = 10.0  # nats. The known graph is the best on all rows, so a smaller lead there is no sign of failure.
DENSE = 3.0  # terms per node, above which perturbations cost more and gain less, and other starts are tried

# From the cost of each term and the present graph: the costs given what other studies say, and more starts to try.
Advice = Callable[[Floats, Solution], tuple[Floats, Sequence[Solution]]]


@dataclass(frozen=True, eq=False)
class Searcher:
    constraints: Constraints
    shaped: Bools  # per node: its residual's shape counts
    penalty: float = 1.0
    stages: tuple[float, ...] = (0.0,)  # perturbations per variable in each; the prior is learned again between them
    seed: int = 0
    deadline: float = np.inf
    candidates: Bools | bool = True  # nodes x terms
    thorough: bool = True  # try other starts and long moves
    denoise: bool = False  # allow for the noise in counts

    def search(
        self,
        statistics: Statistics,
        start: Solution | None = None,
        advice: Advice | None = None,
        prior_graph: Solution | None = None,
    ) -> LocalSearch:
        """Search, learn the prior from the graph found (or from `prior_graph`), and search again."""
        *_, last = self.steps(statistics, start, advice, prior_graph)
        return last

    def afresh(self, statistics: Statistics, known: Solution, advice: Advice | None = None) -> LocalSearch:
        """A quick search from a random root. The `known` graph lends its density, and mends plain failures."""
        statistics = denoised(statistics) if self.denoise else statistics
        tree = spanning_tree(statistics, int(np.random.default_rng(self.seed).integers(statistics.n_variables)))
        cost = learned_prior(Solution(tree.order), statistics.terms, known) + np.float32(_occam(statistics, known))
        score = self._score(statistics, advice(cost, known)[0] if advice else cost, self._allowed(statistics))
        return self._descent(statistics, score, Solution(tree.order), known, 0.0)

    def weigh(
        self, statistics: Statistics, drawn: Solution, known: Solution, advice: Advice | None = None
    ) -> tuple[Solution, Floats]:
        """The local optimum near the drawn graph, and nodes x terms: each term's chance, given the node's others."""
        statistics = denoised(statistics) if self.denoise else statistics
        cost = learned_prior(drawn, statistics.terms, known) + np.float32(_marginal_occam(statistics, known))
        score = self._score(statistics, advice(cost, known)[0] if advice else cost, self._allowed(statistics))
        search = self._descent(statistics, score, drawn, known, HOPELESS)
        return search.solution, expit(search.term_odds())

    def steps(
        self,
        statistics: Statistics,
        start: Solution | None = None,
        advice: Advice | None = None,
        prior_graph: Solution | None = None,
    ) -> Iterator[LocalSearch]:
        """The same search, after its first descent and at its end."""
        statistics = denoised(statistics) if self.denoise else statistics
        rng, terms, p = np.random.default_rng(self.seed), statistics.terms, statistics.n_variables
        allowed, known = self._allowed(statistics), self.constraints.order is not None
        first = start or spanning_tree(statistics)
        solution = start or Solution(first.order)
        for stage, effort in enumerate(self.stages):
            prior = learned_prior(prior_graph or solution, terms) if stage or start else first_prior(terms)
            if start and not (stage or prior_graph):
                # The start may come from fewer rows, which show fewer edges.
                prior = np.minimum(prior, first_prior(terms))
            others = []
            if stage == 1 and (larger := with_large_sets(statistics, solution, allowed)):
                prior, others = np.minimum(prior, learned_prior(larger, terms)), [larger]
            cost = prior + np.float32(_occam(statistics, solution))
            if advice:
                cost, suggested = advice(cost, prior_graph or solution)
                others += suggested if stage == 0 else []
            score = self._score(statistics, cost, allowed)

            # The tree is rooted first, or a descent would patch its reversed stretches with more edges.
            if not (stage or start) and self.thorough and (rooted := with_stretches_reversed(score, terms, first)):
                solution = Solution(rooted.order)
            best = _cheapest(self._begin(statistics, score, trial).descend() for trial in (solution, *others))
            if stage == 0 and self.thorough and not (known or terms.curved) and len(best.solution.term) > DENSE * p:
                orders = elimination_orders(statistics, self.shaped, self.penalty * float(cost[:, :p].mean()))
                placed = (self._begin(statistics, score, Solution(order)).place() for order in orders)
                best = _cheapest([best, *placed]).descend()
            if stage == 0:
                yield best
            # Curves make each perturbation dearer, and leave fewer directions in doubt.
            count = (
                effort
                * max(p * float(np.mean(terms.basis == 0)), FEWEST_PERTURBATIONS)
                * DENSE
                / max(len(best.solution.term) / p, DENSE)
            )
            solution = best.perturb(rng.random((0 if known else round(count), 3))).solution
            if not solution.finished:
                break
        while (
            self.thorough
            and not known
            and best.solution.finished
            and (turned := with_stretches_reversed(score, terms, best.solution))
        ):
            best, before = _cheapest([best, self._begin(statistics, score, turned).descend()]), best
            if best is before:
                break
        yield best

    def _descent(
        self, statistics: Statistics, score: NodeScore, start: Solution, known: Solution, least_lead: float
    ) -> LocalSearch:
        search = self._begin(statistics, score, start).descend()
        mended = repaired(search, self._begin(statistics, score, known).place(), statistics.terms, least_lead)
        return self._begin(statistics, score, mended).descend() if mended else search

    def _begin(self, statistics: Statistics, score: NodeScore, start: Solution) -> LocalSearch:
        precedes = self.constraints.precedes
        selected = (start.selected(statistics.terms) & (score.penalty < BARRED / 2)) | (score.penalty < -BARRED / 2)
        order = topological_order(precedes, start.order) if precedes.any() else start.order
        return LocalSearch(score, precedes, Solution(order).selecting(selected), self.deadline)

    def _allowed(self, statistics: Statistics) -> Bools:
        """Nodes x terms."""
        pairs = self.constraints.allowed.T & statistics.present[:, None] & (statistics.pair_information > 0)
        return statistics.terms.merge(pairs[:, None]) & statistics.usable & self.candidates

    def _score(self, statistics: Statistics, cost: Floats, allowed: Bools) -> NodeScore:
        terms, p, information = statistics.terms, statistics.n_variables, statistics.pair_information
        # Where a pair holds less information than the Gram matrix counts, a term's gain is overstated by as much.
        factor = (self.penalty / np.where(information > 0, information, 1.0)).astype(np.float32)
        cost = _with_heavy_tails(cost, statistics) * (factor if factor.size == 1 else factor[:, terms.parent])
        penalty = np.where(allowed, cost, np.float32(BARRED))
        penalty[:, :p][self.constraints.required.T] = -BARRED
        most = min(len(terms) - terms.n_modifiers, int(_complete_rows(statistics) - MIN_SPARE_ROWS))
        size_cost = size_costs(statistics, max(most, self.constraints.required.sum(0).max()))
        return node_score(statistics, self.shaped, penalty, size_cost)


def size_costs(statistics: Statistics, most: int) -> Floats:
    """By the number of terms. Each uses up a row, so chance gains grow with the set, and p > n would fit perfectly."""
    usual = 0.5 * np.log(statistics.effective_rows) + np.log(max(statistics.n_variables, 10))
    free = _complete_rows(statistics)
    return np.append(0.0, np.cumsum(usual * (free / np.maximum(free - np.arange(most) - MIN_SPARE_ROWS + 1, 0.5) - 1)))


def _complete_rows(statistics: Statistics) -> float:
    return statistics.free_rows * statistics.observed_share


def _with_heavy_tails(cost: Floats, statistics: Statistics) -> Floats:
    """The gain that is as rare by chance as `cost` is among Gaussian columns.

    In columns that a few rows dominate, one coincidence makes a large correlation. The sum of products then has jumps,
    whose size b follows from the kurtoses. Its Chernoff bound reaches c nats at a gain of about c √(1 + c b² / 3).
    """
    excess = statistics.excess_kurtosis
    stretch = np.outer(excess[: statistics.n_variables] / np.float32(3 * statistics.free_rows), excess)
    stretch *= np.maximum(cost, 0)
    stretch += 1
    return cost * np.sqrt(stretch, out=stretch)


def _cheapest(searches: Iterable[LocalSearch]) -> LocalSearch:
    return min(searches, key=lambda search: search.solution.cost)


def _marginal_occam(statistics: Statistics, graph: Solution) -> float:
    """The same for a weight that is only just detectable, from how many of the graph's weights are."""
    usual, found = _occam(statistics, graph), estimates(statistics, graph)
    beyond = np.abs(found.weight) / np.sqrt(found.variance) - np.sqrt(2 * (usual + np.log(len(statistics.gram))))
    density = (np.count_nonzero(beyond < MARGIN) + 0.25) / (len(beyond) + 10) / (2 * MARGIN)
    return float(np.clip(-np.log(density * np.sqrt(2 * np.pi)), usual - OCCAM_SHIFT, usual + OCCAM_SHIFT))


def _occam(statistics: Statistics, graph: Solution) -> float:
    """What a weight costs for having been unknown: half the log of its prior variance over its sampling variance.

    The prior is worth one row. In subjects' series edges are much weaker than that, and their size is learned.
    """
    ratio = statistics.effective_rows
    if statistics.n_series and len(graph.term) >= statistics.n_variables:
        found = estimates(statistics, graph)
        ratio = float(np.clip(1 + np.mean(found.weight**2 / found.variance), ratio / MAX_PRIOR_ROWS, ratio))
    return 0.5 * float(np.log(ratio))
