"""The four regressions that weigh an edge u -> v against its reverse, given other parents Z of its two ends.

    as fitted:  0: u on Z        1: v on Z and the terms of u
    reversed:   2: v on Z        3: u on Z and the same terms of v

Both pairs describe (u, v) given Z with the same number of parameters, so their likelihoods can be compared.
"""

import numpy as np
from numba import njit

from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.shape import shape_gain

COLLINEAR = 1e-10  # relative
CLIP = 2.5  # standard deviations; keeps a few wild rows from passing for dependence
WILD = 6.0  # past 2 log n in squared distance: the farthest Gaussian row gets there one time in twenty

_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@_kernel
def weigh_edges(
    gram: Floats,
    columns: Floats,
    worth: float,
    start: Ints,
    others: Ints,
    ends: Ints,
    wanted: Bools,
    members: Ints,
    blocks: Floats,
    residuals: Floats,
    per_edge: Floats,
    per_term: Floats,
) -> None:
    """Edge e has Z = others[start[e]:start[e + 1]]; ends[e, 0] and ends[e, 1] hold the terms of u and of v.

    Those begin with the variable itself and have -1 for an unused slope. The next three arrays are scratch space.
    For regression r, per_edge[e, r] receives the log residual sum of squares, the shape gain and, for r = 1 and 3,
    the pair's dependence. per_term[i, r] receives the share of the residual that dropping others[i] would add.
    """
    given, own = blocks[0], blocks[1]
    for e in range(len(wanted)):
        if not wanted[e]:
            continue
        size = m = start[e + 1] - start[e]
        for i in range(m):
            members[i] = others[start[e] + i]
        for slot in range(ends.shape[2]):
            if ends[e, 0, slot] >= 0:
                members[size], members[size + 1] = ends[e, 0, slot], ends[e, 1, slot]
                size += 2
        for i in range(size):
            for j in range(size):
                given[i, j] = gram[members[i], members[j]]
        for k in range(m):
            _sweep(given, size, k, gram[members[k], members[k]])

        for r in range(4):
            for i in range(size):
                for j in range(size):
                    own[i, j] = given[i, j]
            for k in range(m + r // 2, size if r % 2 else 0, 2):
                _sweep(own, size, k, gram[members[k], members[k]])
            outcome = m + (r == 1 or r == 2)
            left = max(own[outcome, outcome], COLLINEAR * gram[members[outcome], members[outcome]] + 1e-100)
            per_edge[e, r, 0] = np.log(left)
            for k in range(m):
                if own[k, k] < 0:
                    per_term[start[e] + k, r] = own[k, outcome] ** 2 / (-own[k, k] * left)
            _standard_residual(own, size, outcome, left, members, columns, residuals[r])

        kept = _drop_wild_row(residuals)
        for r in range(4):
            per_edge[e, r, 1] = shape_gain(residuals[r][:kept], worth)
            if r % 2:
                per_edge[e, r, 2] = _dependence(residuals[r - 1][:kept], residuals[r][:kept])


@_kernel
def _sweep(block: Floats, size: int, k: int, total: float) -> None:
    """Make k a regressor, unless the earlier ones already explain it. Its diagonal entry then turns negative."""
    pivot = block[k, k]
    if pivot <= COLLINEAR * total:
        for i in range(size):
            block[i, k] = block[k, i] = 0.0
        return
    for i in range(size):
        if i != k:
            factor = block[i, k] / pivot
            for j in range(size):
                block[i, j] -= factor * block[k, j]
            block[i, k] = factor
    for j in range(size):
        block[k, j] = block[j, k]
    block[k, k] = -1.0 / pivot


@_kernel
def _standard_residual(
    block: Floats, size: int, outcome: int, left: float, members: Ints, columns: Floats, residual: Floats
) -> None:
    unit = np.sqrt(len(residual) / left)
    for i in range(len(residual)):
        residual[i] = 0.0
    for k in range(size):
        if k == outcome or block[k, k] < 0:
            weight, column = np.float32(unit if k == outcome else -unit * block[k, outcome]), columns[members[k]]
            for i in range(len(residual)):
                residual[i] += weight * column[i]


@_kernel
def _drop_wild_row(residuals: Floats) -> int:
    """No direction may rest on one row. Returns how many rows are kept; those come first and are centred again."""
    n, worst = residuals.shape[1], -1
    farthest = 2 * np.log(n) + WILD
    for i in range(n):
        distance = residuals[0, i] * residuals[0, i] + residuals[1, i] * residuals[1, i]
        if distance > farthest:
            worst, farthest = i, distance
    if worst < 0:
        return n
    for r in range(4):
        shift = np.float32(residuals[r, worst] / (n - 1))
        residuals[r, worst] = residuals[r, n - 1]
        for i in range(n):
            residuals[r, i] += shift
    return n - 1


@_kernel
def _dependence(a: Floats, b: Floats) -> float:
    """For two standardised residuals, the squared correlations of |a| with |b|, a with |b| and |a| with b, summed."""
    n, clip = len(a), np.float32(CLIP)
    sum_a = sum_b = size_a = size_b = square_a = square_b = size_size = a_size = size_with_b = np.float32(0.0)
    for i in range(n):
        x, y = max(min(a[i], clip), -clip), max(min(b[i], clip), -clip)
        sum_a += x
        sum_b += y
        size_a += abs(x)
        size_b += abs(y)
        square_a += x * x
        square_b += y * y
        size_size += abs(x * y)
        a_size += x * abs(y)
        size_with_b += abs(x) * y
    floor = 1e-3 * n  # the size of a two-valued residual does not vary
    spread_a, spread_b = square_a - size_a * size_a / n + floor, square_b - size_b * size_b / n + floor
    return float(
        (size_size - size_a * size_b / n) ** 2 / (spread_a * spread_b)
        + (a_size - sum_a * size_b / n) ** 2 / ((square_a + floor) * spread_b)
        + (size_with_b - size_a * sum_b / n) ** 2 / (spread_a * (square_b + floor))
    )
