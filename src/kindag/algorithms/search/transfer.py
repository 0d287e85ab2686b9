"""The target's graph from the separate fits of all studies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.kinship import MAX_DISTANCE, Contrast, comparable, contrast, estimates, firm_estimates
from kindag.algorithms.search.lending import Source
from kindag.algorithms.search.sample import Sample, stacked
from kindag.algorithms.search.searcher import Fit, Searcher
from kindag.core.arrays import Bools
from kindag.core.constraints import Constraints
from kindag.core.jobs import run_jobs

MIN_OVERLAP = 0.25  # of two skeletons, below which their studies are not worth comparing
FAINT = 0.08  # of the median squared z-score
MIN_SUPPORT = 1.0  # log Bayes factor of the kin's weight against zero, on the target's rows


class Transfer(NamedTuple):
    solution: Solution
    kin: Sample | None  # the auxiliary studies that were stacked with the target
    members: list[Sample]  # the same, one by one
    stacked_at: Bools  # the nodes whose parents come from that stack
    sources: list[Source]


def transfer(
    own: Fit, others: Sequence[Fit], close: Sequence[bool], searcher: Searcher, free: Searcher, n_jobs: int
) -> Transfer:
    """`others` are in the target's units, and `close` marks those like it. `free` searches without constraints."""
    p = own.sample.n_variables
    kin = [fit for fit, alike in zip(others, close, strict=True) if alike and _same_variables(fit, own)]
    groups = _groups([fit for fit in others if not any(fit is member for member in kin)])
    sources = _sources(run_jobs(_GroupFit(free), groups, n_jobs, "Fitting groups of studies"))
    if kin:
        rest = stacked([fit.sample for fit in kin])
        largest = max([own, *kin], key=lambda fit: fit.sample.worth)
        together = searcher.fit(stacked([own.sample, rest]), largest.solution, sources, as_source=True)
        differences, departing = _departures(own, rest, together.solution)
        if differences.distance < 2 * MAX_DISTANCE:
            solution = _without_faint_terms(own.sample, rest, together, searcher.constraints.required)
            if departing.any():
                solution = _search_again(own, solution, departing, searcher, _sources([together]))
            return Transfer(solution, rest, [fit.sample for fit in kin], ~departing, sources)
        sources += _sources([_GroupFit(free)(kin)])
    return Transfer(searcher.fit(own.sample, own.solution, sources).solution, None, [], np.zeros(p, bool), sources)


class _GroupFit(NamedTuple):
    searcher: Searcher

    def __call__(self, group: Sequence[Fit]) -> Fit:
        if len(group) == 1:
            return group[0]
        return self.searcher.fit(stacked([fit.sample for fit in group]), group[0].solution, as_source=True)


def _sources(fits: Sequence[Fit]) -> list[Source]:
    return [replace(fit.source, sample=fit.sample) for fit in fits if fit.source is not None]


def _same_variables(a: Fit, b: Fit) -> bool:
    return np.array_equal(a.sample.present, b.sample.present)


def _groups(fits: Sequence[Fit]) -> list[list[Fit]]:
    """Each study joins the first earlier study that it is close to, so that near-copies lend once, and together."""
    groups: list[tuple[set[frozenset[int]], list[Fit]]] = []
    for fit in fits:
        ends = zip(fit.solution.node.tolist(), (fit.solution.term % fit.sample.n_variables).tolist(), strict=True)
        skeleton = set(map(frozenset, ends))
        for theirs, group in groups:
            leader = group[0]
            if (
                len(skeleton & theirs) >= MIN_OVERLAP * min(len(skeleton), len(theirs))
                and _same_variables(fit, leader)
                and contrast(
                    *firm_estimates(leader.sample, leader.solution, fit.sample, fit.solution), fit.sample.tolerance
                ).close
            ):
                group.append(fit)
                break
        else:
            groups.append((skeleton, [fit]))
    return [group for _, group in groups]


def _departures(own: Fit, rest: Sample, together: Solution) -> tuple[Contrast, Bools]:
    """How the target differs from all its kin at once, on their joint graph, and the nodes where it stands out."""
    p = own.sample.n_variables
    place = np.argsort(together.order)
    departing = np.zeros(p, bool)
    # An edge that only the target has is tested beside the joint parents, in the direction that the joint order allows.
    node, term = own.solution.node, own.solution.term
    backward = place[term % p] > place[node]
    node, term = np.where(backward, term % p, node), np.where(backward, term - term % p + node, term)
    n_terms = len(rest.gram)
    union = np.divmod(np.union1d(node * n_terms + term, together.node * n_terms + together.term), n_terms)
    found = []
    for graph in (together, Solution(together.order, *union)):
        ours, theirs = estimates(own.sample, graph), estimates(rest, graph)
        testable = comparable(own.sample, rest, graph, ours)
        testable &= np.bincount(graph.node, minlength=p)[ours.node] < own.sample.free_rows / 2
        ours, theirs = (side._make(column[testable] for column in side) for side in (ours, theirs))
        found.append(contrast(ours, theirs, own.sample.tolerance))
        departing[ours.node[found[-1].departs]] = departing[ours.term[found[-1].departs] % p] = True
    return found[0], departing


def _without_faint_terms(target: Sample, rest: Sample, together: Fit, required: Bools) -> Solution:
    """Drop terms that are far weaker than the graph's usual ones, unless the target's own rows speak for them.

    A stack is large enough to detect traces of measurement noise and of small differences between its studies.
    """
    graph, p, n_terms = together.solution, target.n_variables, len(target.gram)
    while len(graph.term):
        ours, theirs, joint = (estimates(sample, graph) for sample in (target, rest, together.sample))
        strength = joint.weight**2 / joint.variance
        spread = ours.variance + theirs.variance
        support = ours.weight**2 / ours.variance - (ours.weight - theirs.weight) ** 2 / spread
        support = 0.5 * (support - np.log(spread / ours.variance))
        faint = (strength < FAINT * np.median(strength)) & (support < MIN_SUPPORT)
        faint &= ~((joint.term < p) & required[joint.term % p, joint.node])
        if not faint.any():
            break
        # One per node at a time: of two collinear terms each looks faint, but one is needed.
        weakest = np.flatnonzero(faint)[np.argsort(strength[faint])]
        weakest = weakest[np.unique(joint.node[weakest], return_index=True)[1]]
        keep = ~np.isin(graph.node * n_terms + graph.term, joint.node[weakest] * n_terms + joint.term[weakest])
        graph = graph._replace(node=graph.node[keep], term=graph.term[keep])
    return graph


def _search_again(
    own: Fit, together: Solution, departing: Bools, searcher: Searcher, sources: Sequence[Source]
) -> Solution:
    """Let the target's own rows choose the parents of the departing nodes."""
    p, given = len(departing), searcher.constraints
    kept = ~departing[together.node]
    precedes = given.precedes.copy()
    precedes[together.term[kept] % p, together.node[kept]] = True
    pinned = Constraints(given.required & departing, given.allowed & departing, precedes, given.order)
    new = replace(searcher, constraints=pinned).fit(own.sample, together, sources, prior_graph=together).solution
    node, term = np.append(together.node[kept], new.node), np.append(together.term[kept], new.term)
    by_node = np.lexsort((term, node))
    return new._replace(node=node[by_node], term=term[by_node])
