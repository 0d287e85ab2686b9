"""The four regressions that weigh an edge u -> v against its reverse, given the other parents Z of both ends.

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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sweep(block: Floats, size: int, k: int, floor: float) -> None:
    """Make k a regressor, unless the earlier ones already explain it. Its diagonal entry then turns negative."""
    pivot = block[k, k]
    if pivot <= floor:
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _dependence(a: Floats, b: Floats) -> float:
    """For two standardised residuals, the squared correlations of |a| with |b|, a with |b| and |a| with b, summed."""
    n, clip = len(a), np.float32(CLIP)
    sa = sb = ma = mb = aa = bb = mm = am = mb_ = np.float32(0.0)
    for i in range(n):
        x, y = max(min(a[i], clip), -clip), max(min(b[i], clip), -clip)
        sa += x
        sb += y
        ma += abs(x)
        mb += abs(y)
        aa += x * x
        bb += y * y
        mm += abs(x * y)
        am += x * abs(y)
        mb_ += abs(x) * y
    size_a, size_b = aa - ma * ma / n + 1e-3 * n, bb - mb * mb / n + 1e-3 * n
    return (
        (mm - ma * mb / n) ** 2 / (size_a * size_b)
        + (am - sa * mb / n) ** 2 / ((aa + 1e-3 * n) * size_b)
        + (mb_ - ma * sb / n) ** 2 / (size_a * (bb + 1e-3 * n))
    )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def weigh_edges(
    gram: Floats,
    columns: Floats,
    worth: float,
    start: Ints,
    others: Ints,
    ends: Ints,
    wanted: Bools,
    block: Floats,
    residuals: Floats,
    per_edge: Floats,
    per_term: Floats,
) -> None:
    """Edge e has Z = others[start[e]:start[e + 1]]; ends[e, 0] and ends[e, 1] hold the terms of u and of v.

    Those begin with the variable itself and are padded with -1. `block` and `residuals` are scratch space.
    For regression r, per_edge[e, r] receives the log residual sum of squares, the shape gain and, for r = 1 and 3,
    the pair's dependence. per_term[i, r] receives the share of the residual that dropping others[i] would add.
    """
    n, members = columns.shape[1], np.empty(block.shape[1], np.intp)
    for e in range(len(wanted)):
        if not wanted[e]:
            continue
        m = start[e + 1] - start[e]
        for i in range(m):
            members[i] = others[start[e] + i]
        size = m
        for slot in range(ends.shape[2]):
            if ends[e, 0, slot] >= 0:
                members[size], members[size + 1] = ends[e, 0, slot], ends[e, 1, slot]
                size += 2
        shared, own = block[0], block[1]
        for i in range(size):
            for j in range(size):
                shared[i, j] = gram[members[i], members[j]]
        for r in range(-1, 4):
            # Step -1 sweeps Z once for all four regressions.
            first, last, step = (0, m, 1) if r < 0 else (m + r // 2, size if r % 2 else 0, 2)
            current = shared if r < 0 else own
            for i in range(size if r >= 0 else 0):
                for j in range(size):
                    own[i, j] = shared[i, j]
            for k in range(first, last, step):
                _sweep(current, size, k, COLLINEAR * gram[members[k], members[k]])
            if r < 0:
                continue
            outcome = m + (r == 1 or r == 2)
            left = max(own[outcome, outcome], COLLINEAR * gram[members[outcome], members[outcome]], 1e-100)
            residual, unit = residuals[r % 2], np.sqrt(n / left)
            for i in range(n):
                residual[i] = 0.0
            for k in range(size):
                if k == outcome or own[k, k] < 0:
                    weight, column = np.float32(unit if k == outcome else -unit * own[k, outcome]), columns[members[k]]
                    for i in range(n):
                        residual[i] += weight * column[i]
                if k < m and own[k, k] < 0:
                    per_term[start[e] + k, r] = own[k, outcome] ** 2 / (-own[k, k] * left)
            per_edge[e, r, 0], per_edge[e, r, 1] = np.log(left), shape_gain(residual, worth)
            if r % 2:
                per_edge[e, r, 2] = _dependence(residuals[0], residuals[1])
