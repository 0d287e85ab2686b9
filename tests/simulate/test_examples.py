import numpy as np
import pytest
from scipy import stats

import kindag
from kindag.simulate import example


@pytest.mark.parametrize(("number", "edges"), [(1, 66), (2, 194)])
def test_graphs_have_the_papers_size_and_weights(number, edges):
    problem = example(number)
    sizes = np.abs(problem.truth.graph.edge_weights)
    assert len(sizes) == edges
    assert 0.5 <= sizes.min() < sizes.max() <= 1.5
    assert {table.shape for table in problem.auxiliary.values()} == {(300, 100)}
    assert problem.order != list(problem.target.columns)


@pytest.mark.parametrize("number", [1, 2])
def test_aux1_shares_the_layers_and_aux2_does_not(number):
    for kind, name, same in (("aux1", "similar1", True), ("aux2", "similar", False)):
        problem = example(number, auxiliary=kind)
        related = problem.auxiliary_truth[name]
        assert (related.layers == problem.truth.layers) == same
        assert 0 < (related.weights - problem.truth.weights).abs().max(axis=None) <= 0.1 * np.sqrt(np.log(100) / 100)


@pytest.mark.parametrize(("kind", "shared"), [("rewired", 0.8), ("structure", 1), ("identical", 1), ("unrelated", 0)])
def test_share_of_edges_in_common(kind, shared):
    problem = example(2, auxiliary=kind)
    first = next(iter(problem.auxiliary_truth.values()))
    assert kindag.evaluate(first, problem.truth)["f1"] == pytest.approx(shared, abs=0.05)


@pytest.mark.parametrize(("noise", "kurtosis"), [("uniform", -1.2), ("t9", 1.2), ("laplace", 3), ("gaussian", 0)])
def test_rows_follow_the_true_graph(noise, kurtosis):
    problem = example(2, auxiliary="none", noise=noise, p=10, n=40_000)
    residuals = (problem.target - problem.target @ problem.truth.weights).to_numpy()
    np.testing.assert_allclose(np.cov(residuals.T), np.diag(problem.truth.graph.noise_variance), atol=0.1)
    assert stats.kurtosis(residuals).mean() == pytest.approx(kurtosis, abs=0.25)
