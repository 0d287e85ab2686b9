"""Refit the graph on subsamples of every study, and keep the edges of each refit."""

import time
from dataclasses import dataclass, replace

import numpy as np
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from kindag.analysis.bootstrap_bias import borrowing_bias
from kindag.analysis.fitting import Algorithm, fit_oriented
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order
from kindag.data.resampling import MIN_SUBJECTS, Scheme, choose_scheme, subsample
from kindag.data.studies import Studies
from kindag.errors import InputError
from kindag.model.fit import Draws, Fit
from kindag.model.records import BorrowingBias, Resampling, from_rows
from kindag.runtime.jobs import run_jobs
from kindag.scores.design import Designs
from kindag.search.structural_em import designs_of

FEW_RESAMPLES = 100
PROCESS_SECONDS = 5.0  # of work, from which starting processes costs less than sharing the interpreter's lock
STORED_DIGITS = 6


def bootstrap(
    algorithm: Algorithm, designs: Designs, constraints: Constraints, fit: Fit, n_resamples: int, seed: int, n_jobs: int
) -> Fit:
    """The fit with its draws. Each resample models its own gaps."""
    if not n_resamples:
        return fit
    graph, studies = fit.graph, designs.studies
    schemes = tuple(choose_scheme(study) for study in studies.all)
    streams = (0, *(1 + int(rank) for rank in np.argsort(study_order(studies.auxiliary))))
    refit = _Refit(algorithm.for_resamples(), studies, constraints, schemes, streams, seed)

    with threadpool_limits(1):
        start = time.perf_counter()
        # The first runs here, to learn its cost and to fill the cache of compiled code before any worker needs it.
        with parallel_config("sequential"):
            refits = run_jobs(refit, [0], 1, "First resample")
        long = (time.perf_counter() - start) * n_resamples > PROCESS_SECONDS
        refits += run_jobs(refit, range(1, n_resamples), n_jobs, "Bootstrap", "processes" if long else "threads")

    least, bias = graph.covariance.copy(), borrowing_bias(graph, designs.target) if graph.borrowed.any() else None
    if bias is not None:
        least[:, 0, 0] += bias**2
    number, source, target, oriented, coefficients = map(np.concatenate, zip(*refits, strict=True))
    rows = [
        (study.name, s.unit, s.n_units, s.n_kept, n_resamples) for study, s in zip(studies.all, schemes, strict=True)
    ]
    return replace(
        fit,
        draws=Draws(number, source, target, oriented, coefficients, least),
        resampling=from_rows(Resampling, rows),
        borrowing_bias=None if bias is None else BorrowingBias(bias),
    ).noted(*_notes(studies, schemes[0], n_resamples))


@dataclass(frozen=True, eq=False)
class _Refit:
    """One resample, which depends on nothing but the seed and its number."""

    algorithm: Algorithm
    studies: Studies
    constraints: Constraints
    schemes: tuple[Scheme, ...]
    streams: tuple[int, ...]  # of random numbers, one per study, whatever order the studies came in
    seed: int

    def __call__(self, number: int) -> tuple[np.ndarray, ...]:
        target, *auxiliary = (
            subsample(study, scheme.draw(np.random.default_rng([self.seed, number, stream])))
            for study, scheme, stream in zip(self.studies.all, self.schemes, self.streams, strict=True)
        )
        studies = replace(self.studies, target=target, auxiliary=tuple(auxiliary))
        try:
            graph = fit_oriented(self.algorithm, designs_of(studies), self.constraints)[0].graph
        except InputError as error:
            raise InputError(
                f"The bootstrap cannot fit a resample of {target.n_rows} of the target's {self.studies.target.n_rows} "
                f"rows. {error}"
            ) from error
        # Short numbers halve the saved model, and hide the last bits in which two machines may differ.
        coefficients = [float(f"{value:.{STORED_DIGITS}g}") for value in graph.coefficients.ravel()]
        edges = np.full(len(graph.source), number), graph.source, graph.target, graph.oriented
        return *edges, np.reshape(coefficients, graph.coefficients.shape)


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
