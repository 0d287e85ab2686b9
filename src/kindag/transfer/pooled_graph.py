"""The target's Graph once its terms are chosen: pooled weights, noise, and who helped."""

from collections.abc import Sequence

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.model.borrowing import with_borrowing, with_helpers
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.similarity import similarities
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Designs
from kindag.scores.effective_rows import undeclared_share
from kindag.scores.slope_tests import supported_terms
from kindag.scores.standard_errors import needs_own_covariance
from kindag.scores.statistics import Statistics
from kindag.transfer.credit import Credit, credit_of
from kindag.transfer.equations import equations_of, noise_on_new_rows, own_noise
from kindag.transfer.heterogeneity import pooled_noise, weight_spread
from kindag.transfer.pooling import pool
from kindag.transfer.stacking import Transfer
from kindag.transfer.study_fit import StudyFit


def pooled_graph(
    target: Statistics, result: Transfer, designs: Designs, variables: Ints, rough: bool = False
) -> tuple[Graph, Credit]:
    """A `rough` graph's covariances count effective rows, and not each node's subjects and gaps."""
    solution, design = result.solution, designs.target
    spread = weight_spread([target, *result.members], solution) if result.stack else None
    pooled, weights = pool(target, result.donors, solution, spread)
    noise = own_noise(target, pooled)
    if result.stack:
        noise = pooled_noise(noise, target, result.members, result.stack, solution)
    factors = design.factors
    loadings = factors.acts[variables].sum(1) if factors and factors.shared is None else np.zeros(len(variables))
    noise = noise_on_new_rows(noise, target, pooled, undeclared_share(design.study), loadings)
    exact = design if needs_own_covariance(design) and not rough else None
    equations = equations_of(pooled, noise, design.terms.permuted(variables), exact)
    graph = assemble_graph(designs.encoding, design, equations)
    credit = credit_of(result, len(designs.auxiliary), weights)
    edges = variables[target.terms.parent[solution.term]], variables[solution.node]
    return with_helpers(graph, [other.study.name for other in designs.auxiliary], *edges, credit.helped), credit


def with_records(fit: Fit, credit: Credit, others: Sequence[StudyFit], designs: Designs, variables: Ints) -> Fit:
    separate, back = sorted(others, key=lambda other: other.statistics.members), np.argsort(variables)
    graphs = []
    for (statistics, solution, _), design in zip(separate, designs.auxiliary, strict=True):
        alone = pool(statistics, (), solution)[0]
        equations = equations_of(alone, own_noise(statistics, alone), design.terms.permuted(variables))
        graphs.append(assemble_graph(designs.encoding, design, equations))
    alike = similarities(fit.graph, graphs, [design.study.present for design in designs.auxiliary])
    sizes = [other.statistics.effective_rows for other in separate]
    return with_borrowing(fit, credit.structure[:, back], credit.weights[:, back], sizes, alike, credit.stacked)


def without_unsupported_slopes(result: Transfer, designs: Designs, variables: Ints) -> Bools | None:
    """The terms that remain candidates once slopes have been judged by subjects, or None if all slopes pass."""
    graph, is_slope = result.solution, designs.target.terms.modifier > 0
    if not is_slope[graph.term].any():
        return None
    terms = designs.target.terms.permuted(variables)
    candidates, helped = np.tile(~is_slope, (len(variables), 1)), credit_of(result, len(designs.auxiliary)).helped
    for node in np.unique(graph.node[is_slope[graph.term]]):
        chosen = graph.term[graph.node == node]
        helpers = [designs.auxiliary[k] for k in np.flatnonzero(helped[graph.node == node].any(0))]
        supported = supported_terms([designs.target, *helpers], int(terms[node]), terms[chosen])
        candidates[node, chosen] |= np.isin(terms[chosen], supported)
    return None if candidates[graph.node, graph.term].all() else candidates
