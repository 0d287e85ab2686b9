"""The default method on a subsample.

A draw keeps the fit's decisions on which studies are alike, and the basis of its curves. It takes one of the rival
sets of hidden factors, and searches afresh, so that the fit's own graph does not flatter itself. All rows then weigh
each term given the order that the draw has found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.data.resampling import GOLDEN, subsample
from kindag.scores.design import Design, Designs
from kindag.scores.factor_analysis import Factors
from kindag.scores.non_gaussian import non_gaussian_share
from kindag.scores.statistics import Statistics, combined, statistics_of
from kindag.search.estimates import shape_gains
from kindag.search.outcome import Draw, with_own_centre
from kindag.search.searcher import Advice, Searcher
from kindag.search.solution import Solution
from kindag.search.structural_em import design_on_subsample
from kindag.transfer.credit import credit_of
from kindag.transfer.departures import search_again, without_faint_terms
from kindag.transfer.edge_priors import Source, advice_of, source_of
from kindag.transfer.pooled_graph import pooled_graph, without_unsupported_slopes
from kindag.transfer.pooling import pool
from kindag.transfer.rival_factors import Rivals
from kindag.transfer.stacking import Transfer
from kindag.transfer.study_model import StudyModel

FAINT_CHANCE = 0.1  # the most for a term that only a stack of studies shows, and that faintly


class _Member(NamedTuple):
    """A study that counts for the target's graph."""

    design: Design  # these two still hold the factors
    statistics: Statistics
    scale: Floats  # per variable: to the target's units
    confounded: Bools
    factors: list[Factors]  # under each rival

    def in_target_units(self, statistics: Statistics) -> Statistics:
        return replace(statistics, confounded=self.confounded).rescaled(self.scale)


@dataclass(frozen=True, eq=False)
class SearchDrawer:
    members: dict[int, _Member]  # by their numbers in `Designs.all`
    stacked: tuple[int, ...]
    groups: list[tuple[tuple[int, ...], Solution]]  # the members of each source, and its graph
    best: Solution
    departing: Bools
    shares: Floats  # of the rivals
    designs: Designs
    variables: Ints
    searcher: Searcher
    free: Searcher

    @classmethod
    def of(
        cls,
        models: Sequence[StudyModel],
        rivals: Rivals,
        result: Transfer,
        designs: Designs,
        variables: Ints,
        searcher: Searcher,
        free: Searcher,
    ) -> "SearchDrawer":
        weights = pool(models[0].fit.statistics, result.donors, result.solution)[1]
        helps = np.append(True, credit_of(result, len(designs.auxiliary), weights).helped.any(0))
        lenders = [source for source in result.sources if helps[source.statistics.members[0]]]
        groups = [(source.statistics.members, source.solution) for source in lenders]
        stacked = () if result.stack is None else result.stack.members
        used, members = {0, *stacked, *(member for group, _ in groups for member in group)}, {}
        for place, model in enumerate(models):
            if (number := model.statistics.members[0]) in used:
                scale, confounded = result.aligned.get(number, (np.ones(len(variables)), model.statistics.confounded))
                factors = [rival.get(place, model.factors) for rival in rivals.factors]
                members[number] = _Member(model.design, model.statistics, scale, confounded, factors)
        # Among Gaussian residuals the same chance shapes would favour the same directions in every draw.
        fits = [(study, result.solution) for study in (models[0].fit.statistics, result.stack) if study is not None]
        fits += [(source.statistics, source.solution) for source in lenders]
        if not any(non_gaussian_share(shape_gains(*fit, searcher.shaped)) for fit in fits):
            searcher, free = (replace(each, shaped=np.zeros_like(each.shaped)) for each in (searcher, free))
        departing = ~result.stacked_at & bool(stacked)
        return cls(
            members, stacked, groups, result.solution, departing, rivals.shares, designs, variables, searcher, free
        )

    def __call__(self, rows: Sequence[Ints], seed: int) -> Draw:
        rival = int(np.searchsorted(np.cumsum(self.shares[:-1]), seed * GOLDEN % 1))
        every, part, whole = list(self.designs.all), {}, {}
        for number, member in self.members.items():
            factors, numbers = member.factors[rival], member.design.terms.permuted(self.variables)
            study = subsample(member.design.study, rows[number])
            design = design_on_subsample(member.design, study)
            every[number] = design.adjusted(factors.renumbered(numbers, len(numbers)))
            part[number], whole[number] = (
                statistics if number == 0 else member.in_target_units(statistics)
                for statistics in (
                    statistics_of(every[number], self.variables, number),
                    member.statistics.adjusted(factors),
                )
            )
        designs = replace(self.designs, target=every[0], auxiliary=tuple(every[1:]))

        sources = [self._source(combined([part[k] for k in group]), best, seed) for group, best in self.groups]
        searcher = replace(self.searcher, seed=seed)
        result, lender = self._search(searcher, part, sources)
        if (supported := without_unsupported_slopes(result, designs, self.variables)) is not None:
            result, lender = self._search(replace(searcher, candidates=supported), part, sources)
        graph = pooled_graph(part[0], result, designs, self.variables, rough=True)[0]

        weighed, chances = self._weigh(searcher, whole, sources, lender, result.solution)
        supported = without_unsupported_slopes(result._replace(solution=weighed), self.designs, self.variables)
        if supported is not None:
            chances = self._weigh(replace(searcher, candidates=supported), whole, sources, lender, weighed)[1]
        back = np.argsort(self.variables), np.argsort(designs.target.terms.permuted(self.variables))
        final = pooled_graph(part[0], result._replace(solution=weighed), designs, self.variables, rough=True)[0]
        return Draw(
            with_own_centre(graph, self.designs.target.study, rows[0]),
            final,
            designs,
            chances[np.ix_(*back)],
        )

    def _source(self, statistics: Statistics, best: Solution, seed: int) -> Source:
        return source_of(statistics, replace(self.free, seed=seed).afresh(statistics, best))

    def _search(
        self, searcher: Searcher, studies: dict[int, Statistics], sources: list[Source]
    ) -> tuple[Transfer, Source | None]:
        """Also returns the stack as a source for the nodes at which the target departs from it."""
        members, lender = [studies[k] for k in self.stacked], None
        stack = combined(members) if members else None
        together = combined([studies[0], *filter(None, [stack])])
        search = searcher.afresh(together, self.best, _advice(sources, together))
        solution = search.solution
        if stack is not None:
            solution = without_faint_terms(studies[0], stack, together, solution, searcher.constraints.required)
        if self.departing.any():
            lender = source_of(together, search)
            solution = search_again(studies[0], solution, lender, self.departing, searcher)
        return Transfer(solution, stack, members, ~self.departing & bool(members), sources, {}), lender

    def _weigh(
        self,
        searcher: Searcher,
        studies: dict[int, Statistics],
        sources: list[Source],
        lender: Source | None,
        drawn: Solution,
    ) -> tuple[Solution, Floats]:
        """The best terms in the drawn order, and the chance of each term."""
        stack = combined([studies[k] for k in self.stacked]) if self.stacked else None
        together = combined([studies[0], *filter(None, [stack])])
        solution, chances = searcher.weigh(together, drawn, self.best, _advice(sources, together))
        if stack is None:
            return solution, chances
        solution = without_faint_terms(studies[0], stack, together, solution, searcher.constraints.required)
        selected = solution.selected(together.terms)
        chances = np.where(selected, chances, np.where(chances > 0.5, np.float32(FAINT_CHANCE), chances))
        if lender is not None:
            own, own_chances = searcher.weigh(studies[0], solution, self.best, _advice([lender], studies[0]))
            selected[self.departing] = own.selected(together.terms)[self.departing]
            chances[self.departing] = own_chances[self.departing]
        return solution.selecting(selected), chances


def _advice(sources: Sequence[Source], statistics: Statistics) -> Advice | None:
    return partial(advice_of, sources, statistics) if sources else None
