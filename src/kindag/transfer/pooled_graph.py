"""The target's Graph once its terms are chosen: pooled weights, noise, and who helped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.model.borrowing import with_borrowing
from kindag.model.edge_lookup import find_edges
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import OwnEvidence
from kindag.model.similarity import similarities
from kindag.regression.cholesky import TINY
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.effective_rows import undeclared_share
from kindag.scores.slope_tests import supported_terms
from kindag.scores.standard_errors import needs_own_covariance
from kindag.scores.statistics import Statistics
from kindag.search.solution import Solution
from kindag.transfer.credit import Credit, credit_of, named
from kindag.transfer.equations import equations_of, noise_on_new_rows, own_noise
from kindag.transfer.hierarchy import fit_hierarchy
from kindag.transfer.noise import pooled_noise
from kindag.transfer.pooling import pool
from kindag.transfer.study_fit import StudyFit
from kindag.transfer.transfer import Transfer
from kindag.transfer.weights import StudyWeights


class PooledGraph(NamedTuple):
    graph: Graph  # `borrowed` marks every study that has the edge
    credit: Credit
    edge: Ints  # per term

    def by_edge(self, per_term: Floats | Bools) -> Floats:
        sums = np.zeros((len(self.graph.source), *per_term.shape[:-1]))
        np.add.at(sums, self.edge, per_term.T)
        return sums.T


def pooled_graph(
    target: Statistics, result: Transfer, designs: Designs, variables: Ints, rough: bool = False
) -> PooledGraph:
    names, studies = [other.study.name for other in designs.auxiliary], [target, *result.donors]
    parts = result.solution, designs.target, designs.encoding, variables, names
    return equation_graph(studies, *parts, result.common, result.stacked, result.unit_doubt, rough)


def equation_graph(
    studies: Sequence[Statistics],
    solution: Solution,
    design: Design,
    encoding: Encoding,
    variables: Ints,
    names: Sequence[str],
    common: Solution,
    stacked: Sequence[Statistics] = (),
    unit_doubt: Floats | None = None,
    rough: bool = False,
) -> PooledGraph:
    """The graph of the first study, whose design is given. Its noise is pooled with that of the `stacked` ones.

    A `rough` graph's hierarchy has one sweep, and its covariances count effective rows and not subjects and gaps.
    """
    target, weights = studies[0], StudyWeights.of(studies, solution)
    hierarchy = fit_hierarchy(weights, unit_doubt, rough) if len(studies) > 1 else None
    pooled = pool(weights, hierarchy)
    noise = own_noise(target, pooled)
    if stacked and all((study.present == target.present).all() for study in stacked):
        noise = pooled_noise(noise, target, stacked, solution)
    factors = design.factors
    loadings = factors.acts[variables].sum(1) if factors and factors.shared is None else np.zeros(len(variables))
    noise = noise_on_new_rows(noise, target, pooled, undeclared_share(design.study), loadings)
    exact = design if needs_own_covariance(design) and not rough else None
    graph = assemble_graph(encoding, design, equations_of(pooled, noise, design.terms.permuted(variables), exact))
    edge = find_edges(graph, variables[weights.parent], variables[solution.node])
    turned = target.terms.joined(common.selected(target.terms))[weights.parent, solution.node]
    found = PooledGraph(graph, credit_of(weights, hierarchy, len(names), turned), edge)
    borrowed = found.by_edge(found.credit.has).T > 0
    return found._replace(graph=replace(graph, borrowed=borrowed, study_names=tuple(names)))


def credited(found: PooledGraph) -> Fit:
    """With only those studies in `borrowed` that mattered."""
    own, evidence = found.by_edge(found.credit.own) + TINY, found.by_edge(found.credit.evidence)
    graph = replace(found.graph, borrowed=named(own, evidence).T)
    return Fit(graph, own_evidence=OwnEvidence(own / (own + evidence.sum(0))))


def with_records(
    found: PooledGraph, result: Transfer, others: Sequence[StudyFit], designs: Designs, variables: Ints
) -> Fit:
    separate, credit, p = sorted(others, key=lambda other: other.statistics.members), found.credit, len(variables)
    graphs = []
    for (statistics, solution, _), design in zip(separate, designs.auxiliary, strict=True):
        alone = pool(StudyWeights.of([statistics], solution), None)
        equations = equations_of(alone, own_noise(statistics, alone), design.terms.permuted(variables))
        graphs.append(assemble_graph(designs.encoding, design, equations))
    node = variables[result.solution.node]
    structure, weights = (
        np.array([np.bincount(node, row, p) for row in part]) / np.maximum(np.bincount(node, minlength=p), 1)
        for part in (credit.has, credit.weights)
    )
    alike = similarities(found.graph, graphs, [design.study.present for design in designs.auxiliary])
    sizes = [other.statistics.effective_rows for other in separate]
    stacked = np.isin(1 + np.arange(len(separate)), [k for study in result.stacked for k in study.members])
    return with_borrowing(credited(found), structure, weights, sizes, alike, stacked)


def without_unsupported_slopes(
    graph: Solution, helpers: Sequence[Statistics], designs: Designs, variables: Ints
) -> Bools | None:
    """The terms that remain candidates once slopes have been judged by subjects, or None if all slopes pass."""
    is_slope = designs.target.terms.modifier > 0
    if not is_slope[graph.term].any():
        return None
    terms, candidates = designs.target.terms.permuted(variables), np.tile(~is_slope, (len(variables), 1))
    studies = [designs.all[k] for k in (0, *(k for helper in helpers for k in helper.members))]
    for node in np.unique(graph.node[is_slope[graph.term]]):
        chosen = graph.term[graph.node == node]
        supported = supported_terms(studies, int(terms[node]), terms[chosen])
        candidates[node, chosen] |= np.isin(terms[chosen], supported)
    return None if candidates[graph.node, graph.term].all() else candidates
