"""The default algorithm from end to end."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.data.constraints import Constraints, topological_order
from kindag.data.data_order import study_order, variable_order
from kindag.data.limits import check_search
from kindag.model.fit import Fit
from kindag.names import listed
from kindag.scores.design import Designs
from kindag.search.outcome import Outcome
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.drawer import SearchDrawer
from kindag.transfer.edge_priors import Source
from kindag.transfer.modeller import Modeller
from kindag.transfer.pooled_graph import pooled_graph, with_records, without_unsupported_slopes
from kindag.transfer.rival_factors import rival_factors
from kindag.transfer.stacking import Stack, sources_of, stacks_of
from kindag.transfer.study_fit import StudyFit, fit_study
from kindag.transfer.study_model import StudyModel
from kindag.transfer.transfer import Transfer, transfer
from kindag.transfer.units import OTHER_UNIT
from kindag.transfer.unrecorded import mark_confounded

# The share of the restarts in each stage: of the target's searches, and of those of the other studies.
STAGES = (0.4, 0.3, 0.3), (0.25, 0.15, 0.1)
MOST_DRAWS = 108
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

    def __call__(self, designs: Designs, constraints: Constraints) -> Outcome:
        return self.find(designs, constraints).outcome

    def find(self, designs: Designs, constraints: Constraints) -> "Found":
        deadline = time.time() + (np.inf if self.time_limit is None else self.time_limit)
        check_search(designs.target.terms, len(designs.all))
        variables = variable_order(designs.target.study)
        shaped = ~np.isin(variables, designs.shapeless)
        final, first = (tuple(self.restarts * share for share in shares) for shares in STAGES)
        searcher = Searcher(constraints.permuted(variables), shaped, self.penalty, final, self.seed, deadline)
        free = replace(searcher, stages=first, constraints=Constraints.none(len(variables)))

        members = [0, *(1 + k for k in study_order([design.study for design in designs.auxiliary]))]
        modeller = Modeller(searcher, free, variables, self.hidden, self.nonlinear)
        model, *others = models = modeller.models(designs, members, self.n_jobs)
        searcher, free = replace(searcher, denoise=True), replace(free, denoise=True)
        auxiliary = tuple(others[k].adjusted_design(variables) for k in np.argsort(members[1:]))
        designs = replace(designs, target=model.adjusted_design(variables), auxiliary=auxiliary)

        terms = designs.target.terms.permuted(variables)
        separate = mark_confounded(model.fit, [other.fit for other in others], designs.all, terms)
        stack, *rest = stacks_of(model.fit, separate)
        lenders = list(zip(rest, sources_of(rest, free, self.n_jobs), strict=True))
        result = transfer(stack, lenders, searcher)
        if (supported := without_unsupported_slopes(result.solution, result.donors, designs, variables)) is not None:
            strict = replace(searcher, candidates=supported)
            stack[0] = stack[0]._replace(fit=fit_study(strict, model.fit.statistics, model.fit.solution))
            result = transfer(stack, lenders, strict)
        return Found(modeller, models, separate, stack, lenders, result, designs, searcher, free)


@dataclass(frozen=True, eq=False)
class Found:
    """The end of a search, from which graphs and draws are made."""

    modeller: Modeller
    models: list[StudyModel]
    separate: list[StudyFit]
    stack: Stack  # the target's
    others: list[tuple[Stack, Source | None]]
    result: Transfer
    designs: Designs
    searcher: Searcher
    free: Searcher  # without the constraints

    @property
    def variables(self) -> Ints:
        return self.modeller.variables

    @property
    def outcome(self) -> Outcome:
        return Outcome(*self._best, self._drawer, self._refit, MOST_DRAWS)

    def solution_of(self, selected: Bools) -> Solution:
        """From nodes x terms, as the designs number them."""
        variables, terms, best = self.variables, self.models[0].statistics.terms, self.result.solution
        selected = selected[np.ix_(variables, self.designs.target.terms.permuted(variables))]
        return best._replace(order=topological_order(terms.joined(selected).T, best.order)).selecting(selected)

    @cached_property
    def _best(self) -> tuple[Fit, Designs]:
        return self._fit(self.result.solution)

    def _refit(self, selected: Bools) -> tuple[Fit, Designs]:
        solution, best = self.solution_of(selected), self.result.solution
        unchanged = np.array_equal(solution.node, best.node) and np.array_equal(solution.term, best.term)
        return self._best if unchanged else self._fit(solution)

    def _drawer(self) -> SearchDrawer:
        rivals = rival_factors(self.models, self.result.solution, self.modeller.own, self.modeller.hidden is not None)
        quick = replace(self.searcher, stages=(0.0,))
        return SearchDrawer.of(self.models, rivals, self.result, self.designs, self.variables, quick, self.free)

    def _fit(self, solution: Solution) -> tuple[Fit, Designs]:
        model, designs, variables = self.models[0], self.designs, self.variables
        if len(model.factors.slab) and model.factors.shared is None:
            model = self.modeller.refitted(model, solution)
            designs = replace(designs, target=model.adjusted_design(variables))
        result = replace(self.result, solution=solution)
        found = pooled_graph(model.fit.statistics, result, designs, variables)
        graph = found.graph
        fit = with_records(found, result, self.separate, designs, variables) if self.separate else Fit(graph)
        fit = fit.noted(*self._unit_notes())
        if (asked := self.modeller.hidden) and asked > len(graph.loadings):
            fit = fit.noted(f"The data can carry only {len(graph.loadings)} of the {asked} hidden factors asked for.")
        finished = solution.finished and all(other.solution.finished for other in self.separate)
        return fit if finished else fit.noted(STOPPED), designs

    def _unit_notes(self) -> list[str]:
        notes, names = [], np.array(self.designs.encoding.variables)[self.variables]
        for (statistics, *_), (factors, _) in self.stack[1:] if not self.designs.encoding.series else ():
            if (odd := np.abs(np.log(factors / np.median(factors))) > OTHER_UNIT).any():
                own, other = (self.designs.all[k].study.name for k in (0, statistics.members[0]))
                which = listed(sorted(names[odd].tolist()))
                notes.append(f"The unit of {which} seems to differ between '{own}' and '{other}'. That is allowed for.")
        return sorted(notes)
