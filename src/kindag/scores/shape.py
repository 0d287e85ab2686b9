"""How much better a non-Gaussian density fits a residual than a Gaussian of the same variance.

The densities are generalised Gaussians with exponents 1, 2, 4, 8 and 16 and Student's t with 7 degrees of freedom,
averaged with equal prior weights, each with or without skew. All need only sums that vectorise.
"""

from math import exp, lgamma, log, log1p, pi, sqrt

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.runtime.kernels import Index, lean_kernel

_GAUSSIAN = 0.5 * log(2 * pi) + 0.5
# Per row, against the Gaussian. The maximum-likelihood scale adds log(mean |x|^b) / b to a generalised Gaussian.
_POWER1, _POWER4, _POWER8, _POWER16 = (
    log(2) + lgamma(1 / b) - log(b) + (1 + log(b)) / b - _GAUSSIAN for b in (1, 4, 8, 16)
)
_STUDENT = lgamma(3.5) - lgamma(4) + 0.5 * log(5 * pi) - _GAUSSIAN


def _skew_constant() -> float:
    """One over twice the Gaussian variance of the odd function x / (1 + x^2 / 5), beyond its linear part."""
    x, weights = np.polynomial.hermite_e.hermegauss(80)
    odd, weights = x / (1 + x * x / 5), weights / weights.sum()
    return float(0.5 / (weights @ odd**2 - (weights @ (odd * x)) ** 2))


_SKEW = _skew_constant()
# A residual's shape is read in the rows where gaps leave at least this share of it known. The others are shrunk
# towards zero, which would pass for a heavy tail.
RELIABLE = 0.95
_BLOCK = 64
_CLIP = 15.0  # standard deviations; keeps float32 powers finite


@lean_kernel
def shape_gain(residual: Floats, worth: float) -> float:
    """The log Bayes factor in nats for a centred float32 residual, counting it as `worth` independent rows."""
    n = len(residual)
    squares = np.float32(0.0)
    for i in range(n):
        squares += residual[i] * residual[i]
    if squares <= 1e-30:
        return 0.0
    unit, one, fifth = np.float32(sqrt(n / squares)), np.float32(1.0), np.float32(0.2)
    sum1 = sum4 = sum8 = sum16 = odd = np.float32(0.0)
    for i in range(n):
        x = residual[i] * unit
        x2 = x * x
        x4 = min(x2 * x2, np.float32(_CLIP**4))
        x8 = x4 * x4
        sum1 += abs(x)
        sum4 += x4
        sum8 += x8
        sum16 += x8 * x8
        odd += x / (one + fifth * x2)
    # One logarithm per block of factors, instead of one per row.
    student, factor = 0.0, 0.2 * n / squares
    for start in range(0, n, _BLOCK):
        block, product = residual[start : start + _BLOCK], 1.0
        for i in range(len(block)):
            product *= 1.0 + factor * block[i] * block[i]
        student += log(product)

    laplace = -worth * (_POWER1 + log(sum1 / n))
    power4 = -worth * (_POWER4 + log(sum4 / n) / 4)
    power8 = -worth * (_POWER8 + log(sum8 / n) / 8)
    power16 = -worth * (_POWER16 + log(sum16 / n) / 16)
    heavy = -worth * (_STUDENT + 4 * student / n)
    top = max(max(max(laplace, power4), max(power8, power16)), max(heavy, 0.0))
    total = exp(-top) + exp(laplace - top) + exp(power4 - top) + exp(power8 - top) + exp(power16 - top)
    skew = _SKEW * worth * (float(odd) / n) ** 2 - 0.5 * log(worth)
    return top + log((total + exp(heavy - top)) / 12) + max(skew, 0.0) + log1p(exp(-abs(skew)))


@lean_kernel
def residual_rows(rows: Floats, node: Index, terms: Ints, beta: Floats, residual: Floats) -> None:
    """`rows` is terms x rows, in float32."""
    own = rows[node]
    for i in range(len(residual)):
        residual[i] = own[i]
    whole = len(terms) - len(terms) % 4
    for a in range(0, whole, 4):  # four at a time, as writing the residual takes longer than the arithmetic
        w, x, y, z = rows[terms[a]], rows[terms[a + 1]], rows[terms[a + 2]], rows[terms[a + 3]]
        b, c, d, e = np.float32(beta[a]), np.float32(beta[a + 1]), np.float32(beta[a + 2]), np.float32(beta[a + 3])
        for i in range(len(residual)):
            residual[i] -= b * w[i] + c * x[i] + d * y[i] + e * z[i]
    for a in range(whole, len(terms)):
        weight, column = np.float32(beta[a]), rows[terms[a]]
        for i in range(len(residual)):
            residual[i] -= weight * column[i]


@lean_kernel
def add_uncertainty(uncertainty: Floats, node: Index, terms: Ints, beta: Floats, noise: float, share: Floats) -> None:
    """Add, row by row, the share of the noise variance that gaps leave unknown in the residual."""
    own, unit = uncertainty[node], np.float32(1 / noise)
    for i in range(len(share)):
        share[i] += unit * own[i]
    for a in range(len(terms)):
        weight, column = np.float32(beta[a] * beta[a] / noise), uncertainty[terms[a]]
        for i in range(len(share)):
            share[i] += weight * column[i]


@lean_kernel
def keep_reliable(residual: Floats, uncertain_share: Floats) -> Index:
    """Move the reliable rows to the front and centre them. Returns their number."""
    kept, total = np.int64(0), np.float32(0.0)
    for i in range(len(residual)):
        residual[kept] = residual[i]
        kept += uncertain_share[i] <= 1 - RELIABLE
    for i in range(kept):
        total += residual[i]
    for i in range(kept):
        residual[i] -= total / np.float32(kept)
    return kept
