"""Choose, without looking at the labels, the edges on which two groups are compared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import lil_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.special import chdtri

from kindag.analysis.diagnostics import diagnose
from kindag.analysis.directions.evidence import DECISIVE
from kindag.analysis.directions.rules import judge
from kindag.analysis.fitting import Algorithm, fit_graph
from kindag.analysis.groups.labels import Grouped
from kindag.arrays import Bools, Floats
from kindag.data.constraints import Constraints
from kindag.data.studies import Studies, Study
from kindag.model.edge_lookup import find_links
from kindag.model.graph import Graph
from kindag.scores.design import Designs
from kindag.scores.residuals import noise_estimates

MOST_VARYING = 3  # edges that are added to one node


class Selection(NamedTuple):
    skeleton: Graph  # the edges to test, without weights or slopes
    pooled: Bools  # per edge: the graph of both groups together has it
    reversible: Bools  # per edge: if it exists, it may point the other way
    notes: tuple[str, ...]
    scores: list[Floats]  # of each study's hidden factors


def without_group_means(grouped: Grouped) -> Studies:
    """A shift of two variables in one group is no difference between graphs, and would join them by an edge."""
    studies = list(grouped.studies.all)
    for k, in_b in grouped.in_b.items():
        if not studies[k].series:
            values, nuisance = studies[k].values.copy(), studies[k].nuisance.copy()
            for rows in filter(np.any, (in_b, ~in_b)):
                values[rows] -= studies[k].means(rows)
                nuisance[rows] -= nuisance[rows].mean(0)
            studies[k] = replace(studies[k], values=values, nuisance=nuisance)
    return replace(grouped.studies, target=studies[0], auxiliary=tuple(studies[1:]))


def select_edges(algorithm: Algorithm, designs: Designs, constraints: Constraints) -> Selection:
    outcome = fit_graph(algorithm, designs, constraints)
    designs = outcome.designs
    verdict = judge(outcome.fit.graph, designs, constraints)
    pooled = replace(outcome.fit.graph, oriented=verdict.decided)
    fit = diagnose(replace(outcome.fit, graph=pooled), designs)
    fitted, encoding = pooled.matrix(np.ones(len(pooled.source), bool)), pooled.encoding
    encoding = replace(encoding, covariates=(), nuisance=encoding.features)
    skeleton = Graph.from_weights(encoding, fitted | _varying_edges(pooled, designs.target.study, constraints))
    pairs = skeleton.source, skeleton.target
    return Selection(
        replace(skeleton, oriented=pooled.matrix(pooled.oriented)[pairs]),
        fitted[pairs],
        ~pooled.matrix(verdict.strengths >= DECISIVE)[pairs],
        fit.notes,
        [design.scores for design in designs.all],
    )


def _varying_edges(pooled: Graph, study: Study, constraints: Constraints) -> Bools:
    """Pairs outside the pooled graph whose weight differs between subjects far more than most pairs' does.

    An edge that is positive in one group and negative in the other cancels when they are pooled, and only shows
    here. A node gains one at a time, as the relatives of its cause vary too. The graph stays acyclic.
    """
    p, subjects = len(pooled.variables), study.subject_rows()
    fitted = pooled.matrix(np.ones(len(pooled.source), bool))
    added, open_pairs = np.zeros((p, p), bool), constraints.allowed & ~fitted & ~fitted.T
    if not study.series or not open_pairs.any():
        return added
    noise, links, freedom = noise_estimates(pooled, study), lil_array(fitted | constraints.precedes), len(subjects) - 1
    for _ in range(MOST_VARYING):
        sums, squares = np.zeros((2, p, p))
        for rows in subjects:
            values, left = _unit_length(study.values[rows]), _unit_length(noise[rows])
            for node in np.flatnonzero(added.any(0)):
                causes = values[:, added[:, node]]
                left[:, node] -= causes @ np.linalg.lstsq(causes, left[:, node], rcond=None)[0]
            correlations = values.T @ _unit_length(left)
            sums += correlations
            squares += correlations**2
        variation = (squares - sums**2 / len(subjects)) * open_pairs
        cut = np.median(variation[open_pairs]) / chdtri(freedom, 0.5) * chdtri(freedom, 0.5 / open_pairs.sum())

        new = np.zeros_like(added)
        for source, target in np.argwhere(variation > cut)[np.argsort(-variation[variation > cut], kind="stable")]:
            if not new[:, target].any() and source not in breadth_first_order(links, target, return_predecessors=False):
                new[source, target] = links[source, target] = True
        if not new.any():
            break
        added |= new
    return added


def with_edges_turned(selection: Selection, significant: Bools, p_values: Floats) -> Iterator[tuple[int, Graph, int]]:
    """Where an edge points the wrong way, a difference shows in its neighbours too. So these must confirm each one:

    the graph in which the more significant edges at its target are turned and, if its own direction is open, the graph
    in which it is. Yields the edge, that graph as far as the equations of its two ends go, and its place there.
    """
    skeleton, numbers = selection.skeleton, np.arange(len(significant))
    for edge in np.flatnonzero(significant).tolist():
        source, target = skeleton.source[edge], skeleton.target[edge]
        rivals = (
            significant & (p_values <= p_values[edge]) & ((skeleton.source == target) | (skeleton.target == target))
        )
        for turned in filter(np.any, (rivals & (numbers != edge), selection.reversible & (numbers == edge))):
            edges = skeleton.matrix(~turned) | skeleton.matrix(turned).T
            other = Graph.from_weights(skeleton.encoding, edges & np.isin(np.arange(len(edges)), [source, target]))
            yield edge, other, int(find_links(other, np.array([source]), np.array([target]))[0])


def without_slopes(study: Study, *more: Floats) -> Study:
    """The study with its covariates, and any more columns, as nuisance features."""
    features = np.hstack([study.covariates, study.nuisance, *more])
    return replace(study, covariates=features[:, :0], nuisance=features)


def _unit_length(columns: Floats) -> Floats:
    centred = columns - columns.mean(0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
