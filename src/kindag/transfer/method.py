"""The default algorithm from end to end."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order, variable_order
from kindag.data.limits import check_search
from kindag.model.borrowing import with_borrowing, with_helpers
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.similarity import similarities
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.effective_rows import undeclared_share
from kindag.scores.slope_tests import supported_terms
from kindag.scores.standard_errors import needs_own_covariance
from kindag.search.searcher import Searcher
from kindag.transfer.credit import Credit, credit_of
from kindag.transfer.equations import equations_of, noise_on_new_rows, own_noise
from kindag.transfer.heterogeneity import pooled_noise, weight_spread
from kindag.transfer.modeller import Modeller
from kindag.transfer.pooling import pool
from kindag.transfer.stacking import Transfer, transfer
from kindag.transfer.study_fit import StudyFit, fit_study
from kindag.transfer.unrecorded import mark_confounded

# The share of the restarts in each stage: of the final search, and of the separate fits that transfer starts from.
STAGES = (0.4, 0.3, 0.3), (0.25, 0.15, 0.1)
RESAMPLE_STAGES = (0.05, 0.05), (0.0,)
STOPPED = "The search stopped early at its time limit. The graph is the best one found until then."


@dataclass(frozen=True)
class Search:
    penalty: float = 1.0
    restarts: float = 4
    time_limit: float | None = None
    seed: int = 0
    n_jobs: int = 1
    hidden: int | None = None  # these two as in Modeller
    nonlinear: bool | None = None
    resampling: bool = False

    def for_resamples(self) -> "Search":
        """A cheaper search that skips the records. It starts afresh, so that stability is not flattered."""
        return replace(self, resampling=True)

    def __call__(self, designs: Designs, constraints: Constraints) -> tuple[Fit, Designs]:
        deadline = time.time() + (np.inf if self.time_limit is None else self.time_limit)
        check_search(designs.target.terms, len(designs.all))
        variables = variable_order(designs.target.study)
        shaped = ~np.isin(variables, designs.shapeless)
        final, first = (
            tuple(self.restarts * share for share in shares)
            for shares in (RESAMPLE_STAGES if self.resampling else STAGES)
        )
        searcher = Searcher(constraints.permuted(variables), shaped, self.penalty, final, self.seed, deadline)
        quick = replace(searcher, stages=first)
        free = replace(quick, constraints=Constraints.none(len(variables)))

        members = [0, *(1 + k for k in study_order([design.study for design in designs.auxiliary]))]
        own = quick if designs.auxiliary and not self.resampling else searcher
        modeller = Modeller(own, free, variables, self.hidden, self.nonlinear)
        model, *models = modeller.models(designs, members, self.n_jobs)
        searcher, free = replace(searcher, denoise=True), replace(free, denoise=True)
        auxiliary = tuple(models[k].adjusted_design(variables) for k in np.argsort(members[1:]))
        designs = replace(designs, target=model.adjusted_design(variables), auxiliary=auxiliary)

        others = mark_confounded(
            model.fit, [other.fit for other in models], designs.all, _terms(designs.target, variables)
        )
        result = transfer(model.fit, others, searcher, free, self.n_jobs)
        if (supported := _without_unsupported_slopes(result, designs, variables)) is not None:
            searcher = replace(searcher, candidates=supported)
            own_fit = fit_study(searcher, model.fit.statistics, model.fit.solution)
            result = transfer(own_fit, others, searcher, free, self.n_jobs)
        if len(model.factors.slab) and model.factors.shared is None:
            model = modeller.refitted(model, result.solution)
            designs = replace(designs, target=model.adjusted_design(variables))

        graph, credit = self._pooled_graph(model.fit, result, designs, variables)
        fit = Fit(graph)
        if others and not self.resampling:
            fit = _with_records(fit, credit, others, designs, variables)
        finished = result.solution.finished and all(other.solution.finished for other in others)
        return fit if finished else fit.noted(STOPPED), designs

    def _pooled_graph(self, own: StudyFit, result: Transfer, designs: Designs, variables: Ints) -> tuple[Graph, Credit]:
        solution, target, design = result.solution, own.statistics, designs.target
        spread = weight_spread([target, *result.members], solution) if result.stack else None
        pooled, weights = pool(target, result.donors, solution, spread)
        noise = own_noise(target, pooled)
        if result.stack:
            noise = pooled_noise(noise, target, result.members, result.stack, solution)
        factors = design.factors
        loadings = factors.acts[variables].sum(1) if factors and factors.shared is None else np.zeros(len(variables))
        noise = noise_on_new_rows(noise, target, pooled, undeclared_share(design.study), loadings)
        exact = design if needs_own_covariance(design) and not self.resampling else None
        graph = assemble_graph(designs.encoding, design, equations_of(pooled, noise, _terms(design, variables), exact))
        credit = credit_of(result, len(designs.auxiliary), weights)
        edges = variables[target.terms.parent[solution.term]], variables[solution.node]
        return with_helpers(graph, [other.study.name for other in designs.auxiliary], *edges, credit.helped), credit


def _terms(design: Design, variables: Ints) -> Ints:
    """For each term of the search, its number in the design."""
    return design.terms.permuted(variables)


def _without_unsupported_slopes(result: Transfer, designs: Designs, variables: Ints) -> Bools | None:
    """The terms that remain candidates once slopes have been judged by subjects, or None if all slopes pass."""
    graph, is_slope, terms = result.solution, designs.target.terms.modifier > 0, _terms(designs.target, variables)
    candidates, helped = np.tile(~is_slope, (len(variables), 1)), credit_of(result, len(designs.auxiliary)).helped
    for node in np.unique(graph.node[is_slope[graph.term]]):
        chosen = graph.term[graph.node == node]
        helpers = [designs.auxiliary[k] for k in np.flatnonzero(helped[graph.node == node].any(0))]
        supported = supported_terms([designs.target, *helpers], int(terms[node]), terms[chosen])
        candidates[node, chosen] |= np.isin(terms[chosen], supported)
    return None if candidates[graph.node, graph.term].all() else candidates


def _with_records(fit: Fit, credit: Credit, others: Sequence[StudyFit], designs: Designs, variables: Ints) -> Fit:
    separate, back = sorted(others, key=lambda other: other.statistics.members), np.argsort(variables)
    graphs = []
    for (statistics, solution, _), design in zip(separate, designs.auxiliary, strict=True):
        alone = pool(statistics, (), solution)[0]
        equations = equations_of(alone, own_noise(statistics, alone), _terms(design, variables))
        graphs.append(assemble_graph(designs.encoding, design, equations))
    alike = similarities(fit.graph, graphs, [design.study.present for design in designs.auxiliary])
    sizes = [other.statistics.effective_rows for other in separate]
    return with_borrowing(fit, credit.structure[:, back], credit.weights[:, back], sizes, alike, credit.stacked)
