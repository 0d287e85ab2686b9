"""One study's graph together with its hidden factors."""

from dataclasses import dataclass

from kindag.arrays import Floats, Ints
from kindag.scores.design import Design
from kindag.scores.factor_analysis import Factors
from kindag.scores.statistics import Statistics
from kindag.transfer.study_fit import StudyFit


@dataclass(frozen=True, eq=False)
class StudyModel:
    design: Design  # these two still hold the factors
    statistics: Statistics
    factors: Factors
    fit: StudyFit  # without them
    bent: Floats  # per variable: the nats that curves from or to it may still gain
    rough: bool = False  # the search broke off, to go on with curves
    shared_units: Floats | None = None  # if it shares the target's factors: per variable, the factor to its units

    def adjusted_design(self, variables: Ints) -> Design:
        numbers = self.design.terms.permuted(variables)
        return self.design.adjusted(self.factors.renumbered(numbers, len(numbers)))
