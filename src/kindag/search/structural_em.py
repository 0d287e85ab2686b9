"""The designs of studies with gaps, by structural expectation-maximisation.

The E-step takes expectations under a graph. The M-step searches the expected Gram matrix for the next graph, and fits
its equations. That graph only serves to predict the gaps, so it is denser than one that would be reported: an edge that
it lacked would be missing from the expectations too.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kindag.arrays import Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import variable_order
from kindag.data.limits import check_search
from kindag.data.studies import Studies, Study
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress_all
from kindag.runtime.jobs import run_jobs
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.standard_errors import equation_of
from kindag.scores.statistics import SHAPE_ROWS, sampled_rows, statistics_of
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution

MAX_SEARCHES, MAX_STEPS = 4, 100
TOLERANCE = 0.3  # nats


def designs_of(studies: Studies, n_jobs: int = 1) -> Designs:
    build = partial(design_of, encoding=studies.encoding, shapeless=studies.shapeless)
    if any(study.missing is not None for study in studies.all):
        target, *auxiliary = run_jobs(build, studies.all, n_jobs, "Modelling the gaps")
    else:
        target, *auxiliary = map(build, studies.all)
    return Designs(studies.encoding, target, tuple(auxiliary), studies.shapeless)


def design_of(study: Study, encoding: Encoding, shapeless: Sequence[int] = ()) -> Design:
    if study.missing is None:
        return Design(study)
    check_search(encoding.terms, 2)  # the expectations take as much room as a second study
    variables = variable_order(study)
    searcher = Searcher(Constraints.none(len(variables)), ~np.isin(variables, shapeless))
    # The first steps are the most, and need not see every row.
    design = Design(study.take(sampled_rows(study)) if study.n_rows > 2 * SHAPE_ROWS else study)
    design = Design(design.study, _fitted(design, encoding, variables, Solution(variables)))
    design, solution = _maximised(design, encoding, variables, searcher, None)
    return (
        design
        if design.n_rows == study.n_rows
        else _maximised(design.on(study), encoding, variables, searcher, solution)[0]
    )


def _maximised(
    design: Design, encoding: Encoding, variables: Ints, searcher: Searcher, solution: Solution | None
) -> tuple[Design, Solution | None]:
    before = None
    for _ in range(MAX_SEARCHES):
        # Expectations hide an edge that the graph lacks, twice over by the share of the information that is missing.
        statistics = statistics_of(design, variables).weighted(design.observed_share**-2)
        solution = searcher.search(statistics, solution).solution
        if before and np.array_equal(before.node, solution.node) and np.array_equal(before.term, solution.term):
            break
        before = solution
        for _ in range(MAX_STEPS):
            old, design = design, Design(design.study, _fitted(design, encoding, variables, solution))
            if abs(_log_likelihood(design) - _log_likelihood(old)) < TOLERANCE:
                break
    return design, solution


def _log_likelihood(design: Design) -> float:
    return 0.0 if design.gaps is None else design.gaps.log_likelihood


def _fitted(design: Design, encoding: Encoding, variables: Ints, solution: Solution) -> Graph:
    terms = design.terms.permuted(variables)
    batches = regress_all(design.gram_of(terms), len(variables), solution.node, solution.term)
    return assemble_graph(encoding, design, [equation_of(design, batch).renumbered(terms) for batch in batches])
