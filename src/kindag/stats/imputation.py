"""Filling a study's gaps before its graph is known.

Each gap is regressed on the few known cells of its row that predict it best, which also works with more variables
than rows. The correlations behind these regressions and the fills are estimated in turn, as in EM.
"""

import numpy as np

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.forward_selection import forward_select
from kindag.core.studies import Study
from kindag.reading.table import row_chunks
from kindag.stats.data_order import variable_order

ROUNDS = 3
MAX_TERMS = 24
LEARNING_ROWS = 5000
SELECTION_PENALTY = 1.2  # times log(p) / n; prediction can afford more terms than a graph can


def fill_gaps(study: Study, missing: Bools) -> None:
    """In place, as the values may take much of the memory. Covariates and nuisance features help to predict."""
    p, features = missing.shape[1], np.hstack([study.covariates, study.nuisance])
    order = variable_order(study)  # so that no fill depends on the position of its column

    def with_features(rows: slice) -> tuple[Floats, Bools]:
        data = np.hstack([study.values[rows][:, order], features[rows]])
        return data, np.pad(missing[rows][:, order], ((0, 0), (0, features.shape[1])))

    sample, gaps = with_features(slice(None, None, 1 + study.n_rows // LEARNING_ROWS))
    model = _Predictor(sample, gaps.sum(0) * np.einsum("ij,ij->j", sample, sample) / np.maximum((~gaps).sum(0), 1))
    for _ in range(ROUNDS):
        model = _Predictor(sample, model.fill(sample, gaps))

    # An odd function of each column, so that turning a column's sign turns the sign of its scatter.
    sign = np.sign(np.sqrt(np.arange(len(sample))) @ (sample - model.mean))
    scatter = sign * np.pad(_scatter(missing.sum(0)[order], study.n_rows), (0, features.shape[1]))
    random = np.random.default_rng(0)
    for rows in row_chunks(study.values):
        data, gaps = with_features(rows)
        model.fill(data, gaps, scatter, random)
        study.values[rows, order] = data[:, :p]


def _scatter(gaps: Ints, n_rows: int) -> Floats:
    """The share of a fill's standard error that is added to it as noise.

    Expected values lie too close to their regression, which biases partial correlations by about the share that is
    missing. Noise removes the bias but costs precision, so it sets in where the bias passes two standard errors.
    """
    squared_bias = gaps**2 / n_rows
    return np.sqrt(np.maximum(squared_bias - 4, 0) / (squared_bias + 16))


class _Predictor:
    def __init__(self, data: Floats, unknown: Floats) -> None:
        """`unknown` is, per column, the sum of squares that its fills lack."""
        n, p = data.shape
        self.mean = data.mean(0)
        centred = data - self.mean
        self.correlation = centred.T @ centred
        self.correlation[np.diag_indices(p)] += unknown
        size = np.sqrt(np.maximum(self.correlation.diagonal(), 1e-200))
        self.correlation /= size
        self.correlation /= size[:, None]
        self.spread = size / np.sqrt(n)
        self.search = (min(MAX_TERMS, max(n // 4, 1)), SELECTION_PENALTY * np.log(p) / n)
        self.usual = forward_select(self.correlation, np.arange(p), *self.search)

    def fill(
        self, data: Floats, gaps: Bools, scatter: Floats | None = None, random: np.random.Generator | None = None
    ) -> Floats:
        """Fill each row's gaps one after the other. Returns the sums of squares that the fills lack."""
        unknown, waiting, rows = np.zeros(data.shape[1]), gaps.copy(), np.arange(len(data))
        while len(rows := rows[waiting[rows].any(1)]):
            columns = waiting[rows].argmax(1)
            predictors, weights, left = (part[columns] for part in self.usual)
            blocked = (waiting[rows[:, None], predictors] & (predictors >= 0)).any(1)
            predictors[blocked], weights[blocked], left[blocked] = forward_select(
                self.correlation, columns[blocked], *self.search, waiting[rows[blocked]]
            )
            known = (data[rows[:, None], predictors] - self.mean[predictors]) / self.spread[predictors]
            standard, left = np.einsum("ij,ij->i", weights, known), np.maximum(left, 0.0)
            if scatter is not None and random is not None:
                standard += scatter[columns] * np.sqrt(left) * random.standard_normal(len(rows))
            data[rows, columns] = self.mean[columns] + self.spread[columns] * standard
            unknown += np.bincount(columns, left, len(unknown))
            waiting[rows, columns] = False
        return unknown * self.spread**2
