"""Every method keeps constraints, also ones that the data contradict."""

import networkx as nx
import numpy as np
import pytest

import kindag
from kindag import simulate

ALONE = ["search", "tl", "lasso"]
BORROWING = ["search", "global", "layer", "local"]


def hostile_knowledge(problem, rng):
    """Random, so mostly false; and true edges are forbidden."""
    names = list(rng.permutation(problem.truth.variables))
    required = [(names[a], names[b]) for a, b in np.sort([rng.choice(len(names), 2, replace=False) for _ in range(4)])]
    true_edges = problem.truth.edges[["source", "target"]].itertuples(index=False, name=None)
    forbidden = [edge for edge in true_edges if edge not in required][::2]
    return {"required": required, "forbidden": forbidden, "tiers": [names[:2], names[4:7]], "order": names[1::3]}


def check(edges, required, forbidden, tiers, order):
    found = set(edges[["source", "target"]].itertuples(index=False, name=None))
    assert found >= set(required)
    assert not found & set(forbidden)
    ranked = [*((a, b) for a in tiers[0] for b in tiers[1]), *nx.utils.pairwise(order)]
    assert nx.is_directed_acyclic_graph(nx.DiGraph([*found, *ranked]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("method", "auxiliary"),
    [*((m, "none") for m in ALONE), *((m, kind) for m in BORROWING for kind in ("identical", "structure"))],
)
def test_constraints_hold(method, auxiliary, seed):
    problem = simulate.random_example(p=10, n=120, omega=2, auxiliary=auxiliary, seed=seed)
    knowledge = hostile_knowledge(problem, np.random.default_rng(seed))
    edges = kindag.learn(problem.target, problem.auxiliary or None, method=method, n_jobs=1, **knowledge).edges
    check(edges, **knowledge)
    assert edges.set_index(["source", "target"]).loc[knowledge["required"], "oriented"].all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["search", "lasso"])
def test_constraints_hold_for_slopes(method, seed):
    problem = simulate.covariate_example(p=10, q=2, n=200, seed=seed)
    knowledge = hostile_knowledge(problem, np.random.default_rng(seed))
    dag = kindag.learn(problem.target, covariates=problem.covariates, method=method, n_jobs=1, **knowledge)
    check(dag.edges, **knowledge)


@pytest.mark.parametrize(("method", "auxiliary"), [*((m, "none") for m in ALONE), ("search", "identical")])
def test_constraints_hold_in_every_resample(method, auxiliary):
    problem = simulate.random_example(p=8, n=120, auxiliary=auxiliary, seed=1)
    rng = np.random.default_rng(0)
    knowledge = hostile_knowledge(problem, rng) | {"tiers": [[], []], "order": []}
    dag = kindag.learn(problem.target, problem.auxiliary or None, method=method, bootstrap=20, n_jobs=1, **knowledge)
    seen = dag.resampled_edges().set_index(["source", "target"])
    assert (seen.loc[knowledge["required"], ["stability", "direction_frequency"]] == 1).all(axis=None)
    assert not seen.index.isin(knowledge["forbidden"]).any()


@pytest.mark.parametrize("method", ALONE)
def test_a_whole_order_from_a_file_orients_everything(method, tmp_path):
    problem = simulate.random_example(p=8, n=300, noise="gaussian", seed=2)
    order = problem.order[::-1]
    (tmp_path / "order.txt").write_text("\n".join(order))
    edges = kindag.learn(problem.target, method=method, order=tmp_path / "order.txt", n_jobs=1).edges
    assert len(edges) > 3
    assert (edges["source"].map(order.index) < edges["target"].map(order.index)).all()
    assert edges["oriented"].all()
