"""Run one search over orders to its end."""

import time
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search import moves
from kindag.algorithms.search.parent_sets import OVERFLOWED, Problem, Table, new_table
from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.jobs import checkpoint

SETS_PER_NODE = 400
MAX_CAPACITY = 1 << 21  # sets in a table; about 300 MB
SURVEY_NODES = 64


class Solution(NamedTuple):
    order: Ints
    node: Ints  # per selected term, ascending
    term: Ints
    cost: float = 0.0
    finished: bool = True


class Evidence(NamedTuple):
    gain: Floats  # nodes x terms: the log-likelihood that a term adds to the rest of the node's set
    margin: Floats  # nodes x nodes, symmetric: the cost of swapping the pair in the order


class Climb:
    """A search from `start`. Its table forgets when it is full, which costs time but changes no score."""

    def __init__(self, problem: Problem, precedes: Bools, start: Solution) -> None:
        self.problem, self.precedes = problem, precedes
        self._begin(start, 1 << int(np.ceil(np.log2(SETS_PER_NODE * len(precedes)))))

    def run(self, kicks: Floats, deadline: float = np.inf) -> Solution:
        p = len(self.precedes)
        while True:
            checkpoint()
            done = moves.advance(self.problem, self.table, self.walk, *self.seeds, kicks)
            placed = self.walk.counts[moves.PLACED] == p
            if self.table.counts[OVERFLOWED]:
                kicks = kicks[self.walk.counts[moves.KICKS_DONE] :]
                self._make_room(placed)
            elif ((late := time.time() > deadline) and placed) or done:
                return self._solution()._replace(finished=not late)

    def evidence(self) -> Evidence:
        p = len(self.precedes)
        found = Evidence(np.empty_like(self.problem.penalty), np.full((p, p), moves.GIVE_UP, np.float32))
        for nodes in np.array_split(np.arange(p), 1 + p // SURVEY_NODES):
            while True:
                checkpoint()
                margin = found.margin[nodes]
                moves.survey(self.problem, self.table, self.walk, nodes, *found)
                if not self.table.counts[OVERFLOWED]:
                    break
                found.margin[nodes], found.margin[:, nodes] = margin, margin.T
                self._make_room(True)
                self.run(np.empty((0, 3)))
        return found

    def _begin(self, start: Solution, capacity: int) -> None:
        self.start = start
        self.table: Table = new_table(self.problem, min(capacity, MAX_CAPACITY))
        self.walk = moves.new_walk(start.order, self.precedes)
        self.seeds = np.searchsorted(start.node, np.arange(len(start.order) + 1)), start.term.astype(np.int64)

    def _make_room(self, placed: bool) -> None:
        old = self.walk
        self._begin(self._solution() if placed else self.start, 4 * len(self.table.sets))
        if old.counts[moves.KICKED] or not old.counts[moves.QUEUE_LENGTH]:
            self.walk.queued[:], self.walk.counts[moves.QUEUE_LENGTH] = False, 0
        else:
            self.walk.queue[:], self.walk.queued[:] = old.queue, old.queued
            self.walk.counts[: moves.KICKS_DONE] = old.counts[: moves.KICKS_DONE]

    def _solution(self) -> Solution:
        state = self.walk.best if self.walk.counts[moves.KICKED] else self.walk.now
        sets = self.table.sets[state[moves.SETS]]
        node = np.repeat(np.arange(len(sets)), sets["size"])
        within = np.arange(len(node)) - np.searchsorted(node, node)
        term = self.table.pool[sets["start"][node] + within].astype(np.intp)
        return Solution(state[moves.ORDER].copy(), node, term, float(sets["cost"].sum()))
