"""Layer peeling from end to end."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order, variable_order
from kindag.errors import InputError
from kindag.model.borrowing import with_borrowing, with_helpers
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.similarity import similarities
from kindag.papers.peeling import records
from kindag.papers.peeling.options import Options
from kindag.papers.peeling.peel import peel
from kindag.papers.peeling.study_data import StudyData
from kindag.papers.resampling import outcome_of
from kindag.runtime.jobs import run_jobs
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.search.outcome import Outcome

NOTHING_TO_TRANSFER = "No auxiliary study was given, so nothing was transferred: this is the single-study learner TL."


@dataclass(frozen=True)
class Peeling:
    options: Options = Options()
    n_jobs: int = 1
    keep_records: bool = True

    def __call__(self, designs: Designs, constraints: Constraints) -> Outcome:
        # The records would have every auxiliary study fitted too.
        return outcome_of(self.fit(designs, constraints), designs, constraints, replace(self, keep_records=False).fit)

    def fit(self, designs: Designs, constraints: Constraints) -> Fit:
        _check_input(designs, self.options)
        others = [design.study for design in designs.auxiliary]
        variables, ranked = variable_order(designs.target.study), [0, *(1 + k for k in study_order(others))]
        studies = [StudyData(designs.all[k], variables) for k in ranked]
        steps = peel(studies, constraints.permuted(variables), self.options)

        given = np.ix_(np.argsort(ranked)[1:], np.argsort(variables))  # back to the user's order
        structure, placed, weights = (part[given] for part in records.shares(steps, len(ranked)))
        equations = [found.equation.renumbered(variables) for step in steps for found in step.equations]
        graph = assemble_graph(designs.encoding, designs.target, equations)
        helped = (placed + weights > 0).T[graph.target]
        graph = with_helpers(graph, [study.name for study in others], graph.source, graph.target, helped)
        if not self.keep_records:
            return Fit(graph)

        names = [study.design.study.name for study in studies]
        notes = records.power_notes(steps, self.options.test)
        notes += records.size_notes(studies, names) if self.options.threshold == "auto" else []
        decisions = records.leaf_decisions(steps, [graph.variables[j] for j in variables], names)
        fit = Fit(graph, tuple(notes), decisions=decisions, peeling=records.peeled_layers(steps, names))
        if not others:
            return fit if self.options.transfer == "none" else fit.noted(NOTHING_TO_TRANSFER)
        alone = partial(_fit_alone, designs.encoding, replace(self.options, transfer="none"))
        graphs = run_jobs(alone, designs.auxiliary, self.n_jobs, "Comparing studies")
        alike = similarities(graph, graphs, [study.present for study in others])
        return with_borrowing(fit, structure, weights, [design.effective_rows for design in designs.auxiliary], alike)


def _fit_alone(encoding: Encoding, options: Options, design: Design) -> Graph:
    """An auxiliary study's own graph, which only the similarity measures need."""
    alone = Peeling(replace(options, test="calibrated", refit=True), keep_records=False)
    return alone.fit(Designs(encoding, design), Constraints.none(design.n_variables)).graph


def _check_input(designs: Designs, options: Options) -> None:
    if designs.encoding.covariates:
        raise InputError(
            'Layer peeling cannot let edges depend on covariates. Use method="search" or "lasso", '
            "or pass those columns as `adjust` to remove their main effects."
        )
    if designs.auxiliary and options.transfer == "none":
        raise InputError(
            'method="tl" learns from one study and cannot use auxiliary studies. '
            'Use method="global", "layer", "local" or "search", or leave them out.'
        )
