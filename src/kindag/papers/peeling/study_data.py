"""One study as layer peeling sees it."""

from functools import cached_property

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.data.data_order import rows_by_size
from kindag.model.equation import Equation
from kindag.papers.peeling.precision_transfer import Moments
from kindag.regression.least_squares import regress_last
from kindag.scores.design import Design
from kindag.scores.expectation import with_drawn_gaps
from kindag.scores.standard_errors import equation_of


class StudyData(Moments):
    """The moments of all rows, and the rows on which independence is tested."""

    def __init__(self, design: Design, variables: Ints) -> None:
        super().__init__(design, variables)
        self.design, self.variables = design, variables

    def equation(self, node: int, terms: Ints, coefficients: Floats | None = None) -> Equation:
        """By least squares, unless the coefficients are given."""
        block = self.block(np.append(terms, node)) * self.free_rows
        return equation_of(self.design, regress_last(block), coefficients)._replace(node=node, terms=terms)

    @cached_property
    def test_values(self) -> Floats:
        """Variables x rows. Tests need independent rows: these are evenly spaced, as many as the study is worth."""
        design = self.design
        rows, gaps = np.arange(design.n_rows), design.gaps
        if design.independent_share < 1:
            count = max(round(design.independent_share * design.n_rows), 1)
            rows = np.concatenate(design.study.subject_rows() or [rows_by_size(design.study)])
            rows = rows[np.arange(count) * design.n_rows // count]
        if gaps is not None:  # expected values are closer to their regressions than independent noise allows
            design = Design(with_drawn_gaps(gaps.model, design.study))
        values = design.columns(self.variables, rows) * self.present
        return np.ascontiguousarray((values - values.mean(0)).T)
