import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kindag
from kindag.model import similarity


def random_weights(p, rng):
    return np.triu(rng.random((p, p)) < 0.35, 1) * rng.uniform(0.5, 1, (p, p))


def pair(seed, p=6):
    """Two graphs that differ in a few edges, so that each kind of similarity sometimes holds."""
    rng = np.random.default_rng(seed)
    target, shuffle = random_weights(p, rng), np.ix_(*[rng.permutation(p)] * 2)
    return target[shuffle], np.where(rng.random((p, p)) < 0.3, random_weights(p, rng), target)[shuffle]


def layers_of(weights):
    return [set(layer) for layer in nx.topological_generations(nx.DiGraph(weights.T))]


def covariance_of(weights):
    mixing = np.linalg.inv(np.eye(len(weights)) - weights)
    return mixing.T @ mixing


def definition_1(own, other, kept):
    block = np.ix_(kept, kept)
    divergence = np.linalg.solve(own[block], other[block]) - np.eye(len(kept))
    return np.linalg.norm(divergence, 1) + np.linalg.norm(divergence.T, 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_structural_similarity_follows_definition_2(seed):
    target, other = pair(seed)
    own, theirs, found = layers_of(target), layers_of(other), kindag.structural_similarity(target, other)
    above = [set().union(*own[t:]) for t in range(len(own))]
    their_pairs = [(layer, set().union(*theirs[u:])) for u, layer in enumerate(theirs)]
    assert found.overall == (own == theirs)
    assert list(found.layers) == [(layer, above[t]) in their_pairs for t, layer in enumerate(own)]
    for t, layer in enumerate(own):
        for j in layer:
            below = nx.descendants(nx.DiGraph(other), j)
            assert found.nodes[f"x{j}"] == (not below & above[t] and (t == 0 or bool(below & own[t - 1])))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_parametric_similarity_follows_definition_1(seed, standardize, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_CELLS", 20)
    target, other = pair(seed, 9)
    own, theirs, layers = covariance_of(target), covariance_of(other), layers_of(target)
    unit = np.sqrt(np.outer(own.diagonal(), own.diagonal())) if standardize else 1
    expected = [definition_1(own / unit, theirs / unit, list(set().union(*layers[t:]))) for t in range(len(layers))]
    np.testing.assert_allclose(
        kindag.parametric_similarity(target, other, standardize=standardize), expected, atol=1e-9
    )


def test_variables_are_matched_by_name_and_the_rest_marginalised():
    target, other = pair(3, 8)
    kept = [6, 1, 4, 0, 3, 7]
    other, names = other[np.ix_(kept, kept)], [f"x{j}" for j in kept]
    expected = definition_1(covariance_of(target)[np.ix_(kept, kept)], covariance_of(other), list(range(6)))
    labelled = pd.DataFrame(other, names, names)
    assert kindag.parametric_similarity(target, labelled, standardize=False)[0] == pytest.approx(expected)
    found = kindag.structural_similarity(target, labelled)
    assert not found.overall and not found.nodes[["x2", "x5"]].any()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.ones((2, 3)), "square matrix"),
        (3, "square matrix"),
        (np.full((2, 2), np.nan), "square matrix"),
        (np.array([[0, 1], [1, 0]]), "cycle"),
        (np.eye(2), "cycle"),
        (pd.DataFrame(0, ["a"], ["a"]), "no variable in common"),
    ],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(kindag.InputError, match=message):
        kindag.structural_similarity(np.zeros((2, 2)), graph)


@pytest.mark.parametrize("method", ["search", "local"])
def test_the_studies_table_tells_kin_from_strangers(method):
    problem = kindag.simulate.example(2, auxiliary="aux1", p=16, n=400)
    studies = kindag.learn(problem.target, problem.auxiliary, method=method, n_jobs=1).studies.set_index("study")
    kin, strangers = studies.filter(like="similar", axis=0), studies.filter(like="unrelated", axis=0)
    assert kin["parameter_distance"].max() < strangers["parameter_distance"].min()
    assert kin["node_similarity"].mean() > strangers["node_similarity"].mean()


def test_saved_models_can_be_compared(tmp_path):
    truth = kindag.simulate.example(2, p=8, auxiliary="none").truth
    truth.save(tmp_path / "model.json")
    assert kindag.structural_similarity(tmp_path / "model.json", truth).overall


def precision_error(estimate, truth):
    unmixing = np.eye(len(truth.variables)) - truth.weights.to_numpy()
    precision = unmixing / truth.graph.noise_variance @ unmixing.T
    return np.linalg.norm(estimate.to_numpy() - precision) / np.linalg.norm(precision)


def test_the_transferred_precision_beats_the_targets_own():
    problem = kindag.simulate.example(2, p=30, omega=10)
    alone, helped = (
        kindag.transfer_precision(problem.target),
        kindag.transfer_precision(problem.target, problem.auxiliary),
    )
    assert (alone.study, helped.study) == (None, "similar")
    assert precision_error(helped.precision, problem.truth) < 0.7 * precision_error(alone.precision, problem.truth)
    pd.testing.assert_frame_equal(helped.precision, helped.precision.T)


@pytest.mark.parametrize("options", [{"auxiliary": "unrelated"}, {"auxiliary": "identical", "omega": 0.2}])
def test_without_an_informative_study_the_precision_is_the_targets_own(options):
    problem = kindag.simulate.example(2, p=30, **options)
    helped = kindag.transfer_precision(problem.target, problem.auxiliary)
    assert helped.study is None
    pd.testing.assert_frame_equal(helped.precision, kindag.transfer_precision(problem.target).precision)
