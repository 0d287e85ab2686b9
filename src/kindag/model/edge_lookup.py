"""Vectorised look-ups among a graph's edges."""

import numpy as np

from kindag.arrays import Ints
from kindag.model.graph import Graph


def find_edges(graph: Graph, source: Ints, target: Ints) -> Ints:
    """The index of each edge, or -1."""
    p = len(graph.variables)
    keys, wanted = graph.source * p + graph.target, source * p + target
    if not len(keys):
        return np.full(len(wanted), -1)
    place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[place] == wanted, place, -1)


def find_links(graph: Graph, a: Ints, b: Ints) -> Ints:
    """The index of the edge between a and b in either direction, or -1."""
    return np.maximum(find_edges(graph, a, b), find_edges(graph, b, a))


def incoming_pairs(graph: Graph, nodes: Ints) -> tuple[Ints, Ints]:
    """Every (i, edge) such that the edge ends at nodes[i]."""
    by_target = np.argsort(graph.target, kind="stable")
    first = np.searchsorted(graph.target[by_target], np.arange(len(graph.variables) + 1))
    counts = np.diff(first)[nodes]
    owner = np.repeat(np.arange(len(nodes)), counts)
    return owner, by_target[np.arange(len(owner)) + (first[nodes] - np.cumsum(counts) + counts)[owner]]


def triangles(graph: Graph) -> tuple[Ints, Ints, Ints]:
    """The edges u -> v, u -> m and m -> v of every triangle."""
    shortcut, last = incoming_pairs(graph, graph.target)
    first = find_edges(graph, graph.source[shortcut], graph.source[last])
    return shortcut[first >= 0], first[first >= 0], last[first >= 0]
