"""What the three estimators share: the path from tables to a finished DAG."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kindag._version import __version__
from kindag.api.dag import DAG
from kindag.core.algorithm import Algorithm
from kindag.core.constraints import prepare_constraints
from kindag.core.preparation import prepare_studies


class GraphEstimator(BaseEstimator, ABC):
    seed: int
    n_jobs: int

    @abstractmethod
    def _algorithm(self) -> Algorithm:
        """Check the tuning options and bind them."""

    def fit(
        self,
        target: Any,
        y: None = None,
        *,
        auxiliary: Any = None,
        covariates: Sequence[str] = (),
        adjust: Sequence[str] = (),
        subject: str | None = None,
        order: Any = None,
        required: Any = None,
        forbidden: Any = None,
        tiers: Any = None,
        bootstrap: int = 0,
    ) -> Self:
        """Learn the target's graph and set `dag_`. The arguments are those of `kindag.learn`."""
        algorithm = self._algorithm()
        studies = prepare_studies(target, auxiliary, covariates, adjust, subject)
        constraints = prepare_constraints(studies.encoding.variables, required, forbidden, tiers, order)
        graph = algorithm(studies, constraints)
        settings = {"estimator": type(self).__name__, **self.get_params(), "version": __version__}
        self.dag_ = DAG(replace(graph, notes=(*studies.notes, *graph.notes), settings=settings))
        return self

    def score(self, table: Any, y: None = None) -> float:
        """Mean Gaussian log-likelihood per row."""
        check_is_fitted(self)
        return self.dag_.score(table)
