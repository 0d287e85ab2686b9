"""Which studies are alike enough to be stacked."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.least_squares import regress_all

MAX_DISTANCE = 0.15
MAX_DEPARTURES = 0.01  # share of the terms
DEPARTURE_LEVEL = 0.002  # chance of any false departure in a comparison
CHANCE_MARGIN = 6.0  # added to 2 log(number of pairs): a squared z-score that selection alone does not reach
CHI2_MEDIAN = 0.455
SCALING_MARGIN = 0.15


class Estimates(NamedTuple):
    """Per term of a graph, in no particular order."""

    node: Ints
    term: Ints
    weight: Floats
    variance: Floats
    noise: Floats  # of the term's node


class Contrast(NamedTuple):
    """How two samples' weights differ on a set of terms."""

    distance: float  # the share of the squared weights that is not common: 0 if identical, about 1 if unrelated
    departs: Bools  # per term: the difference stands out from sampling error and from the other differences
    misfit: float  # mean log(1 + z^2), which a minority of large differences does not rule

    @property
    def close(self) -> bool:
        return self.distance < MAX_DISTANCE and self.departs.sum() <= MAX_DEPARTURES * len(self.departs)


def estimates(sample: Sample, graph: Solution) -> Estimates:
    parts = []
    for batch in regress_all(sample.gram, sample.n_variables, graph.node, graph.term):
        size = batch.terms.shape[1]
        noise = np.repeat(batch.residual_sum / sample.worth / max(1 - size / sample.free_rows, 0.05), size)
        variance = np.einsum("jaa->ja", batch.inverse).ravel() * noise
        parts.append((np.repeat(batch.nodes, size), batch.terms.ravel(), batch.coefficients.ravel(), variance, noise))
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))


def firm_estimates(a: Sample, a_graph: Solution, b: Sample, b_graph: Solution) -> tuple[Estimates, Estimates]:
    """Both samples' estimates on both graphs, leaving out terms that their own sample may have selected by chance."""
    chance = 2 * np.log(a.n_variables * len(a.gram) / 2) + CHANCE_MARGIN
    sides: tuple[list[list[np.ndarray]], ...] = ([], [])
    for owner, graph in enumerate((a_graph, b_graph)):
        pair = estimates(a, graph), estimates(b, graph)
        firm = (pair[owner].weight ** 2 > chance * pair[owner].variance) & comparable(a, b, graph, pair[0])
        for side, found in zip(sides, pair, strict=True):
            side.append([column[firm] for column in found])
    first, second = (Estimates(*map(np.concatenate, zip(*side, strict=True))) for side in sides)
    return first, second


def comparable(a: Sample, b: Sample, graph: Solution, found: Estimates) -> Bools:
    """Per estimate: both samples can fit its node's equation."""
    usable = a.usable & b.usable
    whole = usable[: a.n_variables].copy()
    whole[graph.node[~usable[graph.term]]] = False
    return whole[found.node]


def rescaled(found: Estimates, factors: Floats) -> Estimates:
    """The estimates after each variable is multiplied by its factor."""
    ratio = factors[found.node] / factors[found.term % len(factors)]
    noise = found.noise * factors[found.node] ** 2
    return found._replace(weight=found.weight * ratio, variance=found.variance * ratio**2, noise=noise)


def contrast(a: Estimates, b: Estimates, tolerance: float) -> Contrast:
    """Without evidence of a difference, the distance is 0."""
    count = len(a.weight)
    if count == 0:
        return Contrast(0.0, np.zeros(0, bool), 0.0)
    variance = a.variance + b.variance
    gap, size = (a.weight - b.weight) ** 2 / variance, (a.weight**2 + b.weight**2) / variance
    excess = gap.sum() - count - np.sqrt(2 * count)
    spread = max(np.median(gap) / CHI2_MEDIAN, 1.0)
    limit = ndtri(DEPARTURE_LEVEL / 2 / count) ** 2
    distance = max(excess, 0) / max(size.sum() - count, 1e-9)
    return Contrast(float(distance), gap > limit * spread * tolerance, float(np.log1p(gap).mean()))


def align(target: Sample, target_graph: Solution, study: Sample, graph: Solution) -> tuple[Floats, Contrast]:
    """The factors that put a study in the target's units, and how it then differs from the target.

    Either the units are the same up to one overall factor, or each variable is scaled to the target's spread.
    Subjects' series have no units of their own, so they are always scaled.
    """
    ours, theirs = firm_estimates(target, target_graph, study, graph)
    by_variable = target.spread / study.spread
    both = target.present & study.present
    ratios = np.sqrt(ours.noise / theirs.noise) if len(ours.noise) > 10 else by_variable[both]
    overall = np.full(target.n_variables, np.median(ratios) if len(ratios) else 1.0)
    same, scaled = (contrast(ours, rescaled(theirs, factors), target.tolerance) for factors in (overall, by_variable))
    # Scaling passes the target's sampling error on to the study, so the spreads must clearly differ.
    differ = both.any() and np.log(by_variable[both]).var() > 2 / target.worth + 2 / study.worth
    if target.n_series or (differ and scaled.distance < MAX_DISTANCE and scaled.misfit < same.misfit - SCALING_MARGIN):
        return by_variable, scaled
    return overall, same
