"""What every algorithm is to the layers above it, and the step from checked studies to a fit."""

from dataclasses import replace
from typing import Protocol

from kindag.analysis.directions.rules import orient
from kindag.data.constraints import Constraints
from kindag.data.gaps import never_together
from kindag.model.fit import Fit
from kindag.scores.design import Designs


class Algorithm(Protocol):
    """Picklable, so that resampling can send it to workers."""

    def __call__(self, designs: Designs, constraints: Constraints) -> tuple[Fit, Designs]:
        """The fit, and the designs with whatever the algorithm has added to them."""

    def for_resamples(self) -> "Algorithm":
        """The version for resamples, which may be cheaper."""


def fit_graph(algorithm: Algorithm, designs: Designs, constraints: Constraints) -> tuple[Fit, Designs]:
    """The graph, with no direction marked as decided."""
    if designs.target.gaps is not None:
        constraints = constraints.forbidding(never_together(designs.target.study))
    return algorithm(designs, constraints)


def fit_oriented(algorithm: Algorithm, designs: Designs, constraints: Constraints) -> tuple[Fit, Designs]:
    fit, designs = fit_graph(algorithm, designs, constraints)
    return replace(fit, graph=orient(fit.graph, designs, constraints)), designs
