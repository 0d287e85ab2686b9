"""Graphs that meet every assumption, but that single moves from one start do not find."""

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.simulate import random_example
from kindag.simulate.noise import draw_noise


def scores(weights, n, noise, seed):
    rng, p = np.random.default_rng(seed), len(weights)
    values = draw_noise(noise, (n, p), rng) @ np.linalg.inv(np.eye(p) - weights)
    return kindag.evaluate(kindag.learn(values, n_jobs=1), weights)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("p", "edges_per_node", "noise"), [(40, 10, "uniform"), (30, 14, "laplace"), (25, 8, "gaussian")]
)
def test_dense_graphs(p, edges_per_node, noise, seed):
    problem = random_example(p=p, edges_per_node=edges_per_node, n=20_000, noise=noise, seed=seed)
    assert kindag.evaluate(kindag.learn(problem.target, n_jobs=1), problem.truth)["f1"] > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_long_chains_side_by_side(seed):
    assert scores(np.kron(np.eye(2), np.eye(120, k=1)), 400, "uniform", seed)["f1"] > 0.99


def test_no_stretch_of_a_growing_chain_is_reversed_and_bridged():
    assert min(scores(1.1 * np.eye(50, k=1), 500, "uniform", seed)["f1"] for seed in range(12)) > 0.97


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("others", "noise"), [(0, "gaussian"), (30, "laplace")])
def test_a_node_with_many_weak_parents(others, noise, seed):
    weights = np.zeros((31 + others, 31 + others))
    weights[:30, 30] = np.resize([0.8, -0.8], 30)
    found = scores(weights, 150, noise, seed)
    assert found["recall"] >= 0.9 and found["fdr"] <= 0.1


def test_a_hub_with_many_weak_children_is_not_taken_for_their_effect():
    for seed in range(5):
        noise = draw_noise("laplace", (300, 41), np.random.default_rng(seed))
        table = pd.DataFrame(noise + 0.3 * noise[:, :1] * (np.arange(41) > 0)).add_prefix("x")
        edges = kindag.learn(table, n_jobs=1).edges
        assert (edges.source == "x0").sum() > 25 and (edges.target == "x0").sum() <= 3
