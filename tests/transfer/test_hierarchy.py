import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from kindag.transfer.credit import named
from kindag.transfer.hierarchy import against_first, fit_hierarchy
from kindag.transfer.pooling import pool
from kindag.transfer.stacking import stacks_of
from kindag.transfer.standing import DEPARTS, OWN, SAME, UNRELATED
from kindag.transfer.study_fit import StudyFit
from kindag.transfer.units import units_of
from kindag.transfer.weights import StudyWeights


def weights_of(world, *tables):
    return StudyWeights.of(world.statistics(*tables), world.graph)


def pooled(weights, hierarchy):
    estimate, variance = np.zeros((2, len(weights.unit)))
    for batch, place in zip(pool(weights, hierarchy), weights.places, strict=True):
        estimate[place], variance[place] = batch.coefficients, np.einsum("jaa->ja", batch.covariance)
    return estimate, variance


def test_each_studys_estimates_are_least_squares(related):
    world = related(0)
    tables = world.rows(60), world.rows(200)
    found, node = weights_of(world, *tables), np.bincount(world.graph.node).argmax()
    own = world.graph.node == node
    for k, table in enumerate(tables):
        table = table / tables[0].std(ddof=0)
        fit = sm.OLS(table.iloc[:, node], sm.add_constant(table.iloc[:, world.graph.term[own]])).fit()
        np.testing.assert_allclose(found.estimate[k, own], fit.params[1:])
        np.testing.assert_allclose(found.variance[k, own], fit.bse[1:] ** 2 * fit.df_resid / (fit.df_resid - 2))


@pytest.mark.parametrize("seed", range(3))
def test_the_shares_of_the_states_are_learned_per_study(related, seed):
    world = related(seed, p=80)
    half = world.weights * (np.arange(80) % 2)
    others = world.weights, world.weights * world.rng.uniform(-2, 2, (80, 80)), 0 * half, half
    shares = fit_hierarchy(weights_of(world, world.rows(500), *(world.rows(500, w) for w in others))).others.shares
    assert shares[0, SAME] > 0.9 and shares[1, [DEPARTS, OWN]].sum() > 0.85 and shares[2, UNRELATED] > 0.9
    assert shares[3, [SAME, UNRELATED]] == pytest.approx(0.5, abs=0.17)


@pytest.mark.parametrize("spread", [0.05, 0.15])
def test_the_drift_is_the_variance_of_the_true_differences(related, spread):
    world = related(1, p=120)
    tables = [world.rows(2000) for _ in range(3)]
    moved = world.weights + spread * world.rng.normal(size=(120, 120)) * (world.weights != 0)
    tables.insert(0, world.rows(2000, moved))
    hierarchy, scale = fit_hierarchy(weights_of(world, *tables)), tables[0].std().to_numpy()
    units = (scale[world.graph.node] / scale[world.graph.term]) ** 2
    assert 0.4 < np.mean(hierarchy.target.drift * units) / spread**2 < 2.5
    assert np.mean(hierarchy.others.drift * units) < spread**2 / 10


def test_identical_studies_are_pooled_as_if_stacked_and_unrelated_ones_not_at_all(related):
    world = related(2, p=100)
    tables = [world.rows(n) for n in (200, 300, 300)]
    own, stack = (weights_of(world, table) for table in (tables[0], pd.concat(tables)))
    ratio = (tables[0].std() / pd.concat(tables).std()).to_numpy()
    stacked = stack.estimate[0] * ratio[world.graph.term] / ratio[world.graph.node]
    weights = weights_of(world, *tables)
    estimate, variance = pooled(weights, fit_hierarchy(weights))
    assert np.std((estimate - stacked) / np.sqrt(variance)) < 0.3
    assert np.median(variance / own.variance[0]) == pytest.approx(200 / 800, rel=0.3)

    weights = weights_of(world, tables[0], world.rows(600, 0 * world.weights))
    estimate, variance = pooled(weights, fit_hierarchy(weights))
    assert np.abs((estimate - own.estimate[0]) / np.sqrt(variance)).max() < 0.3
    assert np.median(variance / own.variance[0]) == pytest.approx(1, abs=0.05)


def test_the_odd_one_out_pays_once_however_many_others_agree(related):
    world = related(3)
    source, target = world.graph.term[0], world.graph.node[0]
    own = world.rows(200, world.changed((source, target, -world.weights[source, target])))
    weights = weights_of(world, own, *(world.rows(200) for _ in range(30)))
    estimate, _ = pooled(weights, fit_hierarchy(weights))
    assert estimate[0] == pytest.approx(weights.estimate[0, 0], abs=0.5 * np.sqrt(weights.variance[0, 0]))


@pytest.mark.parametrize("seed", range(5))
def test_only_a_study_with_nearly_all_the_equations_is_alike(related, seed):
    world = related(seed, p=60)
    others = world.weights, world.odd()[0], world.weights * (np.arange(60) < 40), -world.weights
    tables = world.rows(200), *(world.rows(400, weights) for weights in others)
    assert (against_first(weights_of(world, *tables)).alike > 0).tolist() == [True, True, False, False]


def test_near_copies_of_each_other_make_one_stack(related):
    world = related(0)
    tables = world.rows(100), *(world.rows(300, sign * world.weights) for sign in (-1, 1, -1, -1))
    first, *others = (StudyFit(study, world.graph, None) for study in world.statistics(*tables))
    stacks = [[study.fit.statistics.members[0] for study in stack] for stack in stacks_of(first, others)]
    assert stacks == [[0, 2], [1, 3, 4]]


@pytest.mark.parametrize("seed", range(5))
def test_another_unit_is_told_from_another_noise(related, seed):
    world = related(seed)
    own, busy = world.rows(400), int(np.argmax((world.weights != 0).sum(0) * (world.weights != 0).sum(1)))
    one, every = np.where(np.arange(20) == busy, 1.6, 1.0), 10.0 ** world.rng.uniform(-3, 3, 20)
    noisier = world.rng.uniform(-1, 1, (900, 20)) * one @ np.linalg.inv(np.eye(20) - world.weights)
    tables = world.rows(900) * one * 7, world.rows(900) * every, pd.DataFrame(noisier, columns=world.names)
    first, *others = (StudyFit(study, world.graph, None) for study in world.statistics(own, *tables))
    joined = (world.weights != 0).any(0) | (world.weights != 0).any(1)
    for study, units in zip(others, (7 * one, every, np.ones(20)), strict=True):
        np.testing.assert_allclose((units_of(first, study).factors * units)[joined], 1, atol=0.12)


def test_the_fewest_studies_with_most_of_the_evidence_are_named():
    evidence = np.array([[1.0, 50, 30], [1, 5, 30], [0, 35, 30]])
    assert named(np.array([20.0, 10, 0]), evidence).T.tolist() == [[0, 0, 0], [1, 0, 1], [1, 1, 1]]
