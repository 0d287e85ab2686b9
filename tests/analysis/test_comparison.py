from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph


def dag(variables, error=0.0, **edges):
    weights = pd.DataFrame(0.0, list(variables), list(variables))
    for (source, target), weight in edges.items():
        weights.loc[source, target] = weight
    graph = Graph.from_weights(Encoding.plain(variables), weights.to_numpy())
    return kindag.DAG(Fit(replace(graph, covariance=graph.covariance + error**2)))


def changes(differences):
    return {row.source + row.target: row.change for row in differences.edges.itertuples()}


def test_every_kind_of_difference_is_found_by_name():
    first = dag("abcde", 0.05, ab=1.0, bc=0.5, cd=0.5, ae=0.3)
    second = dag("edcba", 0.05, ab=1.1, cb=0.7, cd=0.9, be=0.2)
    differences = kindag.compare(first, second)
    assert changes(differences) == {"ae": "only_a", "be": "only_b", "bc": "reversed", "cd": "changed"}
    weights = differences.edges[["weight_a", "weight_b"]].to_numpy().tolist()
    assert weights == [[0.3, 0.0], [0.0, 0.2], [0.5, 0.7], [0.5, 0.9]]
    assert differences.layers.to_numpy().tolist() == [["a", 3, 2], ["b", 2, 1], ["c", 1, 2]]
    assert differences.tests is None and "not tested" in differences.summary()
    assert changes(kindag.compare(second, first))["cb"] == "reversed"


def test_a_graph_equals_itself_and_empty_graphs_compare():
    full, empty = dag("abc", ab=1.0, bc=-1.0), dag("abc")
    for graph in (full, empty):
        differences = kindag.compare(graph, graph)
        assert differences.edges.empty and differences.layers.empty
    assert set(changes(kindag.compare(empty, full)).values()) == {"only_b"}
    assert set(changes(kindag.compare(full, empty)).values()) == {"only_a"}


def test_variables_that_one_graph_lacks_are_no_difference():
    differences = kindag.compare(dag("abz", ab=1.0, zb=1.0), dag("ab", ab=1.0))
    assert differences.edges.empty
    assert "left out" in differences.summary()


def test_bad_input():
    with pytest.raises(kindag.InputError, match="nothing to compare"):
        kindag.compare(dag("ab"), dag("cd"))
    with pytest.raises(kindag.InputError, match="compare_groups"):
        kindag.compare(np.eye(2), dag("ab"))
