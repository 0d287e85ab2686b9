"""Orders to start from.

The last two take the nodes out of the precision matrix one at a time, from the end of the order. A node's neighbours
there are the parents that it would need in that place, so they find their way in graphs too dense for local moves.
"""

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.least_squares import invert
from kindag.runtime.jobs import checkpoint
from kindag.scores.shape import shape_gain
from kindag.scores.statistics import Statistics
from kindag.search.solution import Solution

MAX_ELIMINATED = 1000  # variables; the work grows with their cube
BEAM_CELLS = 1 << 23  # bounds width x candidates x variables³
MAX_WIDTH, MAX_CANDIDATES = 16, 8


def spanning_tree(statistics: Statistics, root: int | None = None) -> Solution:
    """Next comes the variable that is most correlated with one already placed, which is its parent."""
    p, spread = statistics.n_variables, statistics.spread
    strength = np.square(statistics.gram[:p, :p] / spread / spread[:, None], dtype=np.float32)
    order, pull = [int(strength.sum(0).argmax()) if root is None else root], np.zeros(p, np.float32)
    parent = np.full(p, -1)
    for _ in range(p - 1):
        pull[order[-1]] = -1
        closer = (strength[order[-1]] > pull) & (pull >= 0)
        pull[closer], parent[closer] = strength[order[-1], closer], order[-1]
        order.append(int(pull.argmax()))
    return Solution(np.array(order), np.flatnonzero(parent >= 0), parent[parent >= 0])


def elimination_orders(statistics: Statistics, shaped: Bools, edge_cost: float) -> list[Ints]:
    """None where the rows are too few for a precision matrix."""
    p = statistics.n_variables
    if p > MAX_ELIMINATED or statistics.free_rows <= p + 1:
        return []
    precision = invert(statistics.gram[:p, :p] + np.diag(~statistics.present))
    return [
        sparsest_order(precision, statistics.effective_rows, edge_cost),
        least_gaussian_order(precision, statistics, shaped, edge_cost),
    ]


def sparsest_order(precision: Floats, rows: float, edge_cost: float) -> Ints:
    """A beam search. A partial order is ranked by the cost of its edges, plus half that of the links that remain."""
    p = len(precision)
    candidates = int(np.clip(BEAM_CELLS // p**3, 1, MAX_CANDIDATES))
    width = int(np.clip(BEAM_CELLS // p**3 // candidates, 1, MAX_WIDTH))
    keys = np.random.default_rng(0).integers(2**50, size=p)  # their sums tell sets of nodes apart
    precisions, remaining, taken, spent = precision[None], np.arange(p)[None], np.zeros((1, 0), int), np.zeros(1)
    costs = _link_costs(precisions, rows, edge_cost).sum(-1)
    for size in range(p, 1, -1):
        checkpoint()
        last = np.argsort(costs, axis=1, kind="stable")[:, :candidates]
        origin, last = np.repeat(np.arange(len(last)), last.shape[1]), last.ravel()
        total = spent[origin] + costs[origin, last]
        cheapest = np.argsort(total, kind="stable")
        key = keys[taken].sum(1)[origin] + keys[remaining[origin, last]]
        distinct = cheapest[np.unique(key[cheapest], return_index=True)[1]]
        origin, last, total = origin[distinct], last[distinct], total[distinct]

        precisions = _without(precisions, origin, last)
        costs = _link_costs(precisions, rows, edge_cost).sum(-1)
        best = np.argsort(total + costs.sum(1) / 4, kind="stable")[:width]  # each link is in two nodes' costs
        precisions, costs, spent, origin, last = precisions[best], costs[best], total[best], origin[best], last[best]
        taken = np.column_stack([taken[origin], remaining[origin, last]])
        remaining = remaining[origin[:, None], _skipping(size, last)]
    return np.append(taken[0], remaining[0])[::-1]


def least_gaussian_order(precision: Floats, statistics: Statistics, shaped: Bools, edge_cost: float) -> Ints:
    """A greedy search that counts shape too. Only a leaf's residual on all the others is one noise, and no mixture."""
    p = len(precision)
    remaining, rows, taken = np.arange(p), statistics.rows[:p], []
    gains, stale = np.zeros(p), shaped.copy()
    while len(remaining):
        checkpoint()
        weights = np.zeros((np.count_nonzero(stale), p), np.float32)
        weights[:, remaining] = precision[stale] / precision.diagonal()[stale, None]
        gains[remaining[stale]] = [shape_gain(residual, statistics.shape_rows) for residual in weights @ rows]
        links = _link_costs(precision, statistics.effective_rows, edge_cost)
        last = int(np.argmin(links.sum(1) - gains[remaining]))
        taken.append(remaining[last])
        stale = np.delete((links[last] > edge_cost / 2) & shaped[remaining], last)
        precision, remaining = _without(precision[None], np.array([0]), np.array([last]))[0], np.delete(remaining, last)
    return np.array(taken[::-1])


def _link_costs(precision: Floats, rows: float, edge_cost: float) -> Floats:
    """For each pair, the cost of an edge or of the fit that is lost without it, whichever is less."""
    variance = 1 / np.einsum("...ii->...i", precision)
    gains = precision * precision
    gains *= variance[..., None] * max(rows - precision.shape[-1], 1) / 2
    gains *= variance[..., None, :]
    return np.minimum(gains, edge_cost, out=gains)


def _without(precisions: Floats, which: Ints, node: Ints) -> Floats:
    """For each listed matrix of a stack and its node, the precision matrix of the other variables."""
    others = _skipping(precisions.shape[1], node)
    column = precisions[which[:, None], others, node[:, None]]
    kept = np.arange(precisions.shape[1]) != node[:, None]
    smaller = precisions[which][kept[:, :, None] & kept[:, None, :]].reshape(*others.shape, others.shape[1])
    smaller -= column[:, :, None] * (column / precisions[which, node, node][:, None])[:, None, :]
    return smaller


def _skipping(size: int, node: Ints) -> Ints:
    return np.arange(size - 1) + (np.arange(size - 1) >= node[:, None])
