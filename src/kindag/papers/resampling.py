"""The papers' methods on subsamples, and with other terms than they chose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.data.resampling import subsample
from kindag.data.studies import Studies
from kindag.model.edge_lookup import find_edges
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.regression.cholesky import TINY
from kindag.regression.least_squares import regress
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.residuals import residuals
from kindag.scores.standard_errors import equation_of, with_own_covariance
from kindag.search.outcome import Draw, Outcome, with_own_centre
from kindag.search.structural_em import designs_of

MOST_DRAWS = 18  # as each is a whole fit
OWN_VOTE = 1 / 3  # of the fit to all rows, since a subsample misses edges that those show
UNSELECTED = 0.02  # the most for a term that was not selected

Method = Callable[[Designs, Constraints], Fit]


def outcome_of(fit: Fit, designs: Designs, constraints: Constraints, method: Method) -> Outcome:
    """`method` is what a subsample gets."""
    drawer = partial(_Drawer, method, designs.studies, constraints, fit.graph)
    return Outcome(fit, designs, drawer, partial(_refit, fit, designs), MOST_DRAWS)


@dataclass(frozen=True, eq=False)
class _Drawer:
    method: Method
    studies: Studies
    constraints: Constraints
    whole: Graph

    def __call__(self, rows: Sequence[Ints], seed: int) -> Draw:
        target, *auxiliary = map(subsample, self.studies.all, rows)
        designs = designs_of(replace(self.studies, target=target, auxiliary=tuple(auxiliary)))
        graph = self.method(designs, self.constraints).graph
        votes = OWN_VOTE * self.whole.selected + (1 - OWN_VOTE) * graph.selected
        chances = np.maximum(votes, _near_misses(graph, designs.target), dtype=np.float32)
        return Draw(with_own_centre(graph, self.studies.target, rows[0]), graph, designs, chances)


def _near_misses(graph: Graph, design: Design) -> Floats:
    """Ranks the pairs that no draw joins, by what each residual still has in common with the other."""
    left = residuals(graph, design.study)
    left /= np.linalg.norm(left, axis=0) + TINY
    gains = design.effective_rows / 2 * (left.T @ left) ** 2
    chances = np.zeros((design.n_variables, len(design.terms)), np.float32)
    chances[:, : design.n_variables] = UNSELECTED / 2 * expit(gains - np.log(design.n_variables))
    return chances


def _refit(fit: Fit, designs: Designs, selected: Bools) -> tuple[Fit, Designs]:
    """A node whose terms stay keeps its equation. The others get least squares in the target."""
    old, design = fit.graph, designs.target
    same, equations = (selected == old.selected).all(1), []
    for node, marks in enumerate(selected):
        terms = np.flatnonzero(marks)
        both = np.append(terms, node)
        equation = equation_of(design, regress(design.gram_of(both), len(terms), np.arange(len(terms))))
        equation = equation.renumbered(both)
        equations.append(equation if same[node] else with_own_covariance(design, equation))
    new = assemble_graph(designs.encoding, design, equations)
    kept = same[new.target]
    before = find_edges(old, new.source[kept], new.target[kept])
    coefficients, covariance = new.coefficients.copy(), new.covariance.copy()
    borrowed = np.zeros((len(kept), len(old.study_names)), bool)
    coefficients[kept], covariance[kept] = old.coefficients[before], old.covariance[before]
    borrowed[kept] = old.borrowed[before]
    graph = replace(
        new,
        coefficients=coefficients,
        covariance=covariance,
        borrowed=borrowed,
        intercept=np.where(same, old.intercept, new.intercept),
        main_effects=np.where(same, old.main_effects, new.main_effects),
        noise_variance=np.where(same, old.noise_variance, new.noise_variance),
        study_names=old.study_names,
    )
    studies = fit.studies
    if studies is not None:
        helped = borrowed.sum(0)
        studies = replace(studies, edges_helped=helped, structure_share=helped / max(len(kept), 1))
    return replace(fit, graph=graph, studies=studies), designs
