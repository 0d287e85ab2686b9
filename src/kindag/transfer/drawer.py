"""The default method on a subsample.

A draw keeps the fit's decisions on which studies are alike and how far the target departs from them, and the
basis of its curves. It takes one of the rival sets of hidden factors, and searches afresh, so that the fit's own graph
does not flatter itself. All rows then weigh each term given the order that the draw has found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.search.structural_em import design_on_subsample
from kindag.transfer.departures import departed
from kindag.transfer.edge_priors import Source, advice_of, source_of
from kindag.transfer.pooled_graph import pooled_graph, without_unsupported_slopes
from kindag.transfer.rival_factors import Rivals
from kindag.transfer.stacking import together
from kindag.transfer.study_model import StudyModel
from kindag.transfer.transfer import Transfer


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
    best: Transfer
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
        confounded = {study.members[0]: study.confounded for study in (models[0].statistics, *result.donors)}
        members = {}
        for place, model in enumerate(models):
            if (number := model.statistics.members[0]) in result.factors:
                factors = [rival.get(place, model.factors) for rival in rivals.factors]
                scale = result.factors[number]
                members[number] = _Member(model.design, model.statistics, scale, confounded[number], factors)
        # Among Gaussian residuals the same chance shapes would favour the same directions in every draw.
        own = models[0].fit.statistics
        fits = [(own, result.solution)]
        if result.stacked:
            fits.append((together([own, *result.stacked]), result.common))
        fits += [(source.statistics, source.solution) for source in result.sources]
        if not any(non_gaussian_share(shape_gains(*fit, searcher.shaped)) for fit in fits):
            searcher, free = (replace(each, shaped=np.zeros_like(each.shaped)) for each in (searcher, free))
        return cls(members, result, rivals.shares, designs, variables, searcher, free)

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

        sources = [self._source(part, source, seed) for source in self.best.sources]
        searcher = replace(self.searcher, seed=seed)
        result = self._search(searcher, part, sources)
        if (supported := self._supported(result.solution, designs)) is not None:
            result = self._search(replace(searcher, candidates=supported), part, sources)
        graph = pooled_graph(part[0], result, designs, self.variables, rough=True).graph

        weighed, chances = self._weigh(searcher, whole, result)
        if (supported := self._supported(weighed, self.designs)) is not None:
            chances = self._weigh(replace(searcher, candidates=supported), whole, result)[1]
        back = np.argsort(self.variables), np.argsort(designs.target.terms.permuted(self.variables))
        final = graph
        if not np.array_equal(weighed.selected(part[0].terms), result.solution.selected(part[0].terms)):
            final = pooled_graph(part[0], replace(result, solution=weighed), designs, self.variables, rough=True).graph
        return Draw(with_own_centre(graph, self.designs.target.study, rows[0]), final, designs, chances[np.ix_(*back)])

    def _supported(self, graph: Solution, designs: Designs) -> Bools | None:
        return without_unsupported_slopes(graph, self.best.donors, designs, self.variables)

    def _source(self, studies: dict[int, Statistics], best: Source, seed: int) -> Source:
        statistics = combined([studies[k] for k in best.statistics.members])
        return source_of(statistics, replace(self.free, seed=seed).afresh(statistics, best.solution))

    def _search(self, searcher: Searcher, studies: dict[int, Statistics], sources: list[Source]) -> Transfer:
        best, stacked = self.best, self._stacked(studies)
        stack = together([studies[0], *stacked])
        solution = common = searcher.afresh(stack, best.common, advice_of(sources, stack)).solution
        if best.rates:
            pair = studies[0], combined(stacked)
            solution = departed(pair, common, best.solution, searcher, best.unit_doubt, best.rates).solution
        lenders = [source.statistics for source in sources]
        return replace(best, solution=solution, common=common, stacked=stacked, lenders=lenders, sources=sources)

    def _weigh(self, searcher: Searcher, studies: dict[int, Statistics], drawn: Transfer) -> tuple[Solution, Floats]:
        """The best terms in the drawn order, and the chance of each term."""
        best, stacked = self.best, self._stacked(studies)
        stack = together([studies[0], *stacked])
        common, chances = searcher.weigh(stack, drawn.common, best.common, advice_of(drawn.sources, stack))
        if not best.rates:
            return common, chances
        own = departed((studies[0], combined(stacked)), common, drawn.solution, searcher, best.unit_doubt, best.rates)
        return own.solution, own.chances(chances, common.selected(stack.terms))

    def _stacked(self, studies: dict[int, Statistics]) -> list[Statistics]:
        return [studies[study.members[0]] for study in self.best.stacked]
