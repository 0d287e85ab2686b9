"""For each column, the few others that predict it best. Exact relations and the filling of gaps both start here."""

from typing import NamedTuple

import numpy as np
from numba import njit

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.jobs import checkpoint

EXHAUSTED = 1e-9  # a share of variance below which nothing is left to explain, or to explain with
BATCH_CELLS = 1 << 19  # columns x candidates per call of the kernel


class Regressions(NamedTuple):
    """One row for each column that was asked for."""

    predictors: Ints  # padded with -1
    weights: Floats  # padded with 0
    left: Floats  # the share of the variance that is not explained


def forward_select(
    correlation: Floats, columns: Ints, max_terms: int, least_gain: float, barred: Bools | None = None
) -> Regressions:
    """Add the best predictor while it removes at least the share `least_gain` of the variance that is left.

    `barred` has a row for each of `columns`, and marks the predictors that it may not use.
    """
    p, count = len(correlation), len(columns)
    found = Regressions(np.full((count, max_terms), -1), np.zeros((count, max_terms)), np.ones(count))
    correlation, columns = np.ascontiguousarray(correlation, float), np.array(columns, np.int64)
    work, step = np.empty((max_terms + 2, p)), max(BATCH_CELLS // p, 1)
    for start in range(0, count, step):
        checkpoint()
        batch = slice(start, start + step)
        mask = np.zeros((len(columns[batch]), p), bool) if barred is None else np.array(barred[batch], order="C")
        mask[np.arange(len(mask)), columns[batch]] = True
        results = (found.predictors[batch], found.weights[batch], found.left[batch])
        _select(correlation, columns[batch], mask, float(least_gain), work, *results)
    return found


@njit(cache=True, nogil=True)
def _select(
    correlation: Floats,
    columns: Ints,
    barred: Bools,
    least_gain: float,
    work: Floats,
    chosen: Ints,
    weights: Floats,
    left: Floats,
) -> None:
    p = len(correlation)
    covariance, variance = work[-1], work[-2]  # of each candidate, given the predictors so far
    for c in range(len(columns)):
        for j in range(p):
            covariance[j] = correlation[columns[c], j]
            variance[j] = 0.0 if barred[c, j] else correlation[j, j]
        k = 0
        while k < chosen.shape[1] and left[c] > EXHAUSTED:
            best, gain = -1, least_gain * left[c]
            for j in range(p):
                if covariance[j] * covariance[j] > gain * variance[j] and variance[j] > EXHAUSTED:
                    best, gain = j, covariance[j] * covariance[j] / variance[j]
            if best < 0:
                break
            factor = work[k]  # the next row of a Cholesky factor
            for j in range(p):
                factor[j] = correlation[best, j]
            for m in range(k):
                earlier, overlap = work[m], work[m, best]
                for j in range(p):
                    factor[j] -= overlap * earlier[j]
            norm = variance[best] ** -0.5
            explained = covariance[best] * norm
            for j in range(p):
                factor[j] *= norm
                covariance[j] -= explained * factor[j]
                variance[j] -= factor[j] * factor[j]
            chosen[c, k], weights[c, k] = best, explained
            left[c] -= gain
            k += 1
        for m in range(k - 1, -1, -1):
            for later in range(m + 1, k):
                weights[c, m] -= work[m, chosen[c, later]] * weights[c, later]
            weights[c, m] /= work[m, chosen[c, m]]
