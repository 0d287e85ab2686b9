"""A node's fitted equation."""

from typing import Any, NamedTuple

from kindag.arrays import Floats, Ints


class Equation(NamedTuple):
    """In the units of a Study. For a batch of nodes with equally many terms, every field has one more first axis."""

    node: Any
    terms: Ints
    coefficients: Floats
    covariance: Floats
    noise_variance: Any

    def renumbered(self, terms: Ints) -> "Equation":
        """With each term, and so each variable, replaced by its entry in `terms`."""
        return self._replace(node=terms[self.node], terms=terms[self.terms])
