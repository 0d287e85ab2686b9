"""The final equation of each node, in the terms of the Design."""

from collections.abc import Sequence

import numpy as np

from kindag.algorithms.search.estimates import rows_left
from kindag.algorithms.search.pooling import Pooled
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Floats, Ints
from kindag.stats.clustered import clustered_covariance
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit, invert


def own_noise(sample: Sample, pooled: Sequence[Pooled]) -> Floats:
    """Each node's residual variance at the pooled weights, allowing for the share of them that it fitted itself."""
    noise = np.zeros(sample.n_variables)
    for batch in pooled:
        own = batch.own
        shift = batch.coefficients - own.coefficients
        left = own.residual_sum + np.einsum("ja,jab,jb->j", shift, own.block, shift)
        spent = np.einsum("jab,jba->j", invert(batch.total), batch.information)
        noise[own.nodes] = left / rows_left(sample, spent)
    return noise


def node_fits(pooled: Sequence[Pooled], noise: Floats, terms: Ints, clustered: Design | None = None) -> list[NodeFit]:
    """`terms` maps a Sample's terms to the Design's. With `clustered`, the target's errors are by subject."""
    fits = {}
    for batch in pooled:
        parts = batch.own.nodes, terms[batch.own.terms], batch.coefficients, invert(batch.total), batch.information
        for node, chosen, coefficients, covariance, information in zip(*parts, strict=True):
            if clustered is not None and len(chosen):
                excess = information @ clustered_covariance(clustered, terms[node], chosen) @ information - information
                covariance = covariance + covariance @ excess @ covariance
            fits[terms[node]] = NodeFit(chosen, coefficients, covariance, noise[node])
    return [fits[node] for node in range(len(noise))]
