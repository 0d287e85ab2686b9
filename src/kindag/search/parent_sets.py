"""The cache of parent sets, in which each is scored once.

A set that has been scored is a row of a hash table. Once the search settles on a set, it also lists the terms worth
adding or dropping, so that growing and shrinking a parent set is mostly a walk along known rows.
"""

from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from kindag.arrays import Ints
from kindag.runtime.kernels import Index, inlined, subroutine
from kindag.scores.node_score import SHARES, SQUARES, NodeScore, Workspace, explained_shares, new_workspace, set_cost

MAX_STEPS = 8  # per possible term; dropping a needless one may raise the cost, so steps could go round
TOLERANCE = 1e-3  # nats; smaller gains are rounding
# A term may lose a little Gaussian fit and win more from the shape: up to a share of the shape gain, and in nats.
SHAPE_SLACK, MAX_SLACK = 0.25, 3.5

PARENT_SET = np.dtype(
    [
        ("key", np.uint64),
        ("cost", np.float64),
        ("touched", np.uint64),  # has the `variable_bit` of each term's and each move's parent
        ("shape", np.float32),
        ("start", np.int32),  # of the sorted terms in the pool
        ("size", np.int32),
        ("moves", np.int32),  # start in the pool, best move first; a term to drop is stored as ~term
        ("n_moves", np.int32),  # -1 until listed
        ("needless", np.int32),  # a term that only the shape speaks for, by more than MAX_SLACK; or -1
    ],
    align=True,
)
N_SETS, POOL_USED, OVERFLOWED = range(3)


class SetCache(NamedTuple):
    sets: np.ndarray  # of PARENT_SET; row 0 stands for any set that cannot be used
    slots: Ints
    pool: Ints
    counts: Ints
    keys: Ints  # a random word per term, then per node
    work: Workspace


def new_cache(score: NodeScore, capacity: Index) -> SetCache:
    """`capacity` is a power of two."""
    p, n_terms = score.penalty.shape
    sets = np.empty(capacity, PARENT_SET)
    sets[0] = (0, 1e30, 0, 0, 0, 0, 0, 0, -1)
    return SetCache(
        sets,
        np.zeros(2 * capacity, np.int32),
        np.empty(24 * capacity + 4 * n_terms, np.int32),
        np.array([1, 0, 0]),
        _keys(n_terms + p),
        new_workspace(score),
    )


@lru_cache(4)
def _keys(count: int) -> Ints:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


@inlined
def variable_bit(variable: Index) -> np.uint64:
    return np.uint64(1) << np.uint64(variable & 63)


@inlined
def terms_of(cache: SetCache, index: Index) -> Ints:
    found = cache.sets[index]
    return cache.pool[found.start : found.start + found.size]


@subroutine
def toggled(score: NodeScore, cache: SetCache, node: Index, origin: Index, term: Index) -> Index:
    """The row of the set `origin` with `term` added or dropped. Row 0 and term -1 give the empty set."""
    sets, slots, pool, counts = cache.sets, cache.slots, cache.pool, cache.counts
    key = cache.keys[len(score.parent) + node] if term < 0 else sets[origin].key ^ cache.keys[term]
    slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
    while slots[slot] != 0:
        if sets[slots[slot]].key == key:
            return np.int64(slots[slot])
        slot = (slot + 1) & (len(slots) - 1)
    index, start = counts[N_SETS], counts[POOL_USED]
    if index == len(sets) or start + 2 * len(score.parent) > len(pool):
        counts[OVERFLOWED] = 1
        return 0

    end, waiting = start, term >= 0
    for old in terms_of(cache, origin):
        if waiting and old >= term:
            waiting = False
            if old == term:
                continue
            pool[end] = term
            end += 1
        pool[end] = old
        end += 1
    if waiting:
        pool[end] = term
        end += 1
    terms = pool[start:end]
    if len(terms) >= len(score.size_cost):
        return 0

    new = sets[index]
    new.key = key
    new.cost, new.shape = set_cost(score, cache.work, node, terms)
    new.start, new.size, new.n_moves = start, len(terms), -1
    slots[slot], counts[N_SETS], counts[POOL_USED] = index, index + 1, end
    return index


@subroutine
def _list_moves(score: NodeScore, cache: SetCache, node: Index, index: Index) -> None:
    found, pool, penalty = cache.sets[index], cache.pool, score.penalty[node]
    half = 0.5 * score.node_rows.effective[node]
    start = end = cache.counts[POOL_USED]
    if start + 2 * len(penalty) > len(pool):
        cache.counts[OVERFLOWED] = 1
        return
    explained_shares(score, cache.work, node, terms_of(cache, index))
    changes, shares = cache.work.vectors[SQUARES], cache.work.vectors[SHARES]
    slack, size, touched = min(MAX_SLACK, SHAPE_SLACK * max(found.shape, 0.0)), found.size, np.uint64(0)
    found.needless, lowest = -1, -MAX_SLACK
    for term in terms_of(cache, index):
        touched |= variable_bit(score.parent[term])
        saved = penalty[term] + score.size_cost[size] - score.size_cost[size - 1]
        change = -half * log(max(1.0 - shares[term], 1e-300)) - saved
        shares[term] = -1e30
        if change < lowest:
            found.needless, lowest = term, change
        if change < slack:
            pool[end], changes[end - start] = ~term, change
            end += 1
    if size + 1 < len(score.size_cost):
        growth = score.size_cost[size + 1] - score.size_cost[size]
        for term in range(len(penalty)):
            # -log(1 - s) <= s / (1 - s) rules most terms out without a logarithm.
            share = min(shares[term], 1.0 - 1e-12)
            if half * share > (penalty[term] + growth - slack) * (1.0 - share) and share >= 0.0:
                change = half * log(1.0 - share) + penalty[term] + growth
                if change < slack:
                    touched |= variable_bit(score.parent[term])
                    pool[end], changes[end - start] = term, change
                    end += 1
    gap = (end - start) // 3 + 1
    while gap > 0:  # Shell sort: the lists are short, and a library sort would allocate
        for a in range(gap, end - start):
            move, change, b = pool[start + a], changes[a], a
            while b >= gap and changes[b - gap] > change:
                pool[start + b], changes[b] = pool[start + b - gap], changes[b - gap]
                b -= gap
            pool[start + b], changes[b] = move, change
        gap = 1 if gap == 2 else gap // 3
    found.moves, found.n_moves, found.touched = start, end - start, touched
    cache.counts[POOL_USED] = end


@subroutine
def improved(score: NodeScore, cache: SetCache, node: Index, index: Index, rank: Ints) -> Index:
    """Make the set fit an order, then grow and shrink it until nothing helps. Parents have a lower `rank`."""
    sets, pool, parent = cache.sets, cache.pool, score.parent
    for term in terms_of(cache, index):
        if rank[parent[term]] > rank[node] and index != 0:
            index = toggled(score, cache, node, index, np.int64(term))
    for _ in range(MAX_STEPS * len(score.size_cost)):
        found = sets[index]
        if found.n_moves < 0:
            _list_moves(score, cache, node, index)
        if cache.counts[OVERFLOWED]:
            return 0
        before = index
        for move in pool[found.moves : found.moves + found.n_moves]:
            if move < 0 or rank[parent[move]] < rank[node]:
                trial = toggled(score, cache, node, before, np.int64(max(move, ~move)))
                if sets[trial].cost < found.cost - TOLERANCE:
                    index = trial
                    break
        if index == before:
            if found.needless < 0:
                break
            index = toggled(score, cache, node, before, np.int64(found.needless))
    return index
