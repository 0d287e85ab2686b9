from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.metrics import average_precision_score

import kindag
from kindag import simulate
from kindag.analysis.draws.consensus import _acyclic
from kindag.data.constraints import Constraints
from kindag.model.draws import Probabilities


def learn(*tables, **options):
    return kindag.learn(*tables, **{"n_jobs": 1, **options})


def arrows(dag):
    return dag.graph.matrix(dag.graph.oriented)


def gaussian_chain(n=500):
    a, b, c = np.random.default_rng(0).normal(size=(3, n))
    return pd.DataFrame({"a": a, "b": a + b, "c": a + b + c})


@pytest.mark.parametrize("method", ["search", "tl", "local", "lasso"])
def test_every_pair_is_ranked_and_the_edges_are_the_likely_links(method):
    problem = simulate.random_example(p=15, n=120, auxiliary="identical", noise="laplace")
    dag = learn(problem.target, problem.auxiliary if method == "local" else None, method=method)
    chances, edges = dag.probabilities.to_numpy(), dag.edges
    links, apart = chances + chances.T, ~np.eye(15, dtype=bool)
    assert (chances[apart] > 0).all() and not chances.diagonal().any() and links.max() <= 1 + 1e-6
    assert len(np.unique(chances[apart & (links < 0.05)])) > 50
    listed = (dag.weights != 0).to_numpy()
    np.testing.assert_array_equal(listed | listed.T, links > 0.5)
    np.testing.assert_allclose(edges.probability, links[listed], atol=1e-6)
    np.testing.assert_array_equal(edges.oriented, chances[listed] >= 0.9)
    truth = (problem.truth.weights != 0).to_numpy()
    area = kindag.evaluate(dag, problem.truth)["auprc"]
    assert area == pytest.approx(average_precision_score(truth[apart], chances[apart])) and area > 0.5


def test_probabilities_are_calibrated_in_few_rows():
    stated, true = [], []
    for seed in range(6):
        problem = simulate.random_example(p=30, n=70, noise="t9", seed=seed)
        stated += [*learn(problem.target, draws=12).probabilities.to_numpy().ravel()]
        true += [*(problem.truth.weights != 0).to_numpy().ravel()]
    fifths = pd.DataFrame({"stated": stated, "true": true}).groupby(np.minimum(np.array(stated) // 0.2, 4)).mean()
    assert len(fifths) == 5 and (fifths.stated - fifths.true).abs().max() < 0.15


def test_an_open_link_is_certain_and_has_an_interval_but_no_direction():
    dag = learn(gaussian_chain(), draws=30)
    assert (dag.edges.probability > 0.99).all() and (dag.edges.weight_low > 0.3).all() and len(dag.edges) == 2
    assert 0.25 < dag.probabilities.loc["a", "b"] < 0.75 and not dag.edges.oriented.any()
    effects = dag.total_effect_intervals()
    assert not effects.oriented.any() and (effects.probability < 0.75).all() and (effects.low <= 0).all()
    assert abs(dag.score(gaussian_chain()) - learn(gaussian_chain(), draws=0).score(gaussian_chain())) < 0.02


def test_the_probability_of_an_effect_is_that_of_its_likeliest_path():
    dag = learn(simulate.random_example(p=6, n=80, seed=1).target)
    chances, effects = dag.probabilities, dag.total_effect_intervals()
    assert len(effects) > len(dag.edges)
    for source, target, stated in zip(effects.source, effects.target, effects.probability, strict=True):
        between = set(dag.variables) - {source, target}
        paths = [(source, *steps, target) for k in range(5) for steps in permutations(between, k)]
        best = max(np.prod([chances.at[step] for step in nx.utils.pairwise(path)]) for path in paths)
        assert stated == pytest.approx(best, abs=0.01)


def test_slopes_have_probabilities():
    problem = simulate.covariate_example(p=10, q=2, n=500)
    edges = learn(problem.target, covariates=problem.covariates).edges
    for name in problem.covariates:
        true = [problem.truth.slopes[name].at[pair] != 0 for pair in zip(edges.source, edges.target, strict=True)]
        assert any(true) and list(edges[f"probability_{name}"] > 0.5) == list(edges[f"slope_{name}"] != 0) == true


def test_a_doubtful_factor_leaves_its_edges_in_doubt():
    """Whether a faint factor is kept or not, the links that would stand in for it are neither sure nor ruled out."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(150, 12)) + rng.normal(size=(150, 1)) * np.append(np.full(5, 0.75), np.zeros(7))
    auto, without = (
        learn(values, hidden=hidden, draws=36).probabilities.to_numpy()[:5, :5].sum() for hidden in ("auto", 0)
    )
    with_one = learn(values, hidden=1, draws=36).probabilities.to_numpy()[:5, :5].sum()
    assert with_one + 0.1 < auto < without - 0.1


@pytest.mark.parametrize("fault", ["pairs", "feedback", "measurement"])
def test_where_the_model_fails_decided_arrows_are_still_true(fault):
    right = decided = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        weights = simulate.random_example(p=30, seed=seed).truth.weights.to_numpy().copy()
        noise = rng.laplace(size=(2000, 30))
        if fault == "pairs":
            noise[:, :16] += rng.laplace(size=(2000, 8)).repeat(2, 1)
        if fault == "feedback":
            weights.T[tuple(np.argwhere(weights)[::6].T)] = 0.4
        values = noise @ np.linalg.inv(np.eye(30) - weights)
        if fault == "measurement":
            values += 0.5 * values.std(0) * rng.normal(size=values.shape)
        found = arrows(learn(values, draws=9))
        right, decided = right + (found & (weights != 0)).sum(), decided + found.sum()
    assert decided > 30 and right >= 0.9 * decided


def test_clear_data_needs_few_draws_and_decides_its_arrows():
    clear, faint = (simulate.hidden_example(count=0, n=n, p=30) for n in (1000, 80))
    dags = [learn(problem.target) for problem in (clear, faint)]
    assert [dag.tables["resampling"].resamples[0] > 9 for dag in dags] == [False, True]
    np.testing.assert_array_equal(arrows(dags[0]), clear.truth.weights != 0)


def test_a_dense_graph_is_not_taken_for_a_failing_model():
    assert learn(simulate.hidden_example(count=0, p=25, edges_per_node=4, n=1500).target).edges.oriented.mean() > 0.95


def test_probabilities_ignore_units_workers_and_the_order_of_rows_and_columns():
    table = simulate.random_example(p=12, n=60, noise="t9").target
    expected = learn(table).probabilities
    other = (table * 10.0 ** np.arange(-6, 6)).sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(learn(other, n_jobs=2).probabilities.iloc[::-1, ::-1], expected, atol=2e-3)


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_score_is_a_mixture_of_students_t_over_the_draws(gaps):
    table = simulate.hidden_example(p=12, count=1, n=200).target * np.arange(1, 13) + 5
    dag, new = learn(table[:180], draws=4), table[180:].mask(np.random.default_rng(0).random((20, 12)) < gaps)
    freedom, each = dag.result.predictor.freedom, []
    for graph in dag.result.predictor.graphs:
        mixing = np.linalg.inv(np.eye(12) - graph.matrix())
        shape = (
            mixing.T @ (np.diag(graph.noise_variance) + graph.loadings.T @ graph.loadings) @ mixing * (1 - 2 / freedom)
        )
        each.append(
            [
                stats.multivariate_t(shape=shape[np.ix_(row == row, row == row)], df=freedom).logpdf(row[row == row])
                for row in new.to_numpy() - graph.encoding.centre
            ]
        )
    assert dag.score(new) == pytest.approx(np.mean(logsumexp(each, 0) - np.log(4)))


def test_a_draw_in_which_two_columns_agree_does_not_rule_the_score():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3))).add_prefix("x")
    table = table.assign(first=1.0 * (np.arange(100) * 37 % 100 < 30), second=1.0 * (np.arange(100) * 37 % 100 < 31))
    assert learn(table).score(table) < learn(table, draws=0).score(table) + 1


@pytest.mark.parametrize("seed", range(4))
def test_a_study_with_reversed_edges_turns_no_arrow(seed):
    problem = simulate.hidden_example(count=0, p=12, n=80, edges_per_node=1.2, seed=seed)
    weights = problem.truth.weights.to_numpy()
    other = np.random.default_rng(seed).laplace(size=(600, 12)) @ np.linalg.inv(np.eye(12) - weights.T)
    assert (arrows(learn(problem.target, [other])) & (weights.T != 0)).sum() <= 1


def test_one_spike_does_not_rule_the_score():
    table = simulate.random_example(p=30, n=140, noise="gaussian").target
    dag, new = learn(table[:60]), table[60:].copy()
    usual = dag.score(new)
    new.iloc[0, 0] += 300 * table.iloc[:, 0].std()
    assert usual - 6 < dag.score(new) < usual


def test_without_draws_there_are_no_probabilities_and_a_bootstrap_keeps_the_best_graph():
    table = simulate.random_example(p=15, n=50, noise="laplace").target
    best = learn(table, draws=0)
    assert "probability" not in best.edges and best.settings["draws"] == 0
    with pytest.raises(kindag.InputError, match="draws"):
        _ = best.probabilities
    pd.testing.assert_frame_equal(learn(table, draws=0, bootstrap=6).edges[best.edges.columns], best.edges)
    pd.testing.assert_frame_equal(learn(table, bootstrap=6).edges, learn(table, draws=6).edges)
    for bad in (-1, 2.5, "many"):
        with pytest.raises(kindag.InputError, match="draws"):
            learn(table, draws=bad)


@pytest.mark.parametrize("seed", range(5))
def test_cycles_are_broken_at_their_least_firm_edges(seed):
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(np.argwhere(np.triu(rng.random((20, 20)) < 0.3, 1)), axis=1)
    firmness, expected = rng.random(len(pairs)), nx.empty_graph(20, nx.DiGraph)
    for a, b in pairs[np.argsort(-firmness)]:
        expected.add_edge(*((b, a) if nx.has_path(expected, b, a) else (a, b)))
    found = nx.DiGraph(zip(*_acyclic(*pairs.T.copy(), firmness, Constraints.none(20)), strict=True))
    assert nx.is_directed_acyclic_graph(found) and set(found.edges) == set(expected.edges)


def test_stored_probabilities_are_close_and_never_higher():
    chances = np.append(np.geomspace(1e-9, 1, 500), 0)
    stored = Probabilities.decoded(codes := Probabilities.encoded(chances))
    np.testing.assert_allclose(stored, chances, rtol=0.012)
    assert (stored <= chances * (1 + 2e-4)).all() and np.array_equal(Probabilities.encoded(stored), codes)


def test_the_curves_of_many_studies_do_not_pass_for_the_targets_own_word(shared_data):
    folder = shared_data / "causal_chambers_lt"
    reference, truth = (pd.read_csv(folder / name) for name in ("uniform_reference.csv", "edges.csv"))
    others = [pd.read_csv(path) for path in sorted(folder.glob("uniform_*")) if "reference" not in path.name]
    dag = learn(reference[:100], others, draws=6)
    backwards = dag.edges.merge(truth, left_on=["source", "target"], right_on=["target", "source"])
    assert kindag.evaluate(dag, truth)["f1"] > 0.6 and not backwards.oriented.any()
