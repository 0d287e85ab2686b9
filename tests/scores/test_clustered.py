"""Clustered covariances and slope tests, against textbook formulas on full matrices and against their null."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

from kindag.data.studies import Study
from kindag.regression.least_squares import regress
from kindag.scores import slope_tests, standard_errors
from kindag.scores.design import Design

NODE, TERMS = 2, np.array([0, 1, 3])  # two baselines, and the slope of the first parent
BASELINES = [0, 1]


def design(n_subjects, seed, rows=40, slope=0.0, spread=0.3, baseline=0.5, age=0.0, within=False, subjects=True):
    rng, codes = np.random.default_rng(seed), np.repeat(np.arange(n_subjects), rows)
    covariate = rng.normal(size=len(codes)) if within else age + rng.normal(size=n_subjects)[codes]
    values = rng.normal(size=(len(codes), 3))
    values[:, 2] += (baseline + slope * covariate + spread * rng.normal(size=n_subjects)[codes]) * values[:, 0]
    ids = tuple(map(str, range(n_subjects)))
    no_nuisance, present = np.zeros((len(codes), 0)), np.ones(3, bool)
    return Design(Study("s", values, present, covariate[:, None], no_nuisance, codes if subjects else None, ids))


def fit_node(design, node, terms):
    return standard_errors.equation_of(design, regress(design.gram, node, terms))


def test_covariance_is_the_cr2_sandwich(monkeypatch):
    monkeypatch.setattr(standard_errors, "PRIOR_SUBJECTS", 0.0)
    study = design(7, seed=0)
    columns, response = study.columns(TERMS), study.columns(np.array([NODE]))[:, 0]
    bread = np.linalg.inv(columns.T @ columns)
    leftover = np.eye(len(response)) - columns @ bread @ columns.T
    scores = []
    for rows in study.study.subject_rows():
        values, vectors = np.linalg.eigh(leftover[np.ix_(rows, rows)])
        scores.append(columns[rows].T @ (vectors / np.sqrt(values)) @ vectors.T @ (leftover @ response)[rows])
    expected = bread @ np.transpose(scores) @ np.array(scores) @ bread
    np.testing.assert_allclose(standard_errors.clustered_covariance(study, NODE, TERMS), expected, rtol=1e-7)


def test_standard_errors_match_the_spread_of_estimates():
    designs = [design(25, seed) for seed in range(300)]
    spread = np.std([fit_node(study, NODE, TERMS).coefficients for study in designs], axis=0)
    variances = np.mean(
        [np.diag(standard_errors.clustered_covariance(study, NODE, TERMS)) for study in designs], axis=0
    )
    np.testing.assert_allclose(np.sqrt(variances), spread, rtol=0.13)


def test_one_subject_gives_the_covariance_of_its_rows():
    study = design(1, seed=0, within=True)
    expected = fit_node(study, NODE, TERMS).covariance
    np.testing.assert_allclose(standard_errors.clustered_covariance(study, NODE, TERMS), expected, rtol=1e-6)


def test_a_slope_that_two_subjects_fit_exactly_keeps_an_error_and_is_not_supported():
    study = design(2, seed=0, slope=2.0)
    ratio = np.diag(standard_errors.clustered_covariance(study, NODE, TERMS)) / np.diag(
        fit_node(study, NODE, TERMS).covariance
    )
    assert ratio.min() > 0.6
    assert list(slope_tests.supported_terms([study], NODE, TERMS)) == BASELINES


def test_p_value_matches_the_formula_on_full_matrices():
    designs = [design(5, seed=1, slope=0.3), design(6, seed=2, slope=0.3, baseline=1.0, age=2.0)]
    parts = [study.columns(np.array([0, 1, 3, 2])) for study in designs]
    noises = [np.linalg.lstsq(c[:, :2], c[:, 3])[1] / (d.free_rows - 2) for c, d in zip(parts, designs, strict=True)]
    parts = [columns / np.sqrt(noise) for columns, noise in zip(parts, noises, strict=True)]
    stacked = np.vstack(parts)
    columns = np.column_stack([block_diag(*(part[:, :2] for part in parts)), stacked[:, 2]])
    leftover = np.eye(440) - columns @ np.linalg.pinv(columns)
    contrast = np.linalg.pinv(columns)[-1]
    by_subject = block_diag(*contrast.reshape(11, 1, 40))
    corrected = by_subject * np.sqrt((by_subject**2).sum(1) / np.diag(by_subject @ leftover @ by_subject.T))[:, None]
    eigenvalues = np.linalg.eigvalsh(corrected @ leftover @ corrected.T)
    t = contrast @ stacked[:, 3] / np.linalg.norm(corrected @ leftover @ stacked[:, 3])
    expected = 2 * stats.t.sf(abs(t), eigenvalues.sum() ** 2 / (eigenvalues**2).sum())
    evidence = [slope_tests._slope_sums(study, NODE, np.array([0, 1]), np.array([3])) for study in designs]
    assert slope_tests._p_values(evidence, np.array([0]))[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("n_subjects", [4, 12, 40])
def test_differences_between_subjects_are_rarely_taken_for_a_slope(n_subjects):
    kept = [3 in slope_tests.supported_terms([design(n_subjects, seed)], NODE, TERMS) for seed in range(200)]
    assert sum(kept) <= 4


def test_studies_support_together_a_slope_that_none_supports_alone():
    designs = [design(4, seed, slope=0.4) for seed in range(12)]
    assert not any(3 in slope_tests.supported_terms([study], NODE, TERMS) for study in designs)
    assert list(slope_tests.supported_terms(designs, NODE, TERMS)) == list(TERMS)


def test_a_difference_between_sites_is_no_evidence_for_a_slope():
    young, old = design(30, 0, baseline=0.0, age=-3.0, spread=0.1), design(30, 1, baseline=1.0, age=3.0, spread=0.1)
    assert list(slope_tests.supported_terms([young, old], NODE, TERMS)) == BASELINES


@pytest.mark.parametrize("options", [{"within": True}, {"subjects": False}])
def test_slopes_are_left_alone_unless_their_covariate_belongs_to_subjects(options):
    assert list(slope_tests.supported_terms([design(3, 0, **options)], NODE, TERMS)) == list(TERMS)
