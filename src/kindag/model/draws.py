"""What a fit keeps of its draws: the fits to subsamples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.model.graph import Graph

TOP_CODE = 65535
NO_DRAWS = (
    "This graph was fitted without the bootstrap or other draws. "
    'Fit it again with draws="auto", the default, and with time for them if there is a time limit. '
    "The graphs of learn_each have none of their own: use learn."
)


@dataclass(frozen=True, eq=False)
class Draws:
    """All but the last field have one entry for each edge of each draw."""

    number: Ints
    source: Ints
    target: Ints
    oriented: Bools
    coefficients: Floats
    # Per edge of the fit: the covariance that its intervals must at least allow for.
    least_covariance: Floats

    def graph(self, number: int, like: Graph) -> Graph:
        """One draw, as far as its edges and their coefficients go."""
        own = self.number == number
        return replace(like, source=self.source[own], target=self.target[own], coefficients=self.coefficients[own])


@dataclass(frozen=True, eq=False)
class Probabilities:
    """A probability is held as its fourth root in 16 bits, which tells small ones apart and keeps the file small."""

    codes: Ints  # variables x variables, row = cause
    slopes: Floats  # edges of the fit x covariates

    @staticmethod
    def encoded(probabilities: Floats) -> Ints:
        """Rounded down, so that the two directions of a link never add up to more than one."""
        roots = np.sqrt(np.sqrt(np.minimum(probabilities, 1), dtype=float))
        return np.maximum(roots * TOP_CODE + 0.01, probabilities > 0).astype(np.uint16)

    @staticmethod
    def decoded(codes: Ints) -> Floats:
        return np.square(np.square(codes / TOP_CODE))

    @cached_property
    def edges(self) -> Floats:
        return self.decoded(self.codes)

    def links(self, a: Ints, b: Ints) -> Floats:
        """That the pairs are joined, in either direction."""
        return np.minimum(self.decoded(self.codes[a, b]) + self.decoded(self.codes[b, a]), 1.0)


@dataclass(frozen=True, eq=False)
class Predictor:
    """An even mixture of the first draws' graphs, whose noise has a common scale in each row, as in Student's t."""

    graphs: tuple[Graph, ...]  # each measures the variables from its own subsample's means
    freedom: float
