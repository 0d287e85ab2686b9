"""The paper's leaf test, (4.1): is a node's residual independent of every other remaining variable?"""

import numpy as np
from scipy.special import log_ndtr, ndtri

from kindag.arrays import Bools, Floats, Ints
from kindag.papers.peeling.distance_covariance import Columns, Kernel, distance_covariances
from kindag.papers.peeling.leaf_test import LeafTest
from kindag.papers.peeling.study_data import StudyData


class PaperTest:
    """Keeps the distance covariances of every residual that a removed layer left unchanged."""

    def __init__(self, sample: StudyData, alpha: float, kernel: Kernel) -> None:
        p = len(sample.present)
        self._columns, self._critical, self._kernel = Columns.of(sample.test_values.T), ndtri(alpha / 2) ** 2, kernel
        self._regressions, self._covariances, self._mean_distance = np.zeros((p, p)), np.zeros((p, p)), np.zeros(p)

    def examine(self, remaining: Ints, regressions: Floats, wanted: Bools) -> LeafTest:
        """Column j of `regressions` turns the remaining variables into the residual of remaining node j. Only the
        wanted nodes' results are current."""
        columns, padded = self._columns.take(remaining), np.zeros((len(remaining), len(self._regressions)))
        padded[:, remaining] = regressions.T
        changed = wanted & (padded != self._regressions[remaining]).any(1)
        if changed.any():
            nodes, residuals = remaining[changed], Columns.of(columns.values.T @ regressions[:, changed])
            self._regressions[nodes], self._mean_distance[nodes] = padded[changed], residuals.mean_distance
            self._covariances[np.ix_(nodes, remaining)] = distance_covariances(residuals, columns, self._kernel)

        n, others = columns.values.shape[1], ~np.eye(len(remaining), dtype=bool)
        covariances = np.maximum(self._covariances[np.ix_(remaining, remaining)], 0) * others
        i2 = np.outer(self._mean_distance[remaining], columns.mean_distance) * others
        statistic = (n * covariances / np.maximum(i2, 1e-300)).max(1)
        return LeafTest(covariances.max(1), self._critical * i2.max(1) / n, -np.log(2) - log_ndtr(-np.sqrt(statistic)))
