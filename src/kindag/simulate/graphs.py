"""Random weight matrices, row = cause. A new graph's edges go from lower to higher indices."""

import numpy as np
from numpy.random import Generator

from kindag.arrays import Bools, Floats
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph

HUBS = 3


def weighted(edges: Bools, rng: Generator, low: float = 0.5, high: float = 1.5) -> Floats:
    """Weights of random sign, with sizes uniform between `low` and `high`."""
    weights, count = np.zeros(edges.shape), int(edges.sum())
    weights[edges] = rng.uniform(low, high, count) * rng.choice([-1, 1], count)
    return weights


def hub_graph(p: int, rng: Generator, shared_children: bool = False) -> Floats:
    """Three hubs. Their children come from all other nodes, or nearly coincide as in the authors' example data."""
    size = np.log(p) ** 2
    pool = min(int(size), p - HUBS) if shared_children else p - HUBS
    count = pool - 1 if shared_children else min(int(np.ceil(size)), pool)
    edges = np.zeros((p, p), bool)
    for hub in range(HUBS):
        edges[hub, HUBS + rng.choice(pool, count, replace=False)] = True
    return weighted(edges, rng)


def scale_free_graph(p: int, rng: Generator) -> Floats:
    """Barabási-Albert: each new node takes two parents, with chances proportional to their degrees."""
    edges, degree = np.zeros((p, p), bool), np.zeros(p)
    degree[0] = 1e-9
    for node in range(1, p):
        parents = rng.choice(node, min(2, node), replace=False, p=degree[:node] / degree[:node].sum())
        edges[parents, node] = True
        degree[parents] += 1
        degree[node] = len(parents)
    return weighted(edges, rng)


def two_scale_free_graphs(p: int, rng: Generator) -> Floats:
    weights, half = np.zeros((p, p)), p // 2
    weights[:half, :half] = scale_free_graph(half, rng)
    weights[half:, half:] = scale_free_graph(p - half, rng)
    return weights


def random_graph(p: int, edges_per_node: float, rng: Generator) -> Floats:
    """Every pair is equally likely to be an edge. Weights stay below one, so that variances stay bounded."""
    return weighted(np.triu(rng.random((p, p)) < 2 * edges_per_node / (p - 1), 1), rng, 0.4, 0.9)


def shuffled_graph(p: int, edges_per_node: float, rng: Generator) -> Graph:
    """The same on shuffled variables x0, x1, ..., with noise of variance 1."""
    encoding = Encoding.plain([f"x{j}" for j in range(p)])
    return Graph.from_weights(encoding, relabelled(random_graph(p, edges_per_node, rng), rng))


def relabelled(weights: Floats, rng: Generator) -> Floats:
    shuffle = rng.permutation(len(weights))
    return weights[np.ix_(shuffle, shuffle)]


def rewired(weights: Floats, share: float, rng: Generator) -> Floats:
    """Move a share of the edges to pairs that had none, keeping the causal order."""
    moved = rng.permutation(np.flatnonzero(weights))[: round(share * np.count_nonzero(weights))]
    free = rng.permutation(np.flatnonzero(np.triu(weights == 0, 1)))[: len(moved)]
    result = weights.copy()
    result.flat[free] = weights.flat[moved[: len(free)]]
    result.flat[moved] = 0.0
    return result
