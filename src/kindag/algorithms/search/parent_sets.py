"""Compiled scores of parent sets, each computed once.

The cost of a node with terms S is (n / 2) log RSS + the terms' penalties - the gain from its residual's shape.
A set that has been scored is a row of a hash table. Once the search settles on a set, it also lists the terms worth
adding or dropping, so that growing and shrinking a parent set is mostly a walk along known rows.
"""

from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.shape import shape_gain

# These kernels never allocate. Without reference counting they run several times faster.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
entry = njit(cache=True, nogil=True, **_OPTIONS)
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
inner = njit(**_INNER_OPTIONS)
# Arguments are cast to np.int64 so that each kernel is compiled once.
Index = int | np.int64

BARRED = 1e9  # the penalty of a forbidden term, and minus that of a required one
TOLERANCE = 1e-3  # nats; smaller gains are rounding
COLLINEAR = 1e-9  # share of a term's variance that must be new
SHAPE_SLACK, MAX_SLACK = 0.25, 3.5  # a move that loses a little Gaussian fit may win more from the shape

PARENT_SET = np.dtype(
    [
        ("key", np.uint64),
        ("cost", np.float64),
        ("touched", np.uint64),  # bit l % 64 is set if a term or move belongs to variable l
        ("shape", np.float32),
        ("start", np.int32),  # of the sorted terms in the pool
        ("size", np.int32),
        ("moves", np.int32),  # start in the pool, best move first; a term to drop is stored as ~term
        ("n_moves", np.int32),  # -1 until listed
    ],
    align=True,
)
N_SETS, POOL_USED, OVERFLOWED = range(3)


class Problem(NamedTuple):
    gram: Floats
    rows: Floats  # terms x sampled rows, float32
    penalty: Floats  # nodes x terms, float32
    size_cost: Floats  # by number of terms; its length bounds a parent set
    shaped: Bools  # per node: its residual's shape counts
    owner: Ints  # per term, its variable
    worth: float  # effective rows
    shape_worth: float  # effective rows among the sampled ones


class Table(NamedTuple):
    sets: np.ndarray  # of PARENT_SET; row 0 stands for any set that cannot be used
    slots: Ints
    pool: Ints
    counts: Ints
    keys: Ints  # a random word per term, then per node
    factor: Floats  # scratch from here on
    solved: Floats
    vectors: Floats
    residual: Floats


def new_table(problem: Problem, capacity: Index) -> Table:
    """`capacity` is a power of two."""
    p, n_terms = problem.penalty.shape
    width = len(problem.size_cost)
    sets = np.empty(capacity, PARENT_SET)
    sets[0] = (0, 1e30, 0, 0, 0, 0, 0, 0)
    return Table(
        sets,
        np.zeros(2 * capacity, np.int32),
        np.empty(24 * capacity + 4 * n_terms, np.int32),
        np.array([1, 0, 0]),
        np.random.default_rng(0).integers(2**64, size=n_terms + p, dtype=np.uint64),
        np.empty((width, width)),
        np.empty((width, n_terms)),
        np.tile(problem.gram.diagonal(), (5, 1)),  # the last row keeps the diagonal
        np.empty(problem.rows.shape[1], np.float32),
    )


@inner
def _regress(gram: Floats, node: Index, terms: Ints, factor: Floats, vectors: Floats) -> float:
    """Return the RSS. Leave the Cholesky factor (diagonal inverted) and, in vectors[0], the coefficients."""
    beta, rss = vectors[0], gram[node, node]
    for a in range(len(terms)):
        row, products = factor[a], gram[terms[a]]
        left, cross = products[terms[a]], products[node]
        for b in range(a):
            value, earlier = products[terms[b]], factor[b]
            for c in range(b):
                value -= row[c] * earlier[c]
            value *= earlier[b]
            row[b] = value
            left -= value * value
            cross -= value * beta[b]
        row[a] = 1.0 / sqrt(left) if left > COLLINEAR * products[terms[a]] else 0.0
        beta[a] = cross * row[a]
        rss -= beta[a] * beta[a]
    for a in range(len(terms) - 1, -1, -1):
        row = factor[a]
        value = beta[a] * row[a]
        beta[a] = value
        for b in range(a):
            beta[b] -= row[b] * value
    return max(rss, COLLINEAR * gram[node, node] + 1e-100)


@inner
def toggled(problem: Problem, table: Table, node: Index, origin: Index, term: Index) -> Index:
    """The row of the set `origin` with `term` added or dropped. Row 0 and term -1 give the empty set."""
    sets, slots, pool, counts = table.sets, table.slots, table.pool, table.counts
    key = table.keys[len(problem.owner) + node] if term < 0 else sets[origin].key ^ table.keys[term]
    slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
    while slots[slot] != 0:
        if sets[slots[slot]].key == key:
            return np.int64(slots[slot])
        slot = (slot + 1) & (len(slots) - 1)
    index, start = counts[N_SETS], counts[POOL_USED]
    if index == len(sets) or start + 2 * len(problem.owner) > len(pool):
        counts[OVERFLOWED] = 1
        return 0

    end, waiting = start, term >= 0
    for old in pool[sets[origin].start : sets[origin].start + sets[origin].size]:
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
    if len(terms) >= len(problem.size_cost):
        return 0

    cost = 0.5 * problem.worth * log(_regress(problem.gram, node, terms, table.factor, table.vectors))
    for kept in terms:
        cost += problem.penalty[node, kept]
    shape = 0.0
    if problem.shaped[node]:
        residual, own = table.residual, problem.rows[node]
        for i in range(len(residual)):
            residual[i] = own[i]
        for a in range(len(terms)):
            weight, column = np.float32(table.vectors[0, a]), problem.rows[terms[a]]
            for i in range(len(residual)):
                residual[i] -= weight * column[i]
        shape = shape_gain(residual, problem.shape_worth)
    new = sets[index]
    new.key, new.cost, new.shape = key, cost + problem.size_cost[len(terms)] - shape, shape
    new.start, new.size, new.n_moves = start, len(terms), -1
    slots[slot], counts[N_SETS], counts[POOL_USED] = index, index + 1, end
    return index


@inner
def explained_shares(problem: Problem, table: Table, node: Index, index: Index) -> None:
    """Leave in vectors[2] the share of the RSS that each term removes when the set's other terms are fitted too."""
    gram, factor, solved, found = problem.gram, table.factor, table.solved, table.sets[index]
    terms = table.pool[found.start : found.start + found.size]
    rss = _regress(gram, node, terms, factor, table.vectors)
    beta, left, cross, column = table.vectors[0], table.vectors[1], table.vectors[2], table.vectors[3]
    products, total = gram[node], table.vectors[4]
    for f in range(len(left)):
        left[f], cross[f] = total[f], products[f]
    for a in range(len(terms)):
        new, products, weight = solved[a], gram[terms[a]], beta[a]
        for f in range(len(left)):
            new[f] = products[f]
            cross[f] -= weight * products[f]
        for b in range(a):
            weight, earlier = factor[a, b], solved[b]
            for f in range(len(left)):
                new[f] -= weight * earlier[f]
        weight = factor[a, a]
        for f in range(len(left)):
            new[f] *= weight
            left[f] -= new[f] * new[f]
    for f in range(len(left)):
        cross[f] = cross[f] * cross[f] / (left[f] * rss) if left[f] > 100 * COLLINEAR * total[f] else 0.0
    for a in range(len(terms)):
        column[a] = factor[a, a]
        variance = column[a] * column[a] + 1e-100
        for b in range(a + 1, len(terms)):
            value = 0.0
            for c in range(a, b):
                value -= factor[b, c] * column[c]
            column[b] = value * factor[b, b]
            variance += column[b] * column[b]
        cross[terms[a]] = beta[a] * beta[a] / (beta[a] * beta[a] + variance * rss)


@inner
def _list_moves(problem: Problem, table: Table, node: Index, index: Index) -> None:
    found, pool, penalty, half = table.sets[index], table.pool, problem.penalty[node], 0.5 * problem.worth
    start = end = table.counts[POOL_USED]
    if start + 2 * len(penalty) > len(pool):
        table.counts[OVERFLOWED] = 1
        return
    explained_shares(problem, table, node, index)
    changes, shares = table.vectors[1], table.vectors[2]
    slack, size, touched = min(MAX_SLACK, SHAPE_SLACK * max(found.shape, 0.0)), found.size, np.uint64(0)
    for term in pool[found.start : found.start + size]:
        touched |= np.uint64(1) << np.uint64(problem.owner[term] & 63)
        saved = penalty[term] + problem.size_cost[size] - problem.size_cost[size - 1]
        change = -half * log(max(1.0 - shares[term], 1e-300)) - saved
        shares[term] = -1e30
        if change < slack:
            pool[end], changes[end - start] = ~term, change
            end += 1
    if size + 1 < len(problem.size_cost):
        growth = problem.size_cost[size + 1] - problem.size_cost[size]
        for term in range(len(penalty)):
            # -log(1 - s) <= s / (1 - s) rules most terms out without a logarithm.
            share = min(shares[term], 1.0 - 1e-12)
            if half * share > (penalty[term] + growth - slack) * (1.0 - share) and share >= 0.0:
                change = half * log(1.0 - share) + penalty[term] + growth
                if change < slack:
                    touched |= np.uint64(1) << np.uint64(problem.owner[term] & 63)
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
    table.counts[POOL_USED] = end


@inner
def improved(problem: Problem, table: Table, node: Index, index: Index, rank: Ints) -> Index:
    """Make the set fit an order, then grow and shrink it until nothing helps. Parents have a lower `rank`."""
    sets, pool, owner = table.sets, table.pool, problem.owner
    for term in pool[sets[index].start : sets[index].start + sets[index].size]:
        if rank[owner[term]] > rank[node] and index != 0:
            index = toggled(problem, table, node, index, np.int64(term))
    while index != 0:
        found = sets[index]
        if found.n_moves < 0:
            _list_moves(problem, table, node, index)
        if table.counts[OVERFLOWED]:
            return 0
        before = index
        for move in pool[found.moves : found.moves + found.n_moves]:
            if move < 0 or rank[owner[move]] < rank[node]:
                trial = toggled(problem, table, node, before, np.int64(max(move, ~move)))
                if sets[trial].cost < found.cost - TOLERANCE:
                    index = trial
                    break
        if index == before:
            break
    return index
