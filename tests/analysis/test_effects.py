from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import InputError, simulate
from kindag.analysis.effects import paths, rests_on_undecided, total_effects
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph


def known(weights):
    return Graph.from_weights(Encoding.plain([f"x{j}" for j in range(len(weights))]), weights)


@pytest.fixture(scope="module")
def fitted():
    """In awkward units, with a main effect and a slope of age."""
    age, a, b, c = np.random.default_rng(0).uniform(-1.7, 1.7, (4, 4000))
    b = b + (0.8 + 0.5 * age) * a + age
    table = pd.DataFrame({"c": 1e3 * (c - 0.7 * b), "a": a + 50, "b": 0.01 * b - 3, "age": 60 + 10 * age})
    return table, kindag.learn(table, covariates=["age"], n_jobs=1)


def test_total_effects_invert_the_model():
    graph = simulate.random_example(p=30, edges_per_node=3).truth.graph
    expected = np.linalg.inv(np.eye(30) - graph.matrix()) - np.eye(30)
    effects = total_effects(graph).to_numpy()
    np.testing.assert_allclose(effects, expected, atol=1e-12)
    assert np.array_equal(effects != 0, np.abs(expected) > 1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_paths_are_all_paths_strongest_first(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.uniform(-1.5, 1.5, (8, 8)) * (rng.random((8, 8)) < 0.8), 1)
    routes = nx.all_simple_paths(nx.DiGraph(weights), 0, 7)
    expected = {tuple(f"x{j}" for j in route): weights[route[:-1], route[1:]].prod() for route in routes}
    table = paths(known(weights), "x0", "x7")
    assert list(table["path"]) == sorted(expected, key=lambda path: -abs(expected[path]))
    np.testing.assert_allclose(table["effect"], [expected[path] for path in table["path"]])
    assert paths(known(weights), "x7", "x0").empty


def test_countless_equal_paths_are_summed_in_a_last_row():
    table = paths(known(np.triu(np.ones((45, 45)), 1)), "x0", "x44", limit=5)
    assert len(table) == 6
    assert table["path"].iloc[-1] == ("x0", "...", "x44")
    assert table["effect"].sum() == 2**43


def test_effects_follow_the_covariates(fitted):
    _, dag = fitted
    assert dag.at(age=70).total_effects().loc["a", "c"] == pytest.approx(-700 * 1.3, rel=0.08)
    assert dag.at(age=50).paths("a", "c")["effect"].item() == pytest.approx(-700 * 0.3, abs=50)


def test_samples_have_the_moments_of_the_data(fitted):
    table, dag = fitted
    drawn = dag.sample(40_000, covariates={"age": np.tile(table["age"], 10)})[table.columns]
    np.testing.assert_allclose((drawn.mean() - table.mean()) / table.std(), 0, atol=0.03)
    np.testing.assert_allclose(drawn.std(), table.std(), rtol=0.03)
    np.testing.assert_allclose(drawn.corr(), table.corr(), atol=0.03)
    assert dag.score(drawn) == pytest.approx(dag.score(table), abs=0.03)


def test_an_intervention_moves_only_descendants_and_by_the_total_effect(fitted):
    dag = fitted[1].at(age=70)
    plain, low, high = dag.sample(20), dag.sample(20, do={"b": -3}), dag.sample(20, do={"b": "-2.9"})
    assert (high["b"] == -2.9).all()
    assert high["a"].equals(plain["a"])
    np.testing.assert_allclose(high["c"] - low["c"], 0.1 * dag.total_effects().loc["b", "c"])
    assert plain.equals(fitted[1].sample(20, covariates={"age": 70})[plain.columns])
    assert not plain.equals(dag.sample(20, seed=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dag: dag.paths("a", "z"), "no variable 'z'"),
        (lambda dag: dag.paths("a", "a"), "both 'a'"),
        (lambda dag: dag.paths("a", "c", limit=0), "limit"),
        (lambda dag: dag.sample(-1), "n must be"),
        (lambda dag: dag.sample(5, do={"age": 3}), "no variable 'age'"),
        (lambda dag: dag.sample(5, do={"a": "high"}), "finite numbers"),
        (lambda dag: dag.sample(5, do={"a": [1, 2]}), "each of the 5 rows"),
        (lambda dag: dag.sample(5, do=["a"]), "must map names"),
        (lambda dag: dag.sample(5, covariates={"sex": 1}), "sex"),
        (lambda dag: dag.sample(10**12), "memory"),
        (lambda dag: dag.subject_weights(dag.sample(30, covariates={"age": 60})), "subject="),
    ],
)
def test_bad_queries(fitted, call, message):
    with pytest.raises(InputError, match=message):
        call(fitted[1])


def scans(strengths, rows, seed=0):
    rng, parts = np.random.default_rng(seed), []
    for k, strength in enumerate(strengths):
        a, b, c = rng.uniform(-1.7, 1.7, (3, rows))
        parts.append(pd.DataFrame({"id": f"s{k}", "a": a + k, "b": 100 * (b + strength * a + 0.8 * c), "c": c}))
    return pd.concat(parts, ignore_index=True)


def test_subject_weights_are_each_subjects_least_squares():
    table = scans(np.linspace(0.4, 1.2, 30), rows=12)
    dag = kindag.learn(table, subject="id", required=[("a", "b"), ("c", "b")], n_jobs=1)
    table.loc[3, "c"] = np.nan
    weights = dag.subject_weights(table)
    assert weights.index.name == "id"
    for subject, own in table.dropna().groupby("id"):
        expected = np.linalg.lstsq(own[["a", "c"]].assign(one=1.0), own["b"])[0][:2]
        np.testing.assert_allclose(weights.loc[subject, ["a -> b", "c -> b"]], expected, rtol=1e-6)


def test_subject_weights_track_the_truth_and_are_missing_where_unknown():
    strengths = np.linspace(0.2, 1.0, 12)
    table = scans(strengths, rows=300)
    dag = kindag.learn(table, subject="id", order=["a", "c", "b"], n_jobs=1)
    table.loc[table["id"] == "s2", "c"] = 1.0
    weights = dag.subject_weights(table)
    assert weights["a -> b"].corr(pd.Series(strengths, weights.index)) > 0.9
    assert list(weights.index[weights[["a -> b", "c -> b"]].isna().all(axis=1)]) == ["s2"]


def test_an_effect_is_in_doubt_if_any_of_its_paths_is():
    graph = simulate.random_example(p=12, edges_per_node=2).truth.graph
    graph = replace(graph, oriented=np.random.default_rng(0).random(len(graph.source)) < 0.8)
    network, decided = nx.DiGraph(graph.matrix()), graph.matrix(graph.oriented)
    expected = [
        [any(not decided[path[:-1], path[1:]].all() for path in nx.all_simple_paths(network, a, b)) for b in range(12)]
        for a in range(12)
    ]
    assert rests_on_undecided(graph).tolist() == expected
