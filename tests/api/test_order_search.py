"""The default method on known graphs."""

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.simulate.graphs import random_graph
from kindag.simulate.noise import draw_noise

P = 30
NAMES = [f"x{j}" for j in range(P)]


def draw(weights, n, rng, noise="uniform"):
    p = len(weights)
    values = draw_noise(noise, (n, p), rng) @ np.linalg.inv(np.eye(p) - weights)
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(p)])


def learn(*tables, **options):
    return kindag.learn(*tables, **{"n_jobs": 1} | options)


def f1(dag, truth):
    return kindag.evaluate(dag, truth)["f1"]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def truth(rng):
    return random_graph(P, 1.5, rng)


def test_one_study_gives_its_graph_with_least_squares_weights_and_errors(truth, rng):
    table = draw(truth, 1000, rng) * rng.uniform(0.1, 10, P) + 7
    dag = learn(table)
    assert f1(dag, truth) == 1
    for node, edges in dag.edges.groupby("target"):
        design = np.column_stack([table[edges.source], np.ones(len(table))])
        weights, rss = np.linalg.lstsq(design, table[node])[:2]
        errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal() * rss / (len(table) - design.shape[1]))
        np.testing.assert_allclose(edges.weight, weights[:-1], rtol=1e-6)
        np.testing.assert_allclose(edges.std_error, errors[:-1], rtol=1e-6)


def test_a_node_may_have_many_parents(rng):
    weights = np.zeros((61, 61))
    weights[:60, 60] = 1.0
    assert np.count_nonzero(learn(draw(weights, 3000, rng)).weights["x60"]) == 60


@pytest.mark.parametrize(("n", "p"), [(100, 100), (12, 150)])
def test_independent_columns_give_almost_no_edges(n, p, rng):
    assert np.mean([len(learn(rng.normal(size=(n, p))).edges) for _ in range(3)]) <= 3


def test_more_variables_than_rows():
    problem = kindag.simulate.example(2, auxiliary="identical", n=40, p=120, omega=6)
    assert f1(learn(problem.target, problem.auxiliary), problem.truth) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_column_order_study_order_units_and_workers_change_nothing(seed):
    problem = kindag.simulate.example(2, noise="t9", p=24, n=60, seed=seed)
    rng = np.random.default_rng(seed)
    units = pd.Series(10 ** rng.uniform(-6, 6, 24), problem.target.columns)

    def changed(table):
        return (table * units)[rng.permutation(table.columns)]

    plain = learn(problem.target, problem.auxiliary)
    others = {name: changed(problem.auxiliary[name]) for name in reversed(problem.auxiliary)}
    other = learn(changed(problem.target), others, n_jobs=2)
    back = other.weights.loc[units.index, units.index].mul(units, axis=0).div(units, axis=1)
    np.testing.assert_allclose(back, plain.weights, rtol=1e-5)


def test_says_which_study_helped_where():
    problem = kindag.simulate.example(1, auxiliary="aux2")
    dag = learn(problem.target, problem.auxiliary)
    roles = dict(zip(dag.studies.study, dag.studies.role, strict=True))
    assert roles == {name: {"s": "stacked", "p": "lender", "u": "unused"}[name[0]] for name in problem.auxiliary}
    for k, name in enumerate(problem.auxiliary):
        if name.startswith("part"):
            theirs = problem.auxiliary_truth[name].weights.to_numpy()[dag.graph.source, dag.graph.target] != 0
            assert (dag.graph.borrowed[:, k] == theirs).mean() > 0.9


def test_identical_studies_give_the_weights_of_stacking(truth, rng):
    tables = [draw(truth, n, rng) for n in (40, 500, 500)]
    scores = [kindag.evaluate(dag, truth) for dag in (learn(tables[0], tables[1:]), learn(pd.concat(tables)))]
    assert scores[0]["f1"] >= scores[1]["f1"] - 0.02
    assert scores[0]["relative_error"] < 1.5 * scores[1]["relative_error"]


def test_the_target_keeps_what_is_its_own(truth, rng):
    own = truth.copy()
    lost, gained = np.abs(truth).argmax(), np.flatnonzero(np.triu(truth == 0, 1))[100]
    own.flat[lost], own.flat[gained] = 0.0, 0.9
    weights = learn(draw(own, 150, rng), [draw(truth, 1000, rng) for _ in range(4)]).weights.to_numpy()
    assert weights.flat[lost] == 0
    assert weights.flat[gained] == pytest.approx(0.9, abs=0.25)


def test_studies_with_every_edge_reversed_do_not_overrule_the_target(truth, rng):
    assert f1(learn(draw(truth, 150, rng), [draw(truth.T, 800, rng) for _ in range(3)]), truth) > 0.9


def test_an_empty_target_takes_no_edges(truth, rng):
    assert len(learn(draw(0 * truth, 100, rng), [draw(truth, 500, rng) for _ in range(3)]).edges) <= 1


def test_fifty_tiny_studies_add_up(truth, rng):
    target = draw(truth, 15, rng)
    assert f1(learn(target), truth) < 0.5
    assert f1(learn(target, [draw(truth, 15, rng) for _ in range(50)]), truth) > 0.9


def test_other_units_in_one_study_still_share_structure(truth, rng):
    study = draw(truth, 800, rng) * 10 ** rng.uniform(-3, 3, P)
    assert f1(learn(draw(truth, 40, rng), [study]), truth) > 0.9


def test_a_study_without_the_mediators_lends_no_shortcuts(rng):
    chains = np.zeros((P, P))
    chains[np.arange(0, P, 3), np.arange(1, P, 3)] = chains[np.arange(1, P, 3), np.arange(2, P, 3)] = 0.9
    mediators = NAMES[1::3][:5]
    others = [draw(chains, 2000, rng).drop(columns=mediators) for _ in range(3)]
    dag = learn(draw(chains, 100, rng), others)
    assert kindag.evaluate(dag, chains)["skeleton_f1"] == 1
    assert dag.graph.borrowed[dag.graph.source >= 15].all()


def test_a_small_study_borrows_covariate_effects():
    problem = kindag.simulate.covariate_example(n=60, p=20, q=2, related=2, unrelated=1)
    alone, helped = (
        kindag.evaluate(learn(problem.target, others, covariates=problem.covariates), problem.truth)
        for others in (None, problem.auxiliary)
    )
    assert helped["slope_f1"] > max(alone["slope_f1"], 0.9)


def test_smooth_series_give_no_edges_once_subjects_are_named(rng):
    noise = pd.DataFrame(rng.normal(size=(600, P)), columns=NAMES)
    table = noise.ewm(alpha=0.2).mean()
    assert len(learn(table).edges) > 20
    assert len(learn(table.assign(subject=np.arange(600) // 150), subject="subject").edges) <= 2


def test_a_time_limit_returns_a_graph_and_says_so():
    problem = kindag.simulate.example(2, p=40)
    dag = learn(problem.target, problem.auxiliary, time_limit=0)
    assert f1(dag, problem.truth) > 0.3
    assert any("stopped early" in note for note in dag.notes)
    assert not any("stopped early" in note for note in learn(problem.target, time_limit=600).notes)


def test_transfer_matches_stacking_on_real_fmri(shared_data):
    def first_subjects(site, count):
        table = pd.read_csv(shared_data / "abide_ho110" / f"{site}.csv.gz", usecols=range(31))
        chosen = table.subject.isin(table.subject.unique()[:count])
        return table[chosen], table[~chosen]

    target, held_out = first_subjects("KKI", 2)
    others = [first_subjects(site, 10)[0] for site in ("NYU", "PITT", "YALE")]
    alone, stacked, transfer = (
        learn(*tables, subject="subject").score(held_out) / 30
        for tables in ([target], [pd.concat([target, *others])], [target, others])
    )
    assert transfer > max(alone + 0.02, stacked - 0.005)


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_studies_without_the_hubs_do_no_harm(seed):
    problem = kindag.simulate.example(2, p=20, seed=seed)
    hubs = (problem.truth.weights != 0).sum(axis=1).nlargest(3).index
    others = [table.drop(columns=hubs) for table in problem.auxiliary.values()]
    assert f1(learn(problem.target, others), problem.truth) >= f1(learn(problem.target), problem.truth) - 0.02


def test_a_covariate_that_a_study_did_not_record_lends_no_edges(rng):
    def study(n):
        age = rng.normal(size=n)
        return draw(np.zeros((8, 8)), n, rng).add(age, axis=0).assign(age=age)

    others = [study(2000).assign(age=np.nan) for _ in range(3)]
    assert learn(study(100), others, covariates=["age"]).edges.empty


@pytest.mark.parametrize("seed", range(3))
def test_lenders_that_are_sure_of_an_edge_still_inform_its_direction(seed):
    problem = kindag.simulate.example(1, auxiliary="rewired", noise="t9", seed=seed)
    scores = kindag.evaluate(learn(problem.target, problem.auxiliary), problem.truth)
    assert scores["f1"] > scores["skeleton_f1"] - 0.035


def test_kin_supply_the_rare_spikes_that_the_target_missed(truth, rng):
    def study(n):
        return draw(truth, n, rng).assign(
            probe=rng.normal(0, 0.05, n) + rng.exponential(1, n) * (np.arange(n) % 40 == 39)
        )

    target, others = study(39), [study(400) for _ in range(3)]
    assert learn(target, others).graph.noise_variance[-1] > 3 * target.probe.var()


def test_mild_skew_orients_pairs_when_only_a_sample_of_the_rows_is_read(rng):
    pairs = np.kron(np.eye(20), [[0, 0.5], [0, 0]])
    values = (rng.gamma(25, size=(20_000, 40)) / 5) @ np.linalg.inv(np.eye(40) - pairs)
    assert f1(learn(values), pairs) >= 0.95
