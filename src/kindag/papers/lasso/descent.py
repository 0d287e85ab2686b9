"""Coordinate descent for one lasso problem, on its Gram matrix.

`gradient` always holds the inner products of the residual with the terms, and is kept in step with `beta`.
"""

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.regression import cholesky
from kindag.runtime.kernels import kernel

MAX_SWEEPS = 5000
MAX_RESCALINGS = 200
SMALLEST_RESIDUAL = 1e-12


@kernel
def descend(gram: Floats, gradient: Floats, beta: Floats, penalised: Bools, penalty: float, tol: float) -> float:
    """Minimise ½‖residual‖² + penalty ‖beta[penalised]‖₁ in place, and return the optimality violation left."""
    patience = 6 + len(beta) // 10  # enough sweeps to find most signs
    for sweep in range(MAX_SWEEPS):
        violation = _worst(gradient, beta, penalised, penalty)[1]
        if violation <= tol:
            break
        if sweep % patience == patience - 1:
            _finish(gram, gradient, beta, penalised, penalty, tol)
            continue
        for a in range(len(beta)):
            pull = gradient[a] + beta[a]  # scaled terms have length one, or are zero and have no pull
            step = np.sign(pull) * max(abs(pull) - penalty * penalised[a], 0.0) - beta[a]
            if step != 0:
                beta[a] += step
                for b in range(len(beta)):
                    gradient[b] -= step * gram[a, b]
    return violation


@kernel
def _worst(gradient: Floats, beta: Floats, penalised: Bools, penalty: float) -> tuple[int, float]:
    """The term that is furthest from its optimality condition, and by how much."""
    worst, violation = 0, 0.0
    for a in range(len(beta)):
        limit = penalty * penalised[a]
        off = abs(gradient[a]) - limit if beta[a] == 0 else abs(gradient[a] - limit * np.sign(beta[a]))
        if off > violation:
            worst, violation = a, off
    return worst, violation


@kernel
def _finish(gram: Floats, gradient: Floats, beta: Floats, penalised: Bools, penalty: float, tol: float) -> None:
    """Solve exactly for the present signs, dropping terms that cross zero and adding those that should enter.

    Sweeps find the signs quickly, but crawl towards the values when terms are correlated.
    """
    m, k = len(beta), np.int64(0)
    active, lower, step = np.empty(m, np.intp), np.empty((m, m)), np.empty(m)
    for a in range(m):
        if beta[a] != 0:
            active[k] = a
            cholesky.append(gram, active, lower, k)
            k += 1
    for _ in range(m):
        for i in range(k):
            a = active[i]
            step[i] = gradient[a] - penalty * penalised[a] * np.sign(beta[a] if beta[a] != 0 else gradient[a])
        cholesky.solve(lower, k, step)
        reach, blocker = 1.0, -1
        for i in range(k):
            a = active[i]
            if penalised[a] and (beta[a] if beta[a] != 0 else gradient[a]) * (beta[a] + reach * step[i]) < 0:
                reach, blocker = -beta[a] / step[i], i
        for i in range(k):
            a = active[i]
            move = -beta[a] if i == blocker else reach * step[i]
            beta[a] += move
            for b in range(m):
                gradient[b] -= move * gram[a, b]
        if blocker >= 0:
            cholesky.remove(active, lower, k, blocker)
            k -= 1
            continue
        a, violation = _worst(gradient, beta, penalised, penalty)
        if violation <= tol or beta[a] != 0 or k == m:
            return
        active[k] = a
        cholesky.append(gram, active, lower, k)
        k += 1


@kernel
def noise_scale(residual: float, size: float, penalty: float) -> float:
    """The sigma that minimises `node_cost`, given the squared residual and the l1 norm."""
    return 0.5 * (penalty * size + np.sqrt((penalty * size) ** 2 + 4 * max(residual, SMALLEST_RESIDUAL)))


@kernel
def node_cost(residual: float, size: float, penalty: float) -> float:
    """One node's penalised negative log-likelihood per row."""
    sigma = noise_scale(residual, size, penalty)
    return np.log(sigma) + 0.5 * residual / sigma**2 + penalty * size / sigma


@kernel
def descend_with_noise(
    gram: Floats, cross: Floats, beta: Floats, penalised: Bools, penalty: float, tol: float, base: tuple[float, float]
) -> tuple[float, float, float]:
    """Minimise `node_cost` over beta and sigma. `cross` and `base` (residual, l1 norm) are those of beta = 0.

    Returns the residual, the l1 norm and the optimality violation.
    """
    gradient = gradient_at(gram, cross, beta)
    residual, size, sigma, violation = base[0], base[1], -1.0, 0.0
    for _ in range(MAX_RESCALINGS):
        residual, size = base
        for a in range(len(beta)):
            residual -= beta[a] * (cross[a] + gradient[a])
            size += abs(beta[a]) * penalised[a]
        previous, sigma = sigma, noise_scale(residual, size, penalty)
        if previous > 0 and penalty * abs(sigma - previous) <= tol / 2:
            break
        violation = descend(gram, gradient, beta, penalised, penalty * sigma, tol / 2)
    return residual, size, violation


@kernel
def gradient_at(gram: Floats, cross: Floats, beta: Floats) -> Floats:
    gradient = np.empty(len(beta))
    for a in range(len(beta)):
        total = cross[a]
        for b in range(len(beta)):
            total -= gram[a, b] * beta[b]
        gradient[a] = total
    return gradient
