"""The graphs of auxiliary studies, as Section 6 of the transfer paper describes them."""

import numpy as np
from numpy.random import Generator

from kindag.arrays import Bools, Floats
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph
from kindag.simulate.graphs import HUBS, relabelled, scale_free_graph


def hub_aux1(weights: Floats, faint: float, rng: Generator) -> dict[str, Floats]:
    pairs = np.zeros(weights.shape, bool)
    pairs[:HUBS, HUBS:] = True
    return {f"similar{k}": _with_faint_edges(weights, pairs, 0.1, faint, rng) for k in (1, 2, 3)}


def hub_aux2(weights: Floats, faint: float, rng: Generator) -> dict[str, Floats]:
    nodes = np.arange(len(weights))
    isolated = rng.permutation(nodes[~weights.any(0) & ~weights.any(1)])
    causes = np.isin(nodes, isolated[: len(isolated) // 2])
    one_hub = {f"part{hub + 1}": weights * (nodes == hub)[:, None] for hub in range(HUBS)}
    return {"similar": _with_faint_edges(weights, np.outer(causes, ~causes), 0.5, faint, rng), **one_hub}


def scale_free_aux1(weights: Floats, faint: float, rng: Generator) -> dict[str, Floats]:
    p = len(weights)
    layer, first = Graph.from_weights(Encoding.plain([""] * p), weights).depths(), np.arange(p) < p // 2
    pairs = (layer[:, None] == layer + 1) & (first[:, None] != first)
    return {f"similar{k}": _with_faint_edges(weights, pairs, 0.5, faint, rng) for k in (1, 2)}


def scale_free_aux2(weights: Floats, faint: float, rng: Generator) -> dict[str, Floats]:
    first = np.arange(len(weights)) < len(weights) // 2
    studies = {"similar": _with_faint_edges(weights, np.outer(first, ~first), 0.5, faint, rng)}
    for name, replaced in (("part1", ~first), ("part2", first)):
        studies[name] = weights.copy()
        studies[name][np.ix_(replaced, replaced)] = relabelled(scale_free_graph(replaced.sum(), rng), rng)
    return studies


def unrelated(graph: Floats, protected: int, rng: Generator) -> Floats:
    """The graph on shuffled nodes, none of its first `protected` nodes landing among the first `protected` places."""
    p = len(graph)
    moved = protected + rng.choice(p - protected, protected, replace=False)
    place = np.append(moved, rng.permutation(np.setdiff1d(np.arange(p), moved)))
    result = np.zeros_like(graph)
    result[np.ix_(place, place)] = graph
    return result


def _with_faint_edges(weights: Floats, pairs: Bools, chance: float, size: float, rng: Generator) -> Floats:
    added = pairs & (weights == 0) & (rng.random(weights.shape) < chance)
    return weights + added * rng.uniform(-size, size, weights.shape)
