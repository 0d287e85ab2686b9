"""One study as layer peeling sees it."""

from functools import cached_property

import numpy as np

from kindag.core.arrays import Floats, Ints
from kindag.stats.design import Design
from kindag.stats.precision_transfer import Moments


class Sample(Moments):
    """The moments of all rows, and the rows on which independence is tested."""

    def __init__(self, design: Design, variables: Ints) -> None:
        super().__init__(design, variables)
        self._design, self._variables = design, variables

    @cached_property
    def test_values(self) -> Floats:
        """Variables x rows. Tests need independent rows: these are evenly spaced, as many as the study is worth."""
        design = self._design
        rows = np.arange(design.n_rows)
        if design.effective_fraction < 1:
            count = max(round(design.effective_fraction * design.n_rows), 1)
            rows = np.concatenate(design.study.subject_rows())[np.arange(count) * design.n_rows // count]
        values = design.rows(rows)[:, self._variables] * self.present
        return np.ascontiguousarray((values - values.mean(0)).T)
