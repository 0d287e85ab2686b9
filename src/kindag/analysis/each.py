"""Every study's or subject's own fit, and the common one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.analysis.diagnostics import diagnose
from kindag.analysis.draws.average import DECIDED, Average, Vote, vote_of
from kindag.analysis.draws.consensus import SUSPECT, consensus_terms, with_probabilities
from kindag.analysis.draws.running import DrawPlan
from kindag.analysis.draws.summing import with_draws
from kindag.analysis.own_units import at_own_covariates, in_own_units, with_absent
from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order
from kindag.model.draws import Probabilities
from kindag.model.edge_lookup import find_edges
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Sizes, from_rows
from kindag.runtime.jobs import run_jobs
from kindag.scores.design import Designs
from kindag.search.outcome import Outcome
from kindag.transfer.each import OwnGraph, Stacks, Subjects, common_graph, typical_study
from kindag.transfer.method import Found, Search

SUBJECTS_PER_JOB = 8
PROCESS_CELLS = 1 << 19  # subjects x pairs of variables, from which processes are worth starting


class OwnFit(NamedTuple):
    fit: Fit
    measured: Bools  # per variable
    links: Floats  # variables x variables: the chance that the pair is joined
    shared: Floats  # per edge: the chance that it has the weight that the others have


@dataclass(frozen=True, eq=False)
class Each:
    common: Fit  # the links that most have
    members: dict[str, OwnFit]


def each_subject(search: Search, designs: Designs, constraints: Constraints, plan: DrawPlan) -> Each:
    """The draws are those of the ordinary fit to all subjects."""
    found = search.find(designs, constraints)
    outcome = found.outcome
    whole, designs = with_draws(outcome, constraints, plan, keep_best=plan.number == 0)
    study, reference = designs.target.study, replace(whole, draws=None, predictor=None)
    subjects, rows = Subjects.of(found, _selected(whole.graph, found), designs), study.subject_rows()
    parts = [rows[start : start + SUBJECTS_PER_JOB] for start in range(0, len(rows), SUBJECTS_PER_JOB)]
    prefer_processes = len(rows) * len(study.present) ** 2 > PROCESS_CELLS
    job = partial(_subject_fits, subjects, reference, constraints)
    results = run_jobs(job, parts, plan.n_jobs, "Fitting each subject", "processes" if prefer_processes else "threads")
    fits, votes = zip(*(pair for part in results for pair in part), strict=True)

    average = Average.of(designs.target.terms, votes)
    common, designs = outcome.refit(_of_most(average, outcome, constraints))
    common = _with_directions(replace(common, notes=whole.notes), average, whole.probabilities is not None)
    return Each(diagnose(common, designs), dict(zip(study.subject_ids, fits, strict=True)))


def each_study(search: Search, designs: Designs, constraints: Constraints, plan: DrawPlan) -> Each:
    """The draws are those of a study in the largest stack."""
    found = search.find(designs, constraints)
    if number := typical_study(found):
        every = list(designs.all)
        first = every.pop(number)
        found = search.find(replace(designs, target=first, auxiliary=tuple(every)), constraints)
    reference, designs = with_draws(found.outcome, constraints, plan, keep_best=plan.number == 0)[0], found.designs
    stacks = Stacks.of(found, plan.n_jobs)
    parts = run_jobs(stacks, range(len(stacks.stacks)), plan.n_jobs, "Fitting each study with the others")
    graphs = {number: graph for part in parts for number, graph in part.items()}

    numbers = study_order([design.study for design in designs.all])
    fits, votes = zip(*(_own_fit(graphs[number], reference, constraints) for number in numbers), strict=True)

    average = Average.of(designs.target.terms, votes)
    graph, shared = common_graph(found, _of_most(average, found.outcome, constraints))
    members = {}
    for number, own in zip(numbers, fits, strict=True):
        place = find_edges(graph, own.fit.graph.source, own.fit.graph.target)
        members[designs.all[number].study.name] = own._replace(shared=np.append(shared[number], 0.0)[place])
    common = replace(in_own_units(Fit(graph), designs.target), notes=reference.notes)
    return Each(_with_directions(common, average, reference.probabilities is not None), members)


def _of_most(average: Average, outcome: Outcome, constraints: Constraints) -> Bools:
    """The terms of the links that more than half have. Just half do not do."""
    return consensus_terms(average, average.edges * average.count / (average.count + 0.5), outcome, constraints)


def _selected(graph: Graph, found: Found) -> Bools:
    """Nodes x terms. A curve has the basis functions that the search chose for it, or else all."""
    terms, variables, best = found.designs.target.terms, found.variables, found.result.solution
    selected, searched = np.zeros((2, terms.n_variables, len(terms)), bool)
    selected[:, terms.basis == 0] = graph.selected
    searched[variables[best.node], terms.permuted(variables)[best.term]] = True
    for source, target in zip(graph.curves.source, graph.curves.target, strict=True):
        basis = terms.of_parent[source, terms.n_modifiers :]
        selected[target, basis] = searched[target, basis] | ~searched[target, basis].any()
    return selected


def _subject_fits(
    subjects: Subjects, reference: Fit, constraints: Constraints, rows: Sequence[Ints]
) -> list[tuple[OwnFit, Vote]]:
    return [_own_fit(subjects(own), reference, constraints) for own in rows]


def _own_fit(found: OwnGraph, reference: Fit, constraints: Constraints) -> tuple[OwnFit, Vote]:
    """An edge that the reference has too takes its probability and its direction's from the draws behind that. The
    others are judged on these rows alone, as in a fit without draws."""
    vote, graph, known = vote_of(found.draw, constraints), found.fit.graph, reference.graph
    edges, ends = vote.edges.astype(float), (graph.source, graph.target)
    link, place = np.maximum((edges + edges.T)[ends], 0.5 + 1e-4), find_edges(known, *ends)
    forward = np.where(vote.decided, np.maximum(edges[ends], DECIDED * link), np.minimum(edges[ends], SUSPECT))
    share, inherited = np.maximum(np.minimum(forward / link, 1.0), 0.5), place >= 0
    pairs = graph.source[inherited], graph.target[inherited]
    if reference.probabilities is None:
        share[inherited] = np.where(known.oriented[place[inherited]], 1.0, 0.5)
    else:
        theirs = reference.probabilities.links(*pairs)
        share[inherited] = reference.probabilities.edges[pairs] / theirs
        link[inherited] = np.minimum(link[inherited], theirs)
    share[~constraints.allowed.T[ends]] = 1.0
    edges[ends], edges.T[ends] = share * link, (1 - share) * link

    design, vote = found.draw.designs.target, vote._replace(edges=edges.astype(np.float32))
    fit = _with_directions(found.fit, Average.of(design.terms, [vote]), reference.probabilities is not None)
    fit, study = diagnose(with_absent(fit, design, known), found.draw.designs), design.study
    fit = replace(at_own_covariates(in_own_units(fit, design), study), sizes=from_rows(Sizes, [study.size]))
    return OwnFit(fit, study.present, np.minimum(edges + edges.T, 1).astype(np.float32), found.shared), vote


def _with_directions(fit: Fit, average: Average, probabilities: bool) -> Fit:
    graph, codes = fit.graph, Probabilities.encoded(average.edges)
    ends = graph.source, graph.target
    decided = (Probabilities.decoded(codes[ends]) >= DECIDED) | ((codes.T[ends] == 0) & (codes[ends] > 0))
    fit = replace(fit, graph=replace(graph, oriented=decided))
    return with_probabilities(fit, average, codes) if probabilities else fit
