"""Studies that have one graph are searched together, which finds edges and directions that none shows alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.runtime.jobs import run_jobs
from kindag.scores.statistics import Statistics, combined
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.edge_priors import Source
from kindag.transfer.hierarchy import against_first, fit_hierarchy
from kindag.transfer.study_fit import StudyFit, fit_study, largest
from kindag.transfer.units import Units, units_of
from kindag.transfer.weights import StudyWeights

MAX_UNSHARED = 0.2  # of the nodes
SURELY = 0.99


class Aligned(NamedTuple):
    fit: StudyFit  # in the first study's units
    units: Units


Stack = list[Aligned]  # the others have been found to be like its first study


def stacks_of(first: StudyFit, others: Sequence[StudyFit]) -> list[Stack]:
    """Each study joins the first one if it is like it, and otherwise perhaps the earlier one that has most of its
    links. So near-copies count once, and together."""
    p = first.statistics.n_variables
    stacks, links = [[Aligned(first, Units(np.ones(p), np.zeros(p)))]], [links_of(*first[:2])]
    for fit in sorted(others, key=lambda fit: -fit.statistics.present.sum()):
        units, own = units_of(first, fit), links_of(*fit[:2])
        study = Aligned(fit._replace(statistics=fit.statistics.rescaled(units.factors)), units)
        nearest = max(range(1, len(stacks)), key=lambda k: overlap(own, links[k]), default=0)
        for k in sorted({0, nearest}):
            # Only the first study may have other variables than the rest of its stack.
            last = stacks[k][-1].fit
            fits = last is first or (last.statistics.present == fit.statistics.present).all()
            if fits and are_alike(stacks[k][0].fit, study.fit, units.doubt + stacks[k][0].units.doubt):
                stacks[k].append(study)
                break
        else:
            stacks.append([study])
            links.append(own)
    return [part for stack in stacks for part in _confirmed(stack)]


def _confirmed(stack: Stack) -> list[Stack]:
    """Studies that are each like a small first one may still differ from each other. Those then stand alone."""
    if len(stack) < 3:
        return [stack]
    weights = StudyWeights.of([study.fit.statistics for study in stack], largest(study.fit for study in stack).solution)
    others = fit_hierarchy(weights, unit_doubt(stack[1:], len(weights.noise[0]))).others
    # One node that differs can bend the graph around it, so such a study stays only if the rest are too small.
    alike, rows = others.alike >= 0, np.array([study.effective_rows for study in weights.studies[1:]])
    same = alike & (others.differs < SURELY)
    stays = np.append(True, same if 2 * rows @ same >= rows @ alike else alike)
    return [[stack[k] for k in np.flatnonzero(stays)], *([stack[k]] for k in np.flatnonzero(~stays))]


def unit_doubt(studies: Stack, p: int) -> Floats:
    """As in Units. Most of it comes from the first study's few rows, so more studies do not lessen it."""
    sizes = [study.fit.statistics.effective_rows for study in studies]
    return np.average([study.units.doubt for study in studies], 0, sizes) if studies else np.zeros(p)


def are_alike(a: StudyFit, b: StudyFit, doubt: Floats) -> bool:
    """Whether each has the other's equations. A study that lacks a covariate or many variables has other ones."""
    ours, theirs = a.statistics, b.statistics
    if np.mean((ours.present != theirs.present) | (ours.confounded != theirs.confounded)) > MAX_UNSHARED:
        return False
    pairs = StudyWeights.of([ours, theirs], a.solution), StudyWeights.of([theirs, ours], b.solution)
    return all(against_first(pair, doubt).alike[0] >= 0 for pair in pairs)


def links_of(statistics: Statistics, graph: Solution) -> Ints:
    """A number for each pair that is joined."""
    ends = graph.node, statistics.terms.parent[graph.term]
    return np.unique(np.minimum(*ends) * statistics.n_variables + np.maximum(*ends))


def overlap(a: Ints, b: Ints) -> float:
    return len(np.intersect1d(a, b, assume_unique=True)) / (len(a) + len(b) + 1)


def together(studies: Sequence[Statistics]) -> Statistics:
    """As one study of the variables that they all have."""
    shared = np.all([study.present for study in studies], 0)
    return combined([study.only(shared) for study in studies])


def common_fit(searcher: Searcher, stack: Stack, sources: Sequence[Source] = (), as_source: bool = False) -> StudyFit:
    start = largest(study.fit for study in stack).solution
    return fit_study(searcher, together([study.fit.statistics for study in stack]), start, sources, as_source)


def sources_of(stacks: Sequence[Stack], searcher: Searcher, n_jobs: int) -> list[Source | None]:
    """Each stack as a source of edges for others. None where the time has run out."""
    fits = [stack[0].fit for stack in stacks]
    if unfitted := [k for k, stack in enumerate(stacks) if len(stack) > 1 or not fits[k].source]:
        job = partial(common_fit, searcher, as_source=True)
        found = run_jobs(job, [stacks[k] for k in unfitted], n_jobs, "Fitting groups of studies")
        for k, fit in zip(unfitted, found, strict=True):
            fits[k] = fit
    return [fit.source and replace(fit.source, statistics=fit.statistics) for fit in fits]
