"""Cross-validate a fit against the target alone and against stacking all studies."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kindag.analysis.fitting import Algorithm, fit_graph
from kindag.arrays import Floats, Ints
from kindag.data.constraints import Constraints
from kindag.data.resampling import folds, subsample
from kindag.data.stacking import stacked
from kindag.data.studies import Studies, Study
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Validation
from kindag.regression.least_squares import regress_all
from kindag.regression.stepwise import NO_TERMS
from kindag.runtime.jobs import run_jobs
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Designs
from kindag.scores.likelihood import log_likelihood
from kindag.scores.standard_errors import equation_of
from kindag.search.structural_em import designs_of

FOLDS = 5
MIN_ROWS = 15
CLEAR = 2.0  # standard errors
FIT, ALONE, STACKED, EMPTY = "this fit", "the target alone", "all studies stacked", "a graph without edges"


def cross_validate(
    algorithm: Algorithm, studies: Studies, constraints: Constraints, fit: Fit, seed: int, n_jobs: int
) -> Fit:
    """Add the record of each rival's held-out log-likelihood per row of the target, and a note."""
    if studies.target.n_rows < MIN_ROWS:
        raise InputError(f"Cross-validation needs {MIN_ROWS} rows in the target, which has {studies.target.n_rows}.")
    unit, splits = folds(studies.target, FOLDS, seed)
    stackable = _stackable(studies)
    rivals = [FIT, *[ALONE] * bool(studies.auxiliary), *[STACKED] * bool(stackable), EMPTY]
    tasks = [(rival, *split) for rival in rivals for split in splits]
    # The unused columns may name people, and need not travel to the workers.
    job = partial(_held_out_score, algorithm, replace(studies, unused=pd.DataFrame()), constraints)
    scores = np.reshape(run_jobs(job, tasks, n_jobs, "Cross-validating"), (len(rivals), len(splits)))

    shares, leads = np.array([len(held) for _, held in splits]) / studies.target.n_rows, scores[0] - scores
    record = Validation(rivals, scores @ shares, leads @ shares, leads.std(1, ddof=1) / np.sqrt(len(splits)))
    verdicts = "; ".join(map(_verdict, rivals[1:], record.lead_of_fit[1:], record.std_error[1:]))
    note = f"Over {len(splits)} folds of held-out {unit}, in log-likelihood per row, this fit is {verdicts}."
    if stackable and len(stackable) < len(studies.auxiliary):
        note += " Studies that lack some variables were left out of the stack."
    elif studies.auxiliary and not stackable:
        note += " Stacking was not tried, because every auxiliary study lacks some variables."
    return replace(fit, validation=record).noted(note)


def _verdict(rival: str, lead: float, error: float) -> str:
    word = "level with" if abs(lead) <= CLEAR * error else "better than" if lead > 0 else "worse than"
    return f"{word} {rival} ({lead:+.3g} ± {error:.2g})"


def _held_out_score(
    algorithm: Algorithm, studies: Studies, constraints: Constraints, task: tuple[str, Ints, Ints]
) -> float:
    """The model of the gaps sees the training rows only, and only observed cells are scored."""
    rival, kept, held = task
    training, test = subsample(studies.target, kept), studies.target.take(held)
    test = replace(test, values=test.values - studies.target.means(kept))
    fitted_on = stacked([training, *_stackable(studies)]) if rival == STACKED else training
    fold = replace(studies, target=fitted_on, auxiliary=studies.auxiliary if rival == FIT else ())
    designs = designs_of(fold)
    graph = _without_edges(designs) if rival == EMPTY else fit_graph(algorithm, designs, constraints).fit.graph
    # A variable that is constant in the training rows has no density; it gets the same one under every rival.
    variance: Floats = np.where(training.present, graph.noise_variance, studies.encoding.scale**2)
    return log_likelihood(replace(graph, noise_variance=variance), test)


def _without_edges(designs: Designs) -> Graph:
    design = designs.target
    (batch,) = regress_all(design.gram, design.n_variables, NO_TERMS, NO_TERMS)
    return assemble_graph(designs.encoding, design, [equation_of(design, batch)])


def _stackable(studies: Studies) -> list[Study]:
    return [study for study in studies.auxiliary if study.present.all()]
