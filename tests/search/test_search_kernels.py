"""The compiled search against plain formulas and exhaustive search."""

from itertools import combinations, permutations

import numpy as np
import pytest

import kindag
from kindag.data.studies import Study
from kindag.scores.design import Design
from kindag.scores.node_rows import rows_except
from kindag.scores.node_score import BARRED, node_score
from kindag.scores.shape import shape_gain
from kindag.scores.statistics import statistics_of
from kindag.search import local_search
from kindag.search.local_search import LocalSearch
from kindag.search.solution import Solution

PENALTY = 5.0


def score_of(values, shaped, left_out):
    n, p = values.shape
    design = Design(Study("s", values, np.ones(p, bool), np.zeros((n, 0)), np.zeros((n, 0))))
    rows = None if left_out is None else rows_except(design, np.arange(p), left_out)
    penalty = np.where(np.eye(p), BARRED, PENALTY)
    return node_score(statistics_of(design, np.arange(p)), np.full(p, shaped), penalty, np.zeros(p), rows)


def centred(p, n, seed):
    values = kindag.simulate.random_example(p=max(p, 6), n=n, seed=seed).target.to_numpy()[:, :p]
    return values - values.mean(0)


def plain_cost(values, node, parents, shaped=True, left_out=None):
    values = values if left_out is None else values[~left_out[:, node]]
    causes = np.column_stack([np.ones(len(values)), values[:, list(parents)]])
    residual, n = values[:, node] - causes @ np.linalg.lstsq(causes, values[:, node])[0], len(values) - 1
    shape = shape_gain(residual.astype(np.float32), float(n)) if shaped else 0.0
    return n / 2 * np.log(residual @ residual) + PENALTY * len(parents) - shape


def search(values, perturbations, shaped=True, left_out=None):
    p = values.shape[1]
    walker = LocalSearch(score_of(values, shaped, left_out), np.zeros((p, p), bool), Solution(np.arange(p)))
    return walker, walker.perturb(np.random.default_rng(0).random((perturbations, 3))).solution


def total_cost(values, found, left_out=None):
    return sum(plain_cost(values, j, found.term[found.node == j], True, left_out) for j in range(values.shape[1]))


def some_rows(values, seed):
    """The first node keeps all its rows."""
    return np.random.default_rng(seed).random(values.shape) < np.linspace(0, 0.3, values.shape[1])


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


@pytest.mark.parametrize("rows_differ", [False, True])
def test_cost_is_the_plain_formula_and_parents_come_first(rows_differ):
    values = centred(30, 150, 0)
    left_out = some_rows(values, 0) if rows_differ else None
    found = search(values, 60, left_out=left_out)[1]
    place = np.argsort(found.order)
    assert len(found.term) > 20
    assert (place[found.term] < place[found.node]).all()
    assert found.cost == pytest.approx(total_cost(values, found, left_out), abs=0.05)


@pytest.mark.parametrize("rows_differ", [False, True])
def test_gains_are_likelihood_ratios(rows_differ):
    values = centred(8, 150, 1)
    left_out = some_rows(values, 0) if rows_differ else None
    walker, found = search(values, 20, False, left_out)
    gain = walker.term_gains().gain
    for node, term in permutations(range(8), 2):
        parents = set(found.term[found.node == node])
        without, including = (
            plain_cost(values, node, s, False, left_out) for s in (parents - {term}, parents | {term})
        )
        assert gain[node, term] == pytest.approx(without - including + PENALTY, abs=1e-3)


def test_a_table_that_keeps_filling_up_still_gives_the_graph(monkeypatch):
    values = centred(30, 400, 2)
    roomy_walker, roomy = search(values, 100)
    monkeypatch.setattr(local_search, "SETS_PER_NODE", 1)
    cramped_walker, cramped = search(values, 100)
    assert cramped.cost == pytest.approx(total_cost(values, cramped), abs=0.05)
    assert set(zip(cramped.node, cramped.term, strict=True)) == set(zip(roomy.node, roomy.term, strict=True))
    np.testing.assert_allclose(cramped_walker.term_gains().gain, roomy_walker.term_gains().gain, atol=1e-3)


def test_rows_in_which_a_node_was_set_leave_its_score_and_decide_a_gaussian_edge():
    for seed, (cause, effect) in enumerate([(0, 1), (1, 0)]):
        values, was_set = np.random.default_rng(seed).normal(size=(400, 2)), np.zeros((400, 2), bool)
        values[:300, effect] += values[:300, cause]
        was_set[300:, effect] = True
        found = search(values - values.mean(0), 10, False, was_set)[1]
        assert (found.term.tolist(), found.node.tolist()) == ([cause], [effect])
