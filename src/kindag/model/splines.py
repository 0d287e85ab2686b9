"""Natural cubic splines, many at a time. Each is straight beyond its first and last knot."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints

KNOT_QUANTILES = (0.02, 0.1, 0.25, 0.42, 0.58, 0.75, 0.9, 0.98)
N_KNOTS = len(KNOT_QUANTILES)
N_BASIS = N_KNOTS - 2  # the splines on these knots, beyond a constant and a line
CACHED_CELLS = 2048


class Curves(NamedTuple):
    """What curved edges add to their lines: splines with an average slope of zero in the target.

    Each takes its source and gives its target in the target study's standard deviations, measured from the means.
    """

    source: Ints
    target: Ints
    knots: Floats  # curves x knots
    weights: Floats  # curves x knots: as in `spline_values`
    variance: Floats  # of the spline over the target study's rows
    chi_square: Floats  # of the spline against none

    @classmethod
    def none(cls) -> "Curves":
        return cls(*np.zeros((2, 0), np.intp), *np.zeros((2, 0, N_KNOTS)), *np.zeros((2, 0)))

    def take(self, which: Ints) -> "Curves":
        return Curves._make(field[which] for field in self)

    def at(self, sources: Floats) -> Floats:
        """Both are curves x rows."""
        return spline_values(self.weights[:, None], self.knots, sources)[:, 0]


def spline_values(weights: Floats, knots: Floats, x: Floats, derivative: int = 0) -> Floats:
    """Sources x splines x rows, from sources x splines x knots, sources x knots and sources x rows.

    The weights are on the constant, the line, and d_k - d_(K-1) for k = 1 to K - 2, where K counts the knots t and
    d_k = ((x - t_k)₊³ - (x - t_K)₊³) / (t_K - t_k).
    """
    on_steps = np.concatenate([weights[..., 2:], -weights[..., 2:].sum(-1, keepdims=True)], -1)
    on_steps /= (knots[:, -1:] - knots[:, :-1])[:, None]
    on_cubes = np.concatenate([on_steps, -on_steps.sum(-1, keepdims=True)], -1) * (1, 3, 6)[derivative]
    values, step = np.empty((*weights.shape[:2], x.shape[1])), max(CACHED_CELLS // max(x.shape[1], 1), 1)
    for own in (slice(start, start + step) for start in range(0, len(x), step)):
        beyond = power = np.maximum(x[own, None] - knots[own, :, None], 0.0)
        for _ in range(2 - derivative):
            power = power * beyond
        values[own] = on_cubes[own] @ power
        if derivative < 2:
            values[own] += (
                weights[own, :, 1:2] if derivative else weights[own, :, :1] + weights[own, :, 1:2] * x[own, None]
            )
    return values
