"""The default estimator."""

from typing import Literal

import numpy as np

from kindag.api.estimator import GraphEstimator
from kindag.api.tuning import check_number
from kindag.errors import InputError
from kindag.search.hidden_factors import MAX_FACTORS
from kindag.transfer.method import Search


class OrderSearch(GraphEstimator):
    """Search over causal orders, borrowing edges and weights from the auxiliary studies where they agree.

    It minimises, over acyclic graphs, the sum over nodes of

        (n / 2) log RSS - (gain from a non-Gaussian residual) + sum over terms of (log n / 2 - log prior odds),

    where n counts effective rows and the prior is learned from the target's graph and the other studies' graphs.

    Args:
        penalty: Multiplies the cost of every term. Above 1 the graph is sparser.
        restarts: How often, per variable, the order is perturbed and repaired.
        time_limit: Seconds after which the best graph so far is returned, with a note.
        seed: Of the perturbations.
        n_jobs: Studies fitted at once. It changes no result.
        hidden: The number of hidden factors in each study, or "auto" to let the score choose it.
        nonlinear: True lets any edge be a curve, "auto" does so once the residuals suggest one, and False never.
    """

    models_totals = True

    def __init__(
        self,
        penalty: float = 1.0,
        restarts: int = 4,
        time_limit: float | None = None,
        seed: int = 0,
        n_jobs: int | None = -1,
        hidden: Literal["auto"] | int = "auto",
        nonlinear: Literal["auto"] | bool = "auto",
    ) -> None:
        self.penalty = penalty
        self.restarts = restarts
        self.time_limit = time_limit
        self.seed = seed
        self.n_jobs = n_jobs
        self.hidden = hidden
        self.nonlinear = nonlinear

    @property
    def title(self) -> str:
        return "order search"

    @property
    def seconds(self) -> float:
        return np.inf if self.time_limit is None else self.time_limit

    def algorithm(self) -> Search:
        check_number("penalty", self.penalty, 0.01, 1000)
        check_number("restarts", self.restarts, 0, 10_000)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, 0, 1e9)
        hidden, nonlinear = (
            None if isinstance(value, str) and value == "auto" else value for value in (self.hidden, self.nonlinear)
        )
        if (hidden := 0 if hidden is False else hidden) is not None:
            check_number('hidden, unless it is "auto",', hidden, 0, MAX_FACTORS, whole=True)
        if not isinstance(nonlinear, bool | np.bool_ | None):
            raise InputError(f'nonlinear must be "auto", True or False, not {nonlinear!r}.')
        return Search(float(self.penalty), self.restarts, self.time_limit, self.seed, self.workers, hidden, nonlinear)
