"""Fills against the conditional means of a known model, and untidy data against the graph of tidy data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import simulate
from kindag.core.encoding import Encoding, Feature
from kindag.core.forward_selection import forward_select
from kindag.core.graph import Graph
from kindag.core.preparation import encode_table, prepare_studies
from kindag.stats.cleaning import clean_studies, fill_new_rows


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def filled(frame):
    studies = clean_studies(prepare_studies(frame))
    return pd.DataFrame(studies.target.values * studies.encoding.scale + studies.encoding.centre, columns=frame.columns)


def conditional_means(row, weights, noise_variance):
    mixing = np.linalg.inv(np.eye(len(row)) - weights)
    covariance, gap = mixing.T @ np.diag(noise_variance) @ mixing, np.isnan(row)
    row = row.copy()
    row[gap] = covariance[np.ix_(gap, ~gap)] @ np.linalg.solve(covariance[np.ix_(~gap, ~gap)], row[~gap])
    return row


def test_forward_selection_gives_least_squares_weights():
    correlation = np.corrcoef(simulate.example(2, n=200, p=20).target.T)
    barred = np.random.default_rng(0).random((20, 20)) < 0.3
    for j, (predictors, weights, left) in enumerate(
        zip(*forward_select(correlation, np.arange(20), 5, 0.01, barred), strict=True)
    ):
        used = predictors[predictors >= 0]
        expected = np.linalg.solve(correlation[np.ix_(used, used)], correlation[used, j])
        np.testing.assert_allclose(weights[: len(used)], expected)
        assert (
            left == pytest.approx(1 - expected @ correlation[used, j]) and not barred[j, used].any() and j not in used
        )


def test_fills_come_close_to_the_best_possible_with_as_many_variables_as_rows():
    example = simulate.example(2, n=100, p=100, seed=11)
    whole = example.target
    weights, gappy = example.truth.weights.loc[whole.columns, whole.columns].to_numpy(), with_gaps(whole, 0.02)
    noise_variance = (whole.to_numpy() @ (np.eye(100) - weights)).var(0)
    best = np.array([conditional_means(row, weights, noise_variance) for row in gappy.to_numpy()])
    assert np.linalg.norm(filled(gappy) - whole) < 1.4 * np.linalg.norm(best - whole)


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_fills_ignore_units_and_column_order(share):
    gappy = with_gaps(simulate.example(1, n=400, p=12).target, share * (np.arange(12) < 4))
    units = np.logspace(-8, 8, 12) * np.resize([1, -1], 12)
    np.testing.assert_allclose(filled((gappy * units).iloc[:, ::-1]).iloc[:, ::-1] / units, filled(gappy), atol=1e-8)


def test_many_gaps_do_not_bias_the_correlation():
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(rng.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), 8000), columns=list("abc"))
    np.testing.assert_allclose(filled(with_gaps(whole, np.array([0.4, 0, 0]))).corr(), whole.corr(), atol=0.035)


def test_new_rows_are_filled_by_the_graph_at_their_covariates():
    rng = np.random.default_rng(0)
    stack, noise_variance = np.triu(rng.normal(size=(2, 5, 5)), 1), rng.uniform(0.5, 2, 5)
    encoding = Encoding.plain(list("abcde"), [Feature("age", "age", scale=3.0)])
    graph = Graph.from_weights(replace(encoding, scale=rng.uniform(1, 9, 5)), stack, noise_variance)
    rows, age = with_gaps(pd.DataFrame(rng.normal(size=(20, 5)), columns=list("abcde")), 0.3), rng.normal(size=20)
    expected = [
        conditional_means(y, stack[0] + x * stack[1], noise_variance) for y, x in zip(rows.values, age, strict=True)
    ]
    study = fill_new_rows(graph, encode_table(rows.assign(age=age), graph.encoding))
    np.testing.assert_allclose(study.values * graph.encoding.scale, expected, atol=1e-9)


def test_scattered_gaps_cost_little():
    losses = []
    for seed in range(100, 106):
        example = simulate.example(2, seed=seed)
        tidy, gappy = (
            kindag.learn(frame, n_jobs=1) for frame in (example.target, with_gaps(example.target, 0.02, seed))
        )
        losses.append(kindag.evaluate(tidy, example.truth)["f1"] - kindag.evaluate(gappy, example.truth)["f1"])
    assert np.mean(losses) <= 0.03 and any("filled in" in note for note in gappy.graph.notes)


def test_an_untidy_table_gives_the_tidy_graph():
    tidy = simulate.example(2, n=150, p=15, seed=5).target
    untidy = pd.concat([tidy, tidy.head(1) + 20 * tidy.std()], ignore_index=True)
    untidy = untidy.assign(total=untidy.iloc[:, 2] + untidy.iloc[:, 9], row=range(151), gain=1.0, operator="AB")
    expected, found = (kindag.learn(frame, n_jobs=1).weights for frame in (tidy, untidy.iloc[:, ::-1]))
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-8)
