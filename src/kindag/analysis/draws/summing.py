"""The fit that the draws add up to."""

import time
from dataclasses import replace

import numpy as np

from kindag.analysis.draws.consensus import consensus, with_probabilities
from kindag.analysis.draws.running import FEWEST, Drawn, DrawPlan, run_draws
from kindag.analysis.fitting import best_graph
from kindag.arrays import Floats
from kindag.data.constraints import Constraints
from kindag.data.resampling import MIN_SUBJECTS
from kindag.model.draws import Draws, Predictor, Probabilities
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Resampling, from_rows
from kindag.scores.design import Designs
from kindag.scores.likelihood import row_freedom
from kindag.search.outcome import Outcome

STORED_DIGITS = 6
LEAST_NOISE = 0.5  # of a variable's variance given all the others
PREDICTORS = 18  # more would add little but size


def with_draws(outcome: Outcome, constraints: Constraints, plan: DrawPlan, keep_best: bool) -> tuple[Fit, Designs]:
    """The consensus of the draws, or with `keep_best` the single best graph, and its designs."""
    if plan.number == 0:
        return best_graph(outcome, constraints), outcome.designs
    if time.time() > plan.deadline:
        return best_graph(outcome, constraints).noted("No time was left for draws and probabilities."), outcome.designs
    drawn = run_draws(outcome, constraints, plan)
    if keep_best:
        codes, designs = Probabilities.encoded(drawn.average.edges), outcome.designs
        fit = with_probabilities(best_graph(outcome, constraints), drawn.average, codes)
    else:
        fit, designs = consensus(outcome, drawn.average, constraints)

    graph, graphs = fit.graph, [_shortened(graph) for graph in drawn.graphs]
    number = np.repeat(np.arange(len(graphs)), [len(own.source) for own in graphs])
    source, target, coefficients = (
        np.concatenate([vars(own)[name] for own in graphs]) for name in ("source", "target", "coefficients")
    )
    schemes = zip(designs.all, drawn.schemes, strict=True)
    return replace(
        fit,
        draws=Draws(number, source, target, np.concatenate(drawn.decided), coefficients, graph.covariance),
        predictor=None if keep_best else _predictor(graphs[:PREDICTORS], graph, designs),
        resampling=from_rows(
            Resampling, [(d.study.name, s.unit, s.n_units, s.n_kept, len(graphs)) for d, s in schemes]
        ),
    ).noted(*_notes(drawn, designs)), designs


def _predictor(drawn: list[Graph], graph: Graph, designs: Designs) -> Predictor:
    """A subsample can make a variable constant, or a copy of another. No draw may be much surer than all rows allow."""
    precision = 1 / graph.noise_variance
    precision += np.bincount(graph.source, graph.edge_weights**2 * precision[graph.target], len(precision))
    floored = (replace(own, noise_variance=np.maximum(own.noise_variance, LEAST_NOISE / precision)) for own in drawn)
    return Predictor(tuple(floored), row_freedom(graph, designs.target))


def _shortened(graph: Graph) -> Graph:
    """Short numbers halve the saved model, and hide the last bits in which two machines may differ."""
    short: Floats = np.array([float(f"{value:.{STORED_DIGITS}g}") for value in graph.coefficients.ravel().tolist()])
    return replace(graph, coefficients=short.reshape(graph.coefficients.shape))


def _notes(drawn: Drawn, designs: Designs) -> list[str]:
    notes = [] if drawn.finished else [f"The draws stopped at the time limit, after {len(drawn.graphs):,}."]
    if len(drawn.graphs) < FEWEST:
        notes.append(f"Probabilities are rough with fewer than {FEWEST} draws.")
    if designs.target.study.subjects is not None and drawn.schemes[0].unit != "subjects":
        notes.append(
            f"With fewer than {MIN_SUBJECTS} subjects, probabilities and intervals describe these subjects, "
            "and understate how much new subjects would differ."
        )
    return notes
