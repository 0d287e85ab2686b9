"""The compiled elimination: a Cholesky factor of some terms' Gram matrix, which grows and shrinks by one term.

The factor of `size` terms is the lower triangle of the first `size` rows of `factor`, with its diagonal inverted.
"""

from math import sqrt

from kindag.arrays import Floats, Ints
from kindag.runtime.kernels import Index, lean_kernel

COLLINEAR = 1e-12  # the share of a sum of squares below which what is left of it is rounding error
TINY = 1e-100  # stands in for a sum of squares of zero


@lean_kernel
def eliminate(factor: Floats, size: Index) -> float:
    """Add a term whose products with the earlier ones, and then with itself, have been written into row `size`.

    Returns its residual sum of squares on the earlier ones. That is never quite zero, so every solution is finite.
    """
    row = factor[size]
    total = left = row[size]
    for b in range(size):
        value, earlier = row[b], factor[b]
        for c in range(b):
            value -= row[c] * earlier[c]
        row[b] = value = value * earlier[b]
        left -= value * value
    left = max(left, COLLINEAR * total + TINY)
    row[size] = 1.0 / sqrt(left)
    return left


@lean_kernel
def append(gram: Floats, terms: Ints, factor: Floats, size: Index) -> float:
    """`eliminate` for the term `terms[size]`."""
    for b in range(size + 1):
        factor[size, b] = gram[terms[size], terms[b]]
    return eliminate(factor, size)


@lean_kernel
def remove(terms: Ints, factor: Floats, size: Index, place: Index) -> None:
    """Close the gap that the term at `place` leaves, and rotate the rows after it back into a triangle."""
    for a in range(place, size - 1):
        terms[a] = terms[a + 1]
        for b in range(a + 1):
            factor[a, b] = factor[a + 1, b]
        factor[a, a + 1] = 1.0 / factor[a + 1, a + 1]
    for b in range(place, size - 1):
        inverse = 1.0 / sqrt(factor[b, b] ** 2 + factor[b, b + 1] ** 2)
        cosine, sine = factor[b, b] * inverse, factor[b, b + 1] * inverse
        for a in range(b + 1, size - 1):
            left, right = factor[a, b], factor[a, b + 1]
            factor[a, b], factor[a, b + 1] = cosine * left + sine * right, cosine * right - sine * left
        factor[b, b] = inverse


@lean_kernel
def solve(factor: Floats, size: Index, values: Floats) -> None:
    """Multiply `values` by the inverse of the Gram matrix, in place."""
    for a in range(size):
        total, row = values[a], factor[a]
        for b in range(a):
            total -= row[b] * values[b]
        values[a] = total * row[a]
    _back_substitute(factor, size, values)


@lean_kernel
def coefficients(factor: Floats, size: Index, beta: Floats) -> None:
    """The least-squares regression of the term in row `size` on the earlier ones."""
    for a in range(size):
        beta[a] = factor[size, a]
    _back_substitute(factor, size, beta)


@lean_kernel
def _back_substitute(factor: Floats, size: Index, values: Floats) -> None:
    for a in range(size - 1, -1, -1):
        row = factor[a]
        values[a] = value = values[a] * row[a]
        for b in range(a):
            values[b] -= row[b] * value


@lean_kernel
def inverse_column(factor: Floats, size: Index, place: Index, column: Floats) -> float:
    """Write a column of the factor's inverse into `column[place:size]`.

    Returns its squared length, which is the diagonal entry of the Gram matrix's inverse.
    """
    column[place] = factor[place, place]
    length = column[place] ** 2
    for a in range(place + 1, size):
        value, row = 0.0, factor[a]
        for b in range(place, a):
            value -= row[b] * column[b]
        column[a] = value = value * row[a]
        length += value * value
    return length


@lean_kernel
def partial_out(factor: Floats, place: Index, solved: Floats, node: Index, squares: Floats, products: Floats) -> None:
    """Take the term at `place` out of every candidate's sum of squares, and out of its products with the node.

    `solved[place]` must hold the term's row of the Gram matrix, and the earlier rows what this function left there.
    """
    new = solved[place]
    for b in range(place):
        weight, earlier = factor[place, b], solved[b]
        for f in range(len(new)):
            new[f] -= weight * earlier[f]
    unit = factor[place, place]
    explained = new[node] * unit
    for f in range(len(new)):
        new[f] = value = new[f] * unit
        squares[f] -= value * value
        products[f] -= explained * value
