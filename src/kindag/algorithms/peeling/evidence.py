"""What a study has to say about the nodes that remain."""

from typing import NamedTuple

import numpy as np

from kindag.algorithms.peeling.parents import Regressions
from kindag.algorithms.peeling.sample import Sample
from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.jobs import checkpoint


class Evidence(NamedTuple):
    """The outcome of a leaf test, per node."""

    dependence: Floats  # the largest dependence of the node's residual, which (4.4) compares between studies
    resolution: Floats  # the largest dependence that the test would not reject
    surprise: Floats  # minus the log of the p-value, which Bonferroni's correction can take above one


class Neighbourhoods:
    """For each remaining node, the remaining nodes with which it is clearly partially correlated.

    Removing a layer changes only the regressions that had one of its nodes in them, so only those are repeated.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._links: Bools | None = None

    def among(self, remaining: Ints, regressions: Regressions) -> Bools:
        """Row j marks the nodes that explain node j."""
        kept = np.zeros(len(self._sample.present), bool)
        kept[remaining] = True
        if self._links is None:
            self._links, stale = np.zeros((len(kept), len(kept)), bool), remaining
            self._links[np.ix_(remaining, remaining)] = self._sample.lasso(remaining).coefficients != 0
        else:
            stale = remaining[(self._links[remaining] & ~kept).any(1)]
        for node in stale:
            checkpoint()
            kept[node] = False
            terms = regressions.select(node, kept, np.flatnonzero(self._links[node]))[0]
            kept[node] = True
            self._links[node] = False
            self._links[node, terms] = True
        return self._links[remaining[:, None], remaining]
