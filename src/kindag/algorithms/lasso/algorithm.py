"""From Studies to the lasso's Graph, or to its whole path."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from kindag.algorithms.lasso import selection
from kindag.algorithms.lasso.path import OrderedPath, start_path
from kindag.algorithms.lasso.scaled_design import GRAM_CELLS, ScaledDesign
from kindag.algorithms.lasso.selection import Choice
from kindag.core.arrays import Floats, Ints
from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.jobs import track
from kindag.core.studies import Studies, Study
from kindag.errors import InputError
from kindag.stats.assembly import assemble_graph
from kindag.stats.clustered import clustered_covariance, per_subject_covariates, supported_terms
from kindag.stats.data_order import variable_order
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit, invert, residual_sum

NOT_CONVERGED = (
    "The lasso stopped at its limit of iterations before reaching its tolerance; terms may be nearly collinear."
)


@dataclass(frozen=True)
class Lasso:
    """The options are those of `CovariateLasso`."""

    penalty: Literal["ebic", "cv"] | float = "ebic"
    refit: bool = True
    gamma: float = 1.0
    folds: int = 5
    n_penalties: int = 80
    min_ratio: float = 1e-3
    tol: float = 1e-6
    seed: int = 0
    gram_cells: int = GRAM_CELLS

    def __call__(self, studies: Studies, constraints: Constraints) -> Graph:
        study, constraints, variables = _in_data_order(studies, constraints)
        scaled = ScaledDesign(study, self.gram_cells)
        path, choices = self._supported_choices(scaled, constraints)
        fits = [self._node_fit(scaled, node, choice) for node, choice in enumerate(choices)]

        p, places = len(variables), np.argsort(variables)
        fits = [fits[j]._replace(terms=fits[j].terms // p * p + variables[fits[j].terms % p]) for j in places]
        graph = assemble_graph(studies, Design(studies.target), fits)
        penalties = pd.DataFrame({"node": graph.variables, "penalty": [choices[j].penalty for j in places]})
        return graph.annotated(*([] if path.converged else [NOT_CONVERGED]), penalties=penalties)

    def path(self, studies: Studies, constraints: Constraints, penalties: Floats | None = None) -> pd.DataFrame:
        """One row per nonzero term and penalty. The default penalties end early if a node fits perfectly."""
        study, constraints, variables = _in_data_order(studies, constraints)
        path, steps = start_path(ScaledDesign(study, self.gram_cells), constraints, self.tol), []
        grid = self._grid(path) if penalties is None else penalties
        for penalty in track(grid.tolist(), "Following the lasso path", len(grid)):
            path.advance(penalty)
            steps.append(path.equations())
            if penalties is None and np.bincount(steps[-1][0], minlength=1).max() >= path.scaled.design.free_rows:
                break
        nodes, terms, beta = map(np.concatenate, zip(*steps, strict=True))
        encoding, (slots, parents) = studies.encoding, np.divmod(terms, len(variables))
        source, target = variables[parents], variables[nodes]
        spreads = np.array([1.0, *(feature.scale for feature in encoding.covariates)])
        units = path.scaled.units(nodes, terms) * encoding.scale[target] / encoding.scale[source] / spreads[slots]
        names, covariates = list(encoding.variables), [feature.name for feature in encoding.covariates]
        if not path.converged:
            warnings.warn(NOT_CONVERGED, stacklevel=3)
        return pd.DataFrame(
            {
                "penalty": np.repeat(grid[: len(steps)], [len(step[0]) for step in steps]),
                "source": pd.Categorical.from_codes(source, names),
                "target": pd.Categorical.from_codes(target, names),
                "covariate": pd.Categorical.from_codes(slots - 1, covariates),
                "coefficient": beta * units,
                "scaled": beta,
            }
        )

    def _grid(self, path: OrderedPath) -> Floats:
        return max(path.largest_penalty, self.tol) * np.geomspace(1, self.min_ratio, self.n_penalties)

    def _supported_choices(self, scaled: ScaledDesign, constraints: Constraints) -> tuple[OrderedPath, list[Choice]]:
        """Fit, and fit again without the slopes that the subjects do not support.

        Merely removing them would not do: they have stood in for baselines, turned edges and moved the penalty.
        """
        design, barred = scaled.design, None
        judged = np.repeat(np.append(False, per_subject_covariates([design])), design.n_variables)
        while True:
            path = start_path(scaled, constraints, self.tol, barred)
            choices = self._choose(path)
            if design.study.subjects is None or not judged.any():
                return path, choices
            supported = [supported_terms([design], node, choice.terms) for node, choice in enumerate(choices)]
            if barred is not None and sum(map(len, supported)) == sum(len(choice.terms) for choice in choices):
                return path, choices
            barred = np.tile(judged, (design.n_variables, 1))
            for node, terms in enumerate(supported):
                barred[node, terms] = False

    def _choose(self, path: OrderedPath) -> list[Choice]:
        grid = self._grid(path)
        if self.penalty == "ebic":
            choices = selection.choose(path, grid, selection.ExtendedBic(path, self.gamma))
            return choices if path.separable else self._choose_by_node(path, choices)
        if self.penalty == "cv":
            return selection.choose(path, grid, selection.CrossValidation(self._folds(path), self.refit))
        steps = [*grid[grid > self.penalty].tolist(), float(self.penalty)]
        for penalty in track(steps, "Following the lasso path", len(steps)):
            path.advance(penalty)
        return selection.present_choices(path, steps[-1], np.arange(path.n_nodes))

    def _choose_by_node(self, path: OrderedPath, choices: list[Choice]) -> list[Choice]:
        """One penalty is too small for some nodes. Among the edges found they are separate problems again."""
        found = np.zeros_like(path.constraints.allowed)
        for node, choice in enumerate(choices):
            found[choice.terms % path.n_nodes, node] = True
        directed = OrderedPath(path.scaled, replace(path.constraints, allowed=found), self.tol, path.barred)
        choices = self._choose(directed)
        path.converged &= directed.converged
        return choices

    def _folds(self, path: OrderedPath) -> list[tuple[OrderedPath, Study]]:
        """Per fold, the path of the other rows, and its own rows."""
        study, folds = path.scaled.design.study, []
        held_out = selection.held_out_rows(study, self.folds, self.seed)
        for rows in held_out:
            # The folds advance together, so they share the memory for Gram matrices.
            training = study.take(np.delete(np.arange(study.n_rows), rows))
            scaled = ScaledDesign(training, 4 * self.gram_cells // len(held_out))
            folds.append((start_path(scaled, path.constraints, self.tol, path.barred), study.take(rows)))
        return folds

    def _node_fit(self, scaled: ScaledDesign, node: int, choice: Choice) -> NodeFit:
        design, terms, k = scaled.design, choice.terms, len(choice.terms)
        block, units = scaled.block(np.append(terms, node)), scaled.units(node, terms)
        inverse = invert(block[:k, :k])
        beta = inverse @ block[:k, k] if self.refit else choice.beta
        share = residual_sum(block, k, np.arange(k), beta) / max(design.free_rows - k, 1)
        if design.study.subjects is None:
            covariance = share * inverse * np.outer(units, units)
        else:
            covariance = clustered_covariance(design, node, terms)
        length = 1 / scaled.factors[node] if scaled.factors[node] else 1.0
        return NodeFit(terms, beta * units, covariance, share * length**2)


def _in_data_order(studies: Studies, constraints: Constraints) -> tuple[Study, Constraints, Ints]:
    """The target with its variables in an order that the data fix, since descent visits them in turn."""
    if studies.auxiliary:
        raise InputError(
            "The lasso learns from one study and cannot use auxiliary studies. Leave them out, or use the default "
            'method ("search"), which combines covariates with auxiliary studies.'
        )
    target, variables = studies.target, variable_order(studies.target)
    study = replace(target, values=target.values[:, variables], present=target.present[variables], missing=None)
    return study, constraints.permuted(variables), variables
