import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kindag import InputError
from kindag.data.constraints import prepare_constraints, topological_order
from kindag.data.statements import Roster

NAMES = ("age", "bmi", "crp", "dbp", "7")


def pairs(matrix):
    return {(NAMES[a], NAMES[b]) for a, b in np.argwhere(matrix)}


@pytest.mark.parametrize("seed", range(40))
def test_closure_and_contradictions_agree_with_networkx(seed):
    rng, names = np.random.default_rng(seed), [f"v{j}" for j in range(12)]
    required = [tuple(rng.choice(names, 2, replace=False)) for _ in range(4)]
    tiers = [list(tier) for tier in np.split(rng.permutation(names)[:7], [2, 5])]
    order = list(rng.choice(names, 3, replace=False))
    stated = nx.DiGraph([*required, *nx.utils.pairwise(order)])
    stated.add_edges_from((a, b) for first, second in nx.utils.pairwise(tiers) for a in first for b in second)
    stated.add_nodes_from(names)
    if not nx.is_directed_acyclic_graph(stated):
        with pytest.raises(InputError, match="cycle"):
            prepare_constraints(Roster(names), required, None, tiers, order)
        return
    constraints = prepare_constraints(Roster(names), required, None, tiers, order)
    expected = nx.to_numpy_array(nx.transitive_closure_dag(stated), names) > 0
    assert np.array_equal(constraints.precedes, expected)
    assert np.array_equal(constraints.allowed, ~expected.T & ~np.eye(12, dtype=bool))
    place = np.argsort(topological_order(constraints.precedes, rng.permutation(12)))
    assert all(place[a] < place[b] for a, b in np.argwhere(expected))


def test_the_order_is_known_only_when_nothing_is_left_open():
    assert prepare_constraints(Roster(NAMES), order=["bmi", "age"]).order is None
    whole = prepare_constraints(Roster(NAMES), order=["dbp", "crp", "bmi", "age"], required=[("age", 7)])
    assert list(whole.order) == [3, 2, 1, 0, 4]


@pytest.mark.parametrize(
    "required",
    [
        [("age", "7")],
        {("age", 7)},
        [[" AGE", 7.0]],
        np.array([["age", "7"]]),
        zip(["age"], [7], strict=True),
        pd.DataFrame({"target": [7], "weight": [0.3], "source": ["age"]}),
    ],
)
def test_forms_of_edges(required):
    assert pairs(prepare_constraints(Roster(NAMES), required).required) == {("age", "7")}


@pytest.mark.parametrize(
    "tiers",
    [
        [["age"], ["bmi", "crp"]],
        ["age", [], {"bmi", "crp"}],
        {"bmi": 10, "age": 2, "crp": 10},
        pd.Series({"bmi": 1, "age": 0, "crp": 1}),
    ],
)
def test_forms_of_tiers(tiers):
    assert pairs(prepare_constraints(Roster(NAMES), tiers=tiers).precedes) == {("age", "bmi"), ("age", "crp")}


def test_case_tells_variables_apart_where_it_must():
    assert prepare_constraints(Roster(["ab", "AB"]), [("AB", "ab")]).required[1, 0]
    with pytest.raises(InputError, match="'Ab'"):
        prepare_constraints(Roster(["ab", "AB"]), [("Ab", "ab")])


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("agee", "bmi"), ("x", "bmi")]}, "required.*'agee'.*Did you mean 'age'"),
        ({"forbidden": [("age", "bim")]}, "forbidden.*'bim'"),
        ({"tiers": [["age"], ["cpr"]]}, "tiers.*'cpr'"),
        ({"order": ["sex", "smoking"]}, "order.*'sex'"),
        ({"required": [("age", "bmi")], "forbidden": [("age", "bmi")]}, "required and forbidden: 'age' -> 'bmi'"),
        ({"required": [("age", "age")]}, "'age' -> 'age' is required"),
        ({"required": [("age", "bmi"), ("bmi", "crp"), ("crp", "age")]}, "(' is required.*){3}cycle"),
        ({"required": [("7", "age")], "order": NAMES}, "the order puts 'age' before '7'"),
        ({"tiers": [["bmi", "crp"], ["age"]], "order": ["age", "crp"]}, "the tiers put 'crp' before 'age'"),
        ({"tiers": [["age"], ["bmi", "age"]]}, "more than one tier holds 'age'"),
        ({"tiers": {"age": "early"}}, "'age' needs a number"),
        ({"order": ["age", "bmi", "age"]}, "more than one place holds 'age'"),
        ({"order": {"age", "bmi"}}, "not a set"),
        ({"required": ("ab", "cd")}, "'ab' is not a .cause, effect. pair"),
        ({"required": [{"age", "bmi"}]}, "is not a .cause, effect. pair"),
        ({"required": pd.DataFrame(np.eye(2))}, "'source' and 'target'"),
        ({"forbidden": 3}, "forbidden must be"),
    ],
)
def test_errors_name_the_constraint(knowledge, message):
    with pytest.raises(InputError, match=message):
        prepare_constraints(Roster(NAMES), **knowledge)
