from itertools import product

import networkx as nx
import numpy as np
import pytest

from kindag.model.stretches import cheapest_through, reversals, running_totals
from kindag.model.terms import Terms

TERMS = Terms(4, 3)


def test_every_pair_of_parent_and_modifier_is_one_term_and_variables_come_first():
    assert sorted(zip(TERMS.parent, TERMS.modifier, strict=True)) == list(product(range(4), range(3)))
    assert list(TERMS.of_parent[TERMS.parent, TERMS.modifier]) == list(range(12))
    assert list(TERMS.of_parent[:, 0]) == list(range(4))


def test_views_and_permutations_follow_the_table():
    values, variables = np.random.default_rng(0).random((4, 12)), np.array([2, 0, 3, 1])
    for node, term in np.ndindex(4, 12):
        parent, modifier = TERMS.parent[term], TERMS.modifier[term]
        assert TERMS.split(values)[node, modifier, parent] == values[node, term]
        assert TERMS.mirrored(values)[node, term] == values[parent, TERMS.of_parent[node, modifier]]
        assert TERMS.permuted(variables)[term] == TERMS.of_parent[variables[parent], modifier]


def colliders(graph):
    links = graph.to_undirected()
    return {(a, v, b) for v in graph for a, b in product(graph.pred[v], repeat=2) if a < b and not links.has_edge(a, b)}


@pytest.mark.parametrize("seed", range(20))
def test_every_stretch_ends_in_an_equivalent_graph(seed):
    rng = np.random.default_rng(seed)
    edges = {(int(rng.integers(max(v - 2, 0), v)), v) for v in range(1, 12) for _ in range(1 + (rng.random() < 0.3))}
    term, node = np.array(sorted(edges, key=lambda edge: edge[::-1])).T
    graphs = {-1: nx.DiGraph(edges)}
    for k, (u, v, shared, previous) in enumerate(reversals(12, node, term)):
        graphs[k] = graph = graphs[previous].copy()
        assert set(graph.pred[u]) == set(shared) == set(graph.pred[v]) - {u}
        graph.remove_edge(u, v)
        graph.add_edge(v, u)
        assert nx.is_directed_acyclic_graph(graph) and colliders(graph) == colliders(graphs[-1])


def test_a_tree_can_be_rooted_anywhere():
    steps = reversals(5, np.array([1, 2, 3, 4]), np.array([0, 1, 2, 1]))
    assert [step[:2] for step in steps] == [(0, 1), (1, 2), (2, 3), (1, 4)]
    totals = running_totals(steps, np.array([1.0, 2.0, -5.0, 4.0]))
    assert list(totals) == [1, 3, -2, 5] and list(cheapest_through(steps, totals)) == [-2, -2, -2, 5]
