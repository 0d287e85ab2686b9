"""The Cholesky factor of the active terms' Gram matrix, in the first `size` rows of `lower`.

A factor is built afresh at every penalty, which takes a quarter of the work of building an inverse.
"""

import numpy as np
from numba import njit

from kindag.core.arrays import Floats, Ints

PIVOT = 1e-11  # keeps the factorisation going when the active terms are collinear


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def append(gram: Floats, active: Ints, lower: Floats, size: int) -> None:
    """Add the row of the term `active[size]`."""
    for j in range(size + 1):
        total = gram[active[size], active[j]]
        for t in range(j):
            total -= lower[size, t] * lower[j, t]
        lower[size, j] = total / lower[j, j] if j < size else np.sqrt(max(total, PIVOT))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def remove(active: Ints, lower: Floats, size: int, place: int) -> None:
    """Close the gap that the term at `place` leaves, and rotate the rows after it back into a triangle."""
    for i in range(place, size - 1):
        active[i] = active[i + 1]
        for t in range(i + 2):
            lower[i, t] = lower[i + 1, t]
    for j in range(place, size - 1):
        length = np.sqrt(lower[j, j] ** 2 + lower[j, j + 1] ** 2)
        cosine, sine = lower[j, j] / length, lower[j, j + 1] / length
        for i in range(j, size - 1):
            left, right = lower[i, j], lower[i, j + 1]
            lower[i, j], lower[i, j + 1] = cosine * left + sine * right, cosine * right - sine * left


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def solve(lower: Floats, values: Floats, size: int) -> None:
    """Multiply `values` by the inverse of the Gram matrix, in place."""
    for i in range(size):
        total = values[i]
        for t in range(i):
            total -= lower[i, t] * values[t]
        values[i] = total / lower[i, i]
    for i in range(size - 1, -1, -1):
        values[i] = value = values[i] / lower[i, i]
        for t in range(i):
            values[t] -= lower[i, t] * value
