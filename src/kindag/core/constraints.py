"""Prior knowledge about the graph, checked against the variables."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kindag.core.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Constraints:
    """Matrices over the variables, row = cause."""

    required: Bools
    allowed: Bools  # false on the diagonal, for forbidden edges, and against `precedes`
    precedes: Bools  # the row must come before the column in the causal order; transitively closed
    order: Ints | None = None  # causes first, when the whole order is known

    @classmethod
    def none(cls, n_variables: int) -> "Constraints":
        nothing = np.zeros((n_variables, n_variables), bool)
        return cls(nothing, ~np.eye(n_variables, dtype=bool), nothing)

    def consistent_order(self, preferred: Ints) -> Ints:
        """The order that follows `preferred` as far as the constraints let it."""
        waiting, place = self.precedes.sum(0), np.argsort(preferred)
        ready, order = sorted(place[waiting == 0]), []
        while ready:
            order.append(preferred[heapq.heappop(ready)])
            followers = np.flatnonzero(self.precedes[order[-1]])
            waiting[followers] -= 1
            for node in followers[waiting[followers] == 0]:
                heapq.heappush(ready, place[node])
        return np.array(order)


def prepare_constraints(
    variables: Sequence[str], required: Any = None, forbidden: Any = None, tiers: Any = None, order: Any = None
) -> Constraints:
    index, p = {name: j for j, name in enumerate(variables)}, len(variables)
    needed, allowed = np.zeros((p, p), bool), ~np.eye(p, dtype=bool)
    for a, b in required or ():
        needed[index[a], index[b]] = True
    for a, b in forbidden or ():
        allowed[index[a], index[b]] = False
    precedes = needed.copy()
    for ranking in (tiers or (), [[name] for name in order or ()]):
        earlier: list[int] = []
        for tier in ranking:
            members = [index[name] for name in tier]
            precedes[np.ix_(earlier, members)] = True
            earlier += members
    for k in np.flatnonzero(precedes.any(0) & precedes.any(1)):
        precedes[precedes[:, k]] |= precedes[k]
    known = np.array([index[name] for name in order]) if order is not None and len(order) == p else None
    return Constraints(needed, allowed & ~precedes.T, precedes, known)
