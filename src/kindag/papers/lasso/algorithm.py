"""From Studies to the lasso's Graph, or to its whole path."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.data.constraints import Constraints
from kindag.data.data_order import variable_order
from kindag.data.resampling import folds
from kindag.errors import InputError
from kindag.model.equation import Equation
from kindag.model.fit import Fit
from kindag.model.records import LassoPenalties
from kindag.papers.lasso import selection
from kindag.papers.lasso.path import OrderedPath, start_path
from kindag.papers.lasso.scaled_design import GRAM_CELLS, ScaledDesign
from kindag.papers.lasso.selection import Choice
from kindag.papers.resampling import outcome_of
from kindag.runtime.jobs import track
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.slope_tests import per_subject_covariates, supported_terms
from kindag.scores.standard_errors import equation_of, with_own_covariance
from kindag.search.outcome import Outcome
from kindag.search.structural_em import design_of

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

    def __call__(self, designs: Designs, constraints: Constraints) -> Outcome:
        return outcome_of(self.fit(designs, constraints), designs, constraints, self.fit)

    def fit(self, designs: Designs, constraints: Constraints) -> Fit:
        scaled, constraints = self._scaled(designs, constraints)
        path, choices = self._supported_choices(scaled, constraints, designs)
        equations = [self._equation(scaled, node, choice) for node, choice in enumerate(choices)]
        graph = assemble_graph(designs.encoding, designs.target, equations)
        penalties = np.array([choice.penalty for choice in choices])[np.argsort(scaled.variables)]
        notes = () if path.converged else (NOT_CONVERGED,)
        return Fit(graph, notes, penalties=LassoPenalties(graph.variables, penalties))

    def path(self, designs: Designs, constraints: Constraints, penalties: Floats | None = None) -> pd.DataFrame:
        """One row per nonzero term and penalty. The default penalties end early if a node fits perfectly."""
        path, steps = start_path(*self._scaled(designs, constraints), self.tol), []
        grid = self._grid(path) if penalties is None else penalties
        for penalty in track(grid.tolist(), "Following the lasso path", len(grid)):
            path.advance(penalty)
            steps.append(path.equations())
            if penalties is None and np.bincount(steps[-1][0], minlength=1).max() >= path.scaled.design.free_rows:
                break
        nodes, terms, beta = map(np.concatenate, zip(*steps, strict=True))
        encoding, table, variables = designs.encoding, path.scaled.terms, path.scaled.variables
        source, target, slots = variables[table.parent[terms]], variables[nodes], table.modifier[terms]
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

    def _supported_choices(
        self, scaled: ScaledDesign, constraints: Constraints, designs: Designs
    ) -> tuple[OrderedPath, list[Choice]]:
        """Fit, and fit again without the slopes that the subjects do not support.

        Merely removing them would not do: they have stood in for baselines, turned edges and moved the penalty.
        """
        design, barred = scaled.design, None
        judged = np.append(False, per_subject_covariates([design]))[design.terms.modifier]
        while True:
            path = start_path(scaled, constraints, self.tol, barred)
            choices = self._choose(path, designs)
            if design.study.subjects is None or not judged.any():
                return path, choices
            supported = [
                terms[np.isin(scaled.columns[terms], supported_terms([design], node, scaled.columns[terms]))]
                for node, (terms, *_) in zip(scaled.variables, choices, strict=True)
            ]
            if barred is not None and sum(map(len, supported)) == sum(len(choice.terms) for choice in choices):
                return path, choices
            barred = np.tile(judged, (design.n_variables, 1))
            for node, terms in enumerate(supported):
                barred[node, terms] = False

    def _choose(self, path: OrderedPath, designs: Designs) -> list[Choice]:
        grid = self._grid(path)
        if self.penalty == "ebic":
            choices = selection.choose(path, grid, selection.ExtendedBic(path, self.gamma))
            return choices if path.separable else self._choose_by_node(path, choices, designs)
        if self.penalty == "cv":
            return selection.choose(path, grid, selection.CrossValidation(self._folds(path, designs), self.refit))
        steps = [*grid[grid > self.penalty].tolist(), float(self.penalty)]
        for penalty in track(steps, "Following the lasso path", len(steps)):
            path.advance(penalty)
        return selection.present_choices(path, steps[-1], np.arange(path.n_nodes))

    def _choose_by_node(self, path: OrderedPath, choices: list[Choice], designs: Designs) -> list[Choice]:
        """One penalty is too small for some nodes. Among the edges found they are separate problems again."""
        found = np.zeros_like(path.constraints.allowed)
        for node, choice in enumerate(choices):
            found[path.scaled.terms.parent[choice.terms], node] = True
        directed = OrderedPath(path.scaled, replace(path.constraints, allowed=found), self.tol, path.barred)
        choices = self._choose(directed, designs)
        path.converged &= directed.converged
        return choices

    def _folds(self, path: OrderedPath, designs: Designs) -> list[tuple[OrderedPath, Design]]:
        """Per fold, the path of the other rows, and its own rows."""
        study, splits = designs.target.study, folds(designs.target.study, self.folds, self.seed)[1]
        paths = []
        for training, held_out in splits:
            design = design_of(study.take(training), designs.encoding, designs.shapeless)
            # The folds advance together, so they share the memory for Gram matrices.
            scaled = ScaledDesign(design, path.scaled.variables, 4 * self.gram_cells // len(splits))
            paths.append((start_path(scaled, path.constraints, self.tol, path.barred), design.on(study.take(held_out))))
        return paths

    def _equation(self, scaled: ScaledDesign, node: int, choice: Choice) -> Equation:
        design, fit, units = scaled.design, scaled.regress(node, choice.terms), scaled.units(node, choice.terms)
        _, _, beta, covariance, share = equation_of(design, fit, None if self.refit else choice.beta)
        length = 1 / scaled.factors[node] if scaled.factors[node] else 1.0
        equation = Equation(node, choice.terms, beta * units, covariance * np.outer(units, units), share * length**2)
        return with_own_covariance(design, equation.renumbered(scaled.columns))

    def _scaled(self, designs: Designs, constraints: Constraints) -> tuple[ScaledDesign, Constraints]:
        if designs.auxiliary:
            raise InputError(
                "The lasso learns from one study and cannot use auxiliary studies. Leave them out, or use the default "
                'method ("search"), which combines covariates with auxiliary studies.'
            )
        variables = variable_order(designs.target.study)
        return ScaledDesign(designs.target, variables, self.gram_cells), constraints.permuted(variables)
