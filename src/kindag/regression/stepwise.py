"""Choose the columns that explain a node, by adding and dropping them one at a time."""

from math import log
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.cholesky import COLLINEAR, TINY, append, coefficients, inverse_column, partial_out, remove
from kindag.runtime.kernels import Index, kernel

NO_TERMS = np.zeros(0, np.int64)
ROUNDING = 1e-9  # in log RSS; a step must gain more, so that none is undone


class Selection(NamedTuple):
    terms: Ints  # ascending
    residual_sum: float


def select_terms(
    gram: Floats,
    node: int,
    costs: Floats,
    candidates: Bools | None = None,
    start: Ints = NO_TERMS,
    required: Ints = NO_TERMS,
    patience: float = 0.0,
) -> Selection:
    """A local minimum of log RSS + sum(costs[:k]) over sets of k terms, reached from `start`.

    The required terms come on top of those. Terms go on being added until the total is `patience` above its best.
    """
    free = np.ones(len(gram), bool) if candidates is None else candidates.copy()
    free[node] = free[required] = False
    start = start[free[start]][: len(costs)]
    terms = np.empty(len(required) + len(costs) + 1, np.int64)
    terms[: len(required)], terms[len(required) : len(required) + len(start)] = required, start
    size, left = _stepwise(gram, node, costs, free, terms, len(required), len(required) + len(start), float(patience))
    return Selection(np.sort(terms[:size]), left)


@kernel
def _stepwise(
    gram: Floats, node: Index, costs: Floats, free: Bools, terms: Ints, fixed: Index, size: Index, patience: float
) -> tuple[Index, float]:
    factor, solved = np.empty((len(terms), len(terms))), np.empty((len(terms), len(gram)))
    squares, products, beta = np.empty(len(gram)), np.empty(len(gram)), np.empty(len(terms))
    floor = COLLINEAR * gram[node, node] + TINY
    for a in range(size):
        append(gram, terms, factor, a)
    while True:
        for f in range(len(gram)):
            squares[f], products[f] = gram[f, f], gram[node, f]
        before, total, best = size, 0.0, -ROUNDING
        for a in range(len(terms) - 1):
            if a >= before:
                chosen, gain, left = -1, 0.0, max(products[node], floor)
                for f in range(len(gram)):
                    if products[f] ** 2 > gain * squares[f] and free[f] and squares[f] > COLLINEAR * gram[f, f]:
                        chosen, gain = f, products[f] ** 2 / squares[f]
                total += log(max(left - gain, floor) / left) + costs[a - fixed]
                if chosen < 0 or total > best + patience:
                    break
                if total < best:
                    size, best = a + 1, total - ROUNDING
                terms[a] = chosen
                append(gram, terms, factor, a)
            for f in range(len(gram)):
                solved[a, f] = gram[terms[a], f]
            partial_out(factor, a, solved, node, squares, products)
            squares[terms[a]] = 0.0

        terms[size] = node
        left, weakest, least = append(gram, terms, factor, size), -1, np.inf
        coefficients(factor, size, beta)
        for a in range(fixed, size):
            added = beta[a] ** 2 / inverse_column(factor, size, a, squares)
            if added < least:
                weakest, least = a, added
        if weakest < 0 or log(1 + least / left) > costs[size - fixed - 1] - ROUNDING:
            return size, left
        remove(terms, factor, size, weakest)
        size -= 1
