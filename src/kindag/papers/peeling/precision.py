"""Sparse precision matrices by coordinate descent: the graphical lasso and the D-trace loss."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.regression import cholesky
from kindag.runtime.jobs import checkpoint
from kindag.runtime.kernels import kernel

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


@kernel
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
                _add_row(fitted, beta[m], covariance, m)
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
                    _add_row(fitted, change, covariance, m)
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


@kernel
def _add_row(total: Floats, factor: float, matrix: Floats, row: int) -> None:
    for m in range(len(total)):
        total[m] += factor * matrix[row, m]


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


@kernel
def _d_trace_column(covariance: Floats, linear: Floats, j: int, penalties: Floats, path: Floats) -> None:
    """Greedy coordinate descent: the entry that is furthest from optimal joins the active ones, which then move
    together. Single coordinates would crawl, as the variables of a deep graph are nearly collinear."""
    p = len(covariance)
    active, factor, step = np.empty(p, np.int64), np.empty((p, p)), np.empty(p)
    theta, sign, pull = np.zeros(p), np.zeros(p), linear.copy()
    active[0], size = j, np.int64(1)
    cholesky.append(covariance, active, factor, size - 1)
    for k, penalty in enumerate(penalties):
        for _ in range(20 * p):
            reach, blocked = 1.0, -1
            for a in range(size):
                step[a] = pull[active[a]] - penalty * sign[active[a]]
            cholesky.solve(factor, size, step)
            for a in range(size):
                if sign[active[a]] * (theta[active[a]] + reach * step[a]) < 0:
                    reach, blocked = -theta[active[a]] / step[a], a
            for a in range(size):
                theta[active[a]] += reach * step[a]
                _add_row(pull, -reach * step[a], covariance, active[a])
            if blocked >= 0:
                theta[active[blocked]] = sign[active[blocked]] = 0.0
                cholesky.remove(active, factor, size, blocked)
                size -= 1
                continue
            best, largest = j, penalty + 1e-8
            for m in range(p):
                if sign[m] == 0 and abs(pull[m]) > largest:
                    best, largest = m, abs(pull[m])
            if best == j:
                break
            active[size] = best
            if cholesky.append(covariance, active, factor, size) < 2 * cholesky.COLLINEAR * covariance[best, best]:
                break
            sign[best] = 1.0 if pull[best] > 0 else -1.0
            size += 1
        for m in range(p):
            path[k, m] = theta[m]
