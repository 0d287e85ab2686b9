"""Compiled updates of the inverse of a Gram block, as terms enter and leave an active set."""

import numpy as np
from numba import njit

from kindag.core.arrays import Floats, Ints

COLLINEAR = 1e-9  # the share of a term's variance below which the active terms explain it wholly


@njit(cache=True, nogil=True, fastmath=True)
def add_row(total: Floats, factor: float, matrix: Floats, row: int) -> None:
    for m in range(len(total)):
        total[m] += factor * matrix[row, m]


@njit(cache=True, nogil=True, fastmath=True)
def enter(gram: Floats, active: Ints, inverse: Floats, size: int, term: int) -> int:
    """Append the term to the first `size` entries of `active`, unless it is collinear. Return the new size."""
    slopes, left = np.empty(size), gram[term, term]
    for a in range(size):
        slope = 0.0
        for b in range(size):
            slope += inverse[a, b] * gram[term, active[b]]
        slopes[a] = slope
        left -= slope * gram[term, active[a]]
    if left <= COLLINEAR * gram[term, term]:
        return size
    for a in range(size):
        factor = slopes[a] / left
        for b in range(size):
            inverse[a, b] += factor * slopes[b]
        inverse[a, size] = inverse[size, a] = -factor
    inverse[size, size], active[size] = 1 / left, term
    return size + 1


@njit(cache=True, nogil=True, fastmath=True)
def leave(active: Ints, inverse: Floats, size: int, place: int) -> int:
    """Remove the term at `place`, and move the last term there. Return the new size."""
    last = size - 1
    for a in range(size):
        if a != place:
            factor = inverse[a, place] / inverse[place, place]
            for b in range(size):
                inverse[a, b] -= factor * inverse[place, b]
    for b in range(size):
        inverse[place, b] = inverse[last, b]
    for a in range(size):
        inverse[a, place] = inverse[a, last]
    active[place] = active[last]
    return last
