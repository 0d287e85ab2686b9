"""From Studies to the lasso's Graph, or to its whole path."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from kindag.algorithms.lasso import selection
from kindag.algorithms.lasso.descent import descend, gradient_at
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
from kindag.stats.clustered import clustered_covariance, supported_terms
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
        path = self._start(study, constraints)
        choices = self._choose(path, study, constraints)
        fits = [self._node_fit(path, node, choice) for node, choice in enumerate(choices)]

        p, places = len(variables), np.argsort(variables)
        fits = [fits[j]._replace(terms=fits[j].terms // p * p + variables[fits[j].terms % p]) for j in places]
        graph = assemble_graph(studies, Design(studies.target), fits)
        penalties = pd.DataFrame({"node": graph.variables, "penalty": [choices[j].penalty for j in places]})
        return graph.annotated(*([] if path.converged else [NOT_CONVERGED]), penalties=penalties)

    def path(self, studies: Studies, constraints: Constraints, penalties: Floats | None = None) -> pd.DataFrame:
        """One row per nonzero term and penalty. The default penalties end early if a node fits perfectly."""
        study, constraints, variables = _in_data_order(studies, constraints)
        path, steps = self._start(study, constraints), []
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
        table = pd.DataFrame(
            {
                "penalty": np.repeat(grid[: len(steps)], [len(step[0]) for step in steps]),
                "source": pd.Categorical.from_codes(source, names),
                "target": pd.Categorical.from_codes(target, names),
                "covariate": pd.Categorical.from_codes(slots - 1, covariates),
                "coefficient": beta * units,
                "scaled": beta,
            }
        )
        table.attrs["converged"] = path.converged
        return table

    def _start(self, study: Study, constraints: Constraints) -> OrderedPath:
        return start_path(ScaledDesign(study, self.gram_cells), constraints, self.tol)

    def _grid(self, path: OrderedPath) -> Floats:
        return max(path.largest_penalty, self.tol) * np.geomspace(1, self.min_ratio, self.n_penalties)

    def _choose(self, path: OrderedPath, study: Study, constraints: Constraints) -> list[Choice]:
        grid = self._grid(path)
        if self.penalty == "ebic":
            return selection.choose(path, grid, selection.ExtendedBic(path, self.gamma))
        if self.penalty == "cv":
            folds = [
                (self._start(study.take(np.delete(np.arange(study.n_rows), rows)), constraints), study.take(rows))
                for rows in selection.held_out_rows(study, self.folds, self.seed)
            ]
            return selection.choose(path, grid, selection.CrossValidation(folds, self.refit))
        steps = [*grid[grid > self.penalty].tolist(), float(self.penalty)]
        for penalty in track(steps, "Following the lasso path", len(steps)):
            path.advance(penalty)
        return selection.present_choices(path, steps[-1], np.arange(path.n_nodes))

    def _node_fit(self, path: OrderedPath, node: int, choice: Choice) -> NodeFit:
        scaled, design = path.scaled, path.scaled.design
        kept = np.isin(choice.terms, supported_terms([design], node, choice.terms))
        terms, beta, k = choice.terms[kept], choice.beta[kept], int(kept.sum())
        block = scaled.block(np.append(terms, node))
        gram, cross = block[:k, :k].copy(), block[:k, k].copy()
        inverse = invert(gram)
        if self.refit:
            beta = inverse @ cross
        elif not kept.all():
            penalised = path.is_penalised(node, terms)
            descend(gram, gradient_at(gram, cross, beta), beta, penalised, choice.node_penalty, self.tol)
            if not (left := (beta != 0) | ~penalised).all():
                return self._node_fit(path, node, choice._replace(terms=terms[left], beta=beta[left]))
        share = residual_sum(block, k, np.arange(k), beta) / max(design.free_rows - k, 1)
        units = scaled.units(node, terms)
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
    square = np.ix_(variables, variables)
    reordered = replace(
        constraints,
        required=constraints.required[square],
        allowed=constraints.allowed[square],
        precedes=constraints.precedes[square],
        order=None if constraints.order is None else np.argsort(variables)[constraints.order],
    )
    return study, reordered, variables
