import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

import kindag


def test_it_writes_the_library_s_simulation(kindag_cli):
    words = "--example 1 -p 12 --n 30 --noise t9 --seed 4"
    assert kindag_cli("simulate", "-o", "sim", *words.split()).status == 0
    expected = kindag.simulate.example(1, p=12, n=30, noise="t9", seed=4)
    for name, table in {"target": expected.target, **expected.auxiliary}.items():
        pd.testing.assert_frame_equal(pd.read_csv(f"sim/{name}.csv"), table)
    assert kindag.evaluate("sim/truth.csv", expected.truth)["relative_error"] == pytest.approx(0)
    assert kindag.load("sim/truth.json").weights.equals(expected.truth.weights)
    assert Path("sim/order.txt").read_text().split() == expected.order


@pytest.mark.parametrize("words", ["-p 12", "--example covariates -p 8 -q 2 --related 1 --noise laplace"])
def test_the_printed_commands_recover_the_graph(kindag_cli, words):
    *_, fit, evaluate = kindag_cli("simulate", "-o", "my sim", *words.split()).out.splitlines()
    assert kindag_cli(*shlex.split(fit)[1:], "--jobs", 1).status == 0
    assert json.loads(kindag_cli(*shlex.split(evaluate)[1:], "--json").out)["f1"] > 0.85


def test_an_option_of_another_example_is_not_ignored(kindag_cli):
    outcome = kindag_cli("simulate", "-o", "sim", "-q", 3)
    assert outcome.status == 2 and "--q does not apply to --example 2" in outcome.err
