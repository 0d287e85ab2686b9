"""The estimator of the covariate paper."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from kindag.api.estimator import GraphEstimator
from kindag.api.tuning import check_number
from kindag.errors import InputError
from kindag.papers.lasso.algorithm import Lasso

PENALTY_RANGE = (1e-12, 1e6)


class CovariateLasso(GraphEstimator):
    """Edges whose strengths are linear in the covariates, selected by an l1 penalty (Guo and Zhang).

    Node j's design W holds every earlier variable and its product with every covariate. Variables and covariates are
    centred before they are multiplied; then the main effects are projected out of y_j and of each column of W, and
    each is scaled to a mean square of one. With a known order, each node minimises

        (1 / 2n) ‖y_j - W β_j‖² + λ ‖β_j‖₁.

    Without one, block coordinate descent finds a local minimum, over acyclic graphs, of the sum over nodes of

        log σ_j + (1 / 2n) ‖y_j - W β_j‖² / σ_j² + λ ‖β_j‖₁ / σ_j.

    Args:
        penalty: λ; or "ebic" or "cv" to choose it by extended BIC or by cross-validation. Each node chooses its
            own, except that cross-validation without a known order chooses one for the whole graph.
        refit: Estimate the selected terms by least squares. If false, the coefficients are the lasso's shrunken ones.
        gamma: The extended BIC's weight on the number of candidate terms. 0 gives the plain BIC.
        folds: Of the cross-validation. They keep subjects whole.
        n_penalties: The length of the path, which starts at the smallest λ that leaves the graph empty.
        min_ratio: The path's last λ over its first.
        tol: The largest violation of the optimality conditions.
        seed: Of the folds and the draws.
        n_jobs: Draws fitted at once. It changes no result.
    """

    def __init__(
        self,
        penalty: Literal["ebic", "cv"] | float = "ebic",
        refit: bool = True,
        gamma: float = 1.0,
        folds: int = 5,
        n_penalties: int = 80,
        min_ratio: float = 1e-3,
        tol: float = 1e-6,
        seed: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.penalty = penalty
        self.refit = refit
        self.gamma = gamma
        self.folds = folds
        self.n_penalties = n_penalties
        self.min_ratio = min_ratio
        self.tol = tol
        self.seed = seed
        self.n_jobs = n_jobs

    def path(
        self,
        target: Any,
        penalties: Sequence[float] | None = None,
        *,
        covariates: Sequence[str] = (),
        adjust: Sequence[str] = (),
        subject: str | None = None,
        order: Any = None,
        required: Any = None,
        forbidden: Any = None,
        tiers: Any = None,
        causes: Any = None,
    ) -> pd.DataFrame:
        """The lasso's solution at every λ, largest first, without a refit or a test of slopes by subject.

        Returns one row per λ and nonzero term: `penalty`, `source`, `target`, `covariate` (missing for a baseline),
        `coefficient` in the data's units, and `scaled`, the β of the objective. The arguments are those of `fit`.
        """
        algorithm, grid = self.algorithm(), None
        if penalties is not None:
            if np.ndim(penalties) != 1 or not len(penalties):
                raise InputError(f"penalties must be a list of positive numbers, not {penalties!r}.")
            for penalty in penalties:
                check_number("Each penalty", penalty, *PENALTY_RANGE)
            grid = np.unique(np.asarray(penalties, float))[::-1]
        knowledge = {"required": required, "forbidden": forbidden, "tiers": tiers, "order": order, "causes": causes}
        _, designs, constraints = self._prepare(target, None, (covariates, adjust, subject), knowledge)
        return algorithm.path(designs, constraints, grid)

    @property
    def title(self) -> str:
        return "the covariate lasso"

    def algorithm(self) -> Lasso:
        if not isinstance(self.penalty, str):
            check_number("penalty", self.penalty, *PENALTY_RANGE)
        elif self.penalty not in ("ebic", "cv"):
            raise InputError(f'penalty must be "ebic", "cv" or a positive number, not {self.penalty!r}.')
        if not isinstance(self.refit, bool | np.bool_):
            raise InputError(f"refit must be True or False, not {self.refit!r}.")
        check_number("gamma", self.gamma, 0, 100)
        check_number("folds", self.folds, 2, 1000, whole=True)
        check_number("n_penalties", self.n_penalties, 2, 10_000, whole=True)
        check_number("min_ratio", self.min_ratio, 1e-9, 0.999)
        check_number("tol", self.tol, 1e-12, 0.01)
        return Lasso(
            self.penalty,
            self.refit,
            self.gamma,
            self.folds,
            self.n_penalties,
            self.min_ratio,
            float(self.tol),
            self.seed,
        )
