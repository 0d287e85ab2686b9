"""From the equations of the nodes to a Graph in the data's units."""

from collections.abc import Sequence

import numpy as np

from kindag.core.arrays import Bools
from kindag.core.graph import Graph
from kindag.core.studies import Studies
from kindag.stats.design import Design
from kindag.stats.least_squares import NodeFit


def assemble_graph(studies: Studies, design: Design, fits: Sequence[NodeFit], lenders: Bools | None = None) -> Graph:
    """`design` is the target's and `fits` has one entry per node.

    `lenders` has a row for each term of the fits, taken in turn, and marks the auxiliary studies that helped with it.
    No edge is marked as oriented yet.
    """
    encoding, p = studies.encoding, len(fits)
    width = 1 + len(encoding.covariates)
    terms = np.concatenate([fit.terms for fit in fits]).astype(np.intp)
    sizes = [len(fit.terms) for fit in fits]
    pairs, edge_of_term = np.unique(terms % p * p + np.repeat(np.arange(p), sizes), return_inverse=True)
    source, target = np.divmod(pairs, p)

    coefficients, covariance = np.zeros((len(pairs), width)), np.zeros((len(pairs), width, width))
    main = design.main_coefficients[:, :p].copy()
    for node, (fit, edges) in enumerate(zip(fits, np.split(edge_of_term, np.cumsum(sizes)[:-1]), strict=True)):
        if len(edges):
            slots = fit.terms // p
            coefficients[edges, slots] = fit.coefficients
            a, b = np.nonzero(edges[:, None] == edges)
            covariance[edges[a], slots[a], slots[b]] = fit.covariance[a, b]
            if width > 1 and len(bare := np.setdiff1d(edges, edges[slots == 0])):
                # A baseline that was not selected is zero, but not known to be exactly zero.
                size = (design.columns(source[bare]) ** 2).sum(0) * design.effective_fraction
                covariance[bare, 0, 0] = fit.noise_variance / np.maximum(size, 1e-100)
            main[:, node] -= design.main_coefficients[:, fit.terms] @ fit.coefficients
    borrowed = np.zeros((len(pairs), len(studies.auxiliary)), bool)
    if lenders is not None:
        np.logical_or.at(borrowed, edge_of_term, lenders)

    scale = encoding.scale
    feature_scale = np.array([1.0, *(f.scale for f in (*encoding.covariates, *encoding.nuisance))])
    units = (scale[target] / scale[source])[:, None] / feature_scale[:width]
    main = main * scale / feature_scale[:, None]
    return Graph(
        encoding,
        source,
        target,
        coefficients=coefficients * units,
        covariance=covariance * units[:, :, None] * units[:, None, :],
        oriented=np.zeros(len(pairs), bool),
        borrowed=borrowed,
        intercept=main[0],
        main_effects=main[1:],
        noise_variance=np.array([fit.noise_variance for fit in fits]) * scale**2,
        point=np.zeros(width - 1),
        study_names=tuple(study.name for study in studies.auxiliary),
    )
