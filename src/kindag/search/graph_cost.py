"""What a graph's terms cost as a whole, on a footing with the loadings of hidden factors."""

import numpy as np
from scipy.special import gammaln

from kindag.arrays import Floats, Ints
from kindag.scores.statistics import Statistics
from kindag.search.estimates import estimates
from kindag.search.prior import GUARD
from kindag.search.solution import Solution


def graph_cost(statistics: Statistics, solution: Solution) -> float:
    """The price of naming the edges, and of their weights.

    A hub's edges have a rate of their own, as a factor's loadings do. The variables with the most children
    count as hubs, as many as is cheapest. A strong weight pays for its size, or any good proxy would beat its factor.
    """
    p, found = statistics.n_variables, estimates(statistics, solution)
    children = statistics.terms.joined(solution.selected(statistics.terms)).sum(0)
    weights = np.log(np.maximum(found.weight**2 / found.variance, statistics.effective_rows)) / 2
    ordinary = np.bincount(found.parent, weights + GUARD, p)
    as_hub = np.bincount(found.parent, weights, p) + price_of_source(p) + _log_choices(p - 1, children)

    ranked, left = np.argsort(-children, kind="stable"), p - np.arange(p + 1)
    hubs, spared, taken = (np.append(0, np.cumsum(part[ranked])) for part in (as_hub, ordinary, children))
    edges = taken[-1] - taken
    pairs = np.maximum(left * (left - 1) / 2, edges)
    return float(np.min(hubs + spared[-1] - spared + np.log1p(pairs) + _log_choices(pairs, edges)))


def price_of_source(p: int) -> float:
    """Of a hub: which variable it is, and how many children it has. A factor pays as much, so that a tie is no sign."""
    return float(2 * np.log(p))


def _log_choices(total: Floats | int, chosen: Ints) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
