from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.analysis.effects import effect_table
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Sizes, from_rows


@pytest.fixture
def dag():
    """a -> b -> c and a -> c, where a -> c exists only through age."""
    stack = np.zeros((2, 3, 3))
    stack[0, 0, 1], stack[0, 1, 2], stack[1, 0, 2] = 2.0, -0.5, 0.1
    encoding = Encoding.plain("abc", [Feature("age", "age", None, 50.0, 10.0, 20.0, 80.0)])
    covariance = np.array([np.diag([0.04, 0]), np.diag([0, 0.0001]), np.diag([0.09, 0])])
    graph = replace(
        Graph.from_weights(encoding, stack),
        covariance=covariance,
        oriented=np.array([True, True, False]),
        borrowed=np.array([[True, True, False], [False, False, False], [False, True, False]]),
        study_names=("east", "west", "far"),
    )
    return kindag.DAG(Fit(graph, ("Mind the gap.",)))


def test_edge_table(dag):
    expected = {
        "source": ["a", "a", "b"],
        "target": ["b", "c", "c"],
        "weight": [2.0, 0.0, -0.5],
        "std_error": [0.2, 0.0, 0.3],
        "oriented": [True, True, False],
        "borrowed_from": ["east; west", "", "west"],
        "slope_age": [0.0, 0.1, 0.0],
        "std_error_age": [np.nan, 0.01, np.nan],
        "nonlinear": [False] * 3,
        "standardised": [2.0, 0.0, -0.5],
    }
    pd.testing.assert_frame_equal(dag.edges, pd.DataFrame(expected))


def test_at_moves_weights_errors_and_effects_and_leaves_the_original(dag):
    older = dag.at(age=70)
    assert older.weights.loc["a", "c"] == pytest.approx(20 * dag.slopes["age"].loc["a", "c"]) == pytest.approx(2)
    assert older.edges["std_error"][1] == pytest.approx(0.2)
    assert effect_table(older.result).query("source == 'a' and target == 'c'")["effect"].item() == pytest.approx(1)
    assert "Weights are given at age = 70." in older.summary()
    assert dag.weights.loc["a", "c"] == 0


def test_at_warns_only_outside_the_observed_range(dag, recwarn):
    dag.at({"age": 20}).at(age=80)
    assert not recwarn
    with pytest.warns(UserWarning, match="age = 95 is outside") as caught:
        dag.at(age=95)
    assert [warning.filename for warning in caught] == [__file__]


def test_summary(dag):
    assert dag.summary().splitlines() == [
        "This is a graph of 3 variables.",
        "The graph has 3 edges in 3 layers. The direction is decided for 2; the other 1 could point either way.",
        "The strength of 1 edge changes with a covariate: age (1).",
        "Weights are given at the target's mean covariates.",
        "Other studies helped with 2 edges: west (2) and east (1). No edge was borrowed from far.",
        "Mind the gap.",
    ]


def test_the_terminal_shows_an_open_direction_without_an_arrow(dag):
    assert "a -> b" in repr(dag) and "b -- c" in repr(dag) and "b -> c" not in repr(dag)


def test_names_cannot_steer_the_terminal():
    graph = Graph.from_weights(Encoding.plain(["\x1b[2Jwipe", "two\nlines"]), np.array([[0, 1], [0, 0]]))
    text = repr(kindag.DAG(Fit(graph).noted("About \x1b[2Jwipe.")))
    assert "\x1b" not in text and r"\x1b[2Jwipe -> two\nlines" in text


def test_levels_are_named_and_the_edge_that_changes_is_shown():
    stack = np.zeros((2, 13, 13))
    stack[0, 0, 2:], stack[1, 0, 1] = 1.0, 0.3
    male, spelt_otherwise = Feature("sex=male", "sex", "male", 0.4, 0.5), Feature("sex=M", "sex", "M", 0, 1, 0, 0)
    plain = Encoding.plain([f"x{j}" for j in range(13)], [male])
    encoding = replace(plain, nuisance=(spelt_otherwise,), levels={"sex": ("female", "male", "M")})
    dag = kindag.DAG(Fit(Graph.from_weights(encoding, stack), sizes=from_rows(Sizes, [("target", 9, 0, 13)])))
    assert "adjusting" not in dag.summary()
    assert "x0 -> x1 " in repr(dag).partition("change most")[2]
    for level in ("female", "male"):
        assert f"given at sex = {level}." in dag.at(sex=level).summary()
    assert "sex = 75% female + 25% male." in dag.at({"sex=male": 0.25}).summary()
    with pytest.raises(KeyError, match="sex=male"):
        dag.slopes["sex"]
