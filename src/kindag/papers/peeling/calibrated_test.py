"""A leaf test with power: the same distance covariance, aimed where a child would show and judged by its own null.

A leaf's residual e is independent of any function of the other variables. The function used here is each neighbour's
residual r on the node's other neighbours. Were the neighbour a child, e and r would be two mixtures of the same two
noises, with little else in them.

Under the null, n times the squared distance covariance is a weighted sum of chi-squares. Least squares makes e and r
uncorrelated, which takes the largest term out of that sum, and unless e is Gaussian puts a smaller one in. The sum is
approximated by an exponential with the same mean and variance.
"""

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.papers.peeling.distance_covariance import Columns, paired_distance_covariances
from kindag.papers.peeling.leaf_test import LeafTest
from kindag.papers.peeling.study_data import StudyData
from kindag.regression.least_squares import invert

BATCH_CELLS = 1 << 17
EXPLAINED = 1e-9  # a residual with less than this share of its node's variance is rounding error


class CalibratedTest:
    """Keeps the result of every node whose neighbours a removed layer left unchanged."""

    def __init__(self, sample: StudyData, alpha: float) -> None:
        p = len(sample.present)
        self._values, self._critical = sample.test_values, -np.log(alpha)
        self._gram = self._values @ self._values.T
        self._links, self._results = np.zeros((p, p), bool), np.zeros((len(LeafTest._fields), p))

    def examine(self, remaining: Ints, links: Bools, wanted: Bools) -> LeafTest:
        """Row j of `links` marks the neighbours of remaining node j. Only the wanted nodes' results are current."""
        padded = np.zeros((len(remaining), len(self._links)), bool)
        padded[:, remaining] = links
        changed = wanted & (padded != self._links[remaining]).any(1)
        self._links[remaining[changed]], self._results[:, remaining[changed]] = padded[changed], 0.0
        nodes = remaining[changed & links.any(1)]
        batch = np.cumsum(self._links[nodes].sum(1)) * self._values.shape[1] // BATCH_CELLS
        for number in np.unique(batch):
            self._results[:, nodes[batch == number]] = self._test(nodes[batch == number])
        return LeafTest(*self._results[:, remaining])

    def _test(self, nodes: Ints) -> LeafTest:
        residuals, innovations = zip(*(self._residuals(node) for node in nodes), strict=True)
        sizes = self._links[nodes].sum(1)
        e, owner = Columns.of(np.array(residuals).T), np.repeat(np.arange(len(nodes)), sizes)
        e, refit_error, r = e.take(owner), _refit_error(e)[owner], Columns.of(np.vstack(innovations).T)

        n, i2, linear = e.values.shape[1], e.mean_distance * r.mean_distance, e.linear_share * r.linear_share
        added = refit_error * r.linear_share
        excess = n * paired_distance_covariances(e, r) - (i2 - linear + added)
        half_variance = e.distance_variance * r.distance_variance - 2 * e.linear_square * r.linear_square + linear**2
        # The added term overlaps with the others, by at most the size of e's nonlinear terms.
        nonlinear = np.sqrt(np.abs(e.distance_variance - 2 * e.linear_square + e.linear_share**2))
        half_variance += added * (added + 2 * nonlinear * r.linear_share)
        # Two-valued variables have nothing but a linear term, so the test can say nothing about them.
        testable = half_variance > 1e-9 * i2**2
        i2 = np.where(testable, i2, np.inf)
        spread = np.sqrt(2 * np.where(testable, half_variance, 1.0))

        dependence, unit, z = (
            np.maximum.reduceat(part, np.cumsum(sizes) - sizes)
            for part in (excess / i2 / n, spread / i2 / n, np.where(testable, excess / spread, -1.0))
        )
        multiplicity = np.log(sizes) - 1  # Bonferroni's correction, less the exponential's mean
        return LeafTest(dependence, unit * (self._critical + multiplicity), z - multiplicity)

    def _residuals(self, node: int) -> tuple[Floats, Floats]:
        """The node's residual on its neighbours, and a multiple of each neighbour's residual on the others."""
        terms = np.flatnonzero(self._links[node])
        innovations = invert(self._gram[terms[:, None], terms]) @ self._values[terms]
        residual = self._values[node] - self._gram[node, terms] @ innovations
        return residual * (residual @ residual > EXPLAINED * self._gram[node, node]), innovations


def _refit_error(e: Columns) -> Floats:
    """The weight of the term that least squares adds to the null: 2 var(e) ∫f² - E|e - e'| + v'Kv / v'v, where f is the
    density of e. It is zero for a Gaussian. The integral comes from the spacings of the sorted values."""
    ascending, n = np.take_along_axis(e.values, e.order, 1), e.values.shape[1]
    gap = min(max(round(np.sqrt(n)), 2), n - 1)
    spacings = np.maximum(ascending[:, gap:] - ascending[:, : n - gap], 1e-3 * e.mean_distance[:, None] + 1e-300)
    density = (gap - 1) / n * (1 / spacings).mean(1)
    return np.maximum(2 * ascending.var(1) * density - e.mean_distance + e.linear_share, 0)
