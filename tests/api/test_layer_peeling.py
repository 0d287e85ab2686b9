import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone

import kindag
from kindag import LayerPeeling
from kindag.simulate import example

TRANSFER = ["global", "layer", "local"]


def fit(target, auxiliary=None, method="local", **arguments):
    return kindag.learn(target, auxiliary, method=method, n_jobs=1, **arguments)


def f1(dag, problem):
    return kindag.evaluate(dag, problem.truth)["f1"]


def pairs(dag):
    return set(zip(dag.edges["source"], dag.edges["target"], strict=True))


@pytest.fixture(scope="module")
def problem():
    return example(2, p=20, seed=2)


def diamond(n, noise):
    """The transfer paper's model, with two nodes in the middle layer."""
    weights = np.array([[0, 0.8, -0.9, 0], [0, 0, 0, 0.7], [0, 0, 0, -0.6], [0, 0, 0, 0]])
    return noise(size=(n, 4)) @ np.linalg.inv(np.eye(4) - weights), weights


@pytest.mark.parametrize("test", ["paper", "calibrated", "auto"])
def test_with_many_rows_every_test_finds_the_layers_and_weights(test):
    x, weights = diamond(5000, np.random.default_rng(0).exponential)
    dag = fit(x, method=LayerPeeling("none", test=test))
    assert dag.layers == [["x3"], ["x1", "x2"], ["x0"]]
    np.testing.assert_allclose(dag.weights, weights, atol=0.05)
    assert set(dag.tables["decisions"]["test"]) == {"calibrated" if test == "calibrated" else "paper"}


def test_without_a_refit_the_weights_are_the_precision_matrixs():
    x = pd.DataFrame(diamond(5000, np.random.default_rng(0).exponential)[0]).add_prefix("x")
    precision = kindag.transfer_precision(x).precision["x3"]
    weights = fit(x, method=LayerPeeling("none", refit=False)).weights["x3"]
    np.testing.assert_allclose(weights[:3], -precision[:3] / precision["x3"], atol=0.005)


@pytest.mark.parametrize("method", TRANSFER)
def test_transfer_beats_the_target_alone(method):
    problems = [example(2, auxiliary="aux1", p=30, omega=5, seed=seed) for seed in range(2)]
    gains = [f1(fit(s.target, s.auxiliary, method), s) - f1(fit(s.target, method="tl"), s) for s in problems]
    assert np.mean(gains) > 0.05


def test_the_threshold_stops_negative_transfer():
    problem = example(2, auxiliary="unrelated", p=40)
    alone = f1(fit(problem.target, method="tl"), problem)
    for transfer in TRANSFER:
        assert f1(fit(problem.target, problem.auxiliary, transfer), problem) == pytest.approx(alone, abs=0.02)
    assert f1(fit(problem.target, problem.auxiliary, LayerPeeling("global", threshold=None)), problem) < alone - 0.1


def test_tl_on_the_authors_example(shared_data):
    folder = shared_data / "transgraph_single_dag"
    assert kindag.evaluate(fit(folder / "X.csv", method="tl"), folder / "edges.csv")["f1"] >= 0.89


def test_the_record_names_who_decided_and_survives_saving(problem, tmp_path):
    dag = fit(problem.target, problem.auxiliary)
    decisions, peeling = dag.tables["decisions"], dag.tables["peeling"]
    assert list(decisions.groupby("layer").size()) == [size for size in peeling["remaining"] if size > 1]
    assert decisions["study"].isin(["similar", "part1", "part2"]).mean() > 0.6
    assert peeling["precision_from"][0] == "similar"
    helped = dag.studies.set_index("study")["edges_helped"]
    assert helped["similar"] > len(dag.edges) / 2 > helped.filter(like="unrelated").sum()
    dag.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(kindag.load(tmp_path / "model.json").tables["decisions"], decisions)


def test_a_test_without_power_is_never_shown_as_no_edges():
    x = diamond(300, np.random.default_rng(0).normal)[0]
    literal, default = fit(x, method=LayerPeeling("none", test="paper")), fit(x, method="tl")
    assert literal.edges.empty and "lacks power" in literal.summary()
    assert len(default.edges) >= 4 and "calibrated test was used" in default.summary()


@pytest.mark.parametrize("test", ["paper", "auto"])
def test_when_no_node_passes_the_likeliest_is_taken(test):
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    ring = np.column_stack([np.cos(angle), np.cos(angle) + np.sin(angle)])
    dag = fit(ring, method=LayerPeeling("none", test=test))
    assert len(dag.edges) == 1 and "no node passed" in dag.summary()


@pytest.mark.parametrize("method", TRANSFER)
def test_units_and_the_order_of_columns_and_studies_change_nothing(problem, method):
    rng = np.random.default_rng(0)
    units = pd.Series(10 ** rng.uniform(-6, 6, 20) * rng.choice([-1, 1], 20), problem.target.columns)
    target, *others = ((t * units)[rng.permutation(t.columns)] for t in (problem.target, *problem.auxiliary.values()))
    changed = kindag.learn(target, others[::-1], method=method, n_jobs=2).weights.loc[units.index, units.index]
    expected = fit(problem.target, problem.auxiliary, method).weights
    np.testing.assert_allclose(changed.mul(units, axis=0) / units, expected, rtol=1e-6)


def test_transfer_without_studies_says_that_it_is_tl(problem):
    summary = fit(problem.target, method="global").summary()
    assert "(Global-Trans)" in summary and "nothing was transferred" in summary


@pytest.mark.parametrize("method", TRANSFER)
def test_a_study_in_other_units_still_lends_structure(method):
    problem = example(2, auxiliary="identical", p=20, omega=5)
    auxiliary = [table * np.arange(1, 21) ** 2 for table in problem.auxiliary.values()]
    dag = fit(problem.target, auxiliary, method)
    assert (dag.tables["decisions"]["study"] != "target").mean() > 0.6 and not dag.studies["weight_share"].any()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), test=st.sampled_from(["paper", "auto"]), refit=st.booleans())
def test_constraints_are_never_violated(seed, test, refit):
    problem, rng = example(2, auxiliary="identical", p=10, seed=seed), np.random.default_rng(seed)
    order = list(rng.permutation(problem.target.columns))  # against the truth, more often than not
    required = {(order[i], order[j]) for i, j in np.sort(rng.choice(10, (3, 2), replace=False))}
    forbidden, tiers = set(sorted(pairs(problem.truth) - required)[::2]), [order[:2], order[4:6], order[8:]]
    method = LayerPeeling(test=test, refit=refit)
    dag = fit(problem.target, problem.auxiliary, method, required=required, forbidden=forbidden, tiers=tiers)
    assert required <= pairs(dag) and not forbidden & pairs(dag)
    reaches = dag.total_effects() != 0
    assert not reaches.loc[tiers[2], tiers[0] + tiers[1]].any(axis=None)
    assert not reaches.loc[tiers[1], tiers[0]].any(axis=None)


def test_forbidding_one_direction_turns_an_edge_and_forbidding_both_blames_no_test():
    x = np.random.default_rng(0).normal(size=(200, 2)).cumsum(1)
    for edge in (("x0", "x1"), ("x1", "x0")):
        assert pairs(fit(x, method="tl", forbidden=[edge])) == {edge[::-1]}
    dag = fit(x, method="tl", forbidden=[("x0", "x1"), ("x1", "x0")])
    assert dag.edges.empty and "lacks power" not in dag.summary()


def test_a_known_order_needs_no_test(problem):
    dag = fit(problem.target, method="tl", order=problem.order)
    assert dag.tables["decisions"].empty and f1(dag, problem) > 0.85


@pytest.mark.parametrize("method", TRANSFER)
def test_a_study_abstains_near_a_variable_that_it_lacks(method):
    problem = example(2, auxiliary="identical", p=20, omega=5)
    lacking = problem.truth.layers[0][0]
    dag = fit(problem.target, [table.drop(columns=lacking) for table in problem.auxiliary.values()], method)
    first = dag.tables["decisions"].query("layer == 0").set_index("node")["study"]
    parents = problem.truth.edges.query("target == @lacking")["source"]
    assert (first[[lacking, *parents]] == "target").all() and (first != "target").mean() > 0.5
    assert f1(dag, problem) >= f1(fit(problem.target, method="tl"), problem)


def test_a_much_smaller_study_is_not_used_and_the_summary_says_so():
    problem = example(2, auxiliary="identical", p=12, omega=0.3)
    dag = fit(problem.target, problem.auxiliary)
    pd.testing.assert_frame_equal(dag.weights, fit(problem.target, method="tl").weights)
    assert "did not use" in dag.summary()


def test_adjust_removes_a_common_cause():
    rng = np.random.default_rng(0)
    motion = rng.normal(size=400)
    table = pd.DataFrame(rng.uniform(size=(400, 5)) + motion[:, None]).add_prefix("x")
    assert len(fit(table, method="tl").edges) >= 4
    assert fit(table.assign(motion=motion), method="tl", adjust=["motion"]).edges.empty


def test_serial_correlation_within_subjects_is_not_taken_for_edges():
    series = lfilter([1], [1, -0.95], np.random.default_rng(0).uniform(-1, 1, (10, 300, 12)), axis=1)
    table = pd.DataFrame(series.reshape(-1, 12)).add_prefix("x")
    assert len(fit(table, method="tl").edges) > 10
    dag = fit(table.assign(subject=np.repeat(np.arange(10), 300)), method="tl", subject="subject")
    assert len(dag.edges) <= 1


@pytest.mark.parametrize(("n", "p"), [(10, 40), (12, 2), (30, 6)])
@pytest.mark.parametrize("test", ["paper", "auto"])
def test_awkward_tables_give_finite_results(n, p, test):
    def table(seed):
        x = np.random.default_rng(seed).normal(size=(n, p))
        x[:, 0] = x[:, 0] > 0
        if p > 5:
            x[:, 1], x[:, 5] = x[:, 1].round(), x[:, 2] + x[:, 3] + 1e-9 * x[:, 5]
        return x

    dag = fit(table(0), [table(1), table(2)], LayerPeeling(test=test))
    assert np.isfinite(dag.edges[["weight", "std_error"]].to_numpy(float)).all() and np.isfinite(dag.score(table(3)))


def test_it_clones_pickles_and_bootstraps(problem):
    estimator = clone(LayerPeeling("global", alpha=0.05, n_jobs=1))
    estimator.fit(problem.target, auxiliary=problem.auxiliary, bootstrap=4)
    restored = pickle.loads(pickle.dumps(estimator))
    assert restored.score(problem.target) == estimator.score(problem.target)
    assert restored.dag_.edges["stability"].mean() > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transfer": "none"}, "cannot use auxiliary studies"),
        ({"transfer": "node"}, "transfer must be one of"),
        ({"test": "exact"}, "test must be one of"),
        ({"alpha": 0}, "alpha must be"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": "high"}, "threshold"),
        ({"threshold": None, "vote": True}, "Voting needs"),
    ],
)
def test_bad_options_are_refused(problem, options, message):
    with pytest.raises(kindag.InputError, match=message):
        fit(problem.target, problem.auxiliary, LayerPeeling(**options))


def test_covariates_are_refused(problem):
    with pytest.raises(kindag.InputError, match="adjust"):
        fit(problem.target, method="tl", covariates=["x0"])
