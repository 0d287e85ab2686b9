"""Which studies have the target's hidden factors. Their loadings are then fitted once, on the rows of all of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats
from kindag.model.terms import Terms
from kindag.regression.cholesky import TINY
from kindag.regression.stepwise import NO_TERMS
from kindag.scores.factor_analysis import Factors, fit_factors
from kindag.scores.statistics import Statistics, combined
from kindag.search.estimates import unmixing
from kindag.search.factor_starts import principal_factors
from kindag.search.hidden_factors import FactorSearch, Hidden
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.study_model import StudyModel
from kindag.transfer.units import units_of

NOISE_STEPS = 8


def shared_factors(
    models: Sequence[StudyModel], searcher: Searcher, fixed_count: bool
) -> dict[int, tuple[Factors, Floats]]:
    """By place in `models`, whose first is the target: a study's factors, and what takes it to the target's units."""
    target, scales, studies = models[0], {}, {}
    for place, model in enumerate(models):
        comparable = np.array_equal(model.statistics.present, target.statistics.present)
        if comparable and len(model.factors.slab) + len(target.factors.slab) and not len(model.design.study.totals):
            scale = units_of(*(m.fit._replace(statistics=m.statistics) for m in (target, model))).factors
            scales[place], studies[place] = scale, _Study.of(model, scale, searcher)
    if len(target.design.study.totals) or not studies:
        return {}
    own = studies.pop(0, None) or _Study.of(target, scales.setdefault(0, np.ones(len(target.bent))), searcher)
    if not (sharing := [place for place, study in studies.items() if study.predicts(own)]):
        return {}

    joint = combined([own.statistics, *(studies[place].statistics for place in sharing)])
    largest = max((studies[place] for place in sharing), key=lambda study: study.statistics.effective_rows).model
    chooser = FactorSearch.of(searcher, joint, largest.n_factors * fixed_count)
    found = [chooser.pruned(chooser.settled(largest.solution, largest.fit.factors))]
    found += [] if fixed_count else [chooser.best()]  # more rows may show more factors
    together = _Study(joint, min(found, key=lambda model: model.cost))
    # A small target is a poor judge of the others.
    sharing += [place for place, study in studies.items() if place not in sharing and together.predicts(study)]
    units = {place: scales[place] for place in (0, *sharing)}
    each = in_each_study(together.model, own.statistics, joint, units, searcher)
    return {place: (factors, units[place]) for place, factors in each.items()}


def in_each_study(
    model: Hidden, target: Statistics, joint: Statistics, units: dict[int, Floats], searcher: Searcher
) -> dict[int, Factors]:
    """From the factors of the studies together to the same in each one's own units.

    The target's are fitted again, with the others' rows worth as much as their loadings are like its own.
    """
    factors = _with_slopes(model.fit.factors, joint)
    each = {place: factors.rescaled(1 / scale[joint.terms.parent]) for place, scale in units.items()}
    if len(factors.slab):
        rest = joint.effective_rows - target.effective_rows
        share = 1 / (1 + rest * _drift(target, joint, factors, model.solution))
        gram = target.gram + share * (joint.gram - target.gram)
        blend = replace(joint, gram=gram, effective_rows=target.effective_rows + share * rest)
        each[0] = _with_slopes(
            FactorSearch(searcher, blend).fitted(model.solution, model.fit.factors).fit.factors, blend
        )
    return each


def _with_slopes(factors: Factors, statistics: Statistics) -> Factors:
    return factors._replace(shared=factors.slopes((statistics.gram @ factors.weights).T, statistics.effective_rows))


def _drift(target: Statistics, joint: Statistics, factors: Factors, graph: Solution) -> float:
    """The variance of the loadings between the target and the others, against their sampling variance in one row."""
    rows, rest = target.effective_rows, joint.effective_rows - target.effective_rows
    unmix = unmixing(joint.adjusted(factors), graph).toarray()
    unmix -= unmix @ np.asarray(factors.shared).T @ factors.weights.T
    gap = unmix @ ((target.gram / rows - (joint.gram - target.gram) / rest) @ factors.weights)
    scores, residuals = factors.weights.T @ target.rows, unmix @ target.rows
    by_row = residuals**2 @ scores.T**2 / scores.shape[1] + TINY
    return max(float(np.mean(gap**2 / by_row)) - target.tolerance / rows - 1 / rest, 0.0)


class _Study(NamedTuple):
    statistics: Statistics  # in the target's units, with the factors still in them
    model: Hidden

    @classmethod
    def of(cls, model: StudyModel, scale: Floats, searcher: Searcher) -> "_Study":
        statistics = model.statistics.rescaled(scale)
        start = model.factors.rescaled(scale[statistics.terms.parent])
        return cls(statistics, FactorSearch(searcher, statistics).fitted(model.fit.solution, start))

    def predicts(self, other: "_Study") -> bool:
        """Whether its weights and loadings fit the other better than loadings of its own do, at their price."""
        ours, lent, count = other.statistics, self.model, other.model.n_factors
        unmix = unmixing(self.statistics.adjusted(lent.fit.factors), lent.solution)
        left = replace(ours, terms=Terms(ours.n_variables), gram=unmix @ (unmix @ ours.gram).T)
        start = principal_factors(left, count) if count else Factors.none(left.terms)
        rival = fit_factors(left.gram, left.effective_rows, NO_TERMS, NO_TERMS, left.n_variables, start).cost
        return _cost_with(lent.fit.loadings, left) < min(other.model.cost, rival)


def _cost_with(loadings: Floats, residuals: Statistics) -> float:
    """Minus the log-likelihood of the residuals with these loadings, and with noise variances fitted by EM."""
    covariance = residuals.gram / residuals.effective_rows
    noise = variance = covariance.diagonal() + TINY
    for step in range(NOISE_STEPS + 1):
        pull = loadings / noise[:, None]
        doubt = np.linalg.inv(np.eye(loadings.shape[1]) + pull.T @ loadings)
        cross = covariance @ (weights := pull @ doubt)
        if step < NOISE_STEPS:
            noise = variance + ((loadings @ (weights.T @ cross + doubt) - 2 * cross) * loadings).sum(1)
    deviance = np.log(noise).sum() - np.linalg.slogdet(doubt)[1] + (variance / noise).sum() - np.vdot(cross, pull)
    return float(residuals.effective_rows / 2 * deviance)
