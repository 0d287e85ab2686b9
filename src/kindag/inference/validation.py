"""Cross-validate a fit against the target alone and against stacking all studies."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kindag.core.algorithm import Algorithm
from kindag.core.arrays import Floats, Ints
from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.jobs import run_jobs
from kindag.core.studies import Studies, Study
from kindag.errors import InputError
from kindag.inference.resampling import choose_scheme, subsample
from kindag.stats.assembly import assemble_graph
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit
from kindag.stats.residuals import log_likelihood

FOLDS = 5
MIN_ROWS = 15
CLEAR = 2.0  # standard errors
FIT, ALONE, STACKED, EMPTY = "this fit", "the target alone", "all studies stacked", "a graph without edges"


def cross_validate(
    algorithm: Algorithm, studies: Studies, constraints: Constraints, graph: Graph, seed: int, n_jobs: int
) -> Graph:
    """Add tables["validation"], with each rival's held-out log-likelihood per row of the target, and a note."""
    if studies.target.n_rows < MIN_ROWS:
        raise InputError(f"Cross-validation needs {MIN_ROWS} rows in the target, which has {studies.target.n_rows}.")
    unit, folds = _folds(studies.target, np.random.default_rng(seed))
    stackable = _stackable(studies)
    rivals = [FIT, *[ALONE] * bool(studies.auxiliary), *[STACKED] * bool(stackable), EMPTY]
    tasks = [(rival, held) for rival in rivals for held in folds]
    job = partial(_held_out_score, algorithm, studies, constraints)
    scores = np.reshape(run_jobs(job, tasks, n_jobs, "Cross-validating"), (len(rivals), len(folds)))

    shares = np.array([len(held) for held in folds]) / studies.target.n_rows
    leads = scores[0] - scores
    table = pd.DataFrame(
        {
            "model": rivals,
            "log_likelihood": scores @ shares,
            "lead_of_fit": leads @ shares,
            "std_error": leads.std(1, ddof=1) / np.sqrt(len(folds)),
        }
    )
    verdicts = "; ".join(_verdict(*row) for row in table[["model", "lead_of_fit", "std_error"]].to_numpy()[1:])
    note = f"Over {len(folds)} folds of held-out {unit}, in log-likelihood per row, this fit is {verdicts}."
    if stackable and len(stackable) < len(studies.auxiliary):
        note += " Studies that lack some variables were left out of the stack."
    elif studies.auxiliary and not stackable:
        note += " Stacking was not tried, because every auxiliary study lacks some variables."
    return graph.annotated(note, validation=table)


def _verdict(rival: str, lead: float, error: float) -> str:
    word = "level with" if abs(lead) <= CLEAR * error else "better than" if lead > 0 else "worse than"
    return f"{word} {rival} ({lead:+.3g} ± {error:.2g})"


def _folds(target: Study, rng: np.random.Generator) -> tuple[str, list[Ints]]:
    """Whole subjects if there are two or more; else unbroken stretches of a series, or rows at random."""
    subjects = target.subject_rows()
    if len(subjects) > 1:
        groups = np.array_split(rng.permutation(len(subjects)), min(FOLDS, len(subjects)))
        return "subjects", [np.concatenate([subjects[s] for s in group]) for group in groups]
    unit = choose_scheme(target).unit
    rows = rng.permutation(target.n_rows) if unit == "rows" else np.arange(target.n_rows)
    return unit, np.array_split(rows, FOLDS)


def _held_out_score(algorithm: Algorithm, studies: Studies, constraints: Constraints, task: tuple[str, Ints]) -> float:
    rival, held = task
    kept = np.setdiff1d(np.arange(studies.target.n_rows), held)
    training, test = subsample(studies.target, kept), studies.target.take(held)
    test = replace(test, values=test.values - studies.target.values[kept].mean(0))
    fitted_on = _stack([training, *_stackable(studies)]) if rival == STACKED else training
    fold = replace(studies, target=fitted_on, auxiliary=studies.auxiliary if rival == FIT else ())
    graph = _without_edges(fold) if rival == EMPTY else algorithm(fold, constraints)
    # A variable that is constant in the training rows has no density; it gets the same one under every rival.
    variance: Floats = np.where(training.present, graph.noise_variance, studies.encoding.scale**2)
    return log_likelihood(replace(graph, noise_variance=variance), test)


def _without_edges(studies: Studies) -> Graph:
    design, none = Design(studies.target), np.zeros(0, np.intp)
    variances = (design.columns(np.arange(design.n_variables)) ** 2).sum(0) / max(design.free_rows, 1)
    return assemble_graph(studies, design, [NodeFit(none, np.zeros(0), np.zeros((0, 0)), v) for v in variances])


def _stackable(studies: Studies) -> list[Study]:
    return [study for study in studies.auxiliary if study.present.all()]


def _to_scale_of(target: Study, study: Study) -> Floats:
    """Per variable for subjects' series, which have no units of their own; otherwise one factor for the study."""
    ratios = target.values.std(0) / np.maximum(study.values.std(0), 1e-100)
    return ratios if target.series else np.full_like(ratios, np.median(ratios[target.present]))


def _stack(parts: list[Study]) -> Study:
    """All rows, each part centred and at the scale of the first. A row without a subject is its own subject."""
    first = parts[0]
    stacked = replace(
        first,
        values=np.vstack([part.values * _to_scale_of(first, part) for part in parts]) * first.present,
        covariates=np.vstack([part.covariates for part in parts]),
        nuisance=np.vstack([part.nuisance for part in parts]),
        missing=None,
    )
    if first.subjects is None:
        return stacked
    codes = [np.arange(part.n_rows) if part.subjects is None else part.subjects for part in parts]
    starts = np.cumsum([0, *(own.max() + 1 for own in codes)])
    subjects = np.concatenate([own + start for own, start in zip(codes, starts, strict=False)])
    return replace(stacked, subjects=subjects, subject_ids=tuple(map(str, range(starts[-1]))))
