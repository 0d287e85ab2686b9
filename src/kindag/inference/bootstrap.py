"""Refit the graph on subsamples of every study, and keep the edges of each refit."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from kindag.core.algorithm import Algorithm
from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.jobs import run_jobs
from kindag.core.studies import Studies
from kindag.errors import InputError
from kindag.inference.bootstrap_bias import borrowing_bias
from kindag.inference.resampling import MIN_SUBJECTS, Scheme, choose_scheme, subsample
from kindag.stats.data_order import study_order
from kindag.stats.orientation import orient

FEW_RESAMPLES = 100
PROCESS_SECONDS = 5.0  # of work, from which starting processes costs less than sharing the interpreter's lock
STORED_DIGITS = 6


def bootstrap(
    algorithm: Algorithm,
    studies: Studies,
    constraints: Constraints,
    graph: Graph,
    n_resamples: int,
    seed: int,
    n_jobs: int,
) -> Graph:
    """`graph` with the tables "resamples" (a row per edge of each refit) and "resampling" (a row per study).

    An algorithm with a method `for_resamples(graph)` supplies a cheaper version of itself for the refits.
    """
    if not n_resamples:
        return graph
    if hasattr(algorithm, "for_resamples"):
        algorithm = algorithm.for_resamples(graph)
    schemes = tuple(choose_scheme(study) for study in studies.all)
    streams = (0, *(1 + int(rank) for rank in np.argsort(study_order(studies.auxiliary))))
    refit = _Refit(algorithm, studies, constraints, schemes, streams, seed)

    with threadpool_limits(1):
        start = time.perf_counter()
        # The first runs here, to learn its cost and to fill the cache of compiled code before any worker needs it.
        with parallel_config("sequential"):
            refits = run_jobs(refit, [0], 1, "First resample")
        long = (time.perf_counter() - start) * n_resamples > PROCESS_SECONDS
        refits += run_jobs(refit, range(1, n_resamples), n_jobs, "Bootstrap", "processes" if long else "threads")

    slopes = [f"slope_{feature.name}" for feature in graph.encoding.covariates]
    resamples = pd.DataFrame(
        np.vstack(refits), columns=["resample", "source", "target", "oriented", "baseline", *slopes]
    ).astype({"resample": int, "source": int, "target": int, "oriented": bool})
    resampling = pd.DataFrame(
        [(study.name, s.unit, s.n_units, s.n_kept, n_resamples) for study, s in zip(studies.all, schemes, strict=True)],
        columns=["study", "unit", "units", "kept", "resamples"],
    )
    if graph.borrowed.any():
        graph = graph.annotated(borrowing_bias=pd.DataFrame({"size": borrowing_bias(graph, studies.target)}))
    if (missing := studies.target.missing) is not None:
        graph = graph.annotated(observed=pd.DataFrame({"node": graph.variables, "share": 1 - missing.mean(0)}))
    return graph.annotated(*_notes(studies, schemes[0], n_resamples), resamples=resamples, resampling=resampling)


@dataclass(frozen=True, eq=False)
class _Refit:
    """One resample, which depends on nothing but the seed and its number."""

    algorithm: Algorithm
    studies: Studies
    constraints: Constraints
    schemes: tuple[Scheme, ...]
    streams: tuple[int, ...]  # of random numbers, one per study, whatever order the studies came in
    seed: int

    def __call__(self, number: int) -> np.ndarray:
        target, *auxiliary = (
            subsample(study, scheme.draw(np.random.default_rng([self.seed, number, stream])))
            for study, scheme, stream in zip(self.studies.all, self.schemes, self.streams, strict=True)
        )
        studies = replace(self.studies, target=target, auxiliary=tuple(auxiliary))
        try:
            graph = orient(self.algorithm(studies, self.constraints), studies, self.constraints)
        except InputError as error:
            raise InputError(
                f"The bootstrap cannot fit a resample of {target.n_rows} of the target's {self.studies.target.n_rows} "
                f"rows. {error}"
            ) from error
        # Short numbers halve the saved model, and hide the last bits in which two machines may differ.
        coefficients = [float(f"{value:.{STORED_DIGITS}g}") for value in graph.coefficients.ravel()]
        edges = np.full(len(graph.source), number), graph.source, graph.target, graph.oriented
        return np.column_stack([*edges, np.reshape(coefficients, graph.coefficients.shape)])


def _notes(studies: Studies, scheme: Scheme, n_resamples: int) -> list[str]:
    notes = [f"Each bootstrap resample keeps {scheme.n_kept:,} of the target's {scheme.n_units:,} {scheme.unit}."]
    if studies.target.subjects is not None and scheme.unit != "subjects":
        notes.append(
            f"With fewer than {MIN_SUBJECTS} subjects, stability and intervals describe these subjects, "
            "and understate how much new subjects would differ."
        )
    if n_resamples < FEW_RESAMPLES:
        notes.append(f"Stability and intervals are rough with fewer than {FEW_RESAMPLES} resamples.")
    return notes
