import numpy as np
import pytest
from scipy.stats import chi2

import kindag
from kindag.data.preparation import prepare_studies
from kindag.papers.peeling import paper_test
from kindag.papers.peeling.calibrated_test import CalibratedTest
from kindag.papers.peeling.deciders import decide, global_study
from kindag.papers.peeling.layer_test import LayerTest, StudyTests
from kindag.papers.peeling.options import Options
from kindag.papers.peeling.parents import MULTIPLICITY, select_by_ebic
from kindag.papers.peeling.study_data import StudyData
from kindag.scores.design import Design
from kindag.simulate.noise import draw_noise


def samples_of(target, auxiliary=None):
    studies = prepare_studies(target, auxiliary)
    return [StudyData(Design(study), np.arange(study.values.shape[1])) for study in studies.all]


def plain_statistics(sample):
    """(4.1) from full matrices of distances: per node, the largest dcov² and the largest n T."""
    x, p = sample.test_values.T, len(sample.present)
    e, covariance, i2 = x @ sample.regressions(np.arange(p)), np.zeros((p, p)), np.ones((p, p))
    for j, m in np.argwhere(~np.eye(p, dtype=bool)):
        a, b = np.abs(e[:, j, None] - e[:, j]), np.abs(x[:, m, None] - x[:, m])
        i2[j, m] = a.mean() * b.mean()
        covariance[j, m] = (a * b).mean() + i2[j, m] - 2 * (a.mean(1) * b.mean(1)).mean()
    return covariance.max(1), (len(x) * covariance / i2).max(1)


@pytest.fixture(scope="module")
def study_set():
    problem = kindag.simulate.example(2, p=8, n=60, omega=3, noise="skewed", seed=1)
    samples = samples_of(problem.target, problem.auxiliary)
    dependence, statistic = map(np.array, zip(*map(plain_statistics, samples), strict=True))
    return samples, np.abs(dependence[1:] - dependence[0]), statistic <= chi2.isf(0.1, 1)


def first_decision(samples, **settings):
    options = Options(alpha=0.1, test="paper", share_parameters=False, **settings)
    layer_test = LayerTest(
        [StudyTests(sample, options) for sample in samples], np.arange(8), ~np.eye(8, dtype=bool), options
    )
    return decide(layer_test, options, False, global_study(layer_test, options) if options.transfer == "global" else 0)


def test_global_transfer_follows_4_2_and_4_3(study_set):
    samples, _, leaf = study_set
    divergences = [samples[0].precision(np.arange(8)) @ other.covariance - np.eye(8) for other in samples[1:]]
    best = 1 + np.argmin([np.linalg.norm(d, 1) + np.linalg.norm(d.T, 1) for d in divergences])
    decision = first_decision(samples, transfer="global", threshold=None, vote=False)
    assert (decision.study == best).all()
    np.testing.assert_array_equal(decision.passed, leaf[best])


def test_local_transfer_follows_4_4_and_4_5(study_set):
    samples, gaps, leaf = study_set
    decision = first_decision(samples, transfer="local", threshold=None, vote=False)
    np.testing.assert_array_equal(decision.study, 1 + gaps.argmin(0))
    np.testing.assert_array_equal(decision.passed, leaf[decision.study, np.arange(8)])
    assert len(set(decision.study)) > 1 and len(set(decision.passed)) > 1


def test_layer_transfer_takes_the_smallest_mean_gap(study_set):
    samples, gaps, _ = study_set
    decision = first_decision(samples, transfer="layer", threshold=None, vote=False)
    assert (decision.study == 1 + gaps.mean(1).argmin()).all()


def test_the_target_decides_beyond_the_threshold(study_set):
    samples, gaps, _ = study_set
    threshold = np.median(gaps.min(0))
    decision = first_decision(samples, transfer="local", threshold=threshold, vote=False)
    np.testing.assert_array_equal(decision.study == 0, gaps.min(0) > threshold)


def test_voting_follows_remark_3(study_set):
    samples, gaps, leaf = study_set
    threshold = np.quantile(gaps, 0.7)
    decision, close = first_decision(samples, transfer="local", threshold=threshold), gaps <= threshold
    np.testing.assert_array_equal(decision.voters, close.sum(0))
    majority = (leaf[1:] & close).sum(0) > close.sum(0) / 2
    np.testing.assert_array_equal(decision.passed, np.where(close.any(0), majority, leaf[0]))


def test_unchanged_residuals_are_not_tested_again(monkeypatch):
    x = np.random.default_rng(0).uniform(size=(400, 4))
    x[:, 1] += x[:, 0]
    x[:, 3] += x[:, 2]
    x[:, 2:] -= x[:, :2] @ np.linalg.lstsq(x[:, :2] - x[:, :2].mean(0), x[:, 2:])[0]
    (sample,), tested, kernel = samples_of(x), [], paper_test.distance_covariances
    monkeypatch.setattr(
        paper_test, "distance_covariances", lambda a, *rest: tested.append(len(a.values)) or kernel(a, *rest)
    )
    test = paper_test.PaperTest(sample, 0.01, "auto")
    for remaining in (np.arange(4), np.arange(3)):
        kept = test.examine(remaining, sample.regressions(remaining), remaining >= 0)
    assert tested == [4, 1]
    fresh = paper_test.PaperTest(sample, 0.01, "auto").examine(remaining, sample.regressions(remaining), remaining >= 0)
    np.testing.assert_allclose(kept, fresh, rtol=1e-6)


def calibrated_rejections(noise, n, alpha, families=100, rounds=5):
    """In families of two parents and a child: how often the child is rejected as a leaf, and how often a parent."""
    rng, rejected = np.random.default_rng(0), []
    links = np.kron(np.eye(families), 1 - np.eye(3)).astype(bool)
    for _ in range(rounds):
        x = draw_noise(noise, (n, 3 * families), rng)
        x[:, 2::3] += x[:, 0::3] - 0.7 * x[:, 1::3]
        result = CalibratedTest(samples_of(x)[0], alpha).examine(np.arange(len(links)), links, links.any(1))
        rejected.append(result.minus_log_p > -np.log(alpha))
    return np.mean(np.array(rejected)[:, 2::3]), np.mean(np.array(rejected)[:, 0::3])


@pytest.mark.parametrize("noise", ["uniform", "gaussian", "t9", "skewed"])
def test_the_calibrated_test_keeps_its_level(noise):
    assert 0.02 < calibrated_rejections(noise, 200, 0.05)[0] < 0.08


def test_the_calibrated_test_has_power():
    assert calibrated_rejections("uniform", 300, 0.01, rounds=1)[1] > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_stepwise_selection_ends_where_no_single_change_helps(seed):
    rng, n, p = np.random.default_rng(seed), 80, 12
    x = rng.normal(size=(n, p)) @ (np.eye(p) + 0.6 * rng.normal(size=(p, p)) * (rng.random((p, p)) < 0.3))
    candidates = ~np.isin(np.arange(p), [0, 1])
    chosen = set(select_by_ebic(x.T @ x, n, 0, candidates, np.array([1, 3, 5, 7]), np.array([2])))

    def bic(terms):
        left = np.linalg.lstsq(x[:, list(terms)], x[:, 0])[1][0]
        return n * np.log(left) + len(terms) * (np.log(n) + 2 * MULTIPLICITY * np.log(p))

    assert 2 in chosen and not chosen & {0, 1}
    assert all(bic(chosen ^ {term}) > bic(chosen) for term in range(3, p))
