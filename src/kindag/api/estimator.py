"""What the three estimators share: the path from tables to a finished DAG."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kindag.analysis import validation
from kindag.analysis.diagnostics import diagnose
from kindag.analysis.draws.running import DrawPlan
from kindag.analysis.draws.summing import with_draws
from kindag.analysis.factor_record import describe_factors
from kindag.analysis.fitting import Algorithm, fit_graph
from kindag.api.dag import DAG
from kindag.api.provenance import input_files
from kindag.api.settings import check_no_studies, check_run_options, number_of_draws, run_settings
from kindag.data.constraints import Constraints, with_constraints
from kindag.data.preparation import prepare_studies
from kindag.data.redundancy import SHORT_TERMS
from kindag.data.studies import Studies
from kindag.errors import InputError
from kindag.model.records import InputFiles, ObservedCells, Sizes, from_rows
from kindag.names import listed
from kindag.runtime.progress import announce_compilation
from kindag.scores.design import Designs
from kindag.search.structural_em import designs_of
from kindag.writing.outputs import fingerprints


class GraphEstimator(BaseEstimator, ABC):
    seed: int
    n_jobs: int | None
    models_totals = False

    @property
    @abstractmethod
    def title(self) -> str:
        """What the summary calls the method."""

    @abstractmethod
    def algorithm(self) -> Algorithm:
        """Check the tuning options and bind them."""

    @property
    def seconds(self) -> float:
        """The time that the search and its draws may take."""
        return np.inf

    @property
    def workers(self) -> int:
        """As in scikit-learn, `n_jobs=None` is one worker unless a joblib context says otherwise."""
        return effective_n_jobs(None) if self.n_jobs is None else self.n_jobs

    def fit(
        self,
        target: Any,
        y: Any = None,
        *,
        auxiliary: Any = None,
        covariates: Sequence[str] = (),
        adjust: Sequence[str] = (),
        subject: str | None = None,
        order: Any = None,
        required: Any = None,
        forbidden: Any = None,
        tiers: Any = None,
        causes: Any = None,
        draws: Literal["auto"] | int = "auto",
        bootstrap: int = 0,
        cross_validate: bool = False,
    ) -> Self:
        """Learn the target's graph and set `dag_`. The arguments are those of `kindag.learn`.

        An outcome `y` is ignored, as in any unsupervised estimator.
        """
        check_no_studies(y)
        self._check_array(target, reset=True)
        check_run_options(self.seed, self.n_jobs)
        number = number_of_draws(draws, bootstrap)
        algorithm = self.algorithm()
        roles = {"covariates": covariates, "adjust": adjust, "subject": subject}
        knowledge = {"required": required, "forbidden": forbidden, "tiers": tiers, "order": order, "causes": causes}

        studies, designs, constraints = self._prepare(target, auxiliary, (covariates, adjust, subject), knowledge)
        plan = DrawPlan(number, self.seed, self.workers, time.time() + self.seconds)
        fit, designs = with_draws(fit_graph(algorithm, designs, constraints), constraints, plan, keep_best=draws == 0)
        fit = describe_factors(diagnose(fit, designs), studies)
        if cross_validate:
            fit = validation.cross_validate(algorithm, studies, constraints, fit, self.seed, self.workers)

        checks = {"draws": None if draws == "auto" else draws, "bootstrap": bootstrap, "cross_validate": cross_validate}
        arguments = {"transform": studies.encoding.transform} | roles | knowledge | checks
        files, own = input_files(target, auxiliary, *knowledge.values()), studies.target
        fit = replace(
            fit,
            notes=(*studies.notes, *fit.notes),
            method=self.title,
            settings=run_settings(type(self).__name__, self.get_params(), arguments),
            sizes=from_rows(Sizes, [study.size for study in studies.all]),
            inputs=InputFiles(fingerprints(files)) if files else None,
            observed=None if own.missing is None else ObservedCells(studies.encoding.variables, own.observed_shares),
        )
        self.dag_, self.n_features_in_ = DAG(fit, files), studies.n_columns
        return self

    def score(self, table: Any, y: Any = None) -> float:
        """Mean log-likelihood per row."""
        check_is_fitted(self, "dag_")
        self._check_array(table, reset=False)
        return self.dag_.score(table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _check_array(self, table: Any, reset: bool) -> None:
        """An array's columns have no names to be matched by, so scikit-learn's rules for its shape apply."""
        if isinstance(table, np.ndarray) and table.ndim == 2:
            try:
                if reset:
                    check_array(
                        table[:2], dtype=None, ensure_all_finite=False, ensure_min_samples=2, ensure_min_features=2
                    )
                else:
                    validate_data(self, table, reset=False, skip_check_array=True)
            except ValueError as error:
                raise InputError(str(error)) from error

    def _prepare(
        self, target: Any, auxiliary: Any, roles: tuple[Any, Any, Any], knowledge: Mapping[str, Any]
    ) -> tuple[Studies, Designs, Constraints]:
        """`roles` are the covariates, the columns to adjust for and the subject."""
        announce_compilation()
        studies = prepare_studies(target, auxiliary, *roles)
        for parts in () if self.models_totals else studies.target.totals != 0:
            if parts.sum() <= SHORT_TERMS + 1:
                raise InputError(
                    f"The columns {listed(sorted(np.array(studies.encoding.variables)[parts]))} are parts of a fixed "
                    "total, which only the default method allows for. Use that, or leave one of them out with exclude."
                )
        studies, constraints = with_constraints(studies, **knowledge)
        return studies, designs_of(studies, self.workers), constraints
