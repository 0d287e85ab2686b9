"""An order with a parent set for each node."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.model.terms import Terms
from kindag.regression.stepwise import NO_TERMS


class Solution(NamedTuple):
    order: Ints
    node: Ints = NO_TERMS  # per selected term, ascending
    term: Ints = NO_TERMS
    cost: float = 0.0
    finished: bool = True

    def selected(self, terms: Terms) -> Bools:
        """Nodes x terms."""
        marks = np.zeros((terms.n_variables, len(terms)), bool)
        marks[self.node, self.term] = True
        return marks

    def selecting(self, marks: Bools) -> "Solution":
        """The same order with other terms."""
        node, term = np.nonzero(marks)
        return self._replace(node=node, term=term)
