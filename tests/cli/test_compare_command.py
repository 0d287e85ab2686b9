from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kindag


@pytest.fixture
def sites(tmp_path):
    """Two sites in one file. The weight from a to =b is 0.3 in controls and 1.0 in patients."""
    subject = np.repeat(np.arange(40), 50)
    a, b, c = np.random.default_rng(0).uniform(-1, 1, (3, len(subject)))
    b = b + np.where(subject % 2, 1.0, 0.3) * a
    table = pd.DataFrame({"subject": subject, "site": np.where(subject < 20, "here", "there"), "a": a, "=b": b})
    table.assign(c=c + b).to_csv(tmp_path / "sites.csv", index=False)
    labels = pd.DataFrame({"subject": range(40), "diagnosis": ["control", "patient"] * 20})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    return "sites.csv", "--join", "labels.csv", "--subject", "subject", "--study-column", "site", "--target", "here"


def test_groups_are_tested_and_written(kindag_cli, sites):
    outcome = kindag_cli("compare", *sites, "--group", "diagnosis", "--fdr", 0.01, "--jobs", 1, "-o", "out")
    assert outcome.status == 0, outcome.err
    assert "do not count" in " ".join(outcome.out.split())
    (edge,) = pd.read_csv("out/differences.csv").itertuples()
    assert (edge.source, edge.weight_a, edge.weight_b) == (
        "a",
        pytest.approx(0.3, abs=0.15),
        pytest.approx(1, abs=0.15),
    )
    assert not edge.target.startswith("=")
    assert len(pd.read_csv("out/tests.csv")) >= 2
    assert "patient" in Path("out/report.html").read_text(encoding="utf-8")


def test_two_models_are_compared(kindag_cli, sites):
    table = pd.read_csv("sites.csv")
    for name, odd in (("control", 0), ("patient", 1)):
        kindag.learn(table[table.subject % 2 == odd][["a", "=b", "c"]], n_jobs=1).save(f"{name}.json")
    Path("out").mkdir()
    Path("out/tests.csv").write_text("from an earlier test")
    outcome = kindag_cli("compare", "control.json", "patient.json", "-o", "out")
    assert outcome.status == 0, outcome.err
    assert pd.read_csv("out/differences.csv").set_index("source").change["a"] == "changed"
    assert pd.read_csv("out/tests.csv").empty


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sites.csv", "labels.csv"], "--group"),
        (["a.json"], "two saved models"),
        (["a.json", "b.json"], "a.json"),
        (["a.json", "b.json", "--adjust", "motion"], "--adjust belongs"),
        (["sites.csv", "--group", "site", "--bootstrap", "10"], "no bootstrap"),
        (["sites.csv", "--group", "diagnosis"], "no column 'diagnosis'"),
    ],
)
def test_bad_input(kindag_cli, sites, words, message):
    outcome = kindag_cli("compare", *words)
    assert outcome.status == 2
    assert message in outcome.err
