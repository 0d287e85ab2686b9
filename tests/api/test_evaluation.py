import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kindag


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn_whatever_the_order_of_the_names(seed):
    rng, names = np.random.default_rng(seed), list("abcdefgh")
    found, true = (np.triu(rng.normal(size=(8, 8)) * (rng.random((8, 8)) < 0.5), 1) for _ in range(2))
    result = kindag.evaluate(pd.DataFrame(found, names, names), pd.DataFrame(true, names, names).iloc[::-1, ::-1])
    a, b = ((matrix != 0)[~np.eye(8, dtype=bool)] for matrix in (true, found))
    assert result["recall"] == pytest.approx(metrics.recall_score(a, b))
    assert result["fdr"] == pytest.approx(1 - metrics.precision_score(a, b))
    assert result["f1"] == pytest.approx(metrics.f1_score(a, b))
    assert result["mcc"] == pytest.approx(metrics.matthews_corrcoef(a, b))
    assert result["relative_error"] == pytest.approx(np.linalg.norm(found - true) / np.linalg.norm(true))


def test_a_flip_is_one_step_and_edge_lists_may_be_files(tmp_path):
    (tmp_path / "truth.csv").write_text("source,target\n1,2\n2,3\n3,4\n")
    result = kindag.evaluate([(2, 1), (2, 3), (1, 4)], tmp_path / "truth.csv")
    assert (result["hamming"], result["normalized_hamming"]) == (3, 3 / 12)
    assert result["skeleton_f1"] == pytest.approx(2 / 3)
    assert np.isnan(result["relative_error"])


def test_a_name_that_only_one_graph_has_is_an_error():
    with pytest.raises(kindag.InputError, match="'X1'"):
        kindag.evaluate(kindag.simulate.example(p=6).truth, [("x0", "X1")])


def test_slopes_are_read_from_an_edge_list_or_not_scored(tmp_path):
    problem = kindag.simulate.covariate_example(p=8, q=2)
    dag = kindag.learn(problem.target, covariates=problem.covariates, bootstrap=20, n_jobs=1)
    dag.edges.to_csv(tmp_path / "edges.csv", index=False)
    assert dag.graph.coefficients[:, 1:].any()
    listed, fitted = (kindag.evaluate(graph, problem.truth) for graph in (tmp_path / "edges.csv", dag))
    assert listed == pytest.approx(fitted | {"auprc": listed["auprc"]})  # a list ranks only its own edges
    assert "slope_f1" not in kindag.evaluate(dag, problem.truth.edges[["source", "target"]])
