import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import simulate


def learn(*tables, **options):
    return kindag.learn(*tables, **{"n_jobs": 1, "draws": 0, **options})


def joined(dag):
    edges = (dag.weights != 0).to_numpy()
    return edges | edges.T


def covered(dag, truth):
    edges = dag.edges
    true = np.array([truth.at[pair] for pair in zip(edges.source, edges.target, strict=True)])
    return edges.assign(covered=(edges.weight - true).abs() < 1.96 * edges.std_error)[true != 0]


@pytest.mark.parametrize("draws", [0, "auto"])
@pytest.mark.parametrize("seed", range(4))
def test_many_others_do_not_overrule_one_person(related, seed, draws):
    world = related(seed)
    weights, lacked, private = world.odd()
    dag = learn(world.rows(200, weights), [world.rows(200) for _ in range(12)], draws=draws)
    assert not joined(dag)[lacked] and all(joined(dag)[pair] for pair in private)
    edges = dag.edges.set_index(["source", "target"])
    own = edges.loc[[(f"x{a}", f"x{b}") for a, b in private]]
    assert (own.own_evidence > 0.7).all()
    assert edges.own_evidence.median() == pytest.approx(1 / 13, abs=0.02)


def test_a_study_that_matches_in_part_does_no_harm():
    problem = simulate.example(1, auxiliary="aux2", omega=4, seed=1)
    assert kindag.evaluate(learn(problem.target, problem.auxiliary), problem.truth)["f1"] > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_studies_change_nothing(seed):
    problem = simulate.example(2, auxiliary="unrelated", p=60, seed=seed)
    pd.testing.assert_frame_equal(learn(problem.target, problem.auxiliary).weights, learn(problem.target).weights)


def test_a_target_of_few_rows_gets_the_common_graph(related):
    world = related(0)
    dag = learn(world.rows(8), [world.rows(500), world.rows(500)])
    assert kindag.evaluate(dag, world.labelled())["f1"] > 0.95 and dag.edges.own_evidence.median() < 0.05


@pytest.mark.parametrize("factor", [1.3, 1000])
def test_a_column_in_another_unit_does_not_bias_its_edges(related, factor):
    found = []
    for world in map(related, range(25)):
        column = world.names[np.argmax((world.weights != 0).sum(0) + (world.weights != 0).sum(1))]
        other = world.rows(900)
        edges = covered(learn(world.rows(100), [other.assign(**{column: other[column] * factor})]), world.labelled())
        found += [*edges.covered[(edges.source == column) | (edges.target == column)]]
    assert np.mean(found) > 0.9


def test_errors_allow_for_studies_that_are_all_off_alike(related):
    found = []
    for world in map(related, range(25)):
        theirs = world.weights + 0.1 * world.rng.normal(size=(20, 20)) * (world.weights != 0)
        dag = learn(world.rows(100), [world.rows(300, theirs) for _ in range(3)])
        found += [*covered(dag, world.labelled()).covered]
    assert np.mean(found) > 0.88


@pytest.mark.parametrize("seed", range(3))
def test_studies_with_reversed_edges_lend_no_wrong_arrows(seed):
    """Standardised pairs have the same regressions both ways round, so only the shapes differ."""
    rng = np.random.default_rng(seed)

    def pairs(n, turned):
        cause, noise = rng.uniform(-1, 1, (2, n, 15))
        both = np.stack([cause, 0.7 * cause + np.sqrt(0.51) * noise], 2)
        both[:, :turned] = both[:, :turned, ::-1].copy()
        return both.reshape(n, 30)

    edges = learn(pairs(100, 0), [pairs(1000, 6), pairs(1000, 6)], draws="auto").edges
    backwards = edges.source.str[1:].astype(int) % 2 == 1
    assert len(edges) == 15 and backwards.sum() <= 1 and not edges.oriented[backwards].any()


@pytest.mark.parametrize("digits", [0, 1, 3])
def test_a_shuffled_and_rounded_copy_is_left_out(related, digits):
    world = related(0)
    target, other = 3 * world.rows(100), 3 * world.rows(300)
    copy = target.sample(frac=1, random_state=0).round(digits)
    for studies in ([copy], [copy * world.rng.uniform(1, 50, 20)], [copy[:70]]):
        dag = learn(target, studies)
        assert dag.studies.empty and "count twice" in dag.notes[0]
    inside = learn(target, [pd.concat([other, copy])])
    pd.testing.assert_frame_equal(inside.weights, learn(target, [other]).weights)
    assert len(learn(target, [other, other.sample(frac=1, random_state=0).round(digits)]).studies) == 1


@pytest.mark.parametrize(("n", "p"), [(12, 2), (100, 2), (100, 3), (3000, 2)])
def test_another_sample_is_no_copy(n, p):
    from kindag.data.repeats import shared_rows

    for rng in map(np.random.default_rng, range(40)):
        a, b = rng.normal(size=(2, n, p)) + 5 * rng.normal(size=(2, n, 1))
        assert (
            not shared_rows(a, b, np.ones(p, bool)).any()
            and not shared_rows(a.round(), b.round(), np.ones(p, bool)).any()
        )


def test_a_band_passed_series_counts_by_its_rank():
    rng = np.random.default_rng(0)
    spectrum = np.fft.rfft(rng.normal(size=(150, 80)), axis=0)
    spectrum[18:] = 0
    dag = learn(pd.DataFrame(np.fft.irfft(spectrum, axis=0)).add_prefix("x").assign(id=1), subject="id")
    assert len(dag.edges) <= 3


@pytest.mark.parametrize("draws", [0, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_studies_that_lack_a_variable_still_give_a_small_target_their_graph(related, seed, draws):
    world = related(seed)
    leaf = np.flatnonzero(world.weights.any(0) & ~world.weights.any(1))[0]
    dag = learn(world.rows(20), [world.rows(300).drop(columns=f"x{leaf}") for _ in range(3)], draws=draws)
    wrong = np.delete(np.delete((dag.weights != 0) != (world.weights != 0), leaf, 0), leaf, 1)
    assert wrong.sum() <= 2 and set(dag.studies.role) == {"stacked"}


@pytest.mark.parametrize("seed", range(3))
def test_a_common_cause_that_the_others_lack_leaves_no_edges_among_its_children(related, seed):
    world = related(seed)
    cause = np.argmax((world.weights != 0).sum(1))
    dag = learn(world.rows(200), [world.rows(500).drop(columns=f"x{cause}") for _ in range(2)])
    assert kindag.evaluate(dag, world.labelled())["f1"] > 0.96


@pytest.mark.parametrize("draws", [0, "auto"])
def test_edges_that_only_reconcile_the_target_with_the_others_are_dropped(related, draws):
    """The others have a collider where the target has a chain, so their common graph needs more edges than either."""
    world = related(0, p=10)
    world.weights = 0.7 * np.eye(10, k=1) * (np.arange(10) < 6)
    world.weights[[5, 7, 8], 9] = 0.7
    own = world.changed((8, 9, 0), (9, 8, 0.8))
    dag = learn(world.rows(300, own), [world.rows(300) for _ in range(4)], draws=draws)
    assert kindag.evaluate(dag, world.labelled(own))["f1"] == 1
