"""CovariateLasso as users meet it, and what both covariate methods promise."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import kindag
from kindag import CovariateLasso, InputError
from kindag.simulate import covariate_example

both_methods = pytest.mark.parametrize("method", ["lasso", "search"])


def terms_of(dag):
    matrices = {"": dag.weights, **dag.slopes}
    return {(*pair, name) for name, matrix in matrices.items() for pair, value in matrix.stack().items() if value}


def scans(n_subjects, rows, slope, seed, p=8):
    """A chain whose weights differ between subjects. Age changes only the first edge."""
    rng, tables = np.random.default_rng(seed), []
    for subject, age in enumerate(rng.normal(size=n_subjects)):
        values = rng.normal(size=(rows, p))
        for j in range(1, p):
            values[:, j] += (0.5 + 0.25 * rng.normal() + slope * age * (j == 1)) * values[:, j - 1]
        tables.append(pd.DataFrame(values).add_prefix("x").assign(subject=subject, age=age))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize(("known", "least"), [(True, 0.92), (False, 0.8)])
def test_it_recovers_simulated_graphs(known, least):
    scores = []
    for seed in range(3):
        problem = covariate_example(p=25, q=3, seed=seed)
        order = problem.order if known else None
        dag = kindag.learn(problem.target, covariates=problem.covariates, method="lasso", order=order)
        scores.append(kindag.evaluate(dag, problem.truth))
    assert pd.DataFrame(scores)[["f1", "slope_f1"]].mean().min() > least


def test_the_refit_is_least_squares_with_its_standard_errors():
    rng = np.random.default_rng(0)
    age, a, b = 50 + 10 * rng.normal(size=300), 3 + 2 * rng.normal(size=300), rng.normal(size=300)
    y = 0.1 * age + (0.6 + 0.03 * (age - 50)) * a + 0.08 * (age - 50) * b + rng.normal(size=300)
    table = pd.DataFrame({"a": a, "b": b, "y": y, "age": age})
    dag = CovariateLasso().fit(table, covariates=["age"], order=["a", "b", "y"]).dag_
    assert terms_of(dag) == {("a", "y", ""), ("a", "y", "age"), ("b", "y", "age")}

    x = age - age.mean()
    design = np.column_stack([a, a * x, b * x, x, np.ones(300)])
    coefficients, (residual,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * residual / 295)
    order = np.argsort([dag.variables[j] for j in dag.graph.source])
    np.testing.assert_allclose(dag.graph.coefficients[order].ravel()[[0, 1, 3]], coefficients[:3], rtol=1e-6)
    variances = np.einsum("eaa->ea", dag.graph.covariance[order]).ravel()
    np.testing.assert_allclose(np.sqrt(variances[[0, 1, 3]]), errors[:3], rtol=1e-6)
    assert dag.graph.noise_variance[dag.variables.index("y")] == pytest.approx(residual / 295)

    shrunk = CovariateLasso(refit=False).fit(table, covariates=["age"], order=["a", "b", "y"]).dag_
    assert terms_of(shrunk) == terms_of(dag)
    assert 0 < shrunk.weights.loc["a", "y"] < dag.weights.loc["a", "y"]


@both_methods
@pytest.mark.parametrize("known", [True, False])
def test_units_offsets_and_column_order_change_no_term(method, known):
    problem, rng = covariate_example(n=120, p=14, q=2, seed=7), np.random.default_rng(0)
    changed = problem.target * 10 ** rng.uniform(-3, 3, 16) * rng.choice([-1, 1], 16) + rng.uniform(-100, 100, 16)
    options = {"method": method, "order": problem.order if known else None}
    plain = kindag.learn(problem.target, covariates=["c0", "c1"], **options)
    other = kindag.learn(changed[rng.permutation(changed.columns)], covariates=["c1", "c0"], **options)
    assert len(terms_of(plain)) > 10
    assert terms_of(plain) == terms_of(other)


@both_methods
@pytest.mark.parametrize("role", ["covariates", "adjust"])
def test_a_column_that_only_shifts_means_creates_no_edge(method, role):
    rng = np.random.default_rng(1)
    age = rng.uniform(20, 80, 400)
    table = pd.DataFrame(rng.normal(size=(400, 6)) + 0.2 * age[:, None]).add_prefix("x")
    assert len(kindag.learn(table, method=method, hidden=0).edges) >= 5
    assert kindag.learn(table.assign(age=age), method=method, **{role: ["age"]}).edges.empty


@both_methods
def test_a_slope_alone_is_an_edge_and_decides_its_direction(method):
    rng = np.random.default_rng(2)
    dose, cause = rng.normal(size=(2, 1000))
    table = pd.DataFrame({"effect": 0.8 * dose * cause + rng.normal(size=1000), "cause": cause, "dose": dose})
    dag = kindag.learn(table, covariates=["dose"], method=method)
    assert terms_of(dag) == {("cause", "effect", "dose")}
    assert len(dag.edges) == 1
    assert dag.at(dose=1).weights.loc["cause", "effect"] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_constraints_hold_even_when_the_data_disagree(seed):
    problem, rng = covariate_example(n=150, p=12, q=2, edges_per_node=2.5, seed=seed), np.random.default_rng(seed)
    names = [str(name) for name in rng.permutation(problem.order)]
    tiers, required = [names[:2], names[4:6], names[9:11]], [(names[2], names[7]), (names[7], names[8])]
    forbidden = list(zip(problem.truth.edges.source, problem.truth.edges.target, strict=True))[:6]
    forbidden = [pair for pair in forbidden if pair not in required]
    estimator = CovariateLasso(["ebic", "cv", 0.03][seed % 3], refit=seed < 3, n_penalties=25)
    dag = estimator.fit(
        problem.target, covariates=["c0", "c1"], tiers=tiers, required=required, forbidden=forbidden
    ).dag_
    edges = set(zip(dag.edges.source, dag.edges.target, strict=True))
    assert len(edges) > 5
    assert set(required) <= edges
    assert not set(forbidden) & edges
    ranks = [(a, b) for early, late in zip(tiers, tiers[1:], strict=False) for a in early for b in late]
    assert nx.is_directed_acyclic_graph(nx.DiGraph([*edges, *ranks]))


@pytest.mark.parametrize("order", [None, ["a", "b", "c"]])
def test_a_required_edge_is_not_shrunk(order):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["a", "b", "c"])
    dag = CovariateLasso(5.0, refit=False).fit(table, required=[("a", "c")], order=order).dag_
    assert len(dag.edges) == 1
    assert dag.weights.loc["a", "c"] == pytest.approx(np.polyfit(table.a, table.c, 1)[0], abs=1e-5)


@pytest.mark.parametrize(
    "method", ["search", CovariateLasso(), CovariateLasso("cv"), CovariateLasso(0.02, refit=False)]
)
def test_slopes_of_age_are_judged_by_subjects(method):
    table, order = scans(40, 120, slope=0.4, seed=0), [f"x{j}" for j in range(8)]
    dag = kindag.learn(table, covariates=["age"], subject="subject", method=method, order=order)
    assert {term for term in terms_of(dag) if term[2]} == {("x0", "x1", "age")}
    # A subject's weight has a spread of about 0.2 once scaled, so 40 subjects give about 0.03; 4,800 rows give 0.013.
    assert dag.edges.set_index(["source", "target"]).std_error["x3", "x4"] > 0.02


@pytest.mark.parametrize("penalty", ["ebic", "cv"])
@pytest.mark.parametrize("n_subjects", [1, 2, 3])
def test_very_few_subjects_give_edges_with_finite_errors(n_subjects, penalty):
    table, covariates = scans(n_subjects, 200, slope=0.4, seed=1), ["age"] * (n_subjects > 1)
    table = table if covariates else table.drop(columns="age")
    dag = CovariateLasso(penalty, n_penalties=20).fit(table, covariates=covariates, subject="subject").dag_
    assert len(dag.edges) >= 4
    assert dag.edges.std_error.between(0.01, 1).all()
    assert not any(term[2] for term in terms_of(dag))


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("penalty", ["ebic", "cv"])
def test_noise_with_more_terms_than_rows_does_not_fill_the_graph(penalty, known):
    sizes = []
    for seed in range(4):
        problem = covariate_example(n=30, p=30, q=2, edges_per_node=0, seed=seed)
        options = {"covariates": ["c0", "c1"], "order": problem.order if known else None}
        sizes.append(len(CovariateLasso(penalty, n_penalties=30).fit(problem.target, **options).dag_.edges))
    assert len(CovariateLasso(0.05).fit(problem.target, **options).dag_.edges) > 200  # the path does reach a full graph
    # Each node's own cross-validation takes about one chance term; the other choices take almost none.
    assert np.mean(sizes) <= (30 if (penalty, known) == ("cv", True) else 1)


@pytest.mark.parametrize("n", [6, 10, 20])
def test_tiny_samples_of_noise_give_almost_no_edges(n):
    tables = np.random.default_rng(n).normal(size=(3, n, 100))
    assert np.mean([len(CovariateLasso().fit(table).dag_.edges) for table in tables]) <= 2


def test_permuted_ages_give_almost_no_slopes_in_abide(shared_data):
    table = pd.read_csv(shared_data / "abide_ho110" / "KKI.csv.gz").iloc[:, :41].copy()
    ages = pd.read_csv(shared_data / "abide_ho110" / "phenotypes.csv").set_index("subject").age[table.subject.unique()]
    table["age"] = table.subject.map(pd.Series(np.random.default_rng(0).permutation(ages), ages.index))
    for method in ("lasso", "search"):
        dag = kindag.learn(table, covariates=["age"], subject="subject", method=method, n_jobs=1)
        assert len(dag.edges) > 50
        assert np.count_nonzero(dag.slopes["age"]) <= 2


def test_it_is_a_scikit_learn_estimator():
    table = covariate_example(n=150, p=8, q=1, modulated=False, seed=0).target
    search = GridSearchCV(CovariateLasso(), {"penalty": [0.1, 5.0]}, cv=2).fit(table, covariates=["c0"])
    assert search.best_params_ == {"penalty": 0.1}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(table) == search.score(table)
    assert clone(CovariateLasso("cv", folds=3)).get_params()["folds"] == 3


def test_auxiliary_studies_are_refused():
    problem = covariate_example(n=50, p=5, q=1, related=1)
    with pytest.raises(InputError, match="cannot use auxiliary studies"):
        kindag.learn(problem.target, problem.auxiliary, covariates=["c0"], method="lasso")


@pytest.mark.parametrize(
    "option",
    [
        {"penalty": "aic"},
        {"penalty": -1},
        {"penalty": float("nan")},
        {"penalty": True},
        {"penalty": [0.1]},
        {"refit": "no"},
        {"gamma": -1},
        {"folds": 1},
        {"folds": 60, "penalty": "cv"},
        {"n_penalties": 2.5},
        {"min_ratio": 1},
        {"tol": 0},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        CovariateLasso(**option).fit(covariate_example(n=50, p=5, q=1).target)


@pytest.mark.parametrize("penalties", [[], 0.1, [0.1, 0], ["a"]])
def test_bad_penalties_of_a_path_are_refused(penalties):
    with pytest.raises(InputError, match="penalt"):
        CovariateLasso().path(covariate_example(n=50, p=5, q=1).target, penalties)
