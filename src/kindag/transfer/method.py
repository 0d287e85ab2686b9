"""The default algorithm from end to end."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order, variable_order
from kindag.data.limits import check_search
from kindag.model.borrowing import with_borrowing, with_helpers
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.similarity import similarities
from kindag.runtime.jobs import run_jobs
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.effective_rows import undeclared_share
from kindag.scores.slope_tests import supported_terms
from kindag.scores.standard_errors import needs_own_covariance
from kindag.scores.statistics import statistics_of
from kindag.search.searcher import Searcher
from kindag.transfer.credit import Credit, credit_of
from kindag.transfer.equations import equations_of, noise_on_new_rows, own_noise
from kindag.transfer.heterogeneity import pooled_noise, weight_spread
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
    resampling: bool = False

    def for_resamples(self) -> "Search":
        """A cheaper search that skips the records. It starts afresh, so that stability is not flattered."""
        return replace(self, resampling=True)

    def __call__(self, designs: Designs, constraints: Constraints) -> Fit:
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

        ranked = study_order([design.study for design in designs.auxiliary])
        jobs = [_StudyJob(quick if ranked and not self.resampling else searcher, designs.target, 0, variables)]
        jobs += [_StudyJob(free, designs.auxiliary[k], 1 + k, variables) for k in ranked]
        own, *others = run_jobs(_StudyJob.fit, jobs, self.n_jobs, "Fitting each study")
        others = mark_confounded(own, others, designs.all, designs.target.terms.permuted(variables))
        result = transfer(own, others, searcher, free, self.n_jobs)
        if (candidates := _without_unsupported_slopes(result, designs, variables)) is not None:
            searcher = replace(searcher, candidates=candidates)
            result = transfer(fit_study(searcher, own.statistics, own.solution), others, searcher, free, self.n_jobs)

        graph, credit = self._pooled_graph(own, result, designs, variables)
        fit = Fit(graph)
        if others and not self.resampling:
            fit = _with_records(fit, credit, others, designs, variables)
        return (
            fit if result.solution.finished and all(other.solution.finished for other in others) else fit.noted(STOPPED)
        )

    def _pooled_graph(self, own: StudyFit, result: Transfer, designs: Designs, variables: Ints) -> tuple[Graph, Credit]:
        solution, target, design = result.solution, own.statistics, designs.target
        spread = weight_spread([target, *result.members], solution) if result.stack else None
        pooled, weights = pool(target, result.donors, solution, spread)
        noise = own_noise(target, pooled)
        if result.stack:
            noise = pooled_noise(noise, target, result.members, result.stack, solution)
        noise = noise_on_new_rows(noise, target, pooled, undeclared_share(design.study))
        exact = design if needs_own_covariance(design) and not self.resampling else None
        graph = assemble_graph(designs.encoding, design, equations_of(pooled, noise, _terms(design, variables), exact))
        credit = credit_of(result, len(designs.auxiliary), weights)
        edges = variables[design.terms.parent[solution.term]], variables[solution.node]
        return with_helpers(graph, [other.study.name for other in designs.auxiliary], *edges, credit.helped), credit


class _StudyJob(NamedTuple):
    searcher: Searcher
    design: Design
    member: int
    variables: Ints

    def fit(self) -> StudyFit:
        statistics = statistics_of(self.design, self.variables, self.member)
        return fit_study(self.searcher, statistics, as_source=self.member > 0)


def _terms(design: Design, variables: Ints) -> Ints:
    """For each term of the search, its number in the design."""
    return design.terms.permuted(variables)


def _without_unsupported_slopes(result: Transfer, designs: Designs, variables: Ints) -> Bools | None:
    """The terms that remain candidates once slopes have been judged by subjects, or None if all slopes pass."""
    graph, is_slope, terms = result.solution, designs.target.terms.is_slope, _terms(designs.target, variables)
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
