"""Layer peeling from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kindag.algorithms.peeling import records
from kindag.algorithms.peeling.options import Options
from kindag.algorithms.peeling.peel import Step, peel
from kindag.algorithms.peeling.sample import Sample
from kindag.core.arrays import Ints
from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.jobs import run_jobs
from kindag.core.studies import Studies, Study
from kindag.errors import InputError
from kindag.stats.assembly import assemble_graph
from kindag.stats.borrowing import borrowing_tables
from kindag.stats.data_order import study_order, variable_order
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit
from kindag.stats.similarity import similarity_table

NOTHING_TO_TRANSFER = "No auxiliary study was given, so nothing was transferred: this is the single-study learner TL."


@dataclass(frozen=True)
class Peeling:
    options: Options = Options()
    n_jobs: int = 1
    keep_records: bool = True

    def for_resamples(self, graph: Graph) -> "Peeling":
        """The same fit without the records, for which every auxiliary study would be fitted too."""
        return replace(self, keep_records=False)

    def __call__(self, studies: Studies, constraints: Constraints) -> Graph:
        _check_input(studies, self.options)
        variables, ranked = variable_order(studies.target), [0, *(1 + k for k in study_order(studies.auxiliary))]
        designs = [Design(studies.all[k]) for k in ranked]
        samples = [Sample(design, variables) for design in designs]
        steps = peel(samples, constraints.permuted(variables), self.options)

        given = np.ix_(np.argsort(ranked)[1:], np.argsort(variables))  # back to the user's order
        structure, placed, weights = (part[given] for part in records.shares(steps, len(ranked)))
        fits = _node_fits(steps, variables)
        lenders = np.repeat((placed + weights > 0).T, [len(fit.terms) for fit in fits], axis=0)
        graph = assemble_graph(studies, designs[0], fits, lenders)
        if not self.keep_records:
            return graph

        names = [design.study.name for design in designs]
        graph = graph.annotated(
            *records.power_notes(steps, self.options.test),
            *(records.size_notes(samples, names) if self.options.threshold == "auto" else ()),
            decisions=records.decision_table(steps, [graph.variables[j] for j in variables], names),
            peeling=records.layer_table(steps, names),
        )
        if not studies.auxiliary:
            return graph if self.options.transfer == "none" else graph.annotated(NOTHING_TO_TRANSFER)
        alone = partial(_fit_alone, replace(studies, auxiliary=()), replace(self.options, transfer="none"))
        similarity = similarity_table(
            graph, run_jobs(alone, studies.auxiliary, self.n_jobs, "Comparing studies"), studies
        )
        worths = [designs[k].effective_rows for k in np.argsort(ranked)[1:]]
        return graph.annotated(**borrowing_tables(graph, structure, weights, worths, similarity))


def _fit_alone(studies: Studies, options: Options, study: Study) -> Graph:
    """An auxiliary study's own graph, which only the similarity measures need."""
    alone = Peeling(replace(options, test="calibrated", refit=True), keep_records=False)
    return alone(replace(studies, target=study), Constraints.none(len(study.present)))


def _node_fits(steps: Sequence[Step], variables: Ints) -> list[NodeFit]:
    fits = {
        variables[node]: equation.fit._replace(terms=variables[equation.fit.terms])
        for step in steps
        for node, equation in zip(step.remaining[step.layer], step.equations, strict=True)
    }
    return [fits[node] for node in range(len(variables))]


def _check_input(studies: Studies, options: Options) -> None:
    if studies.encoding.covariates:
        raise InputError(
            'Layer peeling cannot let edges depend on covariates. Use method="search" or "lasso", '
            "or pass those columns as `adjust` to remove their main effects."
        )
    if studies.auxiliary and options.transfer == "none":
        raise InputError(
            'method="tl" learns from one study and cannot use auxiliary studies. '
            'Use method="global", "layer", "local" or "search", or leave them out.'
        )
