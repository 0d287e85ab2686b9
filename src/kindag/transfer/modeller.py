"""Each study's own model: its graph, with hidden factors and curves where they pay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.model.splines import N_BASIS
from kindag.runtime.jobs import run_jobs
from kindag.scores.curve_basis import CurveBasis, curve_basis
from kindag.scores.design import Design, Designs
from kindag.scores.factor_analysis import Factors
from kindag.scores.statistics import Statistics, sampled_rows, statistics_of
from kindag.search.counting_noise import denoised
from kindag.search.factor_signs import tight_cluster
from kindag.search.factor_starts import principal_factors
from kindag.search.graph_cost import graph_cost
from kindag.search.hidden_factors import FactorSearch, Hidden, most_factors
from kindag.search.local_search import LocalSearch
from kindag.search.misfit import signs_of_curves
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.search.structural_em import design_of
from kindag.transfer.shared_factors import shared_factors
from kindag.transfer.study_fit import as_study_fit, fit_study
from kindag.transfer.study_model import StudyModel

CURVE_ROUNDS = 3
# Curves go to the variables with the most signs of them, within so many terms and so many cells of a study.
CURVE_TERMS, CURVE_CELLS = 3000, 1 << 26


@dataclass(frozen=True, eq=False)
class Modeller:
    """Studies are numbered as in `Designs.all`, and variables stand in the given order."""

    own: Searcher
    free: Searcher  # without the target's constraints
    variables: Ints
    hidden: int | None  # the number of factors, or None to choose it
    nonlinear: bool | None  # None looks for curves first, and True offers them without looking

    def models(self, designs: Designs, members: Sequence[int], n_jobs: int) -> list[StudyModel]:
        """The studies' models, all on the same terms."""
        models = run_jobs(self._linear, [(k, designs.all[k]) for k in members], n_jobs, "Fitting each study")
        models = self._curved(designs, models, n_jobs)
        if shared := shared_factors(models, self.own, self.hidden is not None):
            jobs = [(model, shared.get(place)) for place, model in enumerate(models)]
            models = run_jobs(self._with_shared, jobs, n_jobs, "Sharing hidden factors")
        if any(model.statistics.counting.any() for model in models):
            models = run_jobs(self._denoised, models, n_jobs, "Allowing for the noise in counts")
        return models

    def refitted(self, model: StudyModel, solution: Solution) -> StudyModel:
        """With its factors fitted beside another graph."""
        factors = FactorSearch(self.own, model.statistics).fitted(solution, model.factors).fit.factors
        return replace(model, factors=factors, fit=model.fit._replace(statistics=model.statistics.adjusted(factors)))

    def _linear(self, job: tuple[int, Design]) -> StudyModel:
        design = job[1].with_totals()
        statistics = statistics_of(design, self.variables, job[0])
        chooser = self._chooser(design, statistics)
        if not (count := chooser.least + min(self.hidden or 0, max(most_factors(statistics), 0))):
            return self._from_no_factors(design, statistics, None)
        # Among few variables, more factors can replace all edges, and dropping one at a time never shows it.
        found = [chooser.exactly(count), *([chooser.best()] if self.hidden is None else [])]
        best = min(found, key=lambda model: model.cost)
        return self._from_factors(design, statistics, best)

    def _curved(self, designs: Designs, linear: list[StudyModel], n_jobs: int) -> list[StudyModel]:
        models, signs = linear, np.full(len(self.variables), float(bool(self.nonlinear)))
        for _ in range(CURVE_ROUNDS):
            signs, present = sum((model.bent for model in models), signs), models[0].design.basis
            if not signs.any() or not all(model.fit.solution.finished for model in models):
                break
            basis = self._basis(designs, signs, present)
            if basis is present and not any(model.rough for model in models):
                break
            job = partial(self._with_curves, replace(designs, auxiliary=()), basis)
            models = run_jobs(job, models, n_jobs, "Fitting curves")
        used = any(model.statistics.terms.basis[model.fit.solution.term].any() for model in models)
        return models if used or any(model.rough for model in linear) else linear

    def _with_curves(self, designs: Designs, basis: CurveBasis | None, model: StudyModel) -> StudyModel:
        design = design_of(model.design.study, designs.encoding, designs.shapeless, basis).with_totals()
        statistics = statistics_of(design, self.variables, model.statistics.members[0])
        numbers = statistics.terms.numbers_of(model.statistics.terms)
        start = model.fit.solution._replace(term=numbers[model.fit.solution.term])
        if not len(model.factors.slab):
            return self._from_no_factors(design, statistics, start)
        chooser = self._chooser(design, statistics)
        hidden = chooser.settled(start, model.factors.renumbered(numbers, len(statistics.terms)))
        # What looked like a factor may have been one variable's curves.
        return self._from_factors(design, statistics, chooser.pruned(hidden) if self.hidden is None else hidden)

    def _with_shared(self, job: tuple[StudyModel, tuple[Factors, Floats] | None]) -> StudyModel:
        model, shared = job
        if shared is None:
            return model
        factors, units = shared
        adjusted = model.statistics.adjusted(factors)
        fit = fit_study(self._searcher(adjusted), adjusted, model.fit.solution, as_source=adjusted.members[0] > 0)
        return replace(model, factors=factors, fit=fit, shared_units=units)

    def _denoised(self, model: StudyModel) -> StudyModel:
        """This comes last, as it makes chance correlations larger, which factors would be fitted to.

        A factor that only stood in for that noise is dropped.
        """
        searcher, (statistics, solution, _) = replace(self._searcher(model.statistics), denoise=True), model.fit
        chooser, factors = self._chooser(model.design, denoised(model.statistics)), model.factors
        if self.hidden is None and len(factors.slab) > chooser.least and factors.shared is None:
            pruned = chooser.pruned(chooser.settled(solution, chooser.fitted(solution, factors).fit.factors))
            if pruned.n_factors < len(factors.slab) and not chooser.has_hub(pruned):
                model = self.refitted(replace(model, factors=pruned.fit.factors), pruned.solution)
                statistics, solution = model.fit.statistics, pruned.solution
        return replace(model, fit=fit_study(searcher, statistics, solution, as_source=statistics.members[0] > 0))

    def _from_no_factors(self, design: Design, statistics: Statistics, start: Solution | None) -> StudyModel:
        """After the first descent, look for factors if its graph shows signs of them, unless curves may gain more."""
        steps, chooser = self._searcher(statistics).steps(statistics, start), self._chooser(design, statistics)
        first, none = next(steps), Factors.none(statistics.terms)
        hidden = None
        if self.hidden is None and chooser.has_signs(first.solution):
            if start is None and design.gaps is None:
                # A strong factor that acts through a curve would pass for many curved edges.
                bent = self._bent(statistics, statistics, first.solution, principal_factors(statistics, 1))
                if bent.sum() > 2 * graph_cost(statistics, first.solution):  # each pair counts at both ends
                    return StudyModel(design, statistics, none, as_study_fit(statistics, first, False), bent, True)
            hidden = chooser.chosen(first.solution)
            if hidden.n_factors and chooser.is_clear(hidden, first.solution):
                return self._from_factors(design, statistics, hidden)
        plain = self._model(design, statistics, none, statistics, next(steps))
        if self.hidden is None and hidden is None and len(tight_cluster(statistics, plain.fit.solution)):
            hidden = chooser.with_local_factors(chooser.bare(plain.fit.solution))
        if hidden is None or not hidden.n_factors:
            return plain
        rivals = plain, self._from_factors(design, statistics, hidden)
        return min(rivals, key=lambda rival: chooser.whole_cost(rival.fit.solution, rival.factors))

    def _from_factors(self, design: Design, statistics: Statistics, hidden: Hidden) -> StudyModel:
        adjusted = statistics.adjusted(hidden.fit.factors)
        search = self._searcher(statistics).search(adjusted, hidden.solution)
        return self._model(design, statistics, hidden.fit.factors, adjusted, search)

    def _model(
        self, design: Design, statistics: Statistics, factors: Factors, adjusted: Statistics, search: LocalSearch
    ) -> StudyModel:
        bent = self._bent(statistics, adjusted, search.solution, factors)
        return StudyModel(design, statistics, factors, as_study_fit(adjusted, search, statistics.members[0] > 0), bent)

    def _bent(self, statistics: Statistics, searched: Statistics, solution: Solution, factors: Factors) -> Floats:
        p, shaped = statistics.n_variables, self.own.shaped
        if self.nonlinear is False or not solution.finished or len(statistics.terms.curved) >= shaped.sum():
            return np.zeros(p)
        signs = partial(signs_of_curves, searched, statistics.rows[:p], solution, shaped)
        gains = signs(None)
        # The factors' scores hold some of each node's noise, so allowing for them can make signs too.
        return (
            np.minimum(gains, signs(statistics.common_rows(factors)[:p]))
            if len(factors.slab) and gains.any()
            else gains
        )

    def _searcher(self, statistics: Statistics) -> Searcher:
        return self.free if statistics.members[0] else self.own

    def _chooser(self, design: Design, statistics: Statistics) -> FactorSearch:
        return FactorSearch.of(self._searcher(statistics), statistics, *[len(design.study.totals)] * 2)

    def _basis(self, designs: Designs, signs: Floats, present: CurveBasis | None) -> CurveBasis | None:
        """For the variables with signs of curves. The present one, if no more of them can be curved."""
        signs, study = signs * self.own.shaped, designs.target.study
        if present is not None:
            signs += signs.max() * np.isin(self.variables, present.variables)
        room = min(CURVE_TERMS, CURVE_CELLS // max(design.n_rows for design in designs.all)) // N_BASIS
        # Where many are wanted, the others soon would be.
        count = np.count_nonzero(self.own.shaped if 3 * np.count_nonzero(signs) > len(signs) else signs)
        chosen = self.variables[np.lexsort((~self.own.shaped, -signs))[: min(count, room)]]
        basis = curve_basis(study, np.sort(chosen), sampled_rows(study))
        return basis if len(basis.variables) > (0 if present is None else len(present.variables)) else present
