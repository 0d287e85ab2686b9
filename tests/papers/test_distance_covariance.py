import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kindag.papers.peeling import distance_covariance as module
from kindag.papers.peeling.distance_covariance import Columns, distance_covariances, paired_distance_covariances

TOLERANCE = {"tiles": 1e-5, "gpu": 1e-5, "sorting": 1e-12}


def tables(n, seed=0):
    """Heavy tails, a large offset, ties, a constant, and units far from one."""
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, (n, 4))
    x[:, 1], x[:, 2] = x[:, 1] + 1000, x[:, 2].round()
    y = np.column_stack([x[:, 0] ** 2 * 1e12, rng.integers(2, size=n), x[:, 2], np.ones(n), rng.random(n) * 1e-12])
    return x, y


def check_against_dcor(x, y, kernel):
    import dcor

    a, b = Columns.of(x), Columns.of(y)
    expected = np.array([[dcor.distance_covariance_sqr(u, v, method="naive") for v in y.T] for u in x.T])
    error = np.abs(distance_covariances(a, b, kernel) - expected)
    assert (error <= TOLERANCE[kernel] * np.outer(a.mean_distance, b.mean_distance)).all()


@pytest.mark.parametrize("kernel", ["tiles", "sorting"])
@settings(max_examples=15, deadline=None, derandomize=True)
@given(n=st.integers(1, 140), seed=st.integers(0, 100))
def test_kernels_match_dcor(kernel, n, seed):
    check_against_dcor(*tables(n, seed), kernel)


@pytest.mark.parametrize("n", [2, 3, 64, 301])
def test_gpu_matches_the_cpu(n, monkeypatch):
    pytest.importorskip("cupy")
    monkeypatch.setattr(module, "GPU_TILE_CELLS", 20_000)
    a, b = map(Columns.of, tables(n))
    error = np.abs(distance_covariances(a, b, "gpu") - distance_covariances(a, b, "sorting"))
    assert (error <= TOLERANCE["gpu"] * np.outer(a.mean_distance, b.mean_distance)).all()


@pytest.mark.parametrize("kernel", ["tiles", "sorting"])
def test_work_split_over_many_calls_adds_up(kernel, monkeypatch):
    monkeypatch.setattr(module, "CALL_COST", 3000)
    check_against_dcor(*tables(90), kernel)


def test_pairs_are_the_diagonal_of_the_matrix():
    x, y = tables(70)
    a, b = Columns.of(x), Columns.of(y[:, :4])
    np.testing.assert_allclose(paired_distance_covariances(a, b), distance_covariances(a, b, "sorting").diagonal())


def test_summaries_match_the_full_matrix_of_distances():
    v = tables(50)[0][:, 2]
    columns, centring = Columns.of(v[:, None]), np.eye(50) - 1 / 50
    k, v = -centring @ np.abs(v[:, None] - v) @ centring / 50, v - v.mean()
    np.testing.assert_allclose(columns.distance_variance, np.sum(k**2))
    np.testing.assert_allclose(columns.linear_share, v @ k @ v / (v @ v))
    np.testing.assert_allclose(columns.linear_square, v @ k @ k @ v / (v @ v))


@pytest.mark.parametrize("kernel", ["tiles", "auto"])
def test_many_rows_need_no_square_array(kernel):
    import dcor

    n = 5000
    x, y = np.random.default_rng(0).normal(size=(2, n, 2))
    distance_covariances(Columns.of(x[:9]), Columns.of(y[:9]), kernel if kernel == "tiles" else "sorting")
    tracemalloc.start()
    found = distance_covariances(Columns.of(x), Columns.of(x * y), kernel)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 10
    assert found[0, 0] == pytest.approx(dcor.distance_covariance_sqr(x[:, 0], x[:, 0] * y[:, 0]), rel=1e-4)
