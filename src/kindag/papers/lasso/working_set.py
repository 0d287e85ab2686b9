"""The few terms of each node that are in play, how they are chosen, and the lasso on them."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.papers.lasso.descent import descend, gradient_at
from kindag.papers.lasso.scaled_design import Products, inner_products
from kindag.runtime.kernels import kernel

FORBIDDEN, FREE, REQUIRED = 0, 1, 2  # the roles of a parent
LOOK_AHEAD = 0.85  # terms this close to entering join early, which saves a round at the next penalty
FEWEST_NEWCOMERS = 20


class WorkingSet(NamedTuple):
    """Node j has the slots `starts[j]:starts[j + 1]`, sorted by parent. Every other term is zero."""

    starts: Ints
    terms: Ints
    beta: Floats
    penalised: Bools
    cross: Floats  # the inner product of the term with its node


@kernel
def choose_terms(
    working: WorkingSet, nodes: Ints, gradients: Floats, of_parent: Ints, roles: Ints, limits: Floats, tol: float
) -> tuple[Ints, Ints, Ints, Bools, Floats]:
    """The next working terms of these nodes. A term's gradient may not exceed its node's limit.

    Returns the count per node, the terms, each term's present slot (or -1), and per node whether a new term violates
    optimality and the largest gradient outside the present set.
    """
    p, n_terms = len(roles), gradients.shape[1]
    counts, unsettled, largest = np.zeros(len(nodes), np.intp), np.zeros(len(nodes), np.bool_), np.zeros(len(nodes))
    chosen, slots = np.empty(gradients.size, np.intp), np.empty(gradients.size, np.intp)
    slot_of, sizes, total = np.full(n_terms, -1), np.empty(n_terms), 0
    for a, node in enumerate(nodes):
        gradient, role, near = gradients[a], roles[node], LOOK_AHEAD * limits[node]
        first, last = working.starts[node], working.starts[node + 1]
        for slot in range(first, last):
            slot_of[working.terms[slot]] = slot
        begin, newcomers, top = total, 0, 0.0
        for parent in range(p):
            if role[parent] == FORBIDDEN:
                continue
            for term in of_parent[parent]:
                size, slot = abs(gradient[term]), slot_of[term]
                if slot < 0:
                    top = max(top, size)
                if size > near or (slot >= 0 and (working.beta[slot] != 0 or not working.penalised[slot])):
                    chosen[total], slots[total] = term, slot
                    total += 1
                    if slot < 0:
                        sizes[newcomers] = size
                        newcomers += 1
        bar = _bar(sizes[:newcomers], near, top, max(FEWEST_NEWCOMERS, last - first))
        end, total = total, begin
        for i in range(begin, end):
            if slots[i] >= 0 or abs(gradient[chosen[i]]) >= bar:
                chosen[total], slots[total] = chosen[i], slots[i]
                total += 1
        counts[a], unsettled[a], largest[a] = total - begin, top > limits[node] + tol, top
        for slot in range(first, last):
            slot_of[working.terms[slot]] = -1
    return counts, chosen[:total].copy(), slots[:total].copy(), unsettled, largest


@kernel
def _bar(sizes: Floats, low: float, high: float, room: int) -> float:
    """A size that about `room` of the newcomers reach. One common factor can make every term a violator at once."""
    for _ in range(20 if len(sizes) > room else 0):
        middle, count = 0.5 * (low + high), 0
        for size in sizes:
            count += size >= middle
        low, high = (middle, high) if count >= room else (low, middle)
    return low


@kernel
def solve_nodes(products: Products, working: WorkingSet, nodes: Ints, penalty: float, tol: float) -> float:
    """Solve each node's lasso on its working terms, and return the largest optimality violation."""
    violation = 0.0
    for node in nodes:
        first, last = working.starts[node], working.starts[node + 1]
        terms, beta = working.terms[first:last], working.beta[first:last]
        gram = inner_products(products, terms, terms)
        gradient = gradient_at(gram, working.cross[first:last], beta)
        violation = max(violation, descend(gram, gradient, beta, working.penalised[first:last], penalty, tol))
    return violation


@kernel
def cross_products(products: Products, nodes: Ints, terms: Ints) -> Floats:
    result = np.empty(len(terms))
    for i in range(len(terms)):
        result[i] = inner_products(products, nodes[i : i + 1], terms[i : i + 1])[0, 0]
    return result
