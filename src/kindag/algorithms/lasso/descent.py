"""Coordinate descent for one lasso problem, on its Gram matrix.

`gradient` always holds the inner products of the residual with the terms, and is kept in step with `beta`.
"""

import numpy as np
from numba import njit

from kindag.core.arrays import Bools, Floats

MAX_SWEEPS = 5000
MAX_RESCALINGS = 200
PIVOT = 1e-11  # keeps the factorisation going when the active terms are collinear
SMALLEST_RESIDUAL = 1e-12


@njit(cache=True, nogil=True, fastmath=True)
def descend(gram: Floats, gradient: Floats, beta: Floats, penalised: Bools, penalty: float, tol: float) -> float:
    """Minimise ½‖residual‖² + penalty ‖beta[penalised]‖₁ in place, and return the optimality violation left."""
    patience = 4 + len(beta) // 6  # the sweeps that cost as much as one exact step
    violation, stable = 0.0, 0
    for _ in range(MAX_SWEEPS):
        violation = 0.0
        for a in range(len(beta)):
            limit = penalty * penalised[a]
            off = abs(gradient[a]) - limit if beta[a] == 0 else abs(gradient[a] - limit * np.sign(beta[a]))
            violation = max(violation, off)
        if violation <= tol:
            break
        if stable >= patience:
            _exact_step(gram, gradient, beta, penalised, penalty)
            stable = 0
            continue
        stable += 1
        for a in range(len(beta)):
            if gram[a, a] > 0:
                pull = gradient[a] + gram[a, a] * beta[a]
                _move(gram, gradient, beta, a, np.sign(pull) * max(abs(pull) - penalty * penalised[a], 0) / gram[a, a])
    return violation


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _move(gram: Floats, gradient: Floats, beta: Floats, a: int, value: float) -> None:
    step = value - beta[a]
    if step != 0:
        beta[a] = value
        for b in range(len(beta)):
            gradient[b] -= step * gram[a, b]


@njit(cache=True, nogil=True, fastmath=True)
def _exact_step(gram: Floats, gradient: Floats, beta: Floats, penalised: Bools, penalty: float) -> None:
    """Go towards the minimum for the present signs, as far as they hold. Sweeps alone crawl on correlated terms."""
    active, k = np.empty(len(beta), np.intp), 0
    for a in range(len(beta)):
        active[k] = a
        k += beta[a] != 0
    lower, step = np.empty((k, k)), np.empty(k)
    for i in range(k):
        a, row = active[i], lower[i]
        for j in range(i + 1):
            total, other = gram[a, active[j]], lower[j]
            for t in range(j):
                total -= row[t] * other[t]
            row[j] = total / other[j] if j < i else np.sqrt(max(total, PIVOT))
        total = gradient[a] - penalty * penalised[a] * np.sign(beta[a])
        for t in range(i):
            total -= row[t] * step[t]
        step[i] = total / row[i]
    reach, blocker = 1.0, -1
    for i in range(k - 1, -1, -1):
        step[i] /= lower[i, i]
        for t in range(i):
            step[t] -= lower[i, t] * step[i]
        a = active[i]
        if penalised[a] and beta[a] * (beta[a] + reach * step[i]) < 0:
            reach, blocker = -beta[a] / step[i], i
    for i in range(k):
        _move(gram, gradient, beta, active[i], 0.0 if i == blocker else beta[active[i]] + reach * step[i])


@njit(cache=True, nogil=True, fastmath=True)
def noise_scale(residual: float, size: float, penalty: float) -> float:
    """The sigma that minimises `node_cost`, given the squared residual and the l1 norm."""
    return 0.5 * (penalty * size + np.sqrt((penalty * size) ** 2 + 4 * max(residual, SMALLEST_RESIDUAL)))


@njit(cache=True, nogil=True, fastmath=True)
def node_cost(residual: float, size: float, penalty: float) -> float:
    """One node's penalised negative log-likelihood per row."""
    sigma = noise_scale(residual, size, penalty)
    return np.log(sigma) + 0.5 * residual / sigma**2 + penalty * size / sigma


@njit(cache=True, nogil=True, fastmath=True)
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


@njit(cache=True, nogil=True, fastmath=True)
def gradient_at(gram: Floats, cross: Floats, beta: Floats) -> Floats:
    gradient = np.empty(len(beta))
    for a in range(len(beta)):
        total = cross[a]
        for b in range(len(beta)):
            total -= gram[a, b] * beta[b]
        gradient[a] = total
    return gradient
