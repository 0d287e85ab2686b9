"""The final equation of each node, in the terms of the Design."""

from collections.abc import Sequence

import numpy as np

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.pooling import Pooled
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Floats, Ints
from kindag.stats.clustered import clustered_covariance
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit, invert, regress_all

MIN_SHARE = 0.1  # of the rows that count as left over for the noise, however many terms there are


def node_fits(
    sample: Sample,
    graph: Solution,
    pooled: Sequence[Pooled],
    terms: Ints,
    clustered: Design | None = None,
    kin: Sample | None = None,
) -> list[NodeFit]:
    """`terms` maps the sample's terms to the Design's. With `clustered`, the target's part of the errors is by subject."""
    p = sample.n_variables
    noise, parts = np.zeros(p), []
    for batch in pooled:
        own, covariance, coefficients = batch.own, invert(batch.total), batch.coefficients
        shift = coefficients - own.coefficients
        left = own.residual_sum + np.einsum("ja,jab,jb->j", shift, own.block, shift)
        spent = np.einsum("jab,jba->j", covariance, batch.information)
        noise[own.nodes] = left / np.maximum(sample.worth - spent, MIN_SHARE * sample.worth)
        parts += zip(own.nodes, terms[own.terms], coefficients, covariance, batch.information, strict=True)
    if kin is not None:
        noise = _shrunk_noise(noise, sample, kin, graph)
    fits = {}
    for node, chosen, coefficients, covariance, information in parts:
        if clustered is not None and len(chosen):
            excess = information @ clustered_covariance(clustered, terms[node], chosen) @ information - information
            covariance = covariance + covariance @ excess @ covariance
        fits[terms[node]] = NodeFit(chosen, coefficients, covariance, noise[node])
    return [fits[node] for node in range(p)]


def _shrunk_noise(noise: Floats, target: Sample, kin: Sample, graph: Solution) -> Floats:
    """Pull the log noise variances towards the kin's, as far as their differences look like sampling error."""
    theirs = np.zeros_like(noise)
    for batch in regress_all(kin.gram, len(noise), graph.node, graph.term):
        theirs[batch.nodes] = batch.residual_sum / max(kin.worth - batch.terms.shape[1], MIN_SHARE * kin.worth)
    ratio = np.log(noise / theirs)
    deviation = ratio - np.median(ratio)
    sampling = 2 / target.worth
    share = min(sampling / max(np.mean(deviation**2), sampling + 2 / kin.worth), 1.0)
    limit = 2 * np.sqrt(sampling)  # a node that really differs is moved by no more than its own error
    return noise * np.exp(-np.clip(share * deviation, -limit, limit))
