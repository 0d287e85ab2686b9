"""The compiled elimination, stepwise selection and least squares against NumPy's least squares."""

import numpy as np
import pytest

from kindag.regression import cholesky
from kindag.regression.least_squares import regress, regress_all
from kindag.regression.stepwise import select_terms

COLUMNS = np.random.default_rng(0).normal(size=(30, 8))
GRAM = COLUMNS.T @ COLUMNS


def factor_of(gram, terms):
    factor = np.zeros((len(terms),) * 2)
    return factor, [cholesky.append(gram, terms, factor, size) for size in range(len(terms))]


@pytest.mark.parametrize("place", range(6))
def test_the_factor_follows_terms_that_come_and_go(place):
    terms = np.array([5, 0, 7, 2, 3, 6])
    kept, factor, values = np.delete(terms, place), factor_of(GRAM, terms)[0], np.arange(5.0)
    cholesky.remove(terms, factor, 6, place)
    cholesky.solve(factor, 5, values)
    inverse = np.linalg.inv(GRAM[np.ix_(kept, kept)])
    np.testing.assert_allclose(values, inverse @ np.arange(5.0))
    np.testing.assert_allclose(
        [cholesky.inverse_column(factor, 5, a, np.empty(5)) for a in range(5)], inverse.diagonal()
    )


@pytest.mark.parametrize("noise", [1, 1e-4])
def test_both_implementations_give_least_squares_even_with_a_repeated_term(noise):
    columns = COLUMNS.copy()
    columns[:, 3], columns[:, 0] = columns[:, 1], 3 * columns[:, 1] - columns[:, 2] + noise * columns[:, 0]
    gram, beta = columns.T @ columns, np.empty(3)
    (first, second), (expected,), *_ = np.linalg.lstsq(columns[:, 1:3], columns[:, 0])
    factor, sums = factor_of(gram, np.array([1, 2, 3, 0]))
    cholesky.coefficients(factor, 3, beta)
    fit = regress(gram, 0, np.array([1, 2, 3]))
    for weights, left in ((beta, sums[-1]), (fit.coefficients, fit.residual_sum)):
        assert (weights[0] + weights[2], weights[1], left) == pytest.approx((first, second, expected), rel=1e-5)


def test_batches_equal_single_regressions():
    node, term = np.array([1, 2, 2, 4, 5, 5]), np.array([0, 0, 1, 3, 6, 7])
    for batch in regress_all(GRAM, 6, node, term):
        for j, terms, weights, left in zip(
            batch.node, batch.terms, batch.coefficients, batch.residual_sum, strict=True
        ):
            assert list(terms) == list(term[node == j])
            np.testing.assert_allclose(weights, np.linalg.lstsq(COLUMNS[:, terms], COLUMNS[:, j])[0])
            assert left == pytest.approx(np.sum((COLUMNS[:, j] - COLUMNS[:, terms] @ weights) ** 2))


def test_patience_finds_terms_that_only_pay_together():
    columns = np.linalg.qr(np.random.default_rng(1).normal(size=(100, 16)))[0]
    columns[:, 0] += columns[:, 1:11].sum(1)
    gram, costs = columns.T @ columns, np.full(15, 0.15)
    assert not len(select_terms(gram, 0, costs).terms)
    terms, left = select_terms(gram, 0, costs, patience=1.0)
    assert list(terms) == list(range(1, 11)) and left == pytest.approx(1)
