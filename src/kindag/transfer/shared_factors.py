"""Which studies have the target's hidden factors. Their loadings are then fitted once, on the rows of all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kindag.arrays import Floats
from kindag.model.terms import Terms
from kindag.regression.cholesky import TINY
from kindag.regression.stepwise import NO_TERMS
from kindag.scores.factor_analysis import Factors, fit_factors
from kindag.scores.statistics import Statistics, combined
from kindag.search.estimates import unmixing
from kindag.search.factor_starts import principal_factors
from kindag.search.hidden_factors import FactorSearch
from kindag.search.searcher import Searcher
from kindag.transfer.study_model import StudyModel
from kindag.transfer.units import units_of

NOISE_STEPS = 8


def shared_factors(
    models: Sequence[StudyModel], searcher: Searcher, fixed_count: bool
) -> dict[int, tuple[Factors, Floats]]:
    """By place in `models`, whose first is the target: a study's factors, and what takes it to the target's units."""
    target = models[0]
    units: dict[int, Floats] = {0: np.ones(target.statistics.n_variables)}
    for place, model in enumerate(models[1:], 1):
        comparable = np.array_equal(model.statistics.present, target.statistics.present)
        if comparable and (len(model.factors.slab) or len(target.factors.slab)) and not len(model.design.study.totals):
            scale = units_of(*(m.fit._replace(statistics=m.statistics) for m in (target, model))).factors
            if _predicts(model, scale, target, searcher):
                units[place] = scale
    if len(units) == 1 or len(target.design.study.totals):
        return {}
    joint = combined([models[place].statistics.rescaled(scale) for place, scale in units.items()])
    largest = max(list(units)[1:], key=lambda place: models[place].statistics.effective_rows)
    start = models[largest].factors.rescaled(units[largest][joint.terms.parent])
    chooser = FactorSearch.of(searcher, joint, len(start.slab) * fixed_count)
    factors = chooser.pruned(chooser.settled(models[largest].fit.solution, start)).fit.factors
    return {place: (own, units[place]) for place, own in in_each_study(factors, joint, units).items()}


def in_each_study(factors: Factors, joint: Statistics, units: dict[int, Floats]) -> dict[int, Factors]:
    """From the factors of the studies together to the same in each one's own units."""
    factors = factors._replace(shared=factors.slopes((joint.gram @ factors.weights).T, joint.effective_rows))
    return {place: factors.rescaled(1 / scale[joint.terms.parent]) for place, scale in units.items()}


def _predicts(study: StudyModel, scale: Floats, target: StudyModel, searcher: Searcher) -> bool:
    """Whether the study's weights and loadings fit the target better than loadings of its own do, at their price."""
    ours, theirs = target.statistics, study.statistics.rescaled(scale)
    own = FactorSearch(searcher, ours).fitted(target.fit.solution, target.factors).cost
    lent = FactorSearch(searcher, theirs).fitted(study.fit.solution, study.factors.rescaled(scale[ours.terms.parent]))
    unmix = unmixing(theirs.adjusted(lent.fit.factors), lent.solution)
    left = replace(ours, terms=Terms(ours.n_variables), gram=unmix @ (unmix @ ours.gram).T)
    start = principal_factors(left, count) if (count := len(target.factors.slab)) else Factors.none(left.terms)
    rival = fit_factors(left.gram, left.effective_rows, NO_TERMS, NO_TERMS, left.n_variables, start).cost
    return _cost_with(lent.fit.loadings, left) < min(own, rival)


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
