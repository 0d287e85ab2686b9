"""How alike two graphs are: Definitions 1 and 2 of Ren, He and Wang.

Variables are matched by name. `present` marks, among the other graph's variables, those that its study measured.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, diags_array, eye_array
from scipy.sparse.linalg import splu

from kindag.arrays import Bools, Floats, Ints
from kindag.model.graph import Graph

BLOCK_CELLS = 1 << 20
NOWHERE = -1


class Structure(NamedTuple):
    """Where the other graph is structure-informative for the target."""

    overall: bool
    layers: Bools  # per layer of the target
    nodes: Bools  # per variable of the target


class Similarity(NamedTuple):
    """One study's parametric distance from the target at layer 0, and its structural similarity at each level."""

    distance: float
    same_layers: bool
    share_of_layers: float
    share_of_nodes: float


def similarities(target_graph: Graph, study_graphs: Sequence[Graph], measured: Sequence[Bools]) -> list[Similarity]:
    target = _Model(target_graph)
    everything, spread = np.ones(len(target.depth), bool), target_graph.encoding.scale
    found = []
    for graph, present in zip(study_graphs, measured, strict=True):
        other, place = _Model(graph), _places(target_graph, graph, present)
        shared, distance = (
            _structure(target, other, place, present),
            _distance(target, other, place, everything, spread),
        )
        found.append(Similarity(distance, shared.overall, float(shared.layers.mean()), float(shared.nodes.mean())))
    return found


def divergence_norm(divergence: Floats) -> float:
    """The largest absolute column sum plus the largest absolute row sum."""
    size = np.abs(divergence)
    return float(size.sum(0).max() + size.sum(1).max())


def parametric_distances(target_graph: Graph, graph: Graph, spread: Floats | None = None) -> Floats:
    """Per layer t of the target, the smallest h_t for which the other graph is parameter-informative.

    Variables are measured in units of `spread`, by default the standard deviations that the target graph implies.
    """
    target, other = _Model(target_graph), _Model(graph)
    place = _places(target_graph, graph, np.ones(len(other.depth), bool))
    if spread is None:
        blocks = _blocks(np.arange(len(place)), len(place))
        spread = np.sqrt(np.concatenate([target.covariance(block)[block].diagonal() for block in blocks]))
    return np.array([_distance(target, other, place, target.depth >= t, spread) for t in range(target.depth.max() + 1)])


def structure_shared(target_graph: Graph, graph: Graph) -> Structure:
    present = np.ones(len(graph.variables), bool)
    return _structure(_Model(target_graph), _Model(graph), _places(target_graph, graph, present), present)


class _Model:
    """A graph's layers, and products with its covariance and precision matrices that never form a p x p array."""

    def __init__(self, graph: Graph) -> None:
        p = len(graph.variables)
        self.graph, self.depth = graph, graph.depths()
        weights = csc_array((graph.edge_weights, (graph.source, graph.target)), shape=(p, p))
        self.unmixing = csc_array(eye_array(p) - weights)
        # In this order the matrix is triangular, so its factors have no new entries.
        self._order = np.argsort(self.depth, kind="stable")
        self._rank = np.argsort(self._order)
        self._factors = splu(self.unmixing[self._order][:, self._order], "NATURAL", diag_pivot_thresh=0)

    def covariance(self, columns: Ints) -> Floats:
        picked = np.zeros((len(self.depth), len(columns)), order="F")
        picked[self._rank[columns], np.arange(len(columns))] = 1
        noise = self._factors.solve(picked) * self.graph.noise_variance[self._order, None]
        return self._factors.solve(noise, "T")[self._rank]

    def precision(self, kept: Bools) -> csc_array:
        """Of the kept variables, which must include all their ancestors. Other rows and columns are zero."""
        return csc_array(self.unmixing @ diags_array(kept / self.graph.noise_variance) @ self.unmixing.T)


def _places(target_graph: Graph, graph: Graph, present: Bools) -> Ints:
    """For each variable of the target, its index in the other graph."""
    index = {name: j for j, name in enumerate(graph.variables) if present[j]}
    return np.array([index.get(name, NOWHERE) for name in target_graph.variables])


def _blocks(columns: Ints, height: int) -> Iterator[Ints]:
    step = max(BLOCK_CELLS // height, 1)
    return (columns[start : start + step] for start in range(0, len(columns), step))


def _distance(target: _Model, other: _Model, place: Ints, kept: Bools, spread: Floats) -> float:
    """`divergence_norm` over the kept variables that both graphs have, a block of columns at a time."""
    shared, lacking = np.flatnonzero(kept & (place != NOWHERE)), np.flatnonzero(kept & (place == NOWHERE))
    if not len(shared):
        return float("nan")
    precision = target.precision(kept)
    hidden = splu(precision[lacking][:, lacking]) if len(lacking) else None
    row_sums, largest_column = np.zeros(len(shared)), 0.0
    for block in _blocks(shared, len(place)):
        covariance = np.zeros((len(place), len(block)))
        covariance[shared] = other.covariance(place[block])[place[shared]]
        if hidden is not None:  # the Schur complement: the target's precision of the shared variables alone
            covariance[lacking] = -hidden.solve((precision @ covariance)[lacking])
        divergence = precision @ covariance
        divergence[block, np.arange(len(block))] -= 1
        size = np.abs(divergence[shared]) * spread[shared, None] / spread[block]
        row_sums += size.sum(1)
        largest_column = max(largest_column, size.sum(0).max())
    return float(largest_column + row_sums.max())


def _structure(target: _Model, other: _Model, place: Ints, present: Bools) -> Structure:
    shared = place != NOWHERE
    their_depth = np.where(shared, other.depth[place], NOWHERE)
    their_sizes = np.bincount(other.depth[present], minlength=len(present))
    layers = np.zeros(target.depth.max() + 1, bool)
    for t in range(len(layers)):
        inside, above = their_depth[target.depth == t], their_depth[target.depth > t]
        u = inside[0]
        if u != NOWHERE and (inside == u).all() and (above > u).all():
            layers[t] = len(inside) == their_sizes[u] and len(above) == their_sizes[u + 1 :].sum()

    # Conditions (i) and (ii) together say that the highest target layer among a node's descendants is just below it.
    own = np.full(len(present), NOWHERE)
    own[place[shared]] = target.depth[shared]
    depth, highest = own.tolist(), [NOWHERE] * len(own)
    upwards = np.argsort(other.depth[other.graph.source])
    for parent, child in zip(other.graph.source[upwards].tolist(), other.graph.target[upwards].tolist(), strict=True):
        highest[parent] = max(highest[parent], highest[child], depth[child])
    nodes = shared & (np.array(highest)[place] == target.depth - 1)
    return Structure(bool(layers.all() and present.sum() == len(place)), layers, nodes)
