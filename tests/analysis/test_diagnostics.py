import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import kindag
from kindag import InputError, simulate
from kindag.analysis import diagnostics

GAUSSIAN, DEPENDENT, SERIAL = "look Gaussian", "depend on each other", "Neighbouring rows"


def findings(table, **options):
    summary = kindag.learn(table, n_jobs=1, **options).summary()
    return {phrase for phrase in (GAUSSIAN, DEPENDENT, SERIAL) if phrase in summary}


def noise(columns, rows=1000, seed=0):
    return np.random.default_rng(seed).uniform(-1.7, 1.7, (columns, rows))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["uniform", "laplace", "gaussian"])
def test_a_model_that_holds_raises_no_alarm(kind, seed):
    table = simulate.random_example(p=20, n=600, noise=kind, seed=seed).target
    assert findings(table) == ({GAUSSIAN} if kind == "gaussian" else set())


def test_a_curve_that_was_not_fitted_is_named():
    a, b, c, d = noise(4)
    dag = kindag.learn(pd.DataFrame({"a": a, "b": b + a**2, "c": c, "d": d + c}), nonlinear=False, n_jobs=1)
    assert any(DEPENDENT in note and "a and b" in note for note in dag.notes)
    assert list(dag.tables["diagnostics"]["depends_on"]) == ["b", "a", "", ""]


def test_a_hidden_cause_is_noticed():
    hidden, a, b, c = np.random.default_rng(0).exponential(size=(4, 2000))
    assert findings(pd.DataFrame({"a": a + hidden, "b": b + hidden, "c": c})) == {DEPENDENT}


def test_serial_correlation_is_noticed_unless_subjects_account_for_it():
    a, b, c = signal.lfilter([1], [1, -0.6], noise(3))
    table = pd.DataFrame({"a": a, "b": b + a, "c": c})
    assert SERIAL in findings(table)
    assert SERIAL not in findings(table.assign(scan="first"), subject="scan")
    assert SERIAL not in findings(table.sample(frac=1, random_state=0).sort_values("a"))


def test_the_table_describes_the_residuals():
    a, b = np.random.default_rng(0).exponential(size=(2, 500))
    dag = kindag.learn(pd.DataFrame({"a": a, "b": 40 * (b + a)}), n_jobs=1)
    left = 40 * (b + a) - dag.weights.loc["a", "b"] * a
    row = dag.tables["diagnostics"].set_index("variable").loc["b"]
    assert row["skewness"] == pytest.approx(stats.skew(left), rel=1e-3)
    assert row["excess_kurtosis"] == pytest.approx(stats.kurtosis(left), rel=1e-3)
    assert row["autocorrelation"] == pytest.approx(pd.Series(left).autocorr(), abs=0.005)


def test_large_tables_are_sampled_and_taken_in_blocks(monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_CELLS", 5000)
    monkeypatch.setattr(diagnostics, "BLOCK", 2)
    a, b, c, d, e = signal.lfilter([1], [1, -0.4], noise(5, 20_000))
    dag = kindag.learn(pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e + b**2}), nonlinear=False, n_jobs=1)
    assert list(dag.tables["diagnostics"]["depends_on"]) == ["", "e", "", "", "b"]
    assert SERIAL in dag.summary()


def validation(problem, **options):
    dag = kindag.learn(problem.target, problem.auxiliary or None, cross_validate=True, **{"n_jobs": 1} | options)
    return dag, dag.tables["validation"].set_index("model")


def test_cross_validation_sees_that_borrowing_beats_both_rivals():
    dag, table = validation(simulate.example(2, p=20, n=50, seed=1))
    assert table["log_likelihood"].idxmax() == "this fit"
    assert "better than all studies stacked" in dag.summary()
    assert table.loc["the target alone", "lead_of_fit"] > 0


def test_cross_validation_sees_that_identical_studies_stack():
    table = validation(simulate.random_example(p=12, n=40, auxiliary="identical", omega=10))[1]["log_likelihood"]
    assert table["all studies stacked"] > table["the target alone"] > table["a graph without edges"]


def test_cross_validation_estimates_the_score_on_new_rows():
    problem = simulate.random_example(p=8, n=1500, noise="gaussian")
    dag, table = validation(problem)
    assert list(table.index) == ["this fit", "a graph without edges"]
    assert table.loc["this fit", "log_likelihood"] == pytest.approx(dag.score(problem.truth.sample(20_000)), abs=0.15)
    marginals = stats.norm(problem.target.mean(), problem.target.std()).logpdf(problem.target).sum(1).mean()
    assert table.loc["a graph without edges", "log_likelihood"] == pytest.approx(marginals, abs=0.03)
    pd.testing.assert_frame_equal(table, validation(problem, n_jobs=2)[1])


def test_cross_validation_holds_out_whole_subjects():
    """Each subject's rows are near copies, which would flatter edges fitted to noise if rows were held out."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((15, 6)).repeat(8, 0) + rng.normal(0, 0.05, (120, 6)), columns=[*"abcdef"])
    every_edge = [(a, b) for a in "abcdef" for b in "abcdef" if a < b]
    table["id"] = np.arange(120) // 8
    dag = kindag.learn(table, subject="id", required=every_edge, cross_validate=True, n_jobs=1)
    assert dag.tables["validation"]["lead_of_fit"].iloc[-1] < 0
    assert "held-out subjects" in dag.summary()


def test_cross_validation_needs_enough_rows():
    with pytest.raises(InputError, match="needs 15 rows"):
        validation(simulate.random_example(p=6, n=14))


def test_the_stacked_rival_is_not_handicapped_by_a_studys_scale():
    problem = simulate.random_example(p=12, n=40, auxiliary="identical", omega=10)
    louder = {name: 100 * table for name, table in problem.auxiliary.items()}
    tables = [
        validation(simulate.Simulation(problem.target, others, problem.truth))[1]
        for others in (problem.auxiliary, louder)
    ]
    pd.testing.assert_frame_equal(*tables)
