import json

import numpy as np
import pandas as pd
import pytest

import kindag

GENES = ["STAT1", "TP53", "FOXA1", "MYC", "IRF1", "gene_7"]


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(size=(300, 6))
    values[:, 2:] += values[:, :2] @ [[1, 1, 0, 0], [0, 1, 1, 0]]
    return pd.DataFrame(values, columns=GENES).assign(age=np.arange(300) % 50)


def learn(table, **options):
    return kindag.learn(table, adjust=["age"], n_jobs=1, **options)


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_only_causes_have_children(table, method):
    dag = learn(table, causes=["STAT1", "tp53"], method=method)
    true = {("STAT1", "FOXA1"), ("STAT1", "MYC"), ("TP53", "MYC"), ("TP53", "IRF1")}
    assert set(zip(dag.edges.source, dag.edges.target, strict=True)) == true and dag.edges.oriented.all()
    assert not dag.probabilities.iloc[2:].any(axis=None)


def test_causes_go_with_other_knowledge(table):
    assert set(learn(table, causes="STAT1", tiers=[["FOXA1"], ["STAT1"]], hidden=0).edges.target) == {"MYC"}
    with pytest.raises(kindag.InputError, match="'MYC', not in causes"):
        learn(table, causes=["STAT1"], required=[("MYC", "IRF1")])
    with pytest.raises(kindag.InputError, match="names no variable"):
        learn(table, causes=[])


def test_causes_may_stand_in_the_file_of_constraints(tmp_path):
    (tmp_path / "known.csv").write_text("causes,STAT1,TP53\ncauses,MYC\n")
    assert kindag.read_constraints(tmp_path / "known.csv") == {"causes": ["STAT1", "TP53", "MYC"]}


def test_unmeasured_names_are_counted_in_a_note(table):
    family = ["STAT3", "TP63", "FOXO1", "MYCN", "IGF1", "gene_8", "SOX2"]
    dag = learn(table, causes=["STAT1", "TP53", *family], required=[("NANOG", "MYC")], order=["STAT1", "SOX2", "TP53"])
    assert "8 unmeasured variables" in dag.summary() and len(dag.edges) == 4


@pytest.mark.parametrize("name", ["STTA1", "STAAT1", "STT1", "TP-53", "F0XA1", "gene7", "gene_07", "age"])
def test_a_near_miss_or_a_covariate_is_an_error(table, name):
    with pytest.raises(kindag.InputError, match=f"no variable '{name}'"):
        learn(table, causes=["MYC", name])


def test_true_edges_of_unmeasured_variables_are_left_out(table):
    dag, true = learn(table, causes=GENES[:2]), [("STAT1", "FOXA1"), ("STAT1", "MYC")]
    with pytest.warns(UserWarning, match="2 unmeasured variables"):
        scores = kindag.evaluate(dag, [*true, ("SOX2", "MYC"), ("SOX2", "NANOG")])
    assert (scores["recall"], scores["fdr"], scores["unmeasured"]) == (1, 0.5, 2)
    with pytest.raises(kindag.InputError, match="Did you mean 'STAT1'"):
        kindag.evaluate(dag, [*true, ("STTA1", "MYC")])


def test_command_line(table, kindag_cli, tmp_path):
    table.drop(columns="age").to_csv("data.csv", index=False)
    (tmp_path / "regulators.txt").write_text("regulator\nSTAT1\nTP53\nSOX2\n")
    (tmp_path / "truth.csv").write_text("source,target\nSTAT1,MYC\nSOX2,MYC\n")
    fitted = kindag_cli("fit", "data.csv", "--causes", "regulators.txt", "--draws", 6, "--jobs", 1, "-o", "out")
    assert "1 unmeasured variable" in fitted.out and "Over 6 draws, 4 links" in fitted.out
    kindag_cli("show", "out/model.json", "probabilities", "-o", "ranked.csv")
    ranked = pd.read_csv("ranked.csv")
    assert len(ranked) == 30 and ranked.probability.is_monotonic_decreasing and set(ranked.source[:4]) == {*GENES[:2]}
    scored = kindag_cli("evaluate", "out/model.json", "truth.csv", "--json")
    assert json.loads(scored.out)["auprc"] >= 0.25 and "'SOX2'" in scored.err
    assert "probability" in kindag_cli("effects", "out/model.json").out
