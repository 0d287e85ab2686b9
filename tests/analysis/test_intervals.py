from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kindag
from kindag import simulate
from kindag.analysis.draws import running
from kindag.data import resampling
from kindag.data.constraints import Constraints
from kindag.data.preparation import prepare_studies
from kindag.data.resampling import choose_scheme, subsample
from kindag.model.draws import Draws
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Resampling, from_rows
from kindag.runtime.jobs import reporting
from kindag.search.structural_em import designs_of

METHODS = ["search", "tl", "lasso"]


def chain(n, rng, weights=(0.8, -0.6)):
    a, b, c = rng.uniform(-1, 1, (3, n))
    b = b + weights[0] * a
    return pd.DataFrame({"a": a, "b": b, "c": c + weights[1] * b})


def subjects(count, rows, rng, variation=0.0):
    parts = [chain(rows, rng, (0.8 + variation * rng.normal(), -0.6)).assign(subject=s) for s in range(count)]
    return pd.concat(parts, ignore_index=True)


def test_subjects_are_kept_whole_and_no_row_repeats():
    rng = np.random.default_rng(0)
    study = prepare_studies(subjects(9, 30, rng).sample(frac=1, random_state=0), subject="subject").target
    rows = choose_scheme(study).draw(rng)
    assert len(set(rows)) == len(rows)
    assert sorted(np.bincount(study.subjects[rows], minlength=9)) == [0] * 3 + [30] * 6
    assert [len(own) for own in subsample(study, rows).subject_rows()] == [30] * 6


def test_few_subjects_and_unlabelled_series_are_drawn_in_blocks():
    rng = np.random.default_rng(0)
    smooth = pd.DataFrame(lfilter([1], [1, -0.7], rng.normal(size=(600, 4)), axis=0))
    assert choose_scheme(prepare_studies(chain(600, rng)).target).unit == "rows"
    for studies in (prepare_studies(subjects(2, 300, rng), subject="subject"), prepare_studies(smooth)):
        rows = choose_scheme(studies.target).draw(rng)
        assert len(rows) == pytest.approx(400, abs=20)
        assert np.mean(np.diff(rows) == 1) > 0.9  # rows drawn singly would give 2/3


def test_a_draw_of_a_very_large_study_is_bounded_and_its_intervals_keep_their_width(monkeypatch):
    table = chain(3000, np.random.default_rng(0))
    monkeypatch.setattr(resampling, "MOST_CELLS", 0)
    monkeypatch.setattr(resampling, "MOST_ROWS", 300)
    fit = kindag.learn(table, order=list("abc"), draws=150, n_jobs=1).result
    edge = from_resamples_alone(fit).edges.iloc[0]
    assert fit.resampling.kept[0] == 300 and edge.weight_high - edge.weight_low == pytest.approx(
        3.92 * edge.std_error, 0.25
    )


def test_every_study_is_resampled():
    rng = np.random.default_rng(0)
    designs = designs_of(prepare_studies(chain(30, rng), [chain(60, rng), chain(90, rng)]))
    outcome, seen = kindag.OrderSearch(n_jobs=1).algorithm()(designs, Constraints.none(3)), []
    drawer = outcome.drawer()
    spy = outcome._replace(drawer=lambda: lambda rows, seed: seen.append(rows) or drawer(rows, seed))
    running.run_draws(spy, Constraints.none(3), running.DrawPlan(3, 0, 1))
    for study, size in enumerate((30, 60, 90)):
        assert list(np.bincount(np.concatenate([rows[study] for rows in seen]))) == [2] * size


def test_frequencies_and_intervals_follow_from_the_stored_resamples():
    graph = Graph.from_weights(Encoding.plain("abc"), np.array([[0, 2.0, 0], [0, 0, 0], [0, 0, 0]]))
    rows = [(0, 0, 1, True, 1.9), (1, 0, 1, False, 2.2), (2, 1, 0, True, 0.4), (2, 1, 2, True, 0.5)]
    *edges, weights = map(np.array, zip(*rows, strict=True))
    scheme = from_rows(Resampling, [("target", "rows", 10**7, 8 * 10**6, 4)])
    dag = kindag.DAG(Fit(graph, draws=Draws(*edges, weights[:, None], graph.covariance), resampling=scheme))
    edge = dag.edges.iloc[0]
    assert (edge.stability, edge.direction_frequency) == (0.75, 0.5)
    assert (edge.weight_low, edge.weight_high) == pytest.approx((0.0, 2.0 + 2 * 0.2))
    seen = dag.resampled_edges().set_index(["source", "target"])
    assert seen.stability.to_dict() == {("a", "b"): 0.75, ("b", "a"): 0.75, ("b", "c"): 0.25}
    assert list(seen.index[seen.in_fit]) == [("a", "b")]


def from_resamples_alone(fit):
    return kindag.DAG(replace(fit, draws=replace(fit.draws, least_covariance=0 * fit.draws.least_covariance)))


def test_resamples_alone_give_the_textbook_interval():
    table = chain(600, np.random.default_rng(1))
    fit = kindag.learn(table, order=list("abc"), bootstrap=300, n_jobs=1).result
    dag = from_resamples_alone(fit)
    (slope, _), covariance = np.polyfit(table.a, table.b, 1, cov=True)
    edge, error = dag.edges.iloc[0], np.sqrt(covariance[0, 0])
    assert (edge.weight_low - slope) / error == pytest.approx(-1.96, abs=0.45)
    assert (edge.weight_high - slope) / error == pytest.approx(1.96, abs=0.45)

    effect = dag.total_effect_intervals().set_index(["source", "target"]).loc["a", "c"]
    (first, second), (first_error, second_error) = fit.graph.edge_weights, fit.graph.edge_errors
    assert effect.effect == pytest.approx(first * second)
    assert effect.high - effect.low == pytest.approx(3.92 * np.hypot(first * second_error, second * first_error), 0.2)


def test_intervals_cover_and_stable_edges_are_true():
    hits, stable = [], []
    for seed in range(4):
        problem = simulate.random_example(p=15, n=150, seed=seed)
        truth = problem.truth.weights
        for edge in kindag.learn(problem.target, bootstrap=40, n_jobs=1).edges.itertuples():
            if true := truth.at[edge.source, edge.target]:
                hits.append(edge.weight_low <= true <= edge.weight_high)
            if edge.stability >= 0.8:
                stable.append(bool(true or truth.at[edge.target, edge.source]))
    assert min(len(hits), len(stable)) > 40
    assert np.mean(hits) >= 0.9
    assert np.mean(stable) >= 0.95


def test_with_subjects_the_interval_is_that_of_their_own_weights():
    table = subjects(12, 400, np.random.default_rng(0), variation=0.3)
    fit = kindag.learn(table, subject="subject", order=list("abc"), bootstrap=100, n_jobs=1).result
    edge = from_resamples_alone(fit).edges.iloc[0]
    own = table.groupby("subject").a.corr(table.b) * table.b.std() / table.a.std()
    assert edge.weight_high - edge.weight_low == pytest.approx(2 * 2.2 * own.sem(), rel=0.25)


def test_gaps_do_not_count_as_data():
    table = chain(400, np.random.default_rng(0))
    edges = [kindag.learn(t, order=list("abc"), bootstrap=20).edges for t in (table, table.assign(a=table.a[:200]))]
    whole, half = ((e.weight_high - e.weight_low)[0] for e in edges)
    assert half > 1.15 * whole


def test_independent_columns_do_not_gain_edges():
    dag = kindag.learn(np.random.default_rng(0).normal(size=(100, 100)), bootstrap=10, n_jobs=1)
    assert len(dag.tables["resamples"]) / 10 <= max(2 * len(dag.edges), 1)


def test_an_open_direction_is_split_evenly():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    edge = kindag.learn(pd.DataFrame({"x": x, "y": x + noise}), bootstrap=30, n_jobs=1).edges.iloc[0]
    assert edge.stability == 1
    assert edge.direction_frequency == pytest.approx(0.5, abs=0.15)


def test_slopes_have_intervals_that_follow_the_covariate_and_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    age, a, noise = rng.uniform(20, 60, 500), *rng.uniform(-1, 1, (2, 500))
    table = pd.DataFrame({"age": age, "a": a, "b": (0.05 * age - 1) * a + noise})
    kindag.learn(table, covariates=["age"], bootstrap=60, n_jobs=1).save(tmp_path / "model.json")
    dag = kindag.load(tmp_path / "model.json")
    slope, baseline = np.linalg.lstsq(np.column_stack([age * a, a, age, np.ones(500)]), table.b)[0][:2]
    assert slope - 0.015 < dag.edges.slope_age_low[0] < slope < dag.edges.slope_age_high[0] < slope + 0.015
    for point in (25, 55):
        edge = dag.at(age=point).edges.iloc[0]
        assert edge.weight_high - 0.6 < edge.weight_low < baseline + slope * point < edge.weight_high


@pytest.mark.parametrize("method", METHODS)
def test_a_column_that_is_constant_in_a_resample(method):
    rng = np.random.default_rng(0)
    table = chain(40, rng).assign(rare=np.arange(40) == 3, level=["x", "x", *"y" * 38]).astype({"rare": float})
    roles = {"adjust" if method == "tl" else "covariates": ["level"]}
    dag = kindag.learn(table, method=method, required=[("rare", "c")], bootstrap=15, n_jobs=1, **roles)
    assert np.isfinite(dag.edges[["stability", "weight_low", "weight_high"]]).all(axis=None)
    assert dag.edges.set_index(["source", "target"]).stability["rare", "c"] == 1


@pytest.mark.parametrize("method", METHODS)
def test_constraints_hold_in_every_resample(method):
    table = chain(100, np.random.default_rng(0))
    dag = kindag.learn(table, method=method, required=[("c", "a")], forbidden=[("b", "c")], bootstrap=8, n_jobs=1)
    seen = dag.resampled_edges().set_index(["source", "target"])
    assert (seen.stability["c", "a"], seen.direction_frequency["c", "a"]) == (1, 1)
    assert ("b", "c") not in seen.index


def test_result_depends_on_the_seed_alone(monkeypatch):
    problem = simulate.random_example(p=8, n=60, auxiliary="identical")

    def edges(target=problem.target, auxiliary=problem.auxiliary, **options):
        table = kindag.learn(target, auxiliary, bootstrap=6, **{"n_jobs": 1, **options}).resampled_edges()
        return table.sort_values(["source", "target"], ignore_index=True)

    expected = edges()
    pd.testing.assert_frame_equal(edges(n_jobs=2), expected, check_exact=True)
    shuffled = edges(problem.target.iloc[:, ::-1] * 1000, {k: t * 1000 for k, t in reversed(problem.auxiliary.items())})
    pd.testing.assert_frame_equal(shuffled, expected, atol=1e-4)
    assert not edges(seed=1).equals(expected)
    monkeypatch.setattr(running, "PROCESS_SECONDS", 0)
    pd.testing.assert_frame_equal(edges(n_jobs=2), expected, check_exact=True)


def test_progress_counts_the_resamples():
    steps = []
    with reporting(lambda *step: steps.append(step)):
        kindag.learn(chain(50, np.random.default_rng(0)), bootstrap=5, n_jobs=1)
    assert [done for task, done, _ in steps if task == "Draws"] == [0, 1, 2, 3, 4]


def test_graph_without_edges_and_graph_without_resamples():
    values = np.random.default_rng(0).uniform(size=(200, 2))
    dag = kindag.learn(values, forbidden=[("x0", "x1"), ("x1", "x0")], bootstrap=1, n_jobs=1)
    assert dag.edges.empty and dag.resampled_edges().empty and dag.total_effect_intervals().empty
    with pytest.raises(kindag.InputError, match="without the bootstrap"):
        kindag.learn(values, draws=0).total_effect_intervals()
