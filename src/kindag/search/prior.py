"""The prior on terms that a study's own graph suggests. All matrices are nodes x terms."""

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.model.terms import Terms
from kindag.search.solution import Solution

FIRST_GUESS = 0.85  # times the log of the number of terms: the prior cost of a term before any graph is known
GUARD = 0.7  # nats, because a search over orders finds more chance fits than one regression does
MAX_RATE = 0.5


def first_prior(terms: Terms) -> Floats:
    """Minus the log prior odds of each term."""
    rivals = np.where(terms.kind > 0, len(terms), terms.n_variables)
    return np.tile(FIRST_GUESS * np.log(np.maximum(rivals, 10), dtype=np.float32), (terms.n_variables, 1))


def learned_prior(solution: Solution, terms: Terms, like: Solution | None = None) -> Floats:
    """Empirical Bayes: terms are cheaper in a dense graph, next to a hub, and on a pair that is already joined.

    The rates may be learned from a graph `like` this one.
    """
    p, selected = terms.n_variables, terms.split((like or solution).selected(terms))
    joined = np.asarray(selected.any(1))
    edges, pairs = joined.sum(), p * (p - 1) / 2
    # One imagined edge at the first guess keeps an empty graph from ruling everything out.
    density = (edges + 1) / (pairs + max(p, 10) ** FIRST_GUESS)
    rate = np.multiply(float(density) * _propensity(joined, 1), _propensity(joined, 0))
    rate = np.repeat(rate[:, None, :], selected.shape[1], axis=1)
    if terms.n_kinds > 1:
        count = selected.sum(1, keepdims=True)
        alone = (selected & (count == 1)).sum((0, 2)) + np.append(1.0, np.full(terms.n_kinds - 1, 1 / terms.n_kinds))
        rate *= (alone / alone.sum()).astype(np.float32)[:, None]
        accompanied = count > selected
        beside = ((selected & accompanied).sum((0, 2)) + 0.1) / (accompanied.sum((0, 2)) + 10)
        if like:
            own = terms.split(solution.selected(terms))
            accompanied = own.sum(1, keepdims=True) > own
        rate = np.where(accompanied, beside.astype(np.float32)[:, None], rate)
    rate = terms.merge(np.minimum(rate, MAX_RATE))
    return np.log(1 / rate - 1) + np.float32(GUARD)


def _propensity(joined: Bools, axis: int) -> Floats:
    """How many more edges than average a node has, not counting the pair itself, under a gamma-Poisson model."""
    degree = joined.sum(axis, keepdims=True).astype(np.float32)
    mean, excess = float(degree.mean()), float(degree.var() - degree.mean())
    if excess <= 0:
        return np.ones(joined.shape, np.float32)
    strength = max(mean**2 / excess, 0.25)
    return (degree + strength - joined) / (mean + strength)
