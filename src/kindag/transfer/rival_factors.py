"""Models with fewer and with more hidden factors than the chosen one, and how many of the draws each deserves."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from kindag.arrays import Floats
from kindag.scores.factor_analysis import Factors
from kindag.scores.statistics import combined
from kindag.search.hidden_factors import ROUGHLY_SETTLED, FactorSearch, most_factors
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.shared_factors import in_each_study
from kindag.transfer.study_model import StudyModel

STEP = 1 / 3  # of the factors
# Where there are many factors, the last ones and the edges stand in for each other, and no model is the true one. So
# models count as level within some nats, and this share of what the factors explain.
LEVEL_NATS, LEVEL_SHARE = 2.0, 0.02


class Rivals(NamedTuple):
    factors: list[dict[int, Factors]]  # per model, by place among the studies' models; the chosen one first
    shares: Floats


def rival_factors(models: Sequence[StudyModel], solution: Solution, searcher: Searcher, fixed_count: bool) -> Rivals:
    """For the target, and the studies that share its factors."""
    target = models[0]
    units = {place: model.shared_units for place, model in enumerate(models) if model.shared_units is not None}
    joint = combined([models[k].statistics.rescaled(scale) for k, scale in units.items()] or [target.statistics])
    solution = solution if units else target.fit.solution
    chooser, count = FactorSearch.of(searcher, joint, *[len(target.design.study.totals)] * 2), len(target.factors.slab)
    if fixed_count or not (count or chooser.has_signs(solution)):
        return Rivals([{}], np.ones(1))

    step, found = max(ceil(STEP * count), 1), [chooser.fitted(solution, target.factors._replace(shared=None))]
    if count - step >= chooser.least:
        fewer = found[0].fit.factors
        for _ in range(step):
            fewer = fewer.without(np.linalg.eigh(fewer.covariance)[1][:, -1])
        found.append(chooser.settled(solution, fewer, tolerance=np.inf))
    if count + step <= most_factors(joint):
        found.append(chooser.with_count(count + step, ROUGHLY_SETTLED))
    # A made-up total is in the Gram matrix and not in the rows, so their shapes cannot judge it.
    costs = np.array([m.cost if chooser.least else chooser.whole_cost(m.solution, m.fit.factors) for m in found])
    gain = max(chooser.bare(solution).cost - found[0].cost, 0.0)
    shares = softmax(-np.maximum(costs - costs[0], 0) / (LEVEL_NATS + LEVEL_SHARE * gain))
    rivals = [
        in_each_study(rival, target.statistics, joint, units, searcher) if units else {0: rival.fit.factors}
        for rival in found[1:]
    ]
    return Rivals([{}, *rivals], shares)
