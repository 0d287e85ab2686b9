"""The covariate simulation follows its own true graph."""

import numpy as np
import pytest

from kindag import InputError
from kindag.simulate import covariate_example


def test_each_study_follows_its_true_equations():
    problem = covariate_example(n=20_000, p=8, q=2, related=1, unrelated=1, auxiliary_rows=20_000, drift=0.3, seed=1)
    studies = [(problem.auxiliary[name], truth) for name, truth in problem.auxiliary_truth.items()]
    for table, truth in [(problem.target, problem.truth), *studies]:
        values, covariates = table[truth.variables].to_numpy(), table[list(problem.covariates)].to_numpy()
        noise = values - values @ truth.weights.to_numpy() - covariates @ truth.graph.main_effects
        for name, slopes in truth.slopes.items():
            noise -= table[[name]].to_numpy() * (values @ slopes.to_numpy())
        expected = np.diag([*truth.graph.noise_variance, 1, 1])
        np.testing.assert_allclose(np.cov(np.hstack([noise, covariates]).T), expected, atol=0.07)


def test_edges_come_in_the_stated_kinds_and_sizes():
    coefficients = np.abs(covariate_example(n=1, p=1000).truth.graph.coefficients)
    baseline, slope = coefficients[:, 0], coefficients[:, 1:].sum(1)
    assert len(coefficients) == pytest.approx(1500, rel=0.1)
    assert (np.mean(slope == 0), np.mean(baseline == 0)) == pytest.approx((0.4, 0.2), abs=0.04)
    assert (baseline[baseline > 0].min(), baseline.max()) == pytest.approx((0.4, 0.9), abs=0.01)
    assert (slope[slope > 0].min(), slope.max()) == pytest.approx((0.3, 0.6), abs=0.01)


def test_unmodulated_covariates_only_shift_means():
    graph = covariate_example(modulated=False).truth.graph
    assert graph.coefficients[:, 0].all() and graph.main_effects.any()
    assert not graph.coefficients[:, 1:].any()


def test_related_studies_share_the_terms_and_leave_the_target_as_it_was():
    problem = covariate_example(related=1, unrelated=1, seed=3)
    assert problem.target.equals(covariate_example(seed=3).target)
    assert problem.auxiliary_truth["related1"].slopes["c0"].equals(problem.truth.slopes["c0"])
    shared = (problem.auxiliary_truth["unrelated1"].weights != 0) & (problem.truth.weights != 0)
    assert shared.to_numpy().sum() < 10


@pytest.mark.parametrize("option", [{"p": 1}, {"q": 0}, {"n": 0}, {"related": -1}, {"noise": "cauchy"}])
def test_impossible_settings_are_refused(option):
    with pytest.raises(InputError):
        covariate_example(**option)
