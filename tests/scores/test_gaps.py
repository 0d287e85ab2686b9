"""The E-step against the formulas of the multivariate normal, and fits with gaps against known graphs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kindag
from kindag import simulate
from kindag.analysis import validation
from kindag.data.preparation import encode_table, prepare_studies
from kindag.data.resampling import subsample
from kindag.model.encoding import Encoding, Feature
from kindag.model.graph import Graph
from kindag.scores.expectation import expect, with_drawn_gaps
from kindag.scores.likelihood import log_likelihood
from kindag.search.structural_em import design_on_subsample, designs_of

STRONG = {("d", "a"): 3, ("d", "c"): 5, ("a", "b"): 2, ("c", "b"): 3, ("a", "e"): 7, ("c", "e"): -1, ("a", "f"): 4}


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < share)


def draw(edges, n, seed):
    names = sorted({name for edge in edges for name in edge})
    weights = pd.Series(edges).unstack().reindex(index=names, columns=names).fillna(0).to_numpy()
    noise = np.random.default_rng(seed).uniform(-1, 1, (n, len(names)))
    return pd.DataFrame(noise @ np.linalg.inv(np.eye(len(names)) - weights), columns=names)


def pairs(dag):
    return set(zip(dag.edges.source, dag.edges.target, strict=True))


def test_the_e_step_gives_the_conditional_normal_at_each_rows_covariates():
    rng = np.random.default_rng(0)
    stack = np.triu(rng.normal(size=(2, 7, 7)) * (rng.random((7, 7)) < 0.35), 1)
    noise, scale = rng.uniform(0.5, 2, 7), rng.uniform(1, 9, 7)
    encoding = replace(Encoding.plain(list("abcdefg"), [Feature("age", "age", scale=3.0)]), scale=scale)
    graph = Graph.from_weights(encoding, stack, noise)
    rows, ages = with_gaps(pd.DataFrame(rng.normal(size=(30, 7)), columns=list("abcdefg")), 0.4), rng.normal(size=30)
    means, variances, scatter, density = rows.to_numpy(copy=True), np.zeros((30, 7)), 0, 0
    for row, variance, age in zip(means, variances, ages, strict=True):
        mixing, gap = np.linalg.inv(np.eye(7) - stack[0] - age * stack[1]), np.isnan(row)
        covariance = mixing.T * noise @ mixing
        seen = covariance[np.ix_(~gap, ~gap)]
        density += stats.multivariate_normal(cov=seen).logpdf(row[~gap])
        gain = np.linalg.solve(seen, covariance[~gap])
        row[:], left = row[~gap] @ gain, (covariance - covariance[:, ~gap] @ gain) / np.outer(scale, scale)
        variance[:], scatter = left.diagonal(), scatter + np.kron(np.outer([1, age / 3], [1, age / 3]), left)

    study = encode_table(rows.assign(age=ages), encoding)
    found = expect(graph, replace(study, values=study.values + 5 * study.missing))
    np.testing.assert_allclose(found.study.values * scale, means, atol=1e-9)
    np.testing.assert_allclose(found.variance, variances, atol=1e-6)
    np.testing.assert_allclose(found.scatter, scatter, atol=1e-9)
    assert log_likelihood(graph, study) == pytest.approx(density / 30)


def test_with_a_full_graph_the_moments_are_those_of_textbook_em():
    table = with_gaps(draw({("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1}, 2000, 0), np.array([0.3, 0.3, 0]))
    values, mean, covariance = table.to_numpy(), np.zeros(3), np.eye(3)
    for _ in range(100):
        filled, unknown = values.copy(), np.zeros((3, 3))
        for gap in np.unique(np.isnan(values), axis=0):
            rows = (np.isnan(values) == gap).all(1)
            gain = np.linalg.solve(covariance[np.ix_(~gap, ~gap)], covariance[~gap])
            filled[rows] = mean + (values[rows] - mean)[:, ~gap] @ gain
            unknown += rows.sum() * (covariance - covariance[:, ~gap] @ gain)
        mean, covariance = filled.mean(0), np.cov(filled.T, bias=True) + unknown / 2000
    designs = designs_of(prepare_studies(table.assign(d=np.random.default_rng(1).random(2000))))
    scale = designs.encoding.scale
    np.testing.assert_allclose((designs.target.gram * np.outer(scale, scale))[:3, :3] / 2000, covariance, rtol=0.01)


def test_drawn_gaps_have_the_covariance_of_complete_rows():
    table = draw(STRONG, 5000, 0)
    design = designs_of(prepare_studies(with_gaps(table, 0.25))).target
    drawn = with_drawn_gaps(design.gaps.model, design.study).values * design.gaps.model.encoding.scale
    np.testing.assert_allclose(
        np.linalg.inv(np.cov(drawn.T)).diagonal(), np.linalg.inv(table.cov()).diagonal(), rtol=0.1
    )


@pytest.mark.parametrize(("n", "seeds"), [(1000, 10), (50_000, 2)])
def test_strong_correlations_and_many_gaps_give_the_true_graph(n, seeds):
    for seed in range(seeds):
        assert pairs(kindag.learn(with_gaps(draw(STRONG, n, seed), 0.2, seed), n_jobs=1)) == set(STRONG)


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_standard_errors_count_what_was_observed(method):
    scores = []
    for seed in range(25):
        problem = simulate.random_example(p=8, n=600, noise="laplace", seed=seed)
        edges = kindag.learn(with_gaps(problem.target, 0.2, seed), order=problem.order, method=method, n_jobs=1).edges
        true = problem.truth.weights.stack()[list(zip(edges.source, edges.target, strict=True))].to_numpy()
        scores += list(((edges.weight - true) / edges.std_error)[true != 0])
    assert 0.92 < np.mean(np.abs(scores) < 1.96) < 0.985


def test_gaps_that_depend_on_observed_cells_bias_no_weight():
    a, b, c = np.random.default_rng(0).standard_normal((3, 4000))
    table = pd.DataFrame({"a": a, "b": a + b, "c": (a + b) / 2 + c})
    edges = kindag.learn(table.assign(a=table.a.mask(table.b > 0.3)), order=list("abc"), n_jobs=1).edges
    assert list(edges.weight) == pytest.approx([1.0, 0.5], abs=0.04)


def test_slopes_are_not_flattened_by_gaps():
    age, a, b, c = np.random.default_rng(0).uniform(-1.7, 1.7, (4, 4000))
    table = with_gaps(pd.DataFrame({"a": a, "b": b + (1 + 0.8 * age) * a, "c": c}), 0.25).assign(age=age)
    (edge,) = kindag.learn(table, covariates=["age"], n_jobs=1).edges.itertuples()
    assert (edge.weight, edge.slope_age) == pytest.approx((1.0, 0.8), abs=0.05)


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_columns_that_are_never_observed_together_are_not_joined(method):
    table = draw({("g", "a"): 1, ("a", "b"): 1, ("b", "h"): 1}, 2000, 0)
    table.loc[:999, "a"] = table.loc[1000:, "b"] = np.nan
    dag = kindag.learn(table, method=method, n_jobs=1)
    assert {"a", "b"} not in list(map(set, pairs(dag))) and "'a' with 'b'" in dag.summary()
    assert {"a", "g"} in list(map(set, pairs(dag)))


def test_columns_that_are_seldom_observed_together_keep_their_edge():
    chain = {("a", "b"): 0.7, ("b", "c"): 0.7, ("c", "d"): 0.7}
    for seed in range(6):
        table = draw(chain, 1000, seed)
        table.loc[:449, "b"] = table.loc[550:, "c"] = np.nan
        assert pairs(kindag.learn(table, n_jobs=1)) == set(chain)


@pytest.mark.parametrize("rows_each", [1, 60])
@pytest.mark.parametrize("selective", [False, True])
def test_gaps_in_one_group_are_no_difference_between_groups(selective, rows_each):
    alarms, n = 0, 400 if rows_each == 1 else 1800
    for seed in range(8):
        table = draw({("a", "b"): 0.7, ("b", "c"): 0.7}, n, seed).assign(id=np.arange(n) // rows_each)
        lost = table.a > 0 if selective else np.random.default_rng(seed + 50).random(n) < 0.6
        table = table.assign(b=table.b.mask(lost & (table.id % 2 == 1)), group=table.id % 2)
        alarms += len(kindag.compare_groups(table, group="group", subject="id", n_jobs=1).edges) > 0
    assert alarms <= 1


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_units_and_the_order_of_rows_and_columns_do_not_matter(method):
    table = with_gaps(simulate.random_example(p=12, n=300, seed=2).target, 0.15)
    units = np.logspace(-6, 6, 12) * np.resize([1, -1], 12)
    first, second = (kindag.learn(t, method=method, n_jobs=1) for t in (table, (table * units).iloc[::-1, ::-1]))
    back = second.weights.loc[first.variables, first.variables] * units[:, None] / units
    np.testing.assert_allclose(back, first.weights, atol=1e-6)


def test_gaps_raise_no_alarm_and_orient_no_gaussian_edge():
    a, b, c = np.random.default_rng(0).standard_normal((3, 5000))
    dag = kindag.learn(with_gaps(pd.DataFrame({"a": a, "b": 2 * a + b, "c": 4 * a + 2 * b + c}), 0.25), n_jobs=1)
    assert len(dag.edges) == 2 and not dag.edges.oriented.any()
    assert "look Gaussian" in dag.summary() and "depend on each other" not in dag.summary()


def test_each_fold_models_its_own_gaps(monkeypatch):
    seen = []
    monkeypatch.setattr(validation, "designs_of", lambda studies: seen.append(studies.target) or designs_of(studies))
    kindag.learn(with_gaps(draw(STRONG, 150, 0), np.array([0.3, 0.3, 0, 0, 0, 0])), n_jobs=1, cross_validate=True)
    assert seen and all(study.n_rows == 120 and not study.values[study.missing].any() for study in seen)


def test_a_draw_expects_its_gaps_from_its_own_rows():
    a, noise = np.random.default_rng(0).normal(size=(2, 3000))
    table = pd.DataFrame({"a": a, "b": np.where(np.arange(3000) < 1000, 0.5, 2.0) * a + noise})
    design = designs_of(prepare_studies(with_gaps(table, 0.3))).target
    own = design_on_subsample(design, subsample(design.study, np.arange(1000))).gap_model
    (weight,), source = own.edge_weights, own.source[0]
    assert weight == pytest.approx([0.5, 0.4][source], abs=0.08)


def test_scattered_gaps_cost_little_with_as_many_variables_as_rows():
    losses = []
    for seed in range(100, 106):
        example = simulate.example(2, auxiliary="none", seed=seed)
        tidy, gappy = (kindag.learn(t, n_jobs=1) for t in (example.target, with_gaps(example.target, 0.02, seed)))
        losses.append(kindag.evaluate(tidy, example.truth)["f1"] - kindag.evaluate(gappy, example.truth)["f1"])
    assert np.mean(losses) <= 0.02 and any("cells are missing" in note for note in gappy.notes)


def test_an_untidy_table_gives_the_tidy_graph():
    tidy = simulate.example(2, n=150, p=15, seed=5).target
    untidy = pd.concat([tidy, tidy.head(1) + 20 * tidy.std()], ignore_index=True)
    untidy = untidy.assign(total=untidy.iloc[:, 2] + untidy.iloc[:, 9], row=range(151), gain=1.0, operator="AB")
    expected, found = (kindag.learn(frame, n_jobs=1).weights for frame in (tidy, untidy.iloc[:, ::-1]))
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-8)
