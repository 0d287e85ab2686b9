"""Which of the remaining nodes are linked in a study."""

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.papers.peeling.parents import Regressions
from kindag.papers.peeling.study_data import StudyData
from kindag.runtime.jobs import checkpoint


class Neighbourhoods:
    """For each remaining node, the remaining nodes with which it is clearly partially correlated.

    Removing a layer changes only the regressions that had one of its nodes in them, so only those are repeated.
    """

    def __init__(self, sample: StudyData) -> None:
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
