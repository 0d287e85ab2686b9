import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import covariance as sklearn_covariance

from kindag.papers.peeling.precision import d_trace, graphical_lasso


def correlation(n, p, seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((p, p)) < 3 / p, 1) * rng.uniform(-1.2, 1.2, (p, p))
    return np.corrcoef((rng.normal(size=(n, p)) @ np.linalg.inv(np.eye(p) - weights)).T)


def assert_optimal(gradient, solution, penalty, tolerance):
    """The subgradient conditions of an l1 penalty off the diagonal."""
    bound = penalty * (1 - np.eye(len(solution)))
    violation = np.where(solution != 0, np.abs(gradient + bound * np.sign(solution)), np.abs(gradient) - bound)
    assert violation.max() < tolerance


def test_graphical_lasso_matches_scikit_learn():
    sample = correlation(200, 15, 0)
    expected = sklearn_covariance.graphical_lasso(sample, 0.1, tol=1e-9, enet_tol=1e-12, max_iter=1000)[1]
    np.testing.assert_allclose(graphical_lasso(sample, 0.1, tolerance=1e-9).precision, expected, atol=1e-5)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(n=st.integers(5, 200), p=st.integers(2, 150), penalty=st.floats(0.1, 1.5), seed=st.integers(0, 100))
def test_graphical_lasso_is_optimal_even_with_fewer_rows_than_variables(n, p, penalty, seed):
    sample = correlation(n, p, seed)
    precision = graphical_lasso(sample, penalty, tolerance=1e-8).precision
    assert_optimal(sample - np.linalg.inv(precision), precision, penalty, 1e-4)


def test_a_warm_start_reaches_the_same_solution():
    sample, kept = correlation(100, 30, 1), np.arange(0, 30, 2)
    start, block = graphical_lasso(sample, 0.1).take(kept), sample[np.ix_(kept, kept)]
    warm, cold = (graphical_lasso(block, 0.1, begin, 1e-9).precision for begin in (start, None))
    np.testing.assert_allclose(warm, cold, atol=1e-6)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(p=st.integers(2, 40), seed=st.integers(0, 100))
def test_d_trace_is_optimal_along_its_path(p, seed):
    sample, penalties = correlation(60, p, seed), np.array([0.4, 0.1, 0.01])
    linear = np.eye(p) + 0.2 * np.random.default_rng(seed).normal(size=(p, p))
    for penalty, solution in zip(penalties, d_trace(sample, linear, penalties), strict=True):
        assert_optimal(sample @ solution - linear.T, solution, penalty, 1e-6)


def test_the_exact_divergence_turns_another_covariance_into_the_target_precision():
    precision, other = np.linalg.inv(correlation(100, 8, 0)), correlation(100, 8, 1)
    assert d_trace(other, precision @ other, np.zeros(1))[0] == pytest.approx(precision, abs=1e-6)
