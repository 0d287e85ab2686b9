"""The designs of studies with gaps, by structural expectation-maximisation.

The E-step takes expectations under a graph. The M-step searches the expected Gram matrix for the next graph, and fits
its equations. That graph only serves to predict the gaps, so it is denser than one that would be reported: an edge that
it lacked would be missing from the expectations too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kindag.arrays import Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import variable_order
from kindag.data.limits import check_search
from kindag.data.studies import Studies, Study
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph
from kindag.regression.cholesky import TINY
from kindag.regression.least_squares import regress_all
from kindag.runtime.jobs import run_jobs
from kindag.scores.assembly import assemble_graph
from kindag.scores.curve_basis import CurveBasis
from kindag.scores.design import Design, Designs
from kindag.scores.standard_errors import equation_of
from kindag.scores.statistics import SHAPE_ROWS, Statistics, sampled_rows, statistics_of
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution

MAX_SEARCHES, MAX_STEPS = 5, 30
TOLERANCE = 0.3  # nats, counting effective rows
LONGEST_LEAP = 30.0


def designs_of(studies: Studies, n_jobs: int = 1) -> Designs:
    build = partial(design_of, encoding=studies.encoding, shapeless=studies.shapeless)
    if any(study.missing is not None for study in studies.all):
        target, *auxiliary = run_jobs(build, studies.all, n_jobs, "Modelling the gaps")
    else:
        target, *auxiliary = map(build, studies.all)
    return Designs(studies.encoding, target, tuple(auxiliary), studies.shapeless)


def design_of(
    study: Study, encoding: Encoding, shapeless: Sequence[int] = (), basis: CurveBasis | None = None
) -> Design:
    if study.missing is None:
        return Design(study, basis=basis)
    if basis is not None:  # expectations of the basis functions are no functions of their variables' expectations
        wide, p = basis.widen(study), len(study.present)
        ones = np.ones(len(wide.present))
        encoding = replace(encoding, variables=("",) * len(ones), centre=0 * ones, scale=ones)
        return Design(study, design_of(wide, encoding, [*shapeless, *range(p, len(ones))]).gap_model, basis)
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


def design_on_subsample(design: Design, study: Study) -> Design:
    """The model of the gaps keeps its terms, but learns its equations from the subsample alone."""
    if (model := design.gap_model) is not None and study.missing is not None:
        variables, wide = np.arange(len(model.variables)), study if design.basis is None else design.basis.widen(study)
        step = partial(_step, model.encoding, variables, Solution(variables).selecting(model.selected))
        model = _converged(step, Design(wide, model)).gap_model
    part = design.on(study, model)
    part.population = design
    return part


def _converged(step: Callable[[Design], Design], design: Design) -> Design:
    design, tolerance = step(design), TOLERANCE / design.independent_share
    for _ in range(MAX_STEPS):
        old, design = design, _extrapolated(step, design, tolerance)
        if abs(_log_likelihood(design) - _log_likelihood(old)) < tolerance:
            break
    return design


def _maximised(
    design: Design, encoding: Encoding, variables: Ints, searcher: Searcher, solution: Solution | None
) -> tuple[Design, Solution | None]:
    before = None
    for _ in range(MAX_SEARCHES):
        solution = searcher.search(_magnified(statistics_of(design, variables)), solution).solution
        if before and np.array_equal(before.node, solution.node) and np.array_equal(before.term, solution.term):
            break
        before = solution
        design = _converged(partial(_step, encoding, variables, solution), design)
    return design, solution


def _magnified(statistics: Statistics) -> Statistics:
    """Expectations show only the observed share of an edge that the graph lacks. Here it has its whole gain again."""
    shares, weight = statistics.pair_information, statistics.observed_share**-2
    inverse = np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
    return replace(
        statistics,
        gram=statistics.gram * weight,
        effective_rows=statistics.effective_rows * weight,
        pair_information=inverse,
    )


def _step(encoding: Encoding, variables: Ints, solution: Solution, design: Design) -> Design:
    return Design(design.study, _fitted(design, encoding, variables, solution))


def _extrapolated(step: Callable[[Design], Design], start: Design, tolerance: float) -> Design:
    """Two steps, and a leap along them if that gains (Varadhan and Roland's SQUAREM). Plain steps crawl where most of
    the information on some weight is missing."""
    second = step(first := step(start))
    if abs(_log_likelihood(second) - _log_likelihood(start)) < tolerance / LONGEST_LEAP:
        return second
    models = [design.gaps.model for design in (start, first, second) if design.gaps is not None]
    points = [(g.standard_coefficients, np.log(g.noise_variance), g.intercept / g.encoding.scale) for g in models]
    a, b, c = (np.concatenate([part.ravel() for part in point]) for point in points)
    leap = np.clip(np.linalg.norm(b - a) / (np.linalg.norm(c - 2 * b + a) + TINY), 1, LONGEST_LEAP)
    shares = (1 - leap) ** 2, 2 * leap * (1 - leap), leap**2
    mixed: dict[str, Any] = {
        name: np.tensordot(shares, [vars(g)[name] for g in models], 1)
        for name in ("coefficients", "intercept", "main_effects")
    }
    noise = np.exp(np.clip(np.tensordot(shares, [point[1] for point in points], 1), points[2][1] - 3, points[2][1] + 3))
    leapt = step(Design(second.study, replace(models[2], noise_variance=noise, **mixed)))
    return max(second, leapt, key=_log_likelihood)


def _log_likelihood(design: Design) -> float:
    return 0.0 if design.gaps is None else design.gaps.log_likelihood


def _fitted(design: Design, encoding: Encoding, variables: Ints, solution: Solution) -> Graph:
    terms = design.terms.permuted(variables)
    batches = regress_all(design.gram_of(terms), len(variables), solution.node, solution.term)
    return assemble_graph(encoding, design, [equation_of(design, batch).renumbered(terms) for batch in batches])
