"""Block coordinate descent without a known order: each pair keeps its better direction, unless that closes a cycle."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.papers.lasso.descent import descend_with_noise, node_cost
from kindag.papers.lasso.scaled_design import Products, inner_products
from kindag.papers.lasso.working_set import WorkingSet
from kindag.runtime.kernels import kernel

MARGIN = 1e-7  # a direction must win by this much, so that rounding never decides a tie


class Precedence(NamedTuple):
    """By the constraints, `earlier[starts[j]:starts[j + 1]]` must come before node j."""

    starts: Ints
    earlier: Ints


@kernel
def update_pairs(
    products: Products,
    working: WorkingSet,
    precedence: Precedence,
    fits: Floats,
    pairs: Ints,
    penalty: float,
    tol: float,
) -> int:
    """Re-estimate each pair's terms with all others fixed, and count the pairs whose terms came or went.

    `pairs[i, side]` is a node and the first and last of its slots that belong to the other node.
    `fits[j]` is node j's squared residual and l1 norm.
    """
    p, beta, changes = len(fits), working.beta, 0
    seen, stack = np.full(p, -1), np.empty(p, np.intp)
    gains, without, fitted = np.empty(2), np.empty((2, 2)), np.empty((2, 2))
    trials = np.empty((2, products.modifier.max() + 1))
    for i in range(len(pairs)):
        present = -1
        for side in range(2):
            node, first, last = pairs[i, side, 0], pairs[i, side, 1], pairs[i, side, 2]
            trial = trials[side, : last - first]
            for slot in range(first, last):
                if beta[slot] != 0 or not working.penalised[slot]:
                    present = side
            gains[side] = _try_block(
                products, working, fits, node, first, trial, without[side], fitted[side], penalty, tol
            )
        favoured = max(present, 0)
        best = 1 - favoured if gains[1 - favoured] > gains[favoured] + MARGIN else favoured
        for attempt in range(2):
            side = best if attempt == 0 else 1 - best
            if side == present:
                break
            cause, effect = pairs[i, 1 - side, 0], pairs[i, side, 0]
            if gains[side] > 0 and not _leads_to(
                products.parent, working, precedence, effect, cause, seen, 2 * i + side, stack
            ):
                break
            side = -1
        changed = False
        for s in range(2):
            node, first, last = pairs[i, s, 0], pairs[i, s, 1], pairs[i, s, 2]
            for slot in range(first, last):
                value = trials[s, slot - first] if s == side else 0.0
                changed |= (value != 0) != (beta[slot] != 0)
                beta[slot] = value
            for m in range(2):
                fits[node, m] = fitted[s, m] if s == side else without[s, m]
        changes += changed
    return changes


@kernel
def _try_block(
    products: Products,
    working: WorkingSet,
    fits: Floats,
    node: int,
    first: int,
    trial: Floats,
    without: Floats,
    fitted: Floats,
    penalty: float,
    tol: float,
) -> float:
    """Fill in one parent's best coefficients and the node's fit without and with them, and return what they gain."""
    last = first + len(trial)
    residual, size = fits[node, 0], fits[node, 1]
    others, weights = _active(working, node, first, last)
    terms, penalised = working.terms[first:last], working.penalised[first:last]
    gram, overlap = inner_products(products, terms, terms), inner_products(products, terms, others)
    cross = np.empty(len(trial))
    for a in range(len(trial)):
        trial[a], cross[a] = working.beta[first + a], working.cross[first + a]
        for b in range(len(others)):
            cross[a] -= overlap[a, b] * weights[b]
        residual += 2 * trial[a] * cross[a]
        size -= abs(trial[a]) * penalised[a]
        for b in range(len(trial)):
            residual -= trial[a] * gram[a, b] * working.beta[first + b]
    without[0], without[1] = residual, size
    fitted[0], fitted[1], _ = descend_with_noise(gram, cross, trial, penalised, penalty, tol, (residual, size))
    return node_cost(residual, size, penalty) - node_cost(fitted[0], fitted[1], penalty)


@kernel
def _active(working: WorkingSet, node: int, first: int, last: int) -> tuple[Ints, Floats]:
    """The node's nonzero terms and their coefficients, less the slots `first:last`."""
    room = working.starts[node + 1] - working.starts[node]
    terms, weights, k = np.empty(room, np.intp), np.empty(room), 0
    for slot in range(working.starts[node], working.starts[node + 1]):
        if working.beta[slot] != 0 and not first <= slot < last:
            terms[k], weights[k] = working.terms[slot], working.beta[slot]
            k += 1
    return terms[:k], weights[:k]


@kernel
def _leads_to(
    parent_of: Ints,
    working: WorkingSet,
    precedence: Precedence,
    start: int,
    end: int,
    seen: Ints,
    mark: int,
    stack: Ints,
) -> bool:
    """Whether edges and constraints lead from `start` to `end`, other than by the edge between the two."""
    stack[0], seen[end], height = end, mark, 1
    while height:
        height -= 1
        node = stack[height]
        own = working.starts[node + 1] - working.starts[node]
        for i in range(own + precedence.starts[node + 1] - precedence.starts[node]):
            if i < own:
                slot = working.starts[node] + i
                if working.beta[slot] == 0:
                    continue
                parent = parent_of[working.terms[slot]]
                if node == end and parent == start:
                    continue
            else:
                parent = precedence.earlier[precedence.starts[node] + i - own]
            if parent == start:
                return True
            if seen[parent] != mark:
                stack[height], seen[parent] = parent, mark
                height += 1
    return False


@kernel
def refine_nodes(
    products: Products, working: WorkingSet, fits: Floats, nodes: Ints, penalty: float, tol: float
) -> float:
    """Solve each node on the terms that it has, which cannot close a cycle. Returns the largest violation."""
    worst = 0.0
    for node in nodes:
        room = working.starts[node + 1] - working.starts[node]
        slots, terms, penalised = np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room, np.bool_)
        beta, cross, k = np.empty(room), np.empty(room), 0
        for slot in range(working.starts[node], working.starts[node + 1]):
            if working.beta[slot] != 0 or not working.penalised[slot]:
                slots[k], terms[k], penalised[k] = slot, working.terms[slot], working.penalised[slot]
                beta[k], cross[k] = working.beta[slot], working.cross[slot]
                k += 1
        gram = inner_products(products, terms[:k], terms[:k])
        fit = descend_with_noise(gram, cross[:k], beta[:k], penalised[:k], penalty, tol, (1.0, 0.0))
        fits[node, 0], fits[node, 1], violation = fit
        worst = max(worst, violation)
        for a in range(k):
            working.beta[slots[a]] = beta[a]
    return worst
