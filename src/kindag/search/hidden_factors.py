"""Choose the hidden factors together with the graph, by structural EM.

Factors are fitted given the graph, and the graph is searched with the factors projected out. Models with different
factors are compared by one cost: the variational bound, plus what the graph's terms cost.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.scores.factor_analysis import FactorFit, Factors, fit_factors
from kindag.scores.node_score import BARRED
from kindag.scores.statistics import Statistics
from kindag.search.estimates import shape_gains
from kindag.search.factor_signs import leaves_room_for_factors, tight_cluster
from kindag.search.factor_starts import principal_factors, with_local_factor
from kindag.search.graph_cost import graph_cost, price_of_source
from kindag.search.repair import CLEAR_LEAD
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution

FIRST_COUNT = 4
MAX_FACTORS = 64
MAX_ROUNDS = 8
SETTLED, ROUGHLY_SETTLED = 2.0, 20.0  # nats
ODDS = 3.0  # nats for a measured cause against a hidden one that explains as much
SELECTION_ROWS = 1024  # behind the shapes, while models are compared
FEWEST_LOADINGS = 4  # with fewer, edges among them say the same
MANY_LOADINGS = 25
MAX_MISSES = 2
SHAKEN_VARIABLES, MAX_SHAKES = 45, 8  # with fewer variables, more than one shake in a row may fail
SHAKE_PENALTIES = np.array([6.0, 3.0, 2.0])
TRUST = 0.45
KNOWN_TOTAL = 0.2  # the most of its variance that a row leaves open


class Hidden(NamedTuple):
    """A graph with its factors."""

    solution: Solution
    fit: FactorFit
    cost: float

    @property
    def n_factors(self) -> int:
        return len(self.fit.factors.slab)


def most_factors(statistics: Statistics) -> int:
    """Ledermann's bound, within a third of the rows."""
    p = int(statistics.present.sum())
    return min(int(p + 0.5 - np.sqrt(2 * p + 0.25)), statistics.free_rows // 3, MAX_FACTORS)


@dataclass(frozen=True, eq=False)
class FactorSearch:
    searcher: Searcher
    statistics: Statistics  # with the factors still in them
    least: int = 0
    totals: int = 0  # of those, the made-up ones

    @classmethod
    def of(cls, searcher: Searcher, statistics: Statistics, least: int, totals: int = 0) -> "FactorSearch":
        return cls(
            replace(searcher, stages=(0.0,), thorough=False), statistics.with_rows(SELECTION_ROWS), least, totals
        )

    def fitted(self, solution: Solution, factors: Factors) -> Hidden:
        """The best factors for this graph, from these."""
        statistics = self.statistics
        fit = fit_factors(
            statistics.gram, statistics.effective_rows, solution.node, solution.term, statistics.n_variables, factors
        )
        # A part can stand in for its made-up total by edges to all the others, which would be no model of the data.
        faded = np.count_nonzero(np.linalg.eigvalsh(fit.factors.covariance) < KNOWN_TOTAL) < self.totals
        return Hidden(
            solution, fit, fit.cost + BARRED * faded + self.searcher.penalty * graph_cost(statistics, solution)
        )

    @property
    def _price(self) -> float:
        """Of a factor where it is weighed against a measured cause, which can always be written as one."""
        return price_of_source(self.statistics.n_variables) + ODDS

    def with_count(self, count: int, tolerance: float = SETTLED) -> Hidden:
        return self.settled(None, self._start(count), tolerance=tolerance)

    def _start(self, count: int) -> Factors:
        """From principal components and no edges, as a graph that has absorbed a factor seldom gives it up."""
        empty = Solution(np.arange(self.statistics.n_variables))
        return self.fitted(empty, principal_factors(self.statistics, count)).fit.factors

    def has_signs(self, plain: Solution) -> bool:
        """Whether the graph without factors gives any reason to look for some that act on most variables."""
        return most_factors(self.statistics) > 0 and plain.finished and leaves_room_for_factors(self.statistics, plain)

    def chosen(self, plain: Solution) -> Hidden:
        """The best model, given the graph without factors."""
        return self.with_local_factors(min(self.bare(plain), self.best(), key=_cost))

    def bare(self, solution: Solution) -> Hidden:
        return self.fitted(solution, Factors.none(self.statistics.terms))

    def is_clear(self, model: Hidden, plain: Solution) -> bool:
        """Whether the model leads by more than any further search could gain for the graph without factors."""
        lead = self.bare(plain).cost - model.cost
        return lead > self._price + CLEAR_LEAD * graph_cost(self.statistics, plain)

    def whole_cost(self, solution: Solution, factors: Factors) -> float:
        """With the shapes of the residuals, which tell a hub or a clique from a factor that mimics its covariances."""
        model = self.fitted(solution, factors)
        shape = float(shape_gains(self.statistics.adjusted(model.fit.factors), solution, self.searcher.shaped).sum())
        return model.cost - shape + self._price * bool(model.n_factors)

    def exactly(self, count: int) -> Hidden:
        model = self.with_count(count)
        if model.cost > BARRED / 2:  # spare factors keep the first graph from taking up a made-up total
            model = self.with_count(min(count + FIRST_COUNT, self.statistics.n_variables))
            while model.n_factors > count:
                model = self._without(model, np.linalg.eigh(model.fit.factors.covariance)[1][:, -1], model.solution)
        return replace(self, least=count).shaken(model, count)

    def best(self) -> Hidden:
        """Double the number of factors while the residuals ask for more or all of them pay. Drop those that do not."""
        most = max(most_factors(self.statistics), self.least)
        count, tried = min(FIRST_COUNT + self.least, most), list[Hidden]()
        while True:
            model = self.with_count(count, ROUGHLY_SETTLED)
            last = count == most or not model.solution.finished or any(other.cost < model.cost for other in tried)
            tried.append(model := model if not last and self._is_short(model) else self.pruned(model))
            if last or model.n_factors < count:
                break
            count = min(2 * count, most)
        best = min(tried, key=_cost)
        best = best if best is model else self.pruned(best)
        if best.n_factors and self.has_hub(best):
            best = min(best, self.with_count(best.n_factors), key=_cost)
        return self.shaken(best, most)

    def has_hub(self, model: Hidden) -> bool:
        """A factor that is dropped can leave a false one."""
        children = np.bincount(self.statistics.terms.parent[model.solution.term], minlength=1)
        return bool(children.max() > self.statistics.n_variables / 3)

    def shaken(self, best: Hidden, most: int) -> Hidden:
        """Edges lock in any error in the factors that they were fitted beside, most of all among few variables.

        So doubt the factors, and let the graph grow again from its strongest edges. At times, add a factor.
        """
        rng, model, misses = np.random.default_rng(self.searcher.seed), best, 0
        patience = min(int((SHAKEN_VARIABLES / self.statistics.present.sum()) ** 2 + 0.7), MAX_SHAKES)
        for _ in range(3 * MAX_SHAKES):
            if misses >= patience - (not best.n_factors) or not model.solution.finished:
                break
            if (misses % 4 == 2 or not model.n_factors) and best.n_factors < most:
                factors = self._start(best.n_factors + 1)
            elif not len((factors := (model if misses % 4 else best).fit.factors).slab):
                break
            trust, powers = TRUST * rng.uniform(0.6, 1.4), rng.uniform(0.5, 1.5, len(SHAKE_PENALTIES))
            for penalty in self.searcher.penalty * SHAKE_PENALTIES**powers:
                strict = replace(self, searcher=replace(self.searcher, penalty=penalty))
                model = strict._round(None, factors.tempered(trust))
                factors = model.fit.factors
            model = self.settled(model.solution, factors, best.cost)
            if model.cost < best.cost - SETTLED:
                model, misses = self.pruned(model), -1
            best, misses = min(best, model, key=_cost), misses + 1
        return best

    def _is_short(self, model: Hidden) -> bool:
        return leaves_room_for_factors(self.statistics.adjusted(model.fit.factors), model.solution)

    def pruned(self, model: Hidden) -> Hidden:
        while model.n_factors > self.least and model.solution.finished:
            weakest, reach = np.linalg.eigh(model.fit.factors.covariance)[1][:, -1], _clear_loadings(model.fit).min()
            trial = model if self._is_beyond_edges(reach) else self._without(model, weakest, model.solution)
            if trial.cost >= model.cost and reach >= FEWEST_LOADINGS:
                trial = self._with_stand_in(model)
                if trial is model or trial.cost >= model.cost + self._price:
                    break
            model = trial
        return model

    def _is_beyond_edges(self, reach: int) -> bool:
        """A factor that surely acts on so many variables is not worth the slow search for edges in its place."""
        return bool(reach > max(MANY_LOADINGS, self.statistics.present.sum() / 2))

    def with_local_factors(self, model: Hidden) -> Hidden:
        """Try a factor with sparse loadings in place of each tight cluster of edges."""
        tried, misses = set[int](), 0
        while misses < MAX_MISSES and model.n_factors < most_factors(self.statistics) and model.solution.finished:
            if not len(cluster := tight_cluster(self.statistics.adjusted(model.fit.factors), model.solution, tried)):
                break
            tried, terms = tried | set(cluster.tolist()), self.statistics.terms
            selected = model.solution.selected(terms)
            selected[np.ix_(cluster, np.isin(terms.parent, cluster))] = False
            solution = model.solution.selecting(selected)
            factors = with_local_factor(self.statistics, solution, model.fit.factors, cluster)
            trial = self.settled(solution, factors, model.cost)
            if trial.cost < model.cost and _clear_loadings(trial.fit).min() >= FEWEST_LOADINGS:
                model = min(trial, self._with_stand_in(trial), key=lambda m: m.cost + self._price * m.n_factors)
            else:
                misses += 1
        return model

    def _with_stand_in(self, model: Hidden) -> Hidden:
        """The model with a measured variable in place of the factor that it follows most closely, as a hub does."""
        loadings, solution = model.fit.loadings, model.solution
        explained = (loadings**2).sum(1) / model.fit.noise
        node = int(explained.argmax())
        # What the node alone says about the factors, against what all do.
        if loadings[node] @ model.fit.factors.covariance @ loadings[node] < model.fit.noise[node] / 2:
            return model
        keep = solution.node != node
        first = Solution(
            np.append(node, solution.order[solution.order != node]), solution.node[keep], solution.term[keep]
        )
        return self._without(model, loadings[node], first)

    def _without(self, model: Hidden, direction: Floats, start: Solution) -> Hidden:
        return self.settled(start, model.fit.factors.without(direction), model.cost)

    def settled(
        self, start: Solution | None, factors: Factors, rival: float = np.inf, tolerance: float = SETTLED
    ) -> Hidden:
        """Alternate until the cost settles, or plainly will not get down to the rival's."""
        best = self._round(start, factors)
        for _ in range(MAX_ROUNDS):
            if not best.solution.finished:
                break
            model = self._round(best.solution, best.fit.factors)
            gain, best = best.cost - model.cost, min(best, model, key=_cost)
            if gain < tolerance or best.cost - 2 * gain > rival:
                break
        return best

    def _round(self, start: Solution | None, factors: Factors) -> Hidden:
        return self.fitted(self.searcher.search(self.statistics.adjusted(factors), start).solution, factors)


def _cost(model: Hidden) -> float:
    return model.cost


def _clear_loadings(fit: FactorFit) -> Ints:
    """Per factor, on how many variables it surely acts."""
    return (fit.loadings**2 > 4 * fit.loading_variance + 1e-12 * fit.noise[:, None]).sum(0)
