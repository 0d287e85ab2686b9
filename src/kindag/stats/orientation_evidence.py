"""What the rows say about each edge's direction, in nats, added up over the studies that hold the edge."""

from typing import NamedTuple

import numpy as np

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.graph import Graph
from kindag.core.jobs import checkpoint
from kindag.core.studies import Studies, Study
from kindag.stats.design import Design
from kindag.stats.non_gaussian import mixed_gain, non_gaussian_share
from kindag.stats.orientation_kernel import weigh_edges
from kindag.stats.row_sample import thinned

EDGE_ROWS = 8_000_000  # per study: the work is edges x rows
MIN_ROWS = 2000


class Evidence(NamedTuple):
    direct: Floats  # per edge: from shape and slopes, for the fitted direction against its reverse
    support: Floats  # per edge: that it exists
    # One entry for each edge and each other edge that ends at its source or its target:
    edge: Ints
    neighbour: Ints
    independence: Floats  # that the two far ends are independent as fitted, and not as they would be after reversal


class _Layout(NamedTuple):
    terms: Ints  # the design's terms in use; the next arrays hold positions in it
    start: Ints
    others: Ints
    ends: Ints
    edge: Ints  # per entry of `others`
    neighbour: Ints


class _Measures(NamedTuple):
    worth: float
    wanted: Bools
    log_residual: Floats
    gain: Floats
    dependence: Floats
    needed: Floats


def incoming_pairs(graph: Graph, nodes: Ints) -> tuple[Ints, Ints]:
    """Every (i, edge) such that the edge ends at nodes[i]."""
    by_target = np.argsort(graph.target, kind="stable")
    first = np.searchsorted(graph.target[by_target], np.arange(len(graph.variables) + 1))
    counts = np.diff(first)[nodes]
    owner = np.repeat(np.arange(len(nodes)), counts)
    return owner, by_target[np.arange(len(owner)) + (first[nodes] - np.cumsum(counts) + counts)[owner]]


def _layout(graph: Graph) -> _Layout:
    p, n_edges = len(graph.variables), len(graph.source)
    slots = graph.coefficients != 0
    slots[:, 0] = True
    n_terms = p * slots.shape[1]
    owner, neighbour = incoming_pairs(graph, np.concatenate([graph.source, graph.target]))
    edge = owner % n_edges
    pair, slot = np.nonzero(slots[neighbour] & (neighbour != edge)[:, None])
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


def _measure(study: Study, layout: _Layout, wanted: Bools) -> _Measures:
    checkpoint()
    sample, worth = thinned(study, max(EDGE_ROWS // max(len(wanted), len(layout.terms)), MIN_ROWS))
    design = Design(sample)
    columns = design.columns(layout.terms).T
    worth *= design.free_rows / design.n_rows
    size = np.diff(layout.start).max() + 2 * layout.ends.shape[2]
    per_edge, per_term = np.zeros((len(wanted), 4, 3)), np.zeros((len(layout.others), 4))
    weigh_edges(
        columns @ columns.T,
        np.ascontiguousarray(columns, np.float32),
        max(float(worth), 1.0),
        layout.start,
        layout.others,
        layout.ends,
        wanted,
        np.empty((2, size, size)),
        np.empty((2, design.n_rows), np.float32),
        per_edge,
        per_term,
    )
    return _Measures(worth, wanted, *per_edge.transpose(2, 0, 1), 0.5 * worth * np.log1p(per_term))


def gather_evidence(graph: Graph, studies: Studies) -> Evidence:
    p, n_edges = len(graph.variables), len(graph.source)
    layout = _layout(graph)
    edge, neighbour, pair_of_term = _unshielded_pairs(graph, layout)
    at_target = graph.target[layout.neighbour] == graph.target[layout.edge]
    fitted, reverse = np.where(at_target, 0, 1), np.where(at_target, 3, 2)
    has_shape = ~np.isin(graph.source, studies.shapeless) & ~np.isin(graph.target, studies.shapeless)
    holders = np.column_stack([np.ones(n_edges, bool), graph.borrowed])

    shape, slope, independence = np.zeros(n_edges), np.zeros(n_edges), np.zeros(len(edge))
    for study, held in zip(studies.all, holders.T, strict=True):
        wanted = held & study.present[graph.source] & study.present[graph.target]
        if not wanted.any():
            continue
        found = _measure(study, layout, wanted)
        shape += _shape_evidence(graph, found, wanted & has_shape)
        slope += 0.5 * found.worth * found.log_residual @ AGAINST_REVERSE * -1
        # A model that needs a link between the far ends can always buy one, so no study speaks louder than its price.
        price = _price(found.worth, p)
        for regression, sign in ((reverse, 1), (fitted, -1)):
            needed = found.needed[np.arange(len(regression)), regression]
            independence += sign * np.minimum(np.bincount(pair_of_term, needed, len(edge) + 1)[:-1], price)

    price = _price(studies.target.n_rows, graph.coefficients.shape[1] * p)
    variance = np.einsum("ecc->ec", graph.covariance)
    term_support = np.maximum(0.5 * graph.coefficients**2 / np.maximum(variance, 1e-200) - price, 0.0)
    direct = shape + np.minimum(slope, term_support[:, 1:].sum(1))
    return Evidence(direct, term_support.sum(1), edge, neighbour, independence)


def _price(rows: float, candidates: int) -> float:
    """What the best of so many useless terms may gain by chance."""
    return float(0.5 * np.log(max(rows, 1.0)) + np.log(candidates))


def _unshielded_pairs(graph: Graph, layout: _Layout) -> tuple[Ints, Ints, Ints]:
    """Edges and neighbours whose far ends are not adjacent, and each term's pair (one past the last if it has none)."""
    n_edges = len(graph.source)
    a = graph.source[layout.neighbour]
    at_target = graph.target[layout.neighbour] == graph.target[layout.edge]
    b = np.where(at_target, graph.source[layout.edge], graph.target[layout.edge])
    apart = (find_edges(graph, a, b) < 0) & (find_edges(graph, b, a) < 0)
    pairs, inverse = np.unique((layout.edge * n_edges + layout.neighbour)[apart], return_inverse=True)
    pair_of_term = np.full(len(a), len(pairs))
    pair_of_term[apart] = inverse
    return pairs // n_edges, pairs % n_edges, pair_of_term


def find_edges(graph: Graph, source: Ints, target: Ints) -> Ints:
    """The index of each edge, or -1."""
    p = len(graph.variables)
    keys, wanted = graph.source * p + graph.target, source * p + target
    place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[place] == wanted, place, -1)


AGAINST_REVERSE = np.array([1.0, 1.0, -1.0, -1.0])


def _shape_evidence(graph: Graph, found: _Measures, usable: Bools) -> Floats:
    nodes = np.concatenate([graph.source[usable], graph.target[usable]])
    counts = np.bincount(nodes)
    by_node = np.bincount(nodes, found.gain[usable, :2].T.ravel())[counts > 0] / counts[counts > 0]
    evidence = mixed_gain(found.gain, non_gaussian_share(by_node)) @ AGAINST_REVERSE
    return evidence * usable
