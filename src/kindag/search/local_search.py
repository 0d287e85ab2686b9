"""Run one search over orders to its end."""

import time
from typing import NamedTuple, Self

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.runtime.jobs import checkpoint
from kindag.scores.node_score import NodeScore
from kindag.search import moves
from kindag.search.parent_sets import OVERFLOWED, SetCache, new_cache
from kindag.search.solution import Solution

SETS_PER_NODE = 400
MAX_CAPACITY = 1 << 21  # sets in a cache; about 300 MB
NODES_PER_CALL = 64


class TermGains(NamedTuple):
    gain: Floats  # nodes x terms: the log-likelihood that a term adds to the rest of the node's set
    margin: Floats  # nodes x nodes, symmetric: the cost of swapping the pair in the order


class LocalSearch:
    """A search from `start`. Its cache forgets when it is full, which costs time but changes no score."""

    def __init__(self, score: NodeScore, precedes: Bools, start: Solution, deadline: float = np.inf) -> None:
        self.score, self.precedes, self.solution, self.deadline = score, precedes, start, deadline
        self._begin(start, 1 << int(np.ceil(np.log2(SETS_PER_NODE * len(precedes)))))

    def place(self) -> Self:
        """Give each node its parents in the order as it stands."""
        self.state.queued[:], self.state.counts[moves.QUEUE_LENGTH] = False, 0
        self.descend()
        self.state.queue[:], self.state.queued[:] = self.solution.order, True
        self.state.counts[moves.QUEUE_LENGTH] = len(self.precedes)
        return self

    def descend(self) -> Self:
        """Move nodes until no move gains."""
        return self.perturb(np.empty((0, 3)))

    def perturb(self, perturbations: Floats) -> Self:
        """Descend, and again after each perturbation: a row of three uniform numbers."""
        while True:
            checkpoint()
            done = moves.advance(self.score, self.cache, self.state, *self.seeds, perturbations)
            placed = self.state.counts[moves.PLACED] == len(self.precedes)
            if self.cache.counts[OVERFLOWED]:
                perturbations = perturbations[self.state.counts[moves.PERTURBATIONS_DONE] :]
                self._make_room(placed)
            elif ((late := time.time() > self.deadline) and placed) or done:
                self.solution = self._best()._replace(finished=not late)
                return self

    @property
    def node_costs(self) -> Floats:
        best = self.state.best if self.state.counts[moves.PERTURBED] else self.state.now
        return self.cache.sets["cost"][best[moves.SETS]]

    def term_odds(self) -> Floats:
        """Nodes x terms: the log odds of each term given the node's others, and minus infinity against the order."""
        odds = np.full_like(self.score.penalty, -np.inf)
        for nodes in np.array_split(np.arange(len(odds)), 1 + len(odds) // NODES_PER_CALL):
            while True:
                checkpoint()
                moves.weigh_terms(self.score, self.cache, self.state, nodes, odds)
                if not self.cache.counts[OVERFLOWED]:
                    break
                self._make_room(True)
                self.descend()
        return odds

    def term_gains(self) -> TermGains:
        p = len(self.precedes)
        found = TermGains(np.empty_like(self.score.penalty), np.full((p, p), moves.GIVE_UP, np.float32))
        for nodes in np.array_split(np.arange(p), 1 + p // NODES_PER_CALL):
            while True:
                checkpoint()
                margin = found.margin[nodes]
                moves.measure_terms(self.score, self.cache, self.state, nodes, *found)
                if not self.cache.counts[OVERFLOWED]:
                    break
                found.margin[nodes], found.margin[:, nodes] = margin, margin.T
                self._make_room(True)
                self.descend()
        return found

    def _begin(self, start: Solution, capacity: int) -> None:
        self.start = start
        self.cache: SetCache = new_cache(self.score, min(capacity, MAX_CAPACITY))
        self.state = moves.new_state(start.order, self.precedes)
        self.seeds = np.searchsorted(start.node, np.arange(len(start.order) + 1)), start.term.astype(np.int64)

    def _make_room(self, placed: bool) -> None:
        old = self.state
        self._begin(self._best() if placed else self.start, 4 * len(self.cache.sets))
        if old.counts[moves.PERTURBED] or not old.counts[moves.QUEUE_LENGTH]:
            self.state.queued[:], self.state.counts[moves.QUEUE_LENGTH] = False, 0
        else:
            self.state.queue[:], self.state.queued[:] = old.queue, old.queued
            self.state.counts[: moves.PERTURBATIONS_DONE] = old.counts[: moves.PERTURBATIONS_DONE]

    def _best(self) -> Solution:
        best = self.state.best if self.state.counts[moves.PERTURBED] else self.state.now
        sets = self.cache.sets[best[moves.SETS]]
        node = np.repeat(np.arange(len(sets)), sets["size"])
        within = np.arange(len(node)) - np.searchsorted(node, node)
        term = self.cache.pool[sets["start"][node] + within].astype(np.intp)
        return Solution(best[moves.ORDER].copy(), node, term, float(sets["cost"].sum()))
