"""The target's graph from the fits of all studies: like studies are stacked, and the others inform the prior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.runtime.jobs import run_jobs
from kindag.scores.statistics import Statistics, combined
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.agreement import MAX_DISTANCE, accepts, align, contrast, firm_estimates, paired_estimates
from kindag.transfer.departures import target_graph
from kindag.transfer.edge_priors import Source
from kindag.transfer.study_fit import StudyFit, fit_study

MIN_OVERLAP = 0.25  # of two skeletons, below which their studies are not worth comparing
MAX_CONFOUNDED = 0.1  # share of the nodes, in a study that is stacked with the target
STACK_ATTEMPTS = 3


class Transfer(NamedTuple):
    solution: Solution
    stack: Statistics | None  # the auxiliary studies that were stacked with the target
    members: list[Statistics]  # the same, one by one
    stacked_at: Bools  # the nodes whose parents come from that stack
    sources: list[Source]
    aligned: dict[int, tuple[Floats, Bools]]  # per auxiliary study: the factors to the target's units, and `confounded`

    @property
    def donors(self) -> list[Statistics]:
        """What the weights may be pooled with, the stack first."""
        return [*filter(None, [self.stack]), *(source.statistics for source in self.sources)]


def transfer(own: StudyFit, separate: Sequence[StudyFit], searcher: Searcher, free: Searcher, n_jobs: int) -> Transfer:
    """`free` searches without the target's constraints."""
    members: list[StudyFit] = []
    others: list[StudyFit] = []
    aligned = {}
    for fit in separate:
        factors, difference = align(own, fit)
        aligned[fit.statistics.members[0]] = factors, fit.statistics.confounded
        alike = difference.close and _same_variables(fit, own) and fit.statistics.confounded.mean() <= MAX_CONFOUNDED
        (members if alike else others).append(fit._replace(statistics=fit.statistics.rescaled(factors)))
    sources = _sources(others, free, n_jobs)

    for attempts_left in reversed(range(STACK_ATTEMPTS)):
        if not members:
            break
        rest = combined([fit.statistics for fit in members])
        largest = max([own, *members], key=lambda fit: fit.statistics.effective_rows)
        together = fit_study(searcher, combined([own.statistics, rest]), largest.solution, sources, as_source=True)
        graph = together.solution
        target_accepts = accepts(own, graph, searcher.shaped) and (
            contrast(*paired_estimates(own.statistics, rest, graph), 1.0).distance < 2 * MAX_DISTANCE
        )
        # If the target rejects the stack's graph, the studies like it are among the studies that reject it too.
        stays = np.array([accepts(fit, graph, searcher.shaped) == target_accepts for fit in members])
        if target_accepts and (stays.all() or not attempts_left):
            solution, departing = target_graph(own, rest, together, searcher)
            return Transfer(solution, rest, [fit.statistics for fit in members], ~departing, sources, aligned)
        stays &= attempts_left > 0 and not stays.all()
        sources += _sources([fit for fit, stay in zip(members, stays, strict=True) if not stay], free, n_jobs)
        members = [fit for fit, stay in zip(members, stays, strict=True) if stay]
    solution = fit_study(searcher, own.statistics, own.solution, sources).solution if sources else own.solution
    return Transfer(solution, None, [], np.zeros(own.statistics.n_variables, bool), sources, aligned)


def _sources(fits: Sequence[StudyFit], searcher: Searcher, n_jobs: int) -> list[Source]:
    groups = _groups(fits)
    joint = [group for group in groups if len(group) > 1]
    results = [group for group in groups if len(group) == 1]
    if joint:
        results += run_jobs(partial(_fit_group, searcher), joint, n_jobs, "Fitting groups of studies")
    return [
        replace(fit.source, statistics=fit.statistics) for group in results for fit in group if fit.source is not None
    ]


def _fit_group(searcher: Searcher, group: Sequence[StudyFit]) -> list[StudyFit]:
    """One fit for the group, or the separate ones if a study rejects the joint graph."""
    together = fit_study(searcher, combined([fit.statistics for fit in group]), group[0].solution, as_source=True)
    return [together] if all(accepts(fit, together.solution, searcher.shaped) for fit in group) else list(group)


def _same_variables(a: StudyFit, b: StudyFit) -> bool:
    return np.array_equal(a.statistics.present, b.statistics.present)


def _groups(fits: Sequence[StudyFit]) -> list[list[StudyFit]]:
    """Each study joins the first earlier study that it is close to, so that near-copies count once, and together."""
    groups: list[tuple[set[frozenset[int]], list[StudyFit]]] = []
    for fit in fits:
        ends = zip(fit.solution.node.tolist(), fit.statistics.terms.parent[fit.solution.term].tolist(), strict=True)
        skeleton = set(map(frozenset, ends))
        for theirs, group in groups:
            if (
                len(skeleton & theirs) >= MIN_OVERLAP * min(len(skeleton), len(theirs))
                and _same_variables(fit, group[0])
                and contrast(*firm_estimates(group[0], fit), fit.statistics.tolerance).close
            ):
                group.append(fit)
                break
        else:
            groups.append((skeleton, [fit]))
    return [group for _, group in groups]
