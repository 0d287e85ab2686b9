"""Which studies are alike enough to be stacked."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kindag.arrays import Bools, Floats
from kindag.scores.statistics import Statistics
from kindag.search.estimates import Estimates, estimates, log_likelihood
from kindag.search.solution import Solution
from kindag.transfer.study_fit import StudyFit

MAX_DISTANCE = 0.2
MAX_DEPARTURES = 0.01  # share of the terms
DEPARTURE_LEVEL = 0.002  # chance of any false departure in a comparison
CHANCE_MARGIN = 6.0  # added to 2 log(number of pairs): a squared z-score that selection alone does not reach
CHI2_MEDIAN = 0.455
SCALING_MARGIN = 0.15
# What a study's own graph may gain over a joint one: nats outright, nats per term, and a share of its whole gain.
OWN_GAIN = 10.0, 1.5, 0.03


class Contrast(NamedTuple):
    """How two samples' weights differ on a set of terms."""

    distance: float  # the share of the squared weights that is not common: 0 if identical, about 1 if unrelated
    departs: Bools  # per term: the difference stands out from sampling error and from the other differences
    misfit: float  # mean log(1 + z^2), which a minority of large differences does not rule

    @property
    def close(self) -> bool:
        return self.distance < MAX_DISTANCE and self.departs.sum() <= MAX_DEPARTURES * len(self.departs)


def paired_estimates(a: Statistics, b: Statistics, graph: Solution) -> tuple[Estimates, Estimates]:
    """Both samples' estimates, at the nodes whose equations both can fit."""
    first, second, usable = estimates(a, graph), estimates(b, graph), a.usable & b.usable
    whole = usable[: a.n_variables] & (
        np.bincount(graph.node, minlength=a.n_variables) < min(a.free_rows, b.free_rows) / 2
    )
    whole[graph.node[~usable[graph.term]]] = False
    return first.where(whole[first.node]), second.where(whole[first.node])


def firm_estimates(a: StudyFit, b: StudyFit) -> tuple[Estimates, Estimates]:
    """Both samples' estimates on both graphs, leaving out terms that their own sample may have selected by chance."""
    chance = 2 * np.log(a.statistics.n_variables * len(a.statistics.gram) / 2) + CHANCE_MARGIN
    pairs = []
    for owner, fit in enumerate((a, b)):
        pair = paired_estimates(a.statistics, b.statistics, fit.solution)
        firm = _as_normal(pair[owner].weight ** 2 / pair[owner].variance, pair[owner].freedom) > chance
        pairs.append([side.where(firm) for side in pair])
    first, second = (Estimates(*map(np.append, *sides)) for sides in zip(*pairs, strict=True))
    return first, second


def contrast(a: Estimates, b: Estimates, tolerance: float) -> Contrast:
    """Without evidence of a difference, the distance is 0."""
    count = len(a.weight)
    if count == 0:
        return Contrast(0.0, np.zeros(0, bool), 0.0)
    variance = a.variance + b.variance
    freedom = variance**2 / (a.variance**2 / a.freedom + b.variance**2 / b.freedom)
    gap = _as_normal((a.weight - b.weight) ** 2 / variance, freedom)
    size = _as_normal((a.weight**2 + b.weight**2) / variance, freedom)
    distance = max(gap.sum() - count - np.sqrt(2 * count), 0) / max(size.sum() - count, 1e-9)
    limit = ndtri(DEPARTURE_LEVEL / 2 / count) ** 2 * max(np.median(gap) / CHI2_MEDIAN, 1.0)
    return Contrast(float(distance), gap > limit * tolerance, float(np.log1p(gap).mean()))


def align(target: StudyFit, study: StudyFit) -> tuple[Floats, Contrast]:
    """The factors that put a study in the target's units, and how it then differs from the target.

    Either the units are the same up to one overall factor, or each variable is scaled to the target's spread.
    Subjects' series have no units of their own, so they are always scaled.
    """
    ours, theirs = firm_estimates(target, study)
    a, b = target.statistics, study.statistics
    by_variable, both = a.spread / b.spread, a.present & b.present
    ratios = np.sqrt(ours.noise / theirs.noise) if len(ours.noise) > 10 else by_variable[both]
    overall = np.full(a.n_variables, np.median(ratios) if len(ratios) else 1.0)
    same, scaled = (contrast(ours, theirs.rescaled(factors), a.tolerance) for factors in (overall, by_variable))
    # Scaling passes the target's sampling error on to the study, so the spreads must clearly differ.
    differ = both.any() and np.log(by_variable[both]).var() > 2 / a.effective_rows + 2 / b.effective_rows
    if a.n_series or (differ and scaled.distance < MAX_DISTANCE and scaled.misfit < same.misfit - SCALING_MARGIN):
        return by_variable, scaled
    return overall, same


def accepts(member: StudyFit, joint: Solution, shaped: Bools) -> bool:
    """Whether a stack's graph fits one of its studies about as well as that study's own graph.

    Like weights do not show this: a study with every edge reversed can have nearly the same regressions.
    """
    own, together = (log_likelihood(member.statistics, graph, shaped) for graph in (member.solution, joint))
    outright, per_term, share = OWN_GAIN
    return (
        own - together
        < (outright + per_term * len(member.solution.term) + share * abs(own)) * member.statistics.tolerance
    )


def _as_normal(squared_t: Floats, freedom: Floats) -> Floats:
    """The squared normal score with about the same tail probability."""
    return (freedom - 0.5) * np.log1p(squared_t / freedom)
