"""The target's graph from the separate fits of all studies: like studies are stacked, the others lend edges."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.departures import target_graph
from kindag.algorithms.search.kinship import MAX_DISTANCE, accepts, align, contrast, firm_estimates, paired_estimates
from kindag.algorithms.search.lending import Source
from kindag.algorithms.search.sample import Sample, stacked
from kindag.algorithms.search.searcher import Fit, Searcher
from kindag.core.arrays import Bools
from kindag.core.jobs import run_jobs

MIN_OVERLAP = 0.25  # of two skeletons, below which their studies are not worth comparing
MAX_CONFOUNDED = 0.1  # share of the nodes, in a study that is stacked with the target
STACK_ATTEMPTS = 3


class Transfer(NamedTuple):
    solution: Solution
    kin: Sample | None  # the auxiliary studies that were stacked with the target
    members: list[Sample]  # the same, one by one
    stacked_at: Bools  # the nodes whose parents come from that stack
    sources: list[Source]


def transfer(own: Fit, separate: Sequence[Fit], searcher: Searcher, free: Searcher, n_jobs: int) -> Transfer:
    """`free` searches without the target's constraints."""
    kin: list[Fit] = []
    others: list[Fit] = []
    for fit in separate:
        factors, difference = align(own, fit)
        alike = difference.close and _same_variables(fit, own) and fit.sample.confounded.mean() <= MAX_CONFOUNDED
        (kin if alike else others).append(fit._replace(sample=fit.sample.rescaled(factors)))
    sources = _sources(others, free, n_jobs)

    for attempts_left in reversed(range(STACK_ATTEMPTS)):
        if not kin:
            break
        rest = stacked([fit.sample for fit in kin])
        largest = max([own, *kin], key=lambda fit: fit.sample.worth)
        together = searcher.fit(stacked([own.sample, rest]), largest.solution, sources, as_source=True)
        graph = together.solution
        at_home = accepts(own, graph, searcher.shaped) and (
            contrast(*paired_estimates(own.sample, rest, graph), 1.0).distance < 2 * MAX_DISTANCE
        )
        # If the target rejects the stack's graph, its kin are among the studies that reject it too.
        stays = np.array([accepts(fit, graph, searcher.shaped) == at_home for fit in kin])
        if at_home and (stays.all() or not attempts_left):
            solution, departing = target_graph(own, rest, together, searcher)
            return Transfer(solution, rest, [fit.sample for fit in kin], ~departing, sources)
        stays &= attempts_left > 0 and not stays.all()
        sources += _sources([fit for fit, stay in zip(kin, stays, strict=True) if not stay], free, n_jobs)
        kin = [fit for fit, stay in zip(kin, stays, strict=True) if stay]
    solution = searcher.fit(own.sample, own.solution, sources).solution if sources else own.solution
    return Transfer(solution, None, [], np.zeros(own.sample.n_variables, bool), sources)


def _sources(fits: Sequence[Fit], searcher: Searcher, n_jobs: int) -> list[Source]:
    groups = _groups(fits)
    joint = [group for group in groups if len(group) > 1]
    results = [group for group in groups if len(group) == 1]
    if joint:
        results += run_jobs(partial(_fit_group, searcher), joint, n_jobs, "Fitting groups of studies")
    return [replace(fit.source, sample=fit.sample) for group in results for fit in group if fit.source is not None]


def _fit_group(searcher: Searcher, group: Sequence[Fit]) -> list[Fit]:
    """One fit for the group, or the separate ones if a study rejects the joint graph."""
    together = searcher.fit(stacked([fit.sample for fit in group]), group[0].solution, as_source=True)
    return [together] if all(accepts(fit, together.solution, searcher.shaped) for fit in group) else list(group)


def _same_variables(a: Fit, b: Fit) -> bool:
    return np.array_equal(a.sample.present, b.sample.present)


def _groups(fits: Sequence[Fit]) -> list[list[Fit]]:
    """Each study joins the first earlier study that it is close to, so that near-copies lend once, and together."""
    groups: list[tuple[set[frozenset[int]], list[Fit]]] = []
    for fit in fits:
        ends = zip(fit.solution.node.tolist(), (fit.solution.term % fit.sample.n_variables).tolist(), strict=True)
        skeleton = set(map(frozenset, ends))
        for theirs, group in groups:
            if (
                len(skeleton & theirs) >= MIN_OVERLAP * min(len(skeleton), len(theirs))
                and _same_variables(fit, group[0])
                and contrast(*firm_estimates(group[0], fit), fit.sample.tolerance).close
            ):
                group.append(fit)
                break
        else:
            groups.append((skeleton, [fit]))
    return [group for _, group in groups]
