"""The target's graph from the fits of all studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kindag.arrays import Floats
from kindag.scores.statistics import Statistics
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.departures import Rates, departed
from kindag.transfer.edge_priors import Source, is_related
from kindag.transfer.stacking import Stack, common_fit, unit_doubt
from kindag.transfer.study_fit import fit_study, largest


@dataclass(frozen=True, eq=False)
class Transfer:
    solution: Solution
    common: Solution  # of the target's stack
    rates: Rates | None  # of its departures from that; None if it has none
    stacked: list[Statistics]  # the other studies of that stack. All studies are in the target's units.
    lenders: list[Statistics]  # the studies of other stacks that have some of its edges
    sources: list[Source]  # those stacks
    unit_doubt: Floats  # per variable, as in Units
    factors: dict[int, Floats]  # by the number of each of those studies: what has taken it to the target's units

    @cached_property
    def donors(self) -> list[Statistics]:
        return [*self.stacked, *self.lenders]


def transfer(stack: Stack, others: Sequence[tuple[Stack, Source | None]], searcher: Searcher) -> Transfer:
    """For the first study of the stack."""
    own, stacked = stack[0].fit, [study.fit.statistics for study in stack[1:]]
    known = largest(study.fit for study in stack).solution
    related = [(group, source) for group, source in others if source and is_related(source, known)]
    sources, lending = [source for _, source in related], [study for group, _ in related for study in group]
    doubt = unit_doubt(stack[1:] or lending, own.statistics.n_variables)

    rates, common = None, own.solution
    if stacked:
        common = common_fit(searcher, stack, sources).solution
        solution, rates, *_ = departed([own.statistics, *stacked], common, own.solution, searcher, doubt)
        solution = solution._replace(finished=solution.finished and common.finished)
        same = np.array_equal(solution.selected(own.statistics.terms), common.selected(own.statistics.terms))
        if same and (stacked[0].present >= own.statistics.present).all():
            rates = None
    else:
        solution = common = fit_study(searcher, own.statistics, common, sources).solution if sources else common
    factors = {study.fit.statistics.members[0]: study.units.factors for study in (*stack, *lending)}
    lenders = [study.fit.statistics for study in lending]
    return Transfer(solution, common, rates, stacked, lenders, sources, doubt, factors)
