"""Choose the variables that explain a node, by adding and dropping them one at a time."""

import numpy as np
from numba import njit

from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.active_set import COLLINEAR, add_row, enter, leave

MULTIPLICITY = 0.85  # the weight of log(variables) in the extended BIC


def select_terms(gram: Floats, rows: float, node: int, candidates: Bools, start: Ints, required: Ints) -> Ints:
    """The candidates that minimise the extended BIC, searched from `start`, together with the required terms."""
    rows = max(rows, 2.0)
    penalty = np.log(rows) + 2 * MULTIPLICITY * np.log(len(gram))
    room = min(max(int(rows / 2) - 1, 0) + len(required), len(gram))
    first = np.concatenate([required, start[candidates[start]]]).astype(np.int64)
    chosen = _grow_and_shrink(gram, node, candidates, first, len(required), room, np.expm1(penalty / rows))
    return np.union1d(chosen, first[: len(required)])


@njit(cache=True, nogil=True, fastmath=True)
def _grow_and_shrink(
    gram: Floats, node: int, candidates: Bools, first: Ints, n_required: int, room: int, least_gain: float
) -> Ints:
    """A term stays if leaving it out would raise the residual sum of squares by the share `least_gain`."""
    p, size, fixed = len(gram), int(np.int64(0)), 0  # a literal size would compile each callee twice
    active, inverse = np.empty(room + 1, np.int64), np.empty((room + 1, room + 1))
    # Each variable's sum of squares, and of products with the node, after regression on the active terms.
    squares, products = np.empty(p), gram[node].copy()
    for m in range(p):
        squares[m] = gram[m, m]
    for k in range(len(first)):
        if size < room and enter(gram, active, inverse, size, first[k]) > size:
            size += 1
            _account(gram, node, active, inverse, size, size - 1, -1.0, squares, products)
        if k < n_required:
            fixed = size
    for _ in range(4 * p + 20):
        left = max(squares[node], COLLINEAR * gram[node, node])
        best, largest = -1, left * least_gain / (1 + least_gain) + 1e-100
        for m in range(p if size < room else 0):
            if candidates[m] and squares[m] > 100 * COLLINEAR * gram[m, m] and products[m] ** 2 > largest * squares[m]:
                best, largest = m, products[m] ** 2 / squares[m]
        weakest, smallest = -1, left * least_gain * (1 - 1e-6)
        for a in range(fixed, size):
            slope = 0.0
            for b in range(size):
                slope += inverse[a, b] * gram[node, active[b]]
            if slope * slope < smallest * inverse[a, a]:
                weakest, smallest = a, slope * slope / inverse[a, a]
        if best >= 0 and enter(gram, active, inverse, size, best) > size:
            size += 1
            _account(gram, node, active, inverse, size, size - 1, -1.0, squares, products)
        elif weakest >= 0:
            _account(gram, node, active, inverse, size, weakest, 1.0, squares, products)
            size = leave(active, inverse, size, weakest)
        else:
            break
    return active[:size]


@njit(cache=True, nogil=True, fastmath=True)
def _account(
    gram: Floats,
    node: int,
    active: Ints,
    inverse: Floats,
    size: int,
    place: int,
    sign: float,
    squares: Floats,
    products: Floats,
) -> None:
    """Take away, or give back, what the term at `place` explains beyond the other active terms."""
    slopes = np.zeros(len(gram))
    for a in range(size):
        add_row(slopes, inverse[place, a], gram, active[a])
    factor = sign / inverse[place, place]
    for m in range(len(gram)):
        squares[m] += factor * slopes[m] * slopes[m]
        products[m] += factor * slopes[m] * slopes[node]
