"""What the rows say about each edge's direction, in nats, added up over the studies that hold the edge."""

from typing import NamedTuple

import numpy as np

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.graph import Graph
from kindag.core.jobs import checkpoint
from kindag.core.studies import Studies, Study
from kindag.stats.design import Design
from kindag.stats.edge_lookup import find_edges, find_links, incoming_pairs
from kindag.stats.non_gaussian import mixed_gain, non_gaussian_share
from kindag.stats.orientation_kernel import weigh_edges
from kindag.stats.row_sample import thinned
from kindag.stats.serial import serial_fraction, undeclared_correlation

DECISIVE = 3.0  # nats: odds of 20 to 1
EDGE_ROWS = 8_000_000  # per study: the work is edges x rows
MIN_ROWS = 2000
FEWEST_CANDIDATES = 50  # with a handful of variables, chance terms would be too cheap
FITTED_LESS_REVERSED = np.array([1.0, 1.0, -1.0, -1.0])  # over the kernel's four regressions
# Dependence between an edge's residuals is about chi-squared with three degrees of freedom if the model holds.
CHANCE_ONE_EDGE, CHANCE_MEDIAN = 14.0, 5.0
HARMLESS_DEPENDENCE = 0.01  # per row: a correlation of 0.1
DOUBT = 5.0  # nats of shape evidence that each further unit of dependence is taken to be able to fake


class Evidence(NamedTuple):
    direct: Floats  # per edge: from shape and slopes, for the fitted direction against its reverse
    support: Floats  # per edge: that it exists
    rows: Floats  # per edge: the effective rows behind it
    # One entry for each edge and each neighbour that points into it, where their far ends are not adjacent:
    edge: Ints
    neighbour: Ints
    independence: Floats  # that the far ends are independent as fitted, and not as they would be after reversal


class _Layout(NamedTuple):
    terms: Ints  # the design's terms in use; `others` and `ends` hold positions in it
    start: Ints
    others: Ints
    ends: Ints
    edge: Ints  # per entry of `others`: the edge being weighed
    neighbour: Ints  # and the edge that brought the term in


class _Measures(NamedTuple):
    """One study's results. All but `dependence` have one column for each of the kernel's regressions."""

    worth: float
    fit: Floats  # per edge: the Gaussian log-likelihood
    gain: Floats  # per edge: the shape gain
    dependence: Floats  # per edge: between its two residuals, in the direction that leaves less
    needed: Floats  # per entry of `others`: the log-likelihood that the term adds


def gather_evidence(graph: Graph, studies: Studies) -> Evidence:
    p, n_edges = len(graph.variables), len(graph.source)
    layout = _layout(graph)
    at_target = graph.target[layout.neighbour] == graph.target[layout.edge]
    edge, neighbour, pair_of_term = _unshielded_pairs(graph, layout, at_target)
    has_shape = ~np.isin(graph.source, studies.shapeless) & ~np.isin(graph.target, studies.shapeless)

    shape, misfit = np.zeros((2, len(studies.all), n_edges))
    slope, rows = np.zeros((2, n_edges))
    independence, discounts = np.zeros(len(edge)), np.ones(len(studies.all))
    for k, study in enumerate(studies.all):
        wanted = (k == 0 or graph.borrowed[:, k - 1]) & study.present[graph.source] & study.present[graph.target]
        if not wanted.any():
            continue
        discounts[k] = serial_fraction(undeclared_correlation(graph, study))
        found = _measure(study, layout, wanted, discounts[k])
        rows += found.worth * wanted
        slope += found.fit @ FITTED_LESS_REVERSED
        if (shaped := wanted & has_shape).any():
            shape[k, shaped] = _shape_evidence(graph.source[shaped], graph.target[shaped], found.gain[shaped])
            misfit[k, shaped] = _misfit(found.dependence[shaped], found.worth)
        # Either model may buy a link between the far ends, so no study speaks louder than the price of one.
        for sign, of_source, of_target in ((1, 3, 2), (-1, 0, 1)):
            needed = np.where(at_target, found.needed[:, of_source], found.needed[:, of_target])
            by_pair = np.bincount(pair_of_term, needed, len(edge) + 1)[:-1]
            independence += sign * np.minimum(by_pair, _price(found.worth, p))

    support = _support(graph, np.maximum(rows, 1.0)[:, None], discounts[0])
    own, pooled = _doubted(shape[0], misfit[0]), _doubted(shape.sum(0), misfit.sum(0))
    # Other studies cannot outvote a target whose own rows point the other way.
    direct = np.where(own <= -DECISIVE, own, pooled) + np.minimum(slope, support[:, 1:].sum(1))
    return Evidence(direct, support.sum(1), rows, edge, neighbour, independence)


def _support(graph: Graph, rows: Floats, discount: float) -> Floats:
    """For each baseline and slope, its log-likelihood ratio beyond its price."""
    squared_t = discount * graph.coefficients**2 / np.maximum(np.einsum("ecc->ec", graph.covariance), 1e-200)
    ratio = rows / 2 * np.log1p(squared_t / rows)
    return np.maximum(ratio - _price(rows, len(graph.variables) * squared_t.shape[1]), 0.0)


def _price(rows: float | Floats, candidates: int) -> Floats:
    """What a term must gain to count as more than the best of so many useless ones."""
    return 0.5 * np.log(rows) + np.log(max(candidates, FEWEST_CANDIDATES))


def _shape_evidence(source: Ints, target: Ints, gain: Floats) -> Floats:
    """Exactly zero in a study whose residuals are Gaussian as a whole, whatever single ones look like."""
    # A wrong direction mixes two noises, which hides their shape, so each edge is read the better way round.
    better = np.where(gain @ FITTED_LESS_REVERSED >= 0, gain[:, [0, 1]].T, gain[:, [3, 2]].T)
    nodes = np.concatenate([source, target])
    counts = np.bincount(nodes)
    by_node = np.bincount(nodes, better.ravel())[counts > 0] / counts[counts > 0]
    return mixed_gain(gain, non_gaussian_share(by_node)) @ FITTED_LESS_REVERSED


def _misfit(dependence: Floats, worth: float) -> Floats:
    """Shape says that one direction fits and the other does not. That fails where this edge, or most, fit neither."""
    typical = np.median(dependence) - CHANCE_MEDIAN - CHANCE_ONE_EDGE / len(dependence)
    return np.maximum(np.maximum(dependence - CHANCE_ONE_EDGE, typical) - HARMLESS_DEPENDENCE * worth, 0.0)


def _doubted(evidence: Floats, misfit: Floats) -> Floats:
    return np.sign(evidence) * np.maximum(np.abs(evidence) - DOUBT * misfit, 0.0)


def _layout(graph: Graph) -> _Layout:
    p, n_edges = len(graph.variables), len(graph.source)
    slots = graph.coefficients != 0
    slots[:, 0] = True
    n_terms = p * slots.shape[1]
    owner, neighbour = incoming_pairs(graph, np.concatenate([graph.source, graph.target]))
    edge = owner % n_edges
    # A child of the source is left out: holding it fixed would tie the source to that child's other parents.
    held = (neighbour != edge) & (find_edges(graph, graph.source[edge], graph.source[neighbour]) < 0)
    pair, slot = np.nonzero(slots[neighbour] & held[:, None])
    keys, first = np.unique(edge[pair] * n_terms + slot * p + graph.source[neighbour[pair]], return_index=True)
    edge, others = np.divmod(keys, n_terms)
    ends = np.stack([graph.source, graph.target], 1)[:, :, None] + p * np.arange(slots.shape[1])
    in_use = np.broadcast_to(slots[:, None, :], ends.shape)
    terms = np.unique(ends[in_use])
    return _Layout(
        terms,
        np.searchsorted(edge, np.arange(n_edges + 1)),
        np.searchsorted(terms, others),
        np.where(in_use, np.searchsorted(terms, ends), -1),
        edge,
        neighbour[pair[first]],
    )


def _unshielded_pairs(graph: Graph, layout: _Layout, at_target: Bools) -> tuple[Ints, Ints, Ints]:
    """Edges and neighbours whose far ends are not adjacent, and each term's pair (one past the last if it has none)."""
    n_edges = len(graph.source)
    far_end = np.where(at_target, graph.source[layout.edge], graph.target[layout.edge])
    apart = find_links(graph, graph.source[layout.neighbour], far_end) < 0
    pairs, inverse = np.unique((layout.edge * n_edges + layout.neighbour)[apart], return_inverse=True)
    pair_of_term = np.full(len(apart), len(pairs))
    pair_of_term[apart] = inverse
    return pairs // n_edges, pairs % n_edges, pair_of_term


def _measure(study: Study, layout: _Layout, wanted: Bools, discount: float) -> _Measures:
    checkpoint()
    sample, worth = thinned(study, max(EDGE_ROWS // max(len(wanted), len(layout.terms)), MIN_ROWS), discount)
    design = Design(sample)
    columns = design.columns(layout.terms).T
    worth = max(float(worth) * design.free_rows / design.n_rows, 1.0)
    size = np.diff(layout.start).max() + 2 * layout.ends.shape[2]
    per_edge, per_term = np.zeros((len(wanted), 4, 3)), np.zeros((len(layout.others), 4))
    weigh_edges(
        columns @ columns.T,
        np.ascontiguousarray(columns, np.float32),
        worth,
        layout.start,
        layout.others,
        layout.ends,
        wanted,
        np.empty(size, np.intp),
        np.empty((2, size, size)),
        np.empty((4, design.n_rows), np.float32),
        per_edge,
        per_term,
    )
    log_residual, gain, dependence = per_edge[:, :, 0], per_edge[:, :, 1], per_edge[:, 1::2, 2].min(1)
    return _Measures(worth, -worth / 2 * log_residual, gain, worth * dependence, worth / 2 * np.log1p(per_term))
