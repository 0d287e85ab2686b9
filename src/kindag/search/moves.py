"""Compiled moves in the space of orders: reinsert a node at its best place, and perturb the order to escape."""

from math import log
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.runtime.kernels import Index, lean_kernel, subroutine
from kindag.scores.node_score import BARRED, SHARES, NodeScore, explained_shares
from kindag.search.parent_sets import N_SETS, OVERFLOWED, TOLERANCE, SetCache, improved, terms_of, toggled, variable_bit

ORDER, SETS, RANK = range(3)  # rows of a solution: nodes by place, then sets and doubled places by node
QUEUE_HEAD, QUEUE_LENGTH, PERTURBATIONS_DONE, PERTURBED, PLACED = range(5)
GIVE_UP = 60.0  # nats; a node is carried no further once the cost has risen by this much
PROMISING = 4.0  # nats by which a term may fall short on its Gaussian fit, and still be scored in full
STEP_WORK = 300_000_000  # rough arithmetic operations between returns to Python


class SearchState(NamedTuple):
    """The state of a search, which can stop after any move and go on later."""

    now: Ints
    best: Ints
    precedes: Bools
    queue: Ints  # a ring of the nodes to reinsert
    queued: Bools
    counts: Ints
    change: Floats  # by place: how the cost changes if the node at hand goes there
    outcome: Ints  # by place: that node's set there, and the set of the node that it has passed


def new_state(order: Ints, precedes: Bools) -> SearchState:
    p = len(order)
    now = np.array([order, np.zeros(p), 2 * np.argsort(order)], np.int64)
    queue, counts = now[ORDER].copy(), np.array([0, p, 0, 0, 0])
    return SearchState(
        now, now.copy(), precedes, queue, np.ones(p, bool), counts, np.zeros(p), np.zeros((2, p), np.int64)
    )


@subroutine
def _price_places(
    score: NodeScore, cache: SetCache, state: SearchState, node: Index, goal: Index, limit: float
) -> Index:
    """Price every place from the node's own towards `goal`, changing nothing. Return the last place reached."""
    order, current, rank, sets = state.now[ORDER], state.now[SETS], state.now[RANK], cache.sets
    home = place = rank[node] // 2
    step, own, total = 1 if goal > home else -1, current[node], 0.0
    bit = variable_bit(node)
    state.change[home] = 0.0
    while place != goal and total < limit and not cache.counts[OVERFLOWED]:
        other = order[place + step]
        if state.precedes[node, other] if step > 0 else state.precedes[other, node]:
            break
        place += step
        rank[node], theirs = 2 * place + step, current[other]
        if sets[theirs].touched & bit:
            theirs = improved(score, cache, other, theirs, rank)
            total += sets[theirs].cost - sets[current[other]].cost
        if sets[own].touched & variable_bit(other):
            before, own = own, improved(score, cache, node, own, rank)
            total += sets[own].cost - sets[before].cost
        state.change[place], state.outcome[0, place], state.outcome[1, place] = total, own, theirs
    rank[node] = 2 * home
    return place


@subroutine
def _enqueue(state: SearchState, node: Index) -> None:
    if not state.queued[node]:
        state.queued[node] = True
        state.queue[(state.counts[QUEUE_HEAD] + state.counts[QUEUE_LENGTH]) % len(state.queue)] = node
        state.counts[QUEUE_LENGTH] += 1


@subroutine
def _move(score: NodeScore, cache: SetCache, state: SearchState, node: Index, goal: Index) -> None:
    """Move the node to a place that has been priced, and queue the nodes whose neighbours change."""
    order, current, rank = state.now[ORDER], state.now[SETS], state.now[RANK]
    home = rank[node] // 2
    step = 1 if goal > home else -1
    for place in range(home, goal + step, step):
        mover = node if place == goal else order[place + step]
        new = state.outcome[0, goal] if place == goal else state.outcome[1, place + step]
        if new != current[mover]:
            for index in (current[mover], new):
                for term in terms_of(cache, index):
                    _enqueue(state, score.parent[term])
            _enqueue(state, mover)
        order[place], rank[mover], current[mover] = mover, 2 * place, new


@lean_kernel
def advance(
    score: NodeScore, cache: SetCache, state: SearchState, starts: Ints, terms: Ints, perturbations: Floats
) -> bool:
    """Work on the search for a fraction of a second, or until the cache is full. Return whether it is finished.

    First each node's set is grown from its slice of `terms`. Then queued nodes are reinserted until none gains.
    Each row of `perturbations` (three uniform numbers) then reverses one edge, which is undone unless the repair pays.
    """
    now, best, counts, sets, p = state.now, state.best, state.counts, cache.sets, len(state.queue)
    work, per_set = 0, 64 * len(score.parent) + 16 * score.rows.shape[1] + 2000
    stop = cache.counts[N_SETS] * per_set + STEP_WORK
    while work + cache.counts[N_SETS] * per_set < stop:
        work += 16 * p
        if counts[PLACED] < p:
            node = now[ORDER, counts[PLACED]]
            index: Index = np.int64(0)
            for at in range(starts[node] - 1, starts[node + 1]):
                index = toggled(score, cache, node, index, terms[at] if at >= starts[node] else -1) or index
            now[SETS, node] = best[SETS, node] = improved(score, cache, node, index, now[RANK])
            if cache.counts[OVERFLOWED]:
                return False
            counts[PLACED] += 1
            continue

        perturbing = counts[QUEUE_LENGTH] == 0
        if perturbing:
            worse = 0.0
            for j in range(p):
                worse += sets[now[SETS, j]].cost - sets[best[SETS, j]].cost
            keep, drop = (best, now) if counts[PERTURBED] and worse > TOLERANCE else (now, best)
            for row in range(3):
                for j in range(p):
                    drop[row, j] = keep[row, j]
            counts[PERTURBED] = 0
            if counts[PERTURBATIONS_DONE] == len(perturbations):
                return True
            draw = perturbations[counts[PERTURBATIONS_DONE]]
            counts[PERTURBATIONS_DONE] += 1
            node = np.int64(draw[0] * p)
            found = sets[now[SETS, node]]
            if found.size == 0:
                continue
            parent = score.parent[cache.pool[found.start + np.int64(draw[1] * found.size)]]
            if draw[2] < 0.5:
                node, parent = parent, node
            goal = _price_places(score, cache, state, node, now[RANK, parent] // 2, 1e6)
            state.queued[node] = True  # the others respond first, or the perturbation would only be undone
            counts[PERTURBED] = 1
        else:
            node = state.queue[counts[QUEUE_HEAD]]
            goal = now[RANK, node] // 2
            first = _price_places(score, cache, state, node, np.int64(0), GIVE_UP)
            last = _price_places(score, cache, state, node, p - 1, GIVE_UP)
            for place in range(first, last + 1):
                if state.change[place] < state.change[goal] - TOLERANCE:
                    goal = place
        if cache.counts[OVERFLOWED]:
            return False
        if goal != now[RANK, node] // 2:
            _move(score, cache, state, node, goal)
        state.queued[node] = False
        if perturbing:
            _enqueue(state, node)
        else:
            counts[QUEUE_HEAD] = (counts[QUEUE_HEAD] + 1) % p
            counts[QUEUE_LENGTH] -= 1
    return False


@lean_kernel
def measure_terms(
    score: NodeScore, cache: SetCache, state: SearchState, nodes: Ints, gain: Floats, margin: Floats
) -> None:
    """Fill in what each term gains in fit, and what it costs to put each pair of nodes the other way round."""
    order, rank, p = state.now[ORDER], state.now[RANK], len(state.queue)
    for node in nodes:
        index = state.now[SETS, node]
        found = cache.sets[index]
        explained_shares(score, cache.work, node, terms_of(cache, index))
        shares = cache.work.vectors[SHARES]
        for term in range(len(shares)):
            gain[node, term] = -0.5 * score.node_rows.effective[node] * log(max(1.0 - shares[term], 1e-30))
        for term in terms_of(cache, index):
            gain[node, term] += found.shape - cache.sets[toggled(score, cache, node, index, np.int64(term))].shape
        home = rank[node] // 2
        for goal in (0, p - 1):
            place, cheapest = _price_places(score, cache, state, node, goal, GIVE_UP), GIVE_UP
            while place != home:
                other, cheapest = order[place], min(cheapest, state.change[place])
                margin[node, other] = margin[other, node] = min(margin[node, other], cheapest)
                place += 1 if place < home else -1


@lean_kernel
def weigh_terms(score: NodeScore, cache: SetCache, state: SearchState, nodes: Ints, odds: Floats) -> None:
    """Fill in the log odds of each term that the order allows, given the node's other terms."""
    rank, sets = state.now[RANK], cache.sets
    for node in nodes:
        index = state.now[SETS, node]
        found = sets[index]
        explained_shares(score, cache.work, node, terms_of(cache, index))
        shares, half = cache.work.vectors[SHARES], 0.5 * score.node_rows.effective[node]
        full = found.size + 1 >= len(score.size_cost)
        growth = BARRED if full else score.size_cost[found.size + 1] - score.size_cost[found.size]
        for term in terms_of(cache, index):
            odds[node, term] = sets[toggled(score, cache, node, index, np.int64(term))].cost - found.cost
            shares[term] = 2.0
        for term in range(len(shares)):
            if shares[term] < 2.0 and rank[score.parent[term]] < rank[node]:
                gain = -half * log(max(1.0 - shares[term], 1e-30)) - score.penalty[node, term] - growth
                if gain > -PROMISING:  # then the shape has its say too
                    gain = found.cost - sets[toggled(score, cache, node, index, np.int64(term))].cost
                odds[node, term] = max(gain, -GIVE_UP) if score.penalty[node, term] < BARRED / 2 else -np.inf
