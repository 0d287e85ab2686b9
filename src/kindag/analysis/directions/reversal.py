"""The four regressions that weigh an edge u -> v against its reverse, given other parents Z of its two ends.

    as fitted:  0: u on Z        1: v on Z and the terms of u
    reversed:   2: v on Z        3: u on Z and the same terms of v

Both pairs describe (u, v) given Z with the same number of parameters, so their likelihoods can be compared.
"""

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.cholesky import append, coefficients, inverse_column
from kindag.runtime.kernels import kernel, subroutine
from kindag.scores.shape import add_uncertainty, keep_reliable, residual_rows, shape_gain

CLIP = 2.5  # standard deviations; keeps a few wild rows from passing for dependence
WILD = 6.0  # past 2 log n in squared distance: the farthest Gaussian row gets there one time in twenty
FEWEST_ROWS = 5


@kernel
def weigh_edges(
    gram: Floats,
    rows: Floats,
    uncertainty: Floats,
    effective_rows: float,
    start: Ints,
    others: Ints,
    ends: Ints,
    wanted: Bools,
    per_edge: Floats,
    per_term: Floats,
) -> None:
    """Edge e has Z = others[start[e]:start[e + 1]]; ends[e, 0] and ends[e, 1] hold the terms of u and of v.

    Those begin with the variable itself and have -1 for an unused slope. `rows` and `uncertainty` are as in
    Statistics. For regression r, per_edge[e, r] receives the log residual sum of squares, the shape gain and, for
    r = 1 and 3, the pair's dependence. per_term[i, r] receives the share of the residual that dropping others[i]
    would add.
    """
    n, room = rows.shape[1], 1
    for e in range(len(wanted)):
        room = max(room, start[e + 1] - start[e] + ends.shape[2] + 1)
    terms, factor, beta, column = np.empty(room, np.int32), np.empty((room, room)), np.empty(room), np.empty(room)
    residuals, uncertain = np.empty((4, n), np.float32), np.empty(n, np.float32)
    for e in range(len(wanted)):
        if not wanted[e]:
            continue
        given = start[e + 1] - start[e]
        for a in range(given):
            terms[a] = others[start[e] + a]
            append(gram, terms, factor, a)
        for i in range(n):
            uncertain[i] = 0.0
        for r in range(4):
            size = given
            for term in ends[e, r // 2]:
                if r % 2 and term >= 0:
                    terms[size] = term
                    append(gram, terms, factor, size)
                    size += 1
            terms[size] = outcome = ends[e, np.int64(r == 1 or r == 2), 0]
            left = append(gram, terms, factor, size)
            coefficients(factor, size, beta)
            per_edge[e, r, 0] = np.log(left)
            for a in range(given):
                per_term[start[e] + a, r] = beta[a] ** 2 / (inverse_column(factor, size, a, column) * left)
            residual_rows(rows, outcome, terms[:size], beta, residuals[r])
            if uncertainty.size and r % 2:
                add_uncertainty(uncertainty, outcome, terms[:size], beta, left / n, uncertain)

        kept = n
        for r in range(4):  # the same rows for all four, so that the gaps favour neither direction
            kept = keep_reliable(residuals[r], uncertain) if uncertainty.size else n
            _standardise(residuals[r][:kept])
        if kept >= FEWEST_ROWS:
            weight = min(effective_rows, kept)
            kept = _drop_wild_row(residuals, kept)
            for r in range(4):
                per_edge[e, r, 1] = shape_gain(residuals[r][:kept], weight)
                if r % 2:
                    per_edge[e, r, 2] = weight * _dependence(residuals[r - 1][:kept], residuals[r][:kept])


@subroutine
def _standardise(residual: Floats) -> None:
    squares = np.float32(1e-30)
    for i in range(len(residual)):
        squares += residual[i] * residual[i]
    unit = np.float32(np.sqrt(len(residual) / squares))
    for i in range(len(residual)):
        residual[i] *= unit


@subroutine
def _drop_wild_row(residuals: Floats, n: int) -> int:
    """No direction may rest on one row. Returns how many rows are kept; those come first and are centred again."""
    worst = -1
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


@subroutine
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
