"""From the equations of the nodes to a Graph in the data's units."""

from collections.abc import Iterable

import numpy as np

from kindag.model.encoding import Encoding
from kindag.model.equation import Equation
from kindag.model.graph import Graph
from kindag.regression.cholesky import TINY
from kindag.scores.design import Design


def assemble_graph(encoding: Encoding, design: Design, equations: Iterable[Equation]) -> Graph:
    """Each node has one equation, on the design's terms. No edge is marked as oriented or borrowed yet."""
    terms, p, noise = design.terms, design.n_variables, np.empty(design.n_variables)
    by_term, by_pair = [], []
    for node, chosen, weights, covariance, variance in equations:
        noise[node], nodes, parents = variance, np.broadcast_to(np.expand_dims(node, -1), chosen.shape), terms.parent
        by_term.append((nodes.ravel(), chosen.ravel(), weights.ravel()))
        *batch, a, b = np.nonzero(parents[chosen][..., None] == parents[chosen][..., None, :])
        by_pair.append((nodes[*batch, a], chosen[*batch, a], chosen[*batch, b], covariance[*batch, a, b]))
    node, term, weight = map(np.concatenate, zip(*by_term, strict=True))
    pairs, edge = np.unique(np.ravel_multi_index((terms.parent[term], node), (p, p)), return_inverse=True)
    source, target = np.unravel_index(pairs, (p, p))

    coefficients = np.zeros((len(pairs), terms.n_modifiers))
    coefficients[edge, terms.modifier[term]] = weight
    main = design.main_coefficients[:, :p].copy()
    np.subtract.at(main.T, node, (design.main_coefficients[:, term] * weight).T)

    covariances = np.zeros((len(pairs), terms.n_modifiers, terms.n_modifiers))
    if terms.n_modifiers > 1:  # a baseline that was not selected is zero, but not known to be exactly zero
        covariances[:, 0, 0] = noise[target] / np.maximum(design.squares[source] * design.effective_fraction, TINY)
    node, first, second, entries = map(np.concatenate, zip(*by_pair, strict=True))
    edge = np.searchsorted(pairs, np.ravel_multi_index((terms.parent[first], node), (p, p)))
    covariances[edge, terms.modifier[first], terms.modifier[second]] = entries

    scale, feature_scale = encoding.scale, np.array([1.0, *(feature.scale for feature in encoding.features)])
    units = (scale[target] / scale[source])[:, None] / feature_scale[: terms.n_modifiers]
    main *= scale / feature_scale[:, None]
    return Graph(
        encoding,
        source,
        target,
        coefficients=coefficients * units,
        covariance=covariances * units[:, :, None] * units[:, None, :],
        oriented=np.zeros(len(pairs), bool),
        borrowed=np.zeros((len(pairs), 0), bool),
        intercept=main[0],
        main_effects=main[1:],
        noise_variance=noise * scale**2,
        point=np.zeros(terms.n_modifiers - 1),
    )
