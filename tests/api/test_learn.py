import json
import pickle

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold

import kindag

METHODS = ["search", "tl", "global", "layer", "local", "lasso"]
ESTIMATORS = [
    kindag.OrderSearch(penalty=1.5, n_jobs=1),
    kindag.LayerPeeling(transfer="none", n_jobs=1),
    kindag.CovariateLasso(n_jobs=1),
]


def chain(rows, seed=0):
    """a -> b -> c with weights 1 and -0.8, and d alone."""
    a, b, c, d = np.random.default_rng(seed).uniform(-1, 1, (4, rows))
    return pd.DataFrame({"c": c - 0.8 * (b + a), "d": d, "b": b + a, "a": a})


def fit(method, **arguments):
    auxiliary = None if method in ("tl", "lasso") else {"kin": chain(600, 1)}
    order = list("abcd") if method == "lasso" else None
    return kindag.learn(chain(600), auxiliary, method=method, order=order, n_jobs=1, **arguments)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_goes_through_the_whole_pipeline(method, tmp_path):
    dag = fit(method, bootstrap=4, cross_validate=True)
    assert dag.edges[["source", "target"]].sort_values("source").values.tolist() == [["a", "b"], ["b", "c"]]
    assert dag.weights.loc["b", "c"] == pytest.approx(-0.8, abs=0.15)
    assert dag.layers == [["c", "d"], ["b"], ["a"]]
    assert dag.edges["oriented"].all() and (dag.edges["stability"] == 1).all()
    assert {"diagnostics", "validation"} <= set(dag.tables)

    dag.save(tmp_path / "model.json")
    loaded = kindag.load(tmp_path / "model.json")
    for name, table in dag.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_exact=True)
    pd.testing.assert_frame_equal(loaded.edges, dag.edges, check_exact=True)
    assert (repr(loaded), loaded.settings) == (repr(dag), dag.settings)
    assert loaded.score(chain(50, 2)) == dag.score(chain(50, 2))


def test_without_draws_score_is_the_gaussian_log_likelihood():
    dag, new = fit("search", draws=0), chain(40, 2)
    mixing = np.linalg.inv(np.eye(4) - dag.weights.to_numpy())
    normal = multivariate_normal(chain(600).mean(), mixing.T @ np.diag(dag.graph.noise_variance) @ mixing)
    assert dag.score(new[list("abcd")]) == pytest.approx(normal.logpdf(new).mean())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_estimators_follow_scikit_learn(estimator):
    with pytest.raises(NotFittedError):
        estimator.score(chain(10))
    fitted = clone(estimator).fit(chain(200))
    assert fitted.get_params() == estimator.get_params()
    assert not hasattr(clone(fitted), "dag_")
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.score(chain(50, 1)) == fitted.dag_.score(chain(50, 1))


def test_grid_search_rejects_a_penalty_that_forbids_edges():
    search = GridSearchCV(kindag.OrderSearch(n_jobs=1), {"penalty": [1000.0, 1.0]}, cv=KFold(3), error_score="raise")
    search.fit(chain(150), auxiliary={"kin": chain(100, 1)})
    assert search.best_params_ == {"penalty": 1.0}
    assert search.best_estimator_.dag_.studies["study"].tolist() == ["kin"]


def test_an_estimator_keeps_its_own_options_unless_learn_is_given_others():
    estimator = kindag.OrderSearch(seed=5, n_jobs=1)
    assert kindag.learn(chain(50), method=estimator).settings["seed"] == 5
    assert kindag.learn(chain(50), method=estimator, seed=0).settings["seed"] == 0
    assert estimator.seed == 5 and not hasattr(estimator, "dag_")


def test_settings_are_json_and_repeat_the_fit():
    knowledge = {"forbidden": {("a", "b")}, "tiers": [pd.Index(["d"]), np.array(["c"])]}
    dag = kindag.learn(chain(80), seed=np.int64(3), n_jobs=1, **knowledge)
    settings = json.loads(json.dumps(dag.settings))
    assert settings.pop("version") == kindag.__version__
    estimator = getattr(kindag, settings.pop("estimator"))(n_jobs=1)
    estimator.set_params(**{name: settings.pop(name) for name in estimator.get_params() if name in settings})
    assert settings == {"forbidden": [["a", "b"]], "tiers": [["d"], ["c"]]}
    assert estimator.fit(chain(80), **settings).dag_.edges.equals(dag.edges)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "pc"}, "Unknown method 'pc'"),
        ({"method": kindag.OrderSearch}, "Unknown method"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"n_jobs": 0}, "jobs"),
        ({"bootstrap": True}, "number of resamples"),
        ({"bootstrap": -3}, "number of resamples"),
    ],
)
def test_bad_options_are_named(arguments, message):
    with pytest.raises(kindag.InputError, match=message):
        kindag.learn(chain(30), **arguments)


def test_auxiliary_studies_in_the_place_of_y_are_not_ignored():
    with pytest.raises(kindag.InputError, match="auxiliary="):
        kindag.OrderSearch().fit(chain(30), [chain(30, 1)])


@pytest.mark.parametrize("write", ["save", "report", "export"])
def test_a_dag_never_overwrites_the_files_that_it_came_from(tmp_path, write):
    paths = [tmp_path / "target.csv", tmp_path / "kin.csv"]
    for seed, path in enumerate(paths):
        chain(50, seed).to_csv(path, index=False)
    dag = kindag.learn(paths[0], {"kin": str(paths[1])}, n_jobs=1)
    for path in paths:
        with pytest.raises(kindag.InputError, match="overwrite the input"):
            getattr(dag, write)(path)


def test_changing_a_returned_table_does_not_change_the_model():
    dag = fit("search")
    before = dag.edges.copy(), dag.weights.copy(), dag.studies.copy()
    for table in (dag.edges, dag.weights, dag.studies):
        table.iloc[0] = table.iloc[-1]
        del table[table.columns[0]]
    assert all(a.equals(b) for a, b in zip(before, (dag.edges, dag.weights, dag.studies), strict=True))


def test_the_facade_reaches_effects_figures_and_exports(tmp_path):
    problem = kindag.simulate.covariate_example(p=6, q=1, related=1, seed=1)
    dag = kindag.learn(problem.target, problem.auxiliary, covariates="c0", bootstrap=5, n_jobs=1).at(c0=1)
    weights = dag.weights.to_numpy()
    np.testing.assert_allclose(dag.total_effects(), np.linalg.inv(np.eye(6) - weights) - np.eye(6), atol=1e-12)
    source, target, effect, low, high, *_ = dag.total_effect_intervals().iloc[0]
    assert low < effect < high and dag.paths(source, target)["effect"].sum() == pytest.approx(effect)
    assert dag.resampled_edges()["in_fit"].sum() == len(dag.edges)
    assert (dag.sample(3, do={source: 2.0})[source] == 2).all()
    assert set(dag.borrowing["node"]) == set(dag.variables)

    pairs = set(zip(dag.edges["source"], dag.edges["target"], strict=True))
    dag.export(tmp_path / "graph.txt", "gml")
    assert set(dag.to_networkx().edges) == set(nx.read_gml(tmp_path / "graph.txt").edges) == pairs
    for figure in (dag.plot(min_weight=0.1), dag.plot_borrowing(), dag.plot_covariates("c0", max_edges=2)):
        assert figure.axes
        plt.close(figure)
    assert dag.summary().splitlines()[0] in dag._repr_html_()


@pytest.mark.parametrize("method", ["search", "tl", "global", "layer", "local", "lasso"])
def test_every_method_takes_rows_that_repeat(method):
    problem = kindag.simulate.random_example(p=8, n=300, auxiliary="identical")
    others = None if method in ("tl", "lasso") else [pd.concat([table] * 2) for table in problem.auxiliary.values()]
    dag = kindag.learn(pd.concat([problem.target] * 3), others, method=method, draws=3, n_jobs=1)
    assert kindag.evaluate(dag, problem.truth)["skeleton_f1"] > 0.7
