"""Hidden factors and curves through the command line and the exports."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.simulate import curved_example, hidden_example


@pytest.fixture(scope="module")
def table():
    return hidden_example(p=20, n=1000, count=1).target


@pytest.fixture(scope="module")
def dag(table):
    return kindag.learn(table, n_jobs=1)


def test_factors_are_fitted_shown_and_scored(kindag_cli, table, dag):
    table.rename(index="s{}".format).rename_axis("sample").to_csv("data.csv")
    assert "1 hidden factor" in kindag_cli("fit", "data.csv", "-o", "out").out
    assert "Hidden factors" in Path("out/report.html").read_text()
    kindag_cli("show", "out/model.json", "loadings", "-o", "loadings.csv")
    np.testing.assert_allclose(pd.read_csv("loadings.csv", index_col="factor"), dag.loadings, atol=1e-6)
    kindag_cli("factors", "out/model.json", "data.csv", "-o", "scores.csv")
    scores = pd.read_csv("scores.csv", index_col="sample")
    assert scores.index[3] == "s3" and np.allclose(scores, dag.factor_scores(table), atol=1e-6)
    kindag_cli("fit", "data.csv", "--hidden", 0, "-o", "plain")
    assert "no hidden factors" in kindag_cli("factors", "plain/model.json", "data.csv").err


def test_curves_are_fitted_and_drawn(kindag_cli):
    curved_example(p=8).target.to_csv("data.csv", index=False)
    assert "curved" in kindag_cli("fit", "data.csv", "-o", "out").out
    assert "curved" not in kindag_cli("fit", "data.csv", "--nonlinear", "false", "-o", "plain").out
    assert kindag_cli("export", "out/model.json", "--curves", "-o", "curves.svg").status == 0
    assert "effect on" in Path("curves.svg").read_text()
    assert kindag_cli("export", "out/model.json", "--curves", "-o", "curves.gml").status == 2


@pytest.mark.parametrize("example", ["hidden", "counts", "curves"])
def test_the_simulations_print_commands_that_recover_their_graphs(kindag_cli, example):
    fit = kindag_cli("simulate", "--example", example, "-o", "sim").out.splitlines()[-2]
    assert kindag_cli(*fit.split()[1:]).status == 0
    assert kindag.evaluate("sim/fit/model.json", "sim/truth.json")["f1"] > 0.85


def test_exports_hold_the_loadings(dag, tmp_path):
    for name in ("g.gml", "g.csv", "g.dot", "g.dagitty"):
        dag.export(tmp_path / name)
    loadings = dag.loadings.loc["factor1"]
    assert dict(nx.read_gml(tmp_path / "g.gml").nodes(data="factor1")) == loadings.to_dict()
    np.testing.assert_allclose(pd.read_csv(tmp_path / "g_loadings.csv", index_col=0), dag.loadings)
    assert f"factor1={loadings.x0}" in (tmp_path / "g.dot").read_text()
    lines = (tmp_path / "g.dagitty").read_text().splitlines()
    assert '"factor1" [latent]' in lines and f'"factor1" -> "x0" [beta={loadings.x0}]' in lines


def test_pgmpy_gets_latent_nodes_and_the_same_distribution(dag):
    pytest.importorskip("pgmpy")
    model = dag.to_pgmpy()
    order = list(nx.topological_sort(model))
    covariance = pd.DataFrame(model.to_joint_gaussian()[1], order, order).loc[dag.variables, dag.variables]
    assert model.latents == {"factor1"}
    np.testing.assert_allclose(covariance, dag.sample(200_000).cov(), atol=0.02 * covariance.max().max())
