import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import Fit
from kindag.model.graph import Graph


@pytest.fixture
def run(kindag_cli):
    """The command line beside model.json: a -> b -> c with weights 2 and 3, and a -> c with 0.1 (age - 50)."""
    stack = np.zeros((2, 3, 3))
    stack[0, 0, 1], stack[0, 1, 2], stack[1, 0, 2] = 2.0, 3.0, 0.1
    encoding = Encoding.plain("abc", [Feature("age", "age", None, 50.0, 10.0, 20.0, 80.0)])
    kindag.DAG(Fit(Graph.from_weights(encoding, stack))).save("model.json")
    return lambda line: kindag_cli(*line.split())


def table(run, line):
    outcome = run(f"{line} -o table.csv")
    assert outcome.status == 0, outcome.err
    return pd.read_csv("table.csv")


def test_show(run):
    assert "3 edges in 3 layers" in run("show model.json").out
    assert table(run, "show model.json edges --at age=60")["weight"].tolist() == [2, 1, 3]
    assert run("show model.json layers").out.split() == ["node", "layer", "c", "0", "b", "1", "a", "2"]
    assert "It has: edges, layers" in run("show model.json edgs").err


def test_a_warning_is_one_line(run):
    outcome = run("show model.json --at age=120")
    assert outcome.status == 0
    assert outcome.err.startswith("kindag: warning: age = 120 is outside") and outcome.err.count("\n") == 1


def test_effects_and_paths(run):
    effects = table(run, "effects model.json --at age=60")
    assert effects.values.tolist() == [["a", "b", 2, True], ["a", "c", 7, True], ["b", "c", 3, True]]
    assert "no directed path" in run("effects model.json --paths c a").err
    paths = table(run, "effects model.json --paths a c --at age=60")
    assert paths[["path", "effect"]].values.tolist() == [["a -> b -> c", 6], ["a -> c", 1]]


def test_sample_under_an_intervention(run):
    rows = table(run, "sample model.json -n 2000 --do a=1 --at age=70")
    assert rows[["a", "b", "c"]].mean().tolist() == pytest.approx([1, 2, 8], abs=0.3)


def test_score(run):
    Path("new.csv").write_text("c,b,a,age\n6.5,2.0,1.0,50\n-6.5,-2.0,-1.0,50\n")
    assert float(run("score model.json new.csv").out) == pytest.approx(-1.5 * np.log(2 * np.pi) - (1 + 0.25) / 2)


def test_subjects(run):
    a, noise = np.random.default_rng(0).uniform(-1, 1, (2, 900))
    weight = np.repeat([0.5, 1.0, 1.5], 300)
    data = pd.DataFrame({"id": np.repeat(["p", "q", "r"], 300), "a": a, "b": weight * a + noise})
    data.to_csv("scans.csv", index=False)
    kindag.learn(data, subject="id", required=[("a", "b")], n_jobs=1).save("scans.json")
    weights = table(run, "subjects scans.json scans.csv")
    assert weights["id"].tolist() == ["p", "q", "r"] and weights["a -> b"].is_monotonic_increasing


def test_evaluate(run):
    Path("truth.csv").write_text("source,target\na,b\nc,b\n")
    scores = json.loads(run("evaluate model.json truth.csv --json").out, parse_constant=pytest.fail)
    assert (scores["f1"], scores["hamming"], scores["relative_error"]) == (0.4, 2, None)
    assert ["f1", "0.4"] in [line.split() for line in run("evaluate model.json truth.csv").out.splitlines()]


@pytest.mark.parametrize(
    "line",
    [
        "show model.json edges -o model.json",
        "sample model.json -n 5 -o model.json",
        "sample model.json -n 5 --do a=high",
        "show model.json --at age=old",
        "show model.json --at height=2",
        "effects model.json --paths a z",
        "effects nowhere.json",
        "evaluate model.json nowhere.csv",
    ],
)
def test_bad_requests_give_one_message_and_leave_the_model(run, line):
    outcome = run(line)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert len(kindag.load("model.json").edges) == 3
