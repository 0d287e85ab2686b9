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
    return algorithm(designs, with_observed_pairs(constraints, designs))


def with_observed_pairs(constraints: Constraints, designs: Designs) -> Constraints:
    target = designs.target
    return constraints if target.gaps is None else constraints.forbidding(never_together(target.study))


def best_graph(outcome: Outcome, constraints: Constraints) -> Fit:
    """The single best graph, with its directions judged as if it were the true one."""
    return replace(outcome.fit, graph=orient(outcome.fit.graph, outcome.designs, constraints))
