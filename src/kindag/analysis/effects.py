"""Total effects, and the paths behind one."""

import heapq

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from kindag.arrays import Bools, Floats, Ints
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.names import locate

NEGLIGIBLE = 0.01  # a probability that no likely path is built on


def total_effect_matrix(graph: Graph) -> Floats:
    """The sum over directed paths of the product of their weights, row = cause. Exactly zero where there is none."""
    p = len(graph.variables)
    weights = csr_array((graph.edge_weights, (graph.source, graph.target)), shape=(p, p))
    effects = np.eye(p)
    for layer in graph.layers()[1:]:
        effects[layer] += weights[layer] @ effects
    np.fill_diagonal(effects, 0.0)
    return effects


def rests_on_undecided(graph: Graph) -> Bools:
    """Row = cause: some path between the pair has an edge whose direction is not decided."""
    reached, doubtful = np.eye(len(graph.variables), dtype=bool), np.zeros((len(graph.variables),) * 2, bool)
    for edge in np.argsort(graph.depths()[graph.source]):
        source, target = graph.source[edge], graph.target[edge]
        reached[source] |= reached[target]
        doubtful[source] |= (doubtful if graph.oriented[edge] else reached)[target]
    return doubtful


def effect_table(fit: Fit) -> pd.DataFrame:
    """One row per pair that a path joins: source, target, effect, oriented and, after draws, probability."""
    graph, names = fit.graph, pd.Index(fit.graph.variables, dtype=str)
    effects = total_effect_matrix(graph)
    pairs = source, target = np.nonzero(effects)
    columns = {"effect": effects[pairs], "oriented": ~rests_on_undecided(graph)[pairs]}
    if fit.probabilities is not None:
        columns["probability"] = _likeliest_paths(fit.probabilities.edges)[pairs]
    return pd.DataFrame({"source": names[source], "target": names[target], **columns})


def _likeliest_paths(edges: Floats) -> Floats:
    """For each pair, the largest product of the probabilities along a directed path."""
    source, target = np.nonzero(edges > NEGLIGIBLE)
    costs = csr_array((-np.log(edges[source, target]) + 1e-300, (source, target)), edges.shape)
    return np.maximum(np.exp(-dijkstra(costs)), edges)


def total_effects(graph: Graph) -> pd.DataFrame:
    """How much the column's mean moves when the row is raised by one unit."""
    names = list(graph.variables)
    return pd.DataFrame(total_effect_matrix(graph), names, names)


def paths(graph: Graph, source: object, target: object, limit: int = 100) -> pd.DataFrame:
    """The directed paths from source to target, strongest first, with effects that sum to the total effect.

    A dense graph has too many paths to list, so those past `limit` share a last row, (source, "...", target).
    """
    start, end = locate([source, target], graph.variables, "paths")
    if start == end:
        raise InputError(f"paths: the source and the target are both {graph.variables[start]!r}.")
    if not isinstance(limit, int | np.integer) or limit < 1:
        raise InputError(f"paths: limit must be a whole number of at least 1, not {limit!r}.")
    names, weights = graph.variables, graph.edge_weights
    routes = _strongest_routes(graph, start, end, limit + 1)
    rows = [
        ((names[start], *(names[j] for j in graph.target[edges])), weights[edges].prod(), graph.oriented[edges].all())
        for edges in routes[:limit]
    ]
    if len(routes) > limit:
        rest = total_effect_matrix(graph)[start, end] - sum(row[1] for row in rows)
        rows.append(((names[start], "...", names[end]), rest, np.False_))
    return pd.DataFrame(rows, columns=["path", "effect", "oriented"]).astype({"effect": float, "oriented": bool})


def _strongest_routes(graph: Graph, start: int, end: int, count: int) -> list[Ints]:
    """Best-first search for lists of edges. It knows each node's cheapest way to the end, so it meets no dead end."""
    cost = -np.log(np.maximum(np.abs(graph.edge_weights), np.finfo(float).tiny))
    first = np.searchsorted(graph.source, np.arange(len(graph.variables) + 1))
    remaining = np.full(len(graph.variables), np.inf)
    remaining[end] = 0.0
    for layer in graph.layers()[1:]:
        edges = np.isin(graph.source, layer)
        np.minimum.at(remaining, graph.source[edges], cost[edges] + remaining[graph.target[edges]])

    # Ranking by detour, which is exactly zero along a best route, and then by depth keeps equal weights from
    # turning the search into a breadth-first one.
    routes: list[Ints] = []
    frontier: list[tuple[float, int, tuple[int, ...], int]] = [(0.0, 0, (), start)]
    while frontier and len(routes) < count:
        detour, depth, route, node = heapq.heappop(frontier)
        if node == end:
            routes.append(np.array(route))
            continue
        for edge in range(first[node], first[node + 1]):
            child = graph.target[edge]
            if np.isfinite(remaining[child]):
                extra = cost[edge] + remaining[child] - remaining[node]
                heapq.heappush(frontier, (detour + extra, depth - 1, (*route, edge), child))
    return routes
