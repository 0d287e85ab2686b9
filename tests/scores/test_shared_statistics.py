"""The design, effective rows and the shape score against plain formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from scipy.special import logsumexp

import kindag
from kindag.data.preparation import prepare_studies
from kindag.scores import design as design_module
from kindag.scores.design import Design
from kindag.scores.effective_rows import independent_share, undeclared_share
from kindag.scores.shape import shape_gain


def table_of(values, **columns):
    return pd.DataFrame(values).add_prefix("x").assign(**columns)


def test_chunked_gram_matrix_equals_the_explicit_design(monkeypatch):
    monkeypatch.setattr(design_module, "CHUNK_CELLS", 1)
    rng = np.random.default_rng(0)
    table = table_of(rng.normal(size=(2500, 4)), age=rng.normal(40, 9, 2500), motion=rng.random(2500))
    study = prepare_studies(table, covariates=["age"], adjust=["motion"]).target
    explicit = np.hstack([study.values, study.values * study.covariates])
    main = np.column_stack([np.ones(2500), table.age, table.motion])
    explicit -= main @ np.linalg.lstsq(main, explicit)[0]
    np.testing.assert_allclose(Design(study).gram, explicit.T @ explicit, atol=1e-7)


@pytest.mark.parametrize("subjects", [1, 8])
@pytest.mark.parametrize("rho", [0.0, 0.6])
def test_effective_rows_of_an_autoregression(rho, subjects):
    values = signal.lfilter([1], [1, -rho], np.random.default_rng(1).normal(size=(4000, 20)), axis=0)
    study = prepare_studies(table_of(values, subject=np.arange(4000) * subjects // 4000), subject="subject").target
    assert independent_share(study) == pytest.approx((1 - rho**2) / (1 + rho**2), rel=0.15)


def test_subjects_with_their_own_correlations_count_for_fewer_rows():
    rng = np.random.default_rng(2)
    values = np.vstack([rng.normal(size=(400, 10)) @ (np.eye(10) + rng.normal(0, 0.1, (10, 10))) for _ in range(20)])
    study = prepare_studies(table_of(values, subject=np.arange(8000) // 400), subject="subject").target
    assert independent_share(study) < 0.25


def skew_gain(x):
    """A score test for skew along x / (1 + x² / 5), as a Bayes factor averaged with no skew."""

    def odd(z):
        return z / (1 + z * z / 5)

    variance = stats.norm.expect(lambda z: odd(z) ** 2) - stats.norm.expect(lambda z: z * odd(z)) ** 2
    return np.logaddexp(0, len(x) * odd(x).mean() ** 2 / (2 * variance) - np.log(len(x)) / 2) - np.log(2)


@pytest.mark.parametrize("family", [stats.uniform(), stats.laplace(), stats.norm(), stats.t(7), stats.gamma(3)])
def test_shape_gain_is_a_likelihood_ratio(family):
    x = stats.zscore(family.rvs(800, random_state=3))
    fits = [stats.gennorm(b, scale=(b * np.mean(abs(x) ** b)) ** (1 / b)) for b in (1, 2, 4, 8, 16)]
    ratios = [fit.logpdf(x).sum() - stats.norm.logpdf(x).sum() for fit in (*fits, stats.t(7, scale=(5 / 7) ** 0.5))]
    expected = logsumexp(ratios) - np.log(6) + skew_gain(x)
    assert shape_gain(x.astype(np.float32) * 1000, float(len(x))) == pytest.approx(expected, abs=0.01)
    assert (skew_gain(x) > 20) == (family.stats("s") > 0)


def test_score_is_the_gaussian_density_of_the_fitted_model():
    table = kindag.simulate.random_example(p=8, n=400).target * np.arange(1, 9) + 3
    dag = kindag.learn(table[:300], draws=0)
    mixing = np.linalg.inv(np.eye(8) - dag.weights.to_numpy())
    model = stats.multivariate_normal(table[:300].mean(), mixing.T @ np.diag(dag.graph.noise_variance) @ mixing)
    assert dag.score(table[300:]) == pytest.approx(model.logpdf(table[300:]).mean())


def test_subjects_that_were_not_named_show_in_stretches_of_rows():
    rng = np.random.default_rng(2)
    values = np.vstack([rng.normal(size=(200, 20)) @ (np.eye(20) + rng.normal(0, 0.1, (20, 20))) for _ in range(10)])
    assert undeclared_share(prepare_studies(values).target) < 0.5
    assert undeclared_share(prepare_studies(rng.permutation(values)).target) == 1


def test_noise_variance_is_the_textbook_prediction_variance_when_edges_are_strong():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(40, 5))
    table = table_of(causes, y=causes.sum(1) + rng.normal(0, 0.1, 40))
    dag = kindag.learn(table, order=list(table), n_jobs=1)
    rss = np.linalg.lstsq(np.column_stack([causes, np.ones(40)]), table.y)[1][0]
    assert dag.graph.noise_variance[-1] == pytest.approx(rss / 34 * (1 + 5 / 39) * (1 + 3 / 39), rel=1e-4)
