"""From the equations of the nodes to a Graph in the data's units."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import null_space

from kindag.arrays import Floats, Ints
from kindag.model.encoding import Encoding
from kindag.model.equation import Equation
from kindag.model.graph import Graph
from kindag.model.splines import N_BASIS, Curves
from kindag.regression.cholesky import TINY
from kindag.regression.least_squares import invert, times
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

    by_kind = np.zeros((len(pairs), terms.n_kinds))
    by_kind[edge, terms.kind[term]] = weight
    main, loadings = (
        _net_of_terms(table, node, term, weight, p) for table in (design.main_coefficients, design.factor_slopes)
    )

    covariances: Floats = np.zeros((len(pairs), terms.n_kinds, terms.n_kinds))
    if terms.n_kinds > 1:  # a baseline that was not selected is zero, but not known to be exactly zero
        covariances[:, 0, 0] = noise[target] / np.maximum(design.squares[source] * design.effective_fraction, TINY)
    node, first, second, entries = map(np.concatenate, zip(*by_pair, strict=True))
    edge = np.searchsorted(pairs, np.ravel_multi_index((terms.parent[first], node), (p, p)))
    covariances[edge, terms.kind[first], terms.kind[second]] = entries
    coefficients, covariances, curves = _lines_and_curves(design, source, target, by_kind, covariances)

    if encoding.series:
        covariances[:, 0, 0] += coefficients[:, 0] ** 2 * _scale_ratio_variance(design, source, target)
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
        loadings=_actual_loadings(design, loadings) * scale,
        curves=curves,
    )


def _scale_ratio_variance(design: Design, source: Ints, target: Ints) -> Floats:
    """Scaling each subject's series fixes the ratio of two spreads, which in the data's units is itself estimated."""
    values = design.study.values
    products = values.T @ values
    squared = products[source, target] ** 2 / np.maximum(products[source, source] * products[target, target], TINY)
    return (1 - squared) / max(design.effective_rows, 1.0)


def _net_of_terms(table: Floats, node: Ints, term: Ints, weight: Floats, p: int) -> Floats:
    """From the terms' regressions on some columns to the direct effects of those columns on the nodes."""
    direct = table[:, :p].copy()
    np.subtract.at(direct.T, node, (table[:, term] * weight).T)
    return direct


def _lines_and_curves(
    design: Design, source: Ints, target: Ints, by_kind: Floats, covariances: Floats
) -> tuple[Floats, Floats, Curves]:
    """Move each curve's average slope into its edge's baseline."""
    width, basis = design.terms.n_modifiers, design.basis
    if basis is None:
        return by_kind, covariances, Curves.none()
    curved = np.flatnonzero(by_kind[:, width:].any(1))
    own, weights = np.searchsorted(basis.variables, source[curved]), by_kind[curved, width:]
    folding = np.tile(np.eye(width, by_kind.shape[1]), (len(source), 1, 1))
    folding[curved, 0, width:] = basis.mean_slopes[own]
    splines = (weights[:, None] @ basis.weights[own])[:, 0]
    splines[:, 1] -= (slopes := (weights * basis.mean_slopes[own]).sum(1))
    chi_square = (weights * times(invert(covariances[curved, width:, width:]), weights)).sum(1)
    # The basis follows the study's own spreads, which in a resample are not quite the target's.
    spread = design.study.spreads[source[curved], None]
    splines *= spread ** np.array([1.0, 0.0, *[-1.0] * N_BASIS])
    variance = ((weights**2).sum(1) + slopes**2) * spread[:, 0] ** 2
    curves = Curves(source[curved], target[curved], basis.knots[own] * spread, splines, variance, chi_square)
    covariances = folding @ covariances @ folding.transpose(0, 2, 1)
    # The average is over a sample of the source's values.
    covariances[curved, 0, 0] += (weights * times(basis.slope_covariance[own], weights)).sum(1) / design.effective_rows
    return times(folding, by_kind), covariances, curves


def _actual_loadings(design: Design, loadings: Floats) -> Floats:
    """Without the made-up totals, the largest first. Dense factors are turned to their principal axes."""
    if (factors := design.factors) is None:
        return loadings
    dense = factors.share == 1
    actual = loadings[dense]
    if len(design.study.totals):
        actual = null_space(design.study.totals @ factors.weights[: design.n_variables, dense]).T @ actual
    found = np.vstack([np.linalg.svd(actual, full_matrices=False)[0].T @ actual, (loadings * factors.acts.T)[~dense]])
    found = found[np.argsort(-(found**2).sum(1), kind="stable")]
    return found * np.sign(found[np.arange(len(found)), np.abs(found).argmax(1)])[:, None]
