"""Compiled moves in the space of orders: reinsert a node at its best place, and kick the order to escape."""

from math import log
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.parent_sets import (
    N_SETS,
    OVERFLOWED,
    TOLERANCE,
    Index,
    Problem,
    Table,
    entry,
    explained_shares,
    improved,
    inner,
    toggled,
)
from kindag.core.arrays import Bools, Floats, Ints

ORDER, SETS, RANK = range(3)  # rows of a solution: nodes by place, then sets and doubled places by node
QUEUE_HEAD, QUEUE_LENGTH, KICKS_DONE, KICKED, PLACED = range(5)
GIVE_UP = 60.0  # nats; a node is carried no further once the cost has risen by this much
STEP_WORK = 300_000_000  # rough arithmetic operations between returns to Python


class Walk(NamedTuple):
    """The state of a search, which can stop after any move and go on later."""

    now: Ints
    best: Ints
    precedes: Bools
    queue: Ints  # a ring of the nodes to reinsert
    queued: Bools
    counts: Ints
    change: Floats  # by place: how the cost changes if the node at hand goes there
    outcome: Ints  # by place: that node's set there, and the set of the node that it has passed


def new_walk(order: Ints, precedes: Bools) -> Walk:
    p = len(order)
    now = np.array([order, np.zeros(p), 2 * np.argsort(order)], np.int64)
    queue, counts = now[ORDER].copy(), np.array([0, p, 0, 0, 0])
    return Walk(now, now.copy(), precedes, queue, np.ones(p, bool), counts, np.zeros(p), np.zeros((2, p), np.int64))


@inner
def _carry(problem: Problem, table: Table, walk: Walk, node: Index, goal: Index, limit: float) -> Index:
    """Price every place from the node's own towards `goal`, changing nothing. Return the last place reached."""
    order, current, rank, sets = walk.now[ORDER], walk.now[SETS], walk.now[RANK], table.sets
    home = place = rank[node] // 2
    step, own, total = 1 if goal > home else -1, current[node], 0.0
    bit = np.uint64(1) << np.uint64(node & 63)
    walk.change[home] = 0.0
    while place != goal and total < limit and not table.counts[OVERFLOWED]:
        other = order[place + step]
        if walk.precedes[node, other] if step > 0 else walk.precedes[other, node]:
            break
        place += step
        rank[node], theirs = 2 * place + step, current[other]
        if sets[theirs].touched & bit:
            theirs = improved(problem, table, other, theirs, rank)
            total += sets[theirs].cost - sets[current[other]].cost
        if sets[own].touched & (np.uint64(1) << np.uint64(other & 63)):
            before, own = own, improved(problem, table, node, own, rank)
            total += sets[own].cost - sets[before].cost
        walk.change[place], walk.outcome[0, place], walk.outcome[1, place] = total, own, theirs
    rank[node] = 2 * home
    return place


@inner
def _enqueue(walk: Walk, node: Index) -> None:
    if not walk.queued[node]:
        walk.queued[node] = True
        walk.queue[(walk.counts[QUEUE_HEAD] + walk.counts[QUEUE_LENGTH]) % len(walk.queue)] = node
        walk.counts[QUEUE_LENGTH] += 1


@inner
def _settle(problem: Problem, table: Table, walk: Walk, node: Index, goal: Index) -> None:
    """Move the node to a place that has been priced, and queue the nodes whose neighbours change."""
    order, current, rank = walk.now[ORDER], walk.now[SETS], walk.now[RANK]
    home = rank[node] // 2
    step = 1 if goal > home else -1
    for place in range(home, goal + step, step):
        mover = node if place == goal else order[place + step]
        new = walk.outcome[0, goal] if place == goal else walk.outcome[1, place + step]
        if new != current[mover]:
            for index in (current[mover], new):
                found = table.sets[index]
                for term in table.pool[found.start : found.start + found.size]:
                    _enqueue(walk, np.int64(problem.owner[term]))
            _enqueue(walk, mover)
        order[place], rank[mover], current[mover] = mover, 2 * place, new


@entry
def advance(problem: Problem, table: Table, walk: Walk, starts: Ints, terms: Ints, kicks: Floats) -> bool:
    """Work on the search for a fraction of a second, or until the table is full. Return whether it is finished.

    First each node's set is grown from its slice of `terms`. Then queued nodes are reinserted until none gains.
    Each row of `kicks` (three uniform numbers) then reverses one edge, which is undone unless the repair pays.
    """
    now, best, counts, sets, p = walk.now, walk.best, walk.counts, table.sets, len(walk.queue)
    work, per_set = 0, 64 * len(problem.owner) + 16 * len(table.residual) + 2000
    stop = table.counts[N_SETS] * per_set + STEP_WORK
    while work + table.counts[N_SETS] * per_set < stop:
        work += 16 * p
        if counts[PLACED] < p:
            node = now[ORDER, counts[PLACED]]
            index: Index = np.int64(0)
            for at in range(starts[node] - 1, starts[node + 1]):
                index = toggled(problem, table, node, index, terms[at] if at >= starts[node] else -1) or index
            now[SETS, node] = best[SETS, node] = improved(problem, table, node, index, now[RANK])
            if table.counts[OVERFLOWED]:
                return False
            counts[PLACED] += 1
            continue

        kicking = counts[QUEUE_LENGTH] == 0
        if kicking:
            worse = 0.0
            for j in range(p):
                worse += sets[now[SETS, j]].cost - sets[best[SETS, j]].cost
            keep, drop = (best, now) if counts[KICKED] and worse > TOLERANCE else (now, best)
            for row in range(3):
                for j in range(p):
                    drop[row, j] = keep[row, j]
            counts[KICKED] = 0
            if counts[KICKS_DONE] == len(kicks):
                return True
            draw = kicks[counts[KICKS_DONE]]
            counts[KICKS_DONE] += 1
            node = np.int64(draw[0] * p)
            found = sets[now[SETS, node]]
            if found.size == 0:
                continue
            parent = np.int64(problem.owner[table.pool[found.start + np.int64(draw[1] * found.size)]])
            if draw[2] < 0.5:
                node, parent = parent, node
            goal = _carry(problem, table, walk, node, now[RANK, parent] // 2, 1e6)
            walk.queued[node] = True  # the others respond first, or the kick would only be undone
            counts[KICKED] = 1
        else:
            node = walk.queue[counts[QUEUE_HEAD]]
            goal = now[RANK, node] // 2
            first = _carry(problem, table, walk, node, np.int64(0), GIVE_UP)
            last = _carry(problem, table, walk, node, p - 1, GIVE_UP)
            for place in range(first, last + 1):
                if walk.change[place] < walk.change[goal] - TOLERANCE:
                    goal = place
        if table.counts[OVERFLOWED]:
            return False
        if goal != now[RANK, node] // 2:
            _settle(problem, table, walk, node, goal)
        walk.queued[node] = False
        if kicking:
            _enqueue(walk, node)
        else:
            counts[QUEUE_HEAD] = (counts[QUEUE_HEAD] + 1) % p
            counts[QUEUE_LENGTH] -= 1
    return False


@entry
def survey(problem: Problem, table: Table, walk: Walk, nodes: Ints, gain: Floats, margin: Floats) -> None:
    """Fill in what each term gains in fit, and what it costs to put each pair of nodes the other way round."""
    order, rank, p = walk.now[ORDER], walk.now[RANK], len(walk.queue)
    for node in nodes:
        index = walk.now[SETS, node]
        found = table.sets[index]
        explained_shares(problem, table, node, index)
        shares = table.vectors[2]
        for term in range(len(shares)):
            gain[node, term] = -0.5 * problem.worth * log(max(1.0 - shares[term], 1e-30))
        for term in table.pool[found.start : found.start + found.size]:
            gain[node, term] += found.shape - table.sets[toggled(problem, table, node, index, np.int64(term))].shape
        home = rank[node] // 2
        for goal in (0, p - 1):
            place, cheapest = _carry(problem, table, walk, node, goal, GIVE_UP), GIVE_UP
            while place != home:
                other, cheapest = order[place], min(cheapest, walk.change[place])
                margin[node, other] = margin[other, node] = min(margin[node, other], cheapest)
                place += 1 if place < home else -1
