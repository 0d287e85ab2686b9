"""The compiled search against plain formulas and exhaustive search."""

from itertools import combinations, permutations

import numpy as np
import pytest

import kindag
from kindag.algorithms.search import climb
from kindag.algorithms.search.climb import Climb, Solution
from kindag.algorithms.search.parent_sets import BARRED, Problem
from kindag.stats.shape import shape_gain

PENALTY = 5.0
NONE = np.empty(0, np.intp)


def problem_of(values, shaped=True):
    n, p = values.shape
    penalty = np.where(np.eye(p), BARRED, PENALTY).astype(np.float32)
    rows = np.ascontiguousarray(values.T, np.float32)
    owner = np.arange(p, dtype=np.int32)
    return Problem(values.T @ values, rows, penalty, np.zeros(p), np.full(p, shaped), owner, float(n), float(n))


def centred(p, n, seed):
    values = kindag.simulate.random_example(p=max(p, 6), n=n, seed=seed).target.to_numpy()[:, :p]
    return values - values.mean(0)


def plain_cost(values, node, parents, shaped=True):
    causes = values[:, list(parents)]
    residual = values[:, node] - causes @ np.linalg.lstsq(causes, values[:, node])[0]
    shape = shape_gain(residual.astype(np.float32), float(len(values))) if shaped else 0.0
    return len(values) / 2 * np.log(residual @ residual) + PENALTY * len(parents) - shape


def search(values, kicks, shaped=True):
    p = values.shape[1]
    walker = Climb(problem_of(values, shaped), np.zeros((p, p), bool), Solution(np.arange(p), NONE, NONE))
    return walker, walker.run(np.random.default_rng(0).random((kicks, 3)))


def total_cost(values, found):
    return sum(plain_cost(values, j, found.term[found.node == j]) for j in range(values.shape[1]))


@pytest.mark.parametrize("seed", range(5))
def test_finds_the_best_of_all_graphs_on_five_nodes(seed):
    values = centred(5, 200, seed)
    cost = {
        (j, frozenset(parents)): plain_cost(values, j, parents)
        for j in range(5)
        for size in range(5)
        for parents in combinations(set(range(5)) - {j}, size)
    }
    best = min(
        sum(
            min(c for (k, parents), c in cost.items() if k == j and parents <= set(order[:at]))
            for at, j in enumerate(order)
        )
        for order in permutations(range(5))
    )
    assert search(values, 100)[1].cost == pytest.approx(best, abs=0.02)


def test_cost_is_the_plain_formula_and_parents_come_first():
    values = centred(30, 150, 0)
    found = search(values, 60)[1]
    place = np.argsort(found.order)
    assert len(found.term) > 20
    assert (place[found.term] < place[found.node]).all()
    assert found.cost == pytest.approx(total_cost(values, found), abs=0.05)


def test_gains_are_likelihood_ratios():
    values = centred(8, 150, 1)
    walker, found = search(values, 20, shaped=False)
    gain = walker.evidence().gain
    for node, term in permutations(range(8), 2):
        parents = set(found.term[found.node == node])
        without, including = (plain_cost(values, node, s, False) for s in (parents - {term}, parents | {term}))
        assert gain[node, term] == pytest.approx(without - including + PENALTY, abs=1e-3)


def test_a_table_that_keeps_filling_up_still_gives_the_graph(monkeypatch):
    values = centred(30, 400, 2)
    roomy_walker, roomy = search(values, 100)
    monkeypatch.setattr(climb, "SETS_PER_NODE", 1)
    cramped_walker, cramped = search(values, 100)
    assert cramped.cost == pytest.approx(total_cost(values, cramped), abs=0.05)
    assert set(zip(cramped.node, cramped.term, strict=True)) == set(zip(roomy.node, roomy.term, strict=True))
    np.testing.assert_allclose(cramped_walker.evidence().gain, roomy_walker.evidence().gain, atol=1e-3)
