"""What every algorithm is to the layers above it, and the step from checked studies to a fit."""

from dataclasses import replace
from typing import Protocol

from kindag.analysis.directions.rules import orient
from kindag.data.constraints import Constraints
from kindag.data.gaps import never_together
from kindag.model.fit import Fit
from kindag.scores.design import Designs
from kindag.search.outcome import Outcome


class Algorithm(Protocol):
    """Picklable, so that folds can be sent to workers."""

    def __call__(self, designs: Designs, constraints: Constraints) -> Outcome: ...


def fit_graph(algorithm: Algorithm, designs: Designs, constraints: Constraints) -> Outcome:
    if designs.target.gaps is not None:
        constraints = constraints.forbidding(never_together(designs.target.study))
    return algorithm(designs, constraints)


def best_graph(outcome: Outcome, constraints: Constraints) -> Fit:
    """The single best graph, with its directions judged as if it were the true one."""
    return replace(outcome.fit, graph=orient(outcome.fit.graph, outcome.designs, constraints))
