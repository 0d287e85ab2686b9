"""Sparse precision matrices by coordinate descent: the graphical lasso and the D-trace loss."""

from typing import NamedTuple

import numpy as np
from numba import njit

from kindag.core.arrays import Floats, Ints
from kindag.core.jobs import checkpoint
from kindag.stats.active_set import add_row, enter, leave

TOLERANCE = 1e-4  # of the optimality conditions, on the scale of correlations
MAX_SWEEPS = 1000
SWEEP_VARIABLES = 128  # per call to the kernel, so that Ctrl-C is heard


class GraphicalLasso(NamedTuple):
    """A solution, in the form that warm-starts the next."""

    covariance: Floats
    coefficients: Floats  # row j: the regression of variable j on the others

    def take(self, kept: Ints) -> "GraphicalLasso":
        block = np.ix_(kept, kept)
        return GraphicalLasso(self.covariance[block], self.coefficients[block])

    @property
    def precision(self) -> Floats:
        variance = self.covariance.diagonal() - np.einsum("jl,jl->j", self.coefficients, self.covariance)
        rows = (np.eye(len(variance)) - self.coefficients) / variance[:, None]
        return (rows + rows.T) / 2


def graphical_lasso(
    correlation: Floats, penalty: float, start: GraphicalLasso | None = None, tolerance: float = TOLERANCE
) -> GraphicalLasso:
    """Minimise tr(S T) - log det T + penalty * (sum of |T| off the diagonal).

    `start` must be a solution for the same penalty, or a part of one. Its rows that are still optimal do not change.
    """
    if start is None:
        # Positive definite and within the penalty of S, as the descent needs, even when S is singular.
        shrink = min(penalty, 1.0)
        start = GraphicalLasso((1 - shrink) * correlation + shrink * np.eye(len(correlation)), 0 * correlation)
    correlation = np.ascontiguousarray(correlation)
    covariance, coefficients = (np.array(part, float, order="C") for part in start)
    accuracy = max(penalty / 10, tolerance)  # early sweeps need not be exact
    for _ in range(MAX_SWEEPS):
        violation = 0.0
        for first in range(0, len(correlation), SWEEP_VARIABLES):
            checkpoint()
            violation = max(violation, _lassos(correlation, covariance, coefficients, first, penalty, accuracy / 2))
        if violation <= tolerance and accuracy <= tolerance:
            break
        accuracy = max(min(accuracy, violation) / 4, tolerance)
    return GraphicalLasso(covariance, coefficients)


@njit(cache=True, nogil=True, fastmath=True)
def _lassos(
    sample: Floats, covariance: Floats, coefficients: Floats, first: int, penalty: float, accuracy: float
) -> float:
    """Solve the lasso of each variable in a stretch, and return the largest change that this asked for."""
    p, worst = len(sample), 0.0
    fitted, active = np.empty(p), np.empty(p, np.int64)
    for j in range(first, min(first + SWEEP_VARIABLES, p)):
        beta = coefficients[j]
        fitted[:] = 0.0
        for m in range(p):
            if beta[m] != 0:
                add_row(fitted, beta[m], covariance, m)
        violation, size, settled = 0.0, 0, True
        for sweep in range(MAX_SWEEPS):
            if settled:  # the active set has converged, so see whether others want in
                size = 0
                for m in range(p):
                    if m != j and (beta[m] != 0 or abs(sample[j, m] - fitted[m]) > penalty):
                        active[size] = m
                        size += 1
            largest = 0.0
            for m in active[:size]:
                pull = sample[j, m] - fitted[m] + beta[m]
                new = pull - penalty if pull > penalty else pull + penalty if pull < -penalty else 0.0
                change = new - beta[m]
                largest = max(largest, abs(change))
                if abs(change) > accuracy or (new == 0 and beta[m] != 0):
                    beta[m] = new
                    add_row(fitted, change, covariance, m)
            if sweep == 0:
                violation = largest
            if settled and largest <= accuracy:
                break
            settled = largest <= accuracy
        fitted[j] = covariance[j, j]
        for m in range(p):
            violation = max(violation, abs(fitted[m] - covariance[j, m]))
        if violation > accuracy:
            for m in range(p):
                covariance[j, m] = covariance[m, j] = fitted[m]
        worst = max(worst, violation)
    return worst


def d_trace(covariance: Floats, linear: Floats, penalties: Floats) -> Floats:
    """For each penalty, the T that minimises tr(T' S T) / 2 - tr(linear T) + penalty * (sum of |T| off the diagonal).

    S must be positive definite. Each penalty starts from the one before, so give the largest first.
    """
    p = len(covariance)
    covariance, linear = np.ascontiguousarray(covariance), np.ascontiguousarray(linear)
    columns = np.zeros((p, len(penalties), p))
    for j in range(p):
        checkpoint()
        _d_trace_column(covariance, linear[j], j, penalties, columns[j])
    return columns.transpose(1, 2, 0)


@njit(cache=True, nogil=True, fastmath=True)
def _d_trace_column(covariance: Floats, linear: Floats, j: int, penalties: Floats, path: Floats) -> None:
    """Greedy coordinate descent: the entry that is furthest from optimal joins the active ones, which then move
    together. Single coordinates would crawl, as the variables of a deep graph are nearly collinear."""
    p = len(covariance)
    active, inverse, step = np.empty(p, np.int64), np.empty((p, p)), np.empty(p)
    theta, sign, pull = np.zeros(p), np.zeros(p), linear.copy()
    size = enter(covariance, active, inverse, int(np.int64(0)), j)  # a literal would compile `enter` twice
    for k, penalty in enumerate(penalties):
        for _ in range(20 * p):
            reach, blocked = 1.0, -1
            for a in range(size):
                move = 0.0
                for b in range(size):
                    move += inverse[a, b] * (pull[active[b]] - penalty * sign[active[b]])
                step[a] = move
                if sign[active[a]] * (theta[active[a]] + reach * move) < 0:
                    reach, blocked = -theta[active[a]] / move, a
            for a in range(size):
                theta[active[a]] += reach * step[a]
                add_row(pull, -reach * step[a], covariance, active[a])
            if blocked >= 0:
                theta[active[blocked]] = sign[active[blocked]] = 0.0
                size = leave(active, inverse, size, blocked)
                continue
            best, largest = j, penalty + 1e-8
            for m in range(p):
                if sign[m] == 0 and abs(pull[m]) > largest:
                    best, largest = m, abs(pull[m])
            if best == j or enter(covariance, active, inverse, size, best) == size:
                break
            sign[best] = 1.0 if pull[best] > 0 else -1.0
            size += 1
        for m in range(p):
            path[k, m] = theta[m]
