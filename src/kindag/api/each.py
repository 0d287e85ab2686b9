"""Every study's or subject's own graph."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from kindag.analysis.draws.running import DrawPlan
from kindag.analysis.each import Each, each_study, each_subject
from kindag.analysis.fitting import with_observed_pairs
from kindag.api.dag import DAG
from kindag.api.learn import make_estimator
from kindag.api.order_search import OrderSearch
from kindag.api.provenance import input_files
from kindag.api.settings import check_run_options, number_of_draws, run_settings
from kindag.data.constraints import with_constraints
from kindag.data.members import prepare_members
from kindag.data.studies import Studies
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.records import InputFiles, Sizes, from_rows
from kindag.model.subgraph import only
from kindag.names import label, listed
from kindag.runtime.progress import announce_compilation
from kindag.search.structural_em import designs_of
from kindag.view.each import departure_table, each_sentences, every_edge
from kindag.view.terminal import paragraphs
from kindag.writing.each_files import each_paths, write_each
from kindag.writing.outputs import PathLike, fingerprints


class Graphs(dict[str, DAG]):
    """The DAG of each study or subject, by name."""

    def __init__(self, each: Each, kind: str, inputs: Sequence[Path] = ()) -> None:
        # A subject's table has every column, also one that is constant there.
        fits = {
            name: own.fit if kind == "subject" else only(own.fit, own.measured) for name, own in each.members.items()
        }
        super().__init__({name: DAG(fit, inputs) for name, fit in fits.items()})
        self.result, self.kind, self.common = each, kind, DAG(each.common, inputs)

    def __missing__(self, key: Any) -> DAG:
        if label(key) in self:  # a number as a name
            return self[label(key)]
        raise KeyError(f"There is no graph for {key!r}. There are graphs for {listed(self)}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Graphs, (self.result, self.kind, self.common.input_files)

    @property
    def edges(self) -> pd.DataFrame:
        """Every graph's edges, with their weights and standard errors. The first column says whose."""
        return every_edge(self.result, self.kind)

    @property
    def departures(self) -> pd.DataFrame:
        """Who differs from the common graph where: an edge that it lacks, has added or reversed, or its own weight."""
        return self._departures.copy()

    def summary(self) -> str:
        return "\n".join(each_sentences(self.result, self.kind, self._departures))

    def write(self, folder: PathLike, coordinates: Any = None) -> None:
        """Write what `kindag fit --each` does: the common graph's files, two tables, and each one's model."""
        self.common.check_outputs(each_paths(folder, self), coordinates)
        fits = {name: dag.result for name, dag in self.items()}
        write_each(self.common.result, fits, (self.edges, self._departures), folder, coordinates)

    @cached_property
    def _departures(self) -> pd.DataFrame:
        return departure_table(self.result, self.kind)

    def __repr__(self) -> str:
        return paragraphs(each_sentences(self.result, self.kind, self._departures))


def learn_each(
    studies: Any,
    by: str | None = None,
    *,
    covariates: Sequence[str] = (),
    adjust: Sequence[str] = (),
    subject: str | None = None,
    method: str | OrderSearch = "search",
    order: Any = None,
    required: Any = None,
    forbidden: Any = None,
    tiers: Any = None,
    causes: Any = None,
    hidden: Literal["auto"] | int = "auto",
    nonlinear: Literal["auto"] | bool = "auto",
    draws: Literal["auto"] | int = "auto",
    bootstrap: int = 0,
    time_limit: float | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
) -> Graphs:
    """Learn every study's own graph, or every subject's, each helped by the rest.

    Args:
        studies: Tables or paths, in a list or a {name: table} mapping; or with `by`, a single one.
        by: "subject" for a graph per subject, of the column `subject` or else of the one named so. Any other column
            splits the tables into studies. A single table with `subject` is split by that.

    The other arguments are those of `kindag.learn`, and hold for every graph.

    Raises:
        InputError: If the input cannot be used.
    """
    estimator = make_estimator(
        method, seed=seed, n_jobs=n_jobs, time_limit=time_limit, hidden=hidden, nonlinear=nonlinear
    )
    if not isinstance(estimator, OrderSearch):
        raise InputError("Only the default method, search, fits each study or subject.")
    check_run_options(estimator.seed, estimator.n_jobs)
    number, search = number_of_draws(draws, bootstrap), estimator.algorithm()
    knowledge = {"required": required, "forbidden": forbidden, "tiers": tiers, "order": order, "causes": causes}
    announce_compilation()

    prepared, kind, names = prepare_members(studies, by, covariates, adjust, subject)
    prepared, constraints = with_constraints(prepared, **knowledge)
    plan = DrawPlan(number, estimator.seed, estimator.workers, time.time() + estimator.seconds)
    designs = designs_of(prepared, estimator.workers)
    fit_each = each_subject if kind == "subject" else each_study
    each = fit_each(search, designs, with_observed_pairs(constraints, designs), plan)

    roles = {"by": by, "covariates": covariates, "adjust": adjust, "subject": subject}
    arguments = {"transform": prepared.encoding.transform, "draws": None if draws == "auto" else draws}
    settings = run_settings("OrderSearch", estimator.get_params(), arguments | roles | knowledge)
    files = input_files(studies, *knowledge.values())
    inputs = InputFiles(fingerprints(files)) if files else None

    def recorded(fit: Fit) -> Fit:
        return replace(fit, method=estimator.title, settings=settings, inputs=inputs)

    members = {name: each.members[name]._replace(fit=recorded(each.members[name].fit)) for name in names}
    common = replace(each.common, notes=(*prepared.notes, *each.common.notes), sizes=_total(prepared))
    return Graphs(Each(recorded(common), members), kind, files)


def _total(studies: Studies) -> Sizes:
    rows, subjects = (sum(map(size, studies.all)) for size in (lambda s: s.n_rows, lambda s: len(s.subject_ids)))
    return from_rows(Sizes, [("all", rows, subjects, len(studies.encoding.variables))])
