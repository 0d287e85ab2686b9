"""A given graph's least-squares weights, residuals and fit on one sample."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.least_squares import regress_all
from kindag.stats.shape import shape_gain

MIN_SHARE = 0.1  # of the rows that count as left over for the noise, however many terms there are


class Estimates(NamedTuple):
    """Per term of a graph. The order depends on the graph alone."""

    node: Ints
    term: Ints
    weight: Floats
    variance: Floats
    noise: Floats  # of the term's node
    freedom: Floats  # rows left to estimate that noise

    def where(self, keep: Bools) -> "Estimates":
        columns: list[np.ndarray] = list(self)
        return Estimates(*(column[keep] for column in columns))

    def rescaled(self, factors: Floats) -> "Estimates":
        """The estimates after each variable is multiplied by its factor."""
        ratio = factors[self.node] / factors[self.term % len(factors)]
        noise = self.noise * factors[self.node] ** 2
        return self._replace(weight=self.weight * ratio, variance=self.variance * ratio**2, noise=noise)


def estimates(sample: Sample, graph: Solution) -> Estimates:
    parts = []
    for batch in regress_all(sample.gram, sample.n_variables, graph.node, graph.term):
        size = batch.terms.shape[1]
        noise = np.repeat(batch.residual_sum / rows_left(sample, size), size)
        variance = np.einsum("jaa->ja", batch.inverse).ravel() * noise
        freedom = np.full(len(noise), float(sample.free_rows - size))
        pairs = np.repeat(batch.nodes, size), batch.terms.ravel()
        parts.append((*pairs, batch.coefficients.ravel(), variance, noise, freedom))
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))


def rows_left(sample: Sample, spent: Floats | Ints | int) -> Floats:
    """The effective rows that estimate a node's noise, once `spent` of them have gone into its weights."""
    return np.maximum(sample.worth - spent, MIN_SHARE * sample.worth)


def unmixing(sample: Sample, graph: Solution) -> csr_array:
    """Nodes x terms: the matrix that turns terms into residuals."""
    found, nodes = estimates(sample, graph), np.arange(sample.n_variables)
    cells = np.append(found.node, nodes), np.append(found.term, nodes)
    return csr_array((np.append(-found.weight, np.ones(len(nodes))), cells), shape=(len(nodes), len(sample.gram)))


def residual_sums(sample: Sample, unmix: csr_array) -> Floats:
    return np.maximum(unmix.multiply(unmix @ sample.gram).sum(1), 1e-100)


def log_likelihood(sample: Sample, graph: Solution, shaped: Bools) -> float:
    """Against independent Gaussian variables, with each weight's chance gain taken off."""
    unmix, p = unmixing(sample, graph), sample.n_variables
    noise = residual_sums(sample, unmix) / rows_left(sample, np.bincount(graph.node, minlength=p))
    residuals = (unmix @ sample.rows).astype(np.float32)[shaped & sample.present]
    shape = sum(shape_gain(residual, sample.shape_worth) for residual in residuals)
    return float(shape - 0.5 * sample.worth * np.log(noise / sample.spread**2)[sample.present].sum())
