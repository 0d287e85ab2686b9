"""Curved edges against known functions, and their splines against SciPy's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline

import kindag
from kindag.model.splines import N_KNOTS, spline_values
from kindag.simulate import curved_example


@pytest.fixture(scope="module")
def table():
    a, b, c = np.random.default_rng(0).normal(size=(3, 4000))
    b = 3 * np.tanh(a) + 0.5 * b
    return pd.DataFrame({"a": 10 * a + 100, "b": b, "c": c - b})


@pytest.fixture(scope="module")
def dag(table):
    return kindag.learn(table, n_jobs=1)


@pytest.mark.parametrize("derivative", range(3))
def test_splines_are_natural_cubic_ones(derivative):
    rng = np.random.default_rng(0)
    knots, weights = np.sort(rng.normal(size=(1, N_KNOTS))), rng.normal(size=(1, 1, N_KNOTS))
    natural = CubicSpline(knots[0], spline_values(weights, knots, knots)[0, 0], bc_type="natural")
    x = np.linspace(knots[:, 0], knots[:, -1], 50, axis=1)
    np.testing.assert_allclose(spline_values(weights, knots, x, derivative)[0, 0], natural(x[0], derivative), atol=1e-8)
    np.testing.assert_allclose(spline_values(weights, knots, np.array([[-9.0, 9.0]]), 2), 0, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n", [300, 2000])
def test_curved_graphs_are_found(n, seed):
    problem = curved_example(n=n, seed=seed)
    assert kindag.evaluate(kindag.learn(problem.target, n_jobs=1), problem.truth)["f1"] > 0.92


def test_a_curve_is_flagged_decides_its_direction_and_has_its_average_slope(table, dag):
    curve, line = dag.edges.itertuples()
    assert (curve.source, curve.target, curve.nonlinear, curve.oriented, line.nonlinear) == (
        "a",
        "b",
        True,
        True,
        False,
    )
    assert curve.weight == pytest.approx(np.mean(0.3 / np.cosh((table.a - 100) / 10) ** 2), abs=0.004)
    effect = 3 * (np.tanh((dag.curves.value - 100) / 10) - np.tanh((table.a.mean() - 100) / 10))
    np.testing.assert_allclose(dag.curves.effect, effect, atol=0.1)
    assert "1 edge is curved" in dag.summary()
    assert not kindag.learn(table, nonlinear=False, n_jobs=1).edges.nonlinear.any()


def test_an_effect_without_any_slope_is_found():
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    (edge,) = kindag.learn(pd.DataFrame({"a": a, "b": b + np.abs(a)}), n_jobs=1).edges.itertuples()
    assert (edge.source, edge.nonlinear) == ("a", True) and abs(edge.weight) < 3 * edge.std_error


def test_score_and_sample_follow_the_curve_and_survive_saving(table, dag, tmp_path):
    dag.save(tmp_path / "model.json")
    again = kindag.load(tmp_path / "model.json")
    residuals = table.a - 100, table.b - 3 * np.tanh((table.a - 100) / 10), table.c + table.b
    true = sum(stats.norm.logpdf(part, scale=scale).mean() for part, scale in zip(residuals, (10, 0.5, 1), strict=True))
    assert again.score(table) == dag.score(table) == pytest.approx(true, abs=0.01)
    assert again.sample(5000, do={"a": 115}).c.mean() == pytest.approx(-3 * np.tanh(1.5), abs=0.1)
    assert again.score(table.assign(c=np.nan)) == pytest.approx(true - stats.norm.logpdf(residuals[2]).mean(), abs=0.01)


def test_curves_are_found_through_gaps_and_lent_by_other_studies():
    problem = curved_example(n=1500, p=15)
    gappy = problem.target.mask(np.random.default_rng(0).random((1500, 15)) < 0.1)
    for tables in ([gappy], [problem.target[:50], [problem.target[50:]]]):
        assert kindag.evaluate(kindag.learn(*tables, n_jobs=1), problem.truth)["f1"] > 0.9


@pytest.mark.parametrize("noise", ["laplace", "uniform", "skewed"])
def test_lines_stay_lines_even_if_curves_are_offered(noise):
    problem = kindag.simulate.random_example(p=20, n=2000, noise=noise)
    dag = kindag.learn(problem.target, nonlinear=True, n_jobs=1)
    assert dag.edges.nonlinear.sum() <= 1 and kindag.evaluate(dag, problem.truth)["f1"] > 0.95


def test_a_two_valued_variable_is_sampled_with_its_two_values():
    rng = np.random.default_rng(0)
    dose = rng.uniform(-1, 1, 5000)
    treated = np.where(rng.random(5000) < 0.3 + 0.25 * dose, 7.5, 2.0)
    table = pd.DataFrame({"dose": dose, "treated": treated, "outcome": treated + rng.laplace(size=5000)})
    drawn = kindag.learn(table, order=list(table), n_jobs=1).sample(50_000)
    assert set(drawn.treated) == {2.0, 7.5}
    np.testing.assert_allclose(drawn.corr(), table.corr(), atol=0.04)
    assert drawn.treated.mean() == pytest.approx(treated.mean(), abs=0.05)


def test_the_plot_draws_the_curve(dag):
    (axes,) = dag.plot_curves().axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), dag.curves[["value", "effect"]])
    with pytest.raises(kindag.InputError, match="No edge was found to be curved"):
        kindag.simulate.random_example().truth.plot_curves()
