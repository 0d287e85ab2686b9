"""The final equation of each node, in the terms of the Design."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from kindag.algorithms.search.estimates import rows_left
from kindag.algorithms.search.pooling import Pooled
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Floats, Ints
from kindag.stats.clustered import clustered_covariance
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit


def own_noise(sample: Sample, pooled: Sequence[Pooled]) -> Floats:
    """Each node's residual variance at the pooled weights, allowing for the share of them that it fitted itself."""
    noise = np.zeros(sample.n_variables)
    for batch in pooled:
        own = batch.own
        shift = batch.coefficients - own.coefficients
        left = own.residual_sum + np.einsum("ja,jab,jb->j", shift, own.block, shift)
        spent = np.einsum("jab,jba->j", batch.covariance, batch.information)
        noise[own.nodes] = left / rows_left(sample, spent)
    return noise


def noise_on_new_rows(noise: Floats, sample: Sample, pooled: Sequence[Pooled], row_worth: float) -> Floats:
    """Allow for the error in the weights, and for the chance fit of terms that were only just selected.

    A term near the threshold counts for several weights (Stein's degrees of freedom for hard thresholding).
    `row_worth` is below 1 if the rows seem to come from subjects that were not named.
    """
    threshold, inflation = np.sqrt(np.log(sample.worth * sample.n_variables)), np.ones_like(noise)
    for batch in pooled:
        covariance = batch.covariance
        above = np.maximum(np.abs(batch.coefficients) / np.sqrt(np.einsum("jaa->ja", covariance)) - threshold, 0)
        counts = 1 + threshold * np.exp(-0.5 * above**2) / np.sqrt(2 * np.pi) / ndtr(above)
        own = np.einsum("jab,jba->ja", covariance, batch.information)
        # `noise` has allowed for each weight once, in sample. It errs as much again on new rows.
        inflation[batch.own.nodes] += np.minimum((own * (2 * counts / row_worth - 1)).sum(1) / sample.worth, 1.0)
    return noise * inflation


def node_fits(pooled: Sequence[Pooled], noise: Floats, terms: Ints, clustered: Design | None = None) -> list[NodeFit]:
    """`terms` maps a Sample's terms to the Design's. With `clustered`, the target's errors are by subject."""
    fits = {}
    for batch in pooled:
        parts = batch.own.nodes, terms[batch.own.terms], batch.coefficients, batch.covariance, batch.information
        for node, chosen, coefficients, covariance, information in zip(*parts, strict=True):
            if clustered is not None and len(chosen):
                excess = information @ clustered_covariance(clustered, terms[node], chosen) @ information - information
                covariance = covariance + covariance @ excess @ covariance
            fits[terms[node]] = NodeFit(chosen, coefficients, covariance, noise[node])
    return [fits[node] for node in range(len(noise))]
