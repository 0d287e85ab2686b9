"""The lasso's solutions against scikit-learn and against the optimality conditions, on an explicit design."""

import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso as ScikitLasso

from kindag import CovariateLasso
from kindag.data.constraints import prepare_constraints
from kindag.data.preparation import prepare_studies
from kindag.data.statements import Roster
from kindag.papers.lasso.algorithm import Lasso
from kindag.search.structural_em import designs_of
from kindag.simulate import covariate_example


def explicit_design(problem, rows=slice(None)):
    """Scaled columns labelled (variable, covariate), with "" for the variable itself; and their scales."""
    table = problem.target.iloc[rows]
    table = table - problem.target.mean()
    main = table[list(problem.covariates)].assign(**{"": 1.0})
    raw = pd.DataFrame({(name, c): table[name] * main[c] for name in problem.order for c in main})
    left = raw - main.to_numpy() @ np.linalg.lstsq(main, raw)[0]
    scales = np.sqrt((left**2).mean())
    return left / scales, scales


def beta_of(step, node, columns):
    rows = step[step.target == node]
    found = dict(zip(zip(rows.source, rows.covariate.astype(object).fillna(""), strict=True), rows.scaled, strict=True))
    assert set(found) <= set(columns)
    return np.array([found.get(column, 0.0) for column in columns])


def objective(design, response, beta, penalty):
    return np.mean((response - design @ beta) ** 2) / 2 + penalty * np.abs(beta).sum()


@pytest.mark.parametrize("n", [25, 200])
def test_known_order_path_matches_scikit_learn(n):
    problem = covariate_example(n=n, p=12, q=3, seed=n)
    design, order = explicit_design(problem)[0], problem.order
    path = CovariateLasso().path(problem.target, [0.01, 0.3, 0.08], covariates=problem.covariates, order=order)
    assert list(path.penalty.unique()) == [0.3, 0.08, 0.01]
    for penalty, step in path.groupby("penalty"):
        for place, node in enumerate(order[1:], 1):
            earlier, response = design[order[:place]], design[node, ""]
            theirs = ScikitLasso(penalty, fit_intercept=False, tol=1e-11, max_iter=10**6).fit(earlier.values, response)
            ours = objective(earlier, response, beta_of(step, node, earlier.columns), penalty)
            assert ours == pytest.approx(objective(earlier, response, theirs.coef_, penalty), abs=1e-8)


def test_a_given_penalty_gives_the_paths_coefficients_in_the_datas_units():
    problem = covariate_example(n=150, p=10, q=2, seed=1)
    roles = {"covariates": problem.covariates, "order": problem.order}
    dag = CovariateLasso(0.1, refit=False).fit(problem.target, **roles).dag_
    step, scales = CovariateLasso().path(problem.target, [0.1], **roles), explicit_design(problem)[1]
    matrices = {"": dag.weights, **dag.slopes}
    assert sum(np.count_nonzero(matrix) for matrix in matrices.values()) == len(step)
    for term in step.assign(covariate=step.covariate.astype(object).fillna("")).itertuples():
        expected = term.scaled * scales[term.target, ""] / scales[term.source, term.covariate]
        assert term.coefficient == pytest.approx(expected)
        assert matrices[term.covariate].loc[term.source, term.target] == pytest.approx(expected, abs=1e-4)


def test_the_path_starts_where_the_graph_stops_being_empty():
    problem = covariate_example(n=100, p=8, q=2, seed=2)
    design, order = explicit_design(problem)[0], problem.order
    largest = max(np.abs(design[order[:j]].T @ design[order[j], ""]).max() / 100 for j in range(1, 8))
    path = CovariateLasso(n_penalties=10, min_ratio=0.1).path(
        problem.target, covariates=problem.covariates, order=order
    )
    np.testing.assert_allclose(path.penalty.unique(), largest * np.geomspace(1, 0.1, 10)[1:])


@pytest.mark.parametrize("seed", range(4))
def test_unknown_order_is_acyclic_and_no_term_that_may_enter_would_help(seed):
    problem, penalties = covariate_example(n=80, p=10, q=2, seed=seed), [0.6, 0.4, 0.25, 0.12]
    design = explicit_design(problem)[0]
    for penalty, step in (
        CovariateLasso().path(problem.target, penalties, covariates=problem.covariates).groupby("penalty")
    ):
        graph = nx.DiGraph(list(zip(step.source, step.target, strict=True)))
        graph.add_nodes_from(problem.order)
        assert nx.is_directed_acyclic_graph(graph)
        for node in problem.order:
            barred = nx.descendants(graph, node) | {node}
            columns = design[[name for name in problem.order if name not in barred]]
            beta = beta_of(step, node, columns.columns)
            residual = design[node, ""] - columns @ beta
            sigma = np.roots([1, -penalty * np.abs(beta).sum(), -np.mean(residual**2)]).max()
            gradient = (columns.T @ residual).to_numpy(float) / len(residual)
            assert np.all(np.abs(gradient) <= penalty * sigma + 1e-5)
            np.testing.assert_allclose(gradient[beta != 0], penalty * sigma * np.sign(beta[beta != 0]), atol=1e-5)


def test_extended_bic_picks_the_best_point_of_each_nodes_path():
    problem = covariate_example(n=120, p=7, q=2, seed=3)
    roles, estimator = (
        {"covariates": problem.covariates, "order": problem.order},
        CovariateLasso(gamma=0.5, n_penalties=25),
    )
    design, path = explicit_design(problem)[0], estimator.path(problem.target, **roles)
    dag, rows = estimator.fit(problem.target, draws=0, **roles).dag_, 120 - 3
    for node in problem.order:
        supports = [
            np.zeros(21, bool),
            *(beta_of(step, node, design.columns) != 0 for _, step in path.groupby("penalty")),
        ]
        costs = []
        for support in supports:
            columns, response = design.to_numpy()[:, support], design[node, ""]
            residual = response - columns @ np.linalg.lstsq(columns, response)[0]
            charged = sum(rows / (rows - i - 1) for i in range(1, support.sum() + 1))
            costs.append(rows * np.log(residual @ residual) + charged * (np.log(rows) + np.log(21)))
        chosen = [({"": dag.weights, **dag.slopes})[c].loc[name, node] != 0 for name, c in design.columns]
        assert chosen == list(supports[np.argmin(costs)])


def test_cross_validation_picks_the_penalty_with_the_least_held_out_error():
    problem = covariate_example(n=60, p=8, q=1, seed=5)
    roles, node = {"covariates": problem.covariates, "order": problem.order}, problem.order[-1]
    estimator = CovariateLasso("cv", refit=False, folds=3, n_penalties=12, min_ratio=0.02, seed=4)
    second = estimator.path(problem.target, **roles).penalty.max()
    grid, errors = second * 0.02 ** (np.arange(-1, 11) / 11), np.zeros(12)
    centred = problem.target - problem.target.mean()
    main = np.column_stack([centred.c0, np.ones(60)])
    raw = np.column_stack([centred[name] * x for name in problem.order for x in main.T])
    for test in np.array_split(np.random.default_rng(4).permutation(60), 3):
        train = np.delete(np.arange(60), test)
        left = raw - main @ np.linalg.lstsq(main[train], raw[train])[0]
        scales = left[train].std(0)
        terms, response = (left / scales)[:, :-2], (left / scales)[:, -1]
        for k, penalty in enumerate(grid):
            fit = ScikitLasso(penalty, fit_intercept=False, tol=1e-10).fit(terms[train], response[train])
            errors[k] += scales[-1] ** 2 * np.sum((response[test] - fit.predict(terms[test])) ** 2)
    chosen = estimator.fit(problem.target, **roles).dag_.tables["penalties"].set_index("node").penalty[node]
    assert 0 < errors.argmin() < 11
    assert chosen == pytest.approx(grid[errors.argmin()])


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("penalty", ["ebic", "cv", 0.15])
def test_the_graph_is_the_same_without_a_gram_matrix(penalty, known):
    problem = covariate_example(n=90, p=9, q=2, seed=6)
    table = problem.target.assign(motion=np.random.default_rng(0).normal(size=90))
    studies = prepare_studies(table, covariates=problem.covariates, adjust=["motion"])
    constraints = prepare_constraints(Roster(studies.encoding.variables), order=problem.order if known else None)
    full, lean = (
        Lasso(penalty, n_penalties=20, gram_cells=cells)(designs_of(studies), constraints)[0].graph
        for cells in (10**6, 0)
    )
    assert len(full.source) > 4
    np.testing.assert_array_equal([full.source, full.target], [lean.source, lean.target])
    np.testing.assert_allclose(full.coefficients, lean.coefficients, atol=1e-7)


def test_a_large_design_needs_far_less_memory_than_its_gram_matrix():
    problem = covariate_example(n=60, p=200, q=49, seed=0)
    studies = prepare_studies(problem.target, covariates=problem.covariates)
    constraints = prepare_constraints(Roster(studies.encoding.variables), order=problem.order)
    tracemalloc.start()
    path = Lasso().path(designs_of(studies), constraints, np.array([0.9, 0.8]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(path)
    assert peak < 8 * 10_000**2 / 5


def test_a_common_factor_and_duplicate_terms_still_reach_the_optimum():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 1)) + 0.1 * rng.normal(size=(40, 70))
    table = pd.DataFrame(values).add_prefix("x").assign(c=rng.normal(size=40))
    table["d"] = table.c + 1e-6 * table.x0 * rng.normal(size=40)
    problem = type("Problem", (), {"target": table, "covariates": ("c", "d"), "order": list(table)[:70]})
    step = CovariateLasso().path(table, [0.002], covariates=["c", "d"], order=problem.order)
    design = explicit_design(problem)[0]
    earlier = design[problem.order[:-1]]
    residual = design["x69", ""] - earlier @ beta_of(step, "x69", earlier.columns)
    assert np.abs(earlier.T @ residual).max() / 40 == pytest.approx(0.002, abs=5e-6)
