"""What the three estimators share: the path from tables to a finished DAG."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kindag.api.dag import DAG
from kindag.api.provenance import input_files, transform_of
from kindag.api.settings import check_run_options, run_settings
from kindag.core.algorithm import Algorithm
from kindag.core.constraints import prepare_constraints
from kindag.core.preparation import prepare_studies
from kindag.core.studies import Studies
from kindag.inference import validation
from kindag.inference.bootstrap import bootstrap as resample
from kindag.inference.diagnostics import diagnose
from kindag.presentation.files import fingerprints
from kindag.presentation.progress import announce_compilation
from kindag.stats.cleaning import clean_studies
from kindag.stats.orientation import orient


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
        cross_validate: bool = False,
    ) -> Self:
        """Learn the target's graph and set `dag_`. The arguments are those of `kindag.learn`."""
        check_run_options(y, self.seed, self.n_jobs, bootstrap)
        announce_compilation()
        algorithm = self._algorithm()
        roles = {"covariates": covariates, "adjust": adjust, "subject": subject}
        knowledge = {"required": required, "forbidden": forbidden, "tiers": tiers, "order": order}

        studies = clean_studies(prepare_studies(target, auxiliary, covariates, adjust, subject))
        constraints = prepare_constraints(studies.encoding.variables, **knowledge)
        graph = diagnose(orient(algorithm(studies, constraints), studies, constraints), studies)
        if cross_validate:
            graph = validation.cross_validate(algorithm, studies, constraints, graph, self.seed, self.n_jobs)
        graph = resample(algorithm, studies, constraints, graph, bootstrap, self.seed, self.n_jobs)

        checks = {"bootstrap": bootstrap, "cross_validate": cross_validate}
        arguments = {"transform": transform_of(target)} | roles | knowledge | checks
        settings = run_settings(type(self).__name__, self.get_params(), arguments)
        graph = replace(graph, notes=(*studies.notes, *graph.notes), settings=settings).annotated(sizes=_sizes(studies))
        if files := input_files(target, auxiliary, *knowledge.values()):
            graph = graph.annotated(inputs=pd.DataFrame({"fingerprint": fingerprints(files)}))
        self.dag_ = DAG(graph, files)
        return self

    def score(self, table: Any, y: None = None) -> float:
        """Mean Gaussian log-likelihood per row."""
        check_is_fitted(self)
        return self.dag_.score(table)


def _sizes(studies: Studies) -> pd.DataFrame:
    rows = [(study.name, study.n_rows, len(study.subject_rows()), int(study.present.sum())) for study in studies.all]
    return pd.DataFrame(rows, columns=["study", "rows", "subjects", "variables"])
