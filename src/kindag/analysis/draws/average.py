"""From the draws to the probability of each edge."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from kindag.analysis.directions.rules import judge
from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.data.resampling import PARTS
from kindag.model.edge_lookup import find_edges
from kindag.model.terms import Terms
from kindag.search.outcome import Draw

DECIDED = 0.9  # the probability from which an arrow is
ORDER_NATS = 1.0  # for the direction that a search has chosen, beyond the evidence that can be named
MOST_NATS = 15.0  # only the constraints rule a direction out
SETTLED_SHARE = 0.03  # of the links: so many changes may still come with more draws


class Vote(NamedTuple):
    """What one draw says."""

    edges: Floats  # variables x variables, row = cause
    terms: Floats | None  # the draw's `chances`, if an edge has several kinds of term
    decided: Bools  # per edge of its graph


def vote_of(draw: Draw, constraints: Constraints) -> Vote:
    """The chance of each link, shared between its directions by the evidence in the draw's own rows."""
    graph, terms = draw.weighed, draw.designs.target.terms
    forward, verdict = terms.split(draw.chances).max(1).T, judge(graph, draw.designs, constraints)
    link, trust = np.minimum(forward + forward.T, 1), np.float32(expit(ORDER_NATS))
    edges = np.minimum(trust * forward + (1 - trust) * forward.T, link)
    # Where the evidence contradicts the search, one of them is misled, and the direction is open.
    odds = np.clip(verdict.strengths * PARTS / (PARTS - 1) + ORDER_NATS, 0, MOST_NATS)
    ends, share = (graph.source, graph.target), expit(odds)
    edges[ends], edges.T[ends] = share * link[ends], (1 - share) * link[ends]
    edges = np.where(constraints.allowed.T, edges, link) * constraints.allowed
    decided = np.append(verdict.decided, False)[find_edges(graph, draw.graph.source, draw.graph.target)]
    given = ~constraints.allowed[draw.graph.target, draw.graph.source]
    return Vote(edges, draw.chances if terms.n_kinds > 1 else None, decided | given)


class Average:
    """Of the votes so far."""

    def __init__(self, table: Terms) -> None:
        self.table, self.count = table, 0
        self._edges, self._edge_squares, self._link_squares = np.zeros((3, *[table.n_variables] * 2), np.float32)
        self._terms = np.zeros((table.n_variables * (table.n_kinds > 1), len(table)), np.float32)

    @classmethod
    def of(cls, table: Terms, votes: Iterable[Vote]) -> "Average":
        average = cls(table)
        for vote in votes:
            average.add(vote)
        return average

    def add(self, vote: Vote) -> None:
        self.count += 1
        self._edges += vote.edges
        self._edge_squares += vote.edges**2
        self._link_squares += (vote.edges + vote.edges.T) ** 2
        if vote.terms is not None:
            self._terms += vote.terms

    @property
    def edges(self) -> Floats:
        """Row = cause."""
        return self._edges / np.float32(self.count)

    def kinds(self, a: Ints, b: Ints) -> Floats:
        """Pairs x kinds of term: the probability that the pair is joined by that kind, in either direction."""
        if not self._terms.size:
            return (self._edges[a, b] + self._edges[b, a])[:, None] / self.count
        by_kind = self.table.split(self._terms)
        return np.minimum((by_kind[b, :, a] + by_kind[a, :, b]) / self.count, 1.0).astype(float)

    @property
    def settled(self) -> bool:
        """Whether more draws would add, remove, decide or reopen only a few edges."""
        edges = self.edges
        links = edges + edges.T
        near = links > 0.1
        changes = self._crossings(links[near], self._link_squares[near], 0.5) / 2
        changes += self._crossings(edges[near], self._edge_squares[near], DECIDED)
        return bool(changes <= SETTLED_SHARE * np.count_nonzero(links > 0.5) / 2 + 0.5)

    def _crossings(self, mean: Floats, squares: Floats, level: float) -> float:
        """How many of the means are expected to lie on the wrong side of the level."""
        variance = np.maximum(squares / self.count - mean**2, 1e-9) / max(self.count - 1, 1)
        return float(ndtr(-np.abs(mean - level) / np.sqrt(variance)).sum())
