"""Hidden factors against known graphs, and their likelihood and scores against the multivariate normal."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import LedoitWolf
from sklearn.decomposition import FactorAnalysis

import kindag
from kindag import simulate
from kindag.model.fit import Fit
from kindag.simulate import hidden_example


def f1(dag, problem):
    return kindag.evaluate(dag, problem.truth)["f1"]


def covariance_of(dag):
    mixing, loadings = np.linalg.inv(np.eye(len(dag.variables)) - dag.weights.to_numpy()), dag.loadings.to_numpy()
    return mixing.T @ (loadings.T @ loadings + np.diag(dag.graph.noise_variance)) @ mixing, loadings @ mixing


@pytest.fixture(scope="module")
def problem():
    return hidden_example(n=1000, p=30, count=2, seed=1)


@pytest.fixture(scope="module")
def dag(problem):
    return kindag.learn(problem.target, n_jobs=1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("options", "factors", "least"),
    [
        ({}, 3, 0.9),
        ({"cause": "batches", "n": 1000}, 2, 0.95),
        ({"count": 6, "p": 60, "n": 600}, 6, 0.9),
        ({"n": 100, "related": 2}, 3, 0.93),
        ({"count": 0}, 0, 0.95),
    ],
)
def test_the_graph_and_the_number_of_factors_are_found(options, factors, least, seed):
    problem = hidden_example(**options, seed=seed)
    dag = kindag.learn(problem.target, problem.auxiliary, n_jobs=1)
    assert factors <= len(dag.loadings) <= factors + bool(factors)
    assert f1(dag, problem) > least and not dag.edges.nonlinear.any()


def test_loadings_and_effects_are_those_of_the_truth(problem, dag):
    found, true = dag.loadings.to_numpy(), problem.truth.loadings.to_numpy()
    assert np.linalg.norm(found.T @ found - true.T @ true) < 0.15 * np.linalg.norm(true.T @ true)
    assert (dag.total_effects() - problem.truth.total_effects()).abs().max().max() < 0.2
    assert f1(kindag.learn(problem.target, hidden=0, n_jobs=1), problem) < 0.6


def test_without_edges_it_is_factor_analysis():
    table = hidden_example(n=3000, p=12, count=2, edges_per_node=0, noise="gaussian").target
    dag = kindag.learn(table, forbidden=list(permutations(table, 2)), n_jobs=1)
    assert len(kindag.learn(table, n_jobs=1).edges) <= 1
    np.testing.assert_allclose(
        covariance_of(dag)[0], FactorAnalysis(2, tol=1e-6).fit(table).get_covariance(), atol=0.03
    )


def test_score_and_factor_scores_follow_the_joint_normal_also_with_gaps(problem):
    dag = kindag.learn(problem.target, draws=0, n_jobs=1)
    covariance, cross = covariance_of(dag)
    rows, mean = problem.target.iloc[100:120], problem.target.mean().to_numpy()
    for table in (rows, rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3)):
        density, scores = [], []
        for row in table.to_numpy() - mean:
            seen = ~np.isnan(row)
            density.append(stats.multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(row[seen]))
            scores.append(cross[:, seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)], row[seen]))
        assert dag.score(table) == pytest.approx(np.mean(density))
        pd.testing.assert_frame_equal(
            dag.factor_scores(table), pd.DataFrame(scores, rows.index, ["factor1", "factor2"])
        )


def test_samples_hold_the_factors_and_an_intervention_cuts_them_off(dag):
    covariance = covariance_of(dag)[0]
    np.testing.assert_allclose(dag.sample(100_000).cov(), covariance, atol=0.03 * covariance.diagonal().max())
    cause = dag.edges.source[0]
    shift = (dag.sample(50, do={cause: 3.0}) - dag.sample(50, do={cause: 2.0})).mean().drop(cause)
    np.testing.assert_allclose(shift, dag.total_effects().loc[cause].drop(cause), atol=1e-9)


@pytest.mark.parametrize("simulation", [hidden_example, simulate.curved_example])
def test_units_order_and_workers_change_nothing(simulation):
    table, rng = simulation(p=20, n=600, seed=2).target, np.random.default_rng(0)
    units = pd.Series(10 ** rng.uniform(-4, 4, 20), table.columns)
    dag = kindag.learn(table[:200], [table[200:]], n_jobs=1)
    changed = (table * units + 5 * units).iloc[:, rng.permutation(20)]
    other = kindag.learn(changed[:200], [changed[200:]], n_jobs=2)
    names = dag.variables
    assert len(dag.loadings) or dag.edges.nonlinear.any()
    np.testing.assert_allclose(other.weights.loc[names, names].mul(units, axis=0) / units, dag.weights, atol=1e-5)
    np.testing.assert_allclose(other.loadings[names] / units, dag.loadings, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "share"), [(100, 0.5), (100, 1.0), (1000, 1.0)])
def test_a_real_hub_stays_a_hub(n, share, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=(n, 40)), rng.uniform(0.7, 1.5, 39) * (rng.random(39) < share)
    values[:, 1:] += values[:, :1] * weights
    dag = kindag.learn(values, n_jobs=1)
    hub = (dag.edges.source == "x0") | (dag.edges.target == "x0")
    assert dag.loadings.empty and hub.sum() >= 0.9 * np.count_nonzero(weights)


@pytest.mark.parametrize(("n", "size"), [(50, 2), (1000, 30)])
def test_a_strong_factor_is_not_replaced_by_its_best_proxy(n, size):
    rng = np.random.default_rng(0)
    dag = kindag.learn(rng.normal(size=(n, 40)) + rng.normal(size=(n, 1)) * rng.normal(0, size, 40), n_jobs=1)
    assert len(dag.loadings) == 1 and len(dag.edges) <= 3


def test_several_factors_are_found_in_few_rows():
    problem = hidden_example(n=80, p=30, count=2, edges_per_node=1, seed=27)
    assert len(kindag.learn(problem.target, n_jobs=1).loadings) == 2


def test_a_cause_of_a_few_variables_gets_sparse_loadings():
    problem = hidden_example(cause="local", count=1, n=2000)
    dag = kindag.learn(problem.target, n_jobs=1)
    np.testing.assert_allclose(dag.loadings.abs(), problem.truth.loadings.abs(), atol=0.15)
    assert np.count_nonzero(dag.loadings) <= 8 and f1(dag, problem) > 0.95
    assert f"acts on {np.count_nonzero(dag.loadings)} variables" in dag.summary()


def test_factors_beside_covariates_subjects_and_gaps():
    problem, rng = simulate.covariate_example(n=1200, p=30, q=2), np.random.default_rng(0)
    names = problem.truth.variables
    truth = kindag.DAG(Fit(replace(problem.truth.graph, loadings=rng.normal(size=(1, 30)))))
    table = truth.sample(1200, covariates=problem.target[["c0", "c1"]]).assign(
        person=[f"p{k // 100}" for k in range(1200)]
    )
    gappy = table.assign(**table[names].mask(rng.random((1200, 30)) < 0.05))
    for data, subject in ((table, None), (table, "person"), (gappy, None)):
        dag, plain = (
            kindag.learn(data, covariates=problem.covariates, subject=subject, hidden=hidden, n_jobs=1)
            for hidden in ("auto", 0)
        )
        assert len(dag.loadings) >= 1 and f1(dag, problem) > max(0.8, f1(plain, problem) + 0.1)


def test_studies_with_the_same_factors_share_their_loadings():
    problem = hidden_example(n=3000)
    target, other, held_out = problem.target[:50], problem.target[50:2000], problem.target[2000:]
    helped = kindag.learn(target, [other], n_jobs=1)
    centred = held_out - held_out.mean() + target.mean()
    assert helped.score(centred) > problem.truth.score(held_out) - 1 > kindag.learn(target, n_jobs=1).score(centred)


def test_the_summary_names_the_unused_column_that_a_factor_tracks(tmp_path):
    rng = np.random.default_rng(0)
    site, purity = rng.choice(["north", "south"], 600), rng.normal(size=600)
    values = rng.laplace(size=(600, 30)) + np.outer(site == "north", rng.normal(0, 5, 30))
    table = pd.DataFrame(values + np.outer(purity, rng.normal(size=30))).add_prefix("g")
    table = table.assign(site=site, purity=purity, sex=rng.choice(["f", "m"], 600), name=[f"p{k}" for k in range(600)])
    dag = kindag.learn(kindag.read(table, exclude="purity"), n_jobs=1)
    factors = dag.tables["factors"]
    assert list(factors.tracks) == ["site", "purity"] and (factors.r_squared > 0.8).all()
    assert "2 hidden factors" in dag.summary() and "tracks 'site'" in dag.summary()
    genes = table.filter(regex="^g")
    assert factors.variance_share.sum() == pytest.approx((1 - 2 / genes.var()).mean(), abs=0.03)


def test_a_given_number_is_kept_and_other_methods_refuse_it(problem):
    assert [len(kindag.learn(problem.target, hidden=k, n_jobs=1).loadings) for k in (0, 1, 3)] == [0, 1, 3]
    for options in ({"hidden": -1}, {"hidden": "many"}, {"nonlinear": "yes"}, {"hidden": 2, "method": "tl"}):
        with pytest.raises(kindag.InputError, match="hidden|nonlinear"):
            kindag.learn(problem.target, **options)


def test_factors_never_take_a_variable_s_name(dag):
    encoding = replace(dag.graph.encoding, variables=("factor2", *dag.variables[1:]))
    assert replace(dag.graph, encoding=encoding).factors == ("hidden_factor1", "hidden_factor2")


def test_genes_shuffled_within_hospitals_have_no_edges(shared_data):
    genes = pd.read_csv(shared_data / "lung_shedden2008" / "expression.csv", index_col=0)
    sites = pd.read_csv(shared_data / "lung_shedden2008" / "covariates.csv", index_col=0).site
    shuffled = genes.groupby(sites).transform(np.random.default_rng(0).permutation)
    dag = kindag.learn(shuffled.assign(site=sites), n_jobs=1)
    assert len(dag.edges) <= 5 and set(dag.tables["factors"].tracks) == {"site"}


def test_fifty_patients_predict_proteins_as_well_as_a_shrunken_matrix(shared_data):
    leads = []
    for kind in ("BLCA", "HNSC", "LUAD", "OV"):
        table = pd.read_csv(shared_data / "tcga_rppa" / f"{kind}.csv", index_col=0).sample(frac=1, random_state=0)
        table = (table - table[:50].mean()) / table[:50].std(ddof=0)
        leads.append(
            kindag.learn(table[:50], n_jobs=1).score(table[50:]) - LedoitWolf().fit(table[:50]).score(table[50:])
        )
    assert np.mean(leads) > 0


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_repeat_make_no_edges_and_no_factors(seed):
    rng = np.random.default_rng(seed)
    dag = kindag.learn(rng.normal(size=(60, 60))[rng.integers(60, size=60)], n_jobs=1)
    assert len(dag.edges) <= 2 and not len(dag.loadings)
