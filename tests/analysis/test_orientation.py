from dataclasses import replace
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import kindag
from kindag.analysis.directions.reversal import weigh_edges
from kindag.analysis.directions.rules import orient
from kindag.data.constraints import prepare_constraints
from kindag.data.preparation import prepare_studies
from kindag.data.statements import Roster
from kindag.regression.least_squares import regress
from kindag.scores.assembly import assemble_graph
from kindag.scores.shape import shape_gain
from kindag.scores.standard_errors import equation_of
from kindag.search.structural_em import designs_of

CHAIN = [("a", "b"), ("b", "c"), ("c", "d")]


def draw(edges, n, seed, noise="gaussian", weight=0.7):
    rng, graph, columns = np.random.default_rng(seed), nx.DiGraph(edges), {}
    for node in nx.topological_sort(graph):
        own = rng.uniform(-1.7, 1.7, n) if noise == "uniform" else rng.standard_normal(n)
        columns[node] = own + weight * sum(columns[parent] for parent in graph.predecessors(node))
    return pd.DataFrame(columns)


def oriented_among(edges, table, auxiliary=None, borrowed=True, shapeless=(), **knowledge):
    """Fit exactly these edges, whether or not they are the true ones, and orient them."""
    designs = designs_of(replace(prepare_studies(table, auxiliary), shapeless=shapeless))
    names, design = designs.encoding.variables, designs.target
    parents = [[names.index(a) for a, b in edges if b == name] for name in names]
    equations = [equation_of(design, regress(design.gram, j, terms)) for j, terms in enumerate(parents)]
    graph = assemble_graph(designs.encoding, design, equations)
    graph = replace(graph, borrowed=np.full((len(edges), len(designs.auxiliary)), borrowed))
    graph = orient(graph, designs, prepare_constraints(Roster(names), **knowledge))
    return {(names[a], names[b]) for a, b in np.column_stack([graph.source, graph.target])[graph.oriented]}


def oriented_edges(dag):
    return set(dag.edges.loc[dag.edges["oriented"], ["source", "target"]].itertuples(index=False, name=None))


def compelled(edges):
    """By brute force: the edges that every DAG with the same skeleton and colliders shares."""

    def colliders(graph):
        return {
            (frozenset((a, b)), node)
            for node in graph
            for a, b in combinations(graph.predecessors(node), 2)
            if not graph.has_edge(a, b) and not graph.has_edge(b, a)
        }

    wanted, shared = colliders(nx.DiGraph(edges)), set(edges)
    for steps in product((1, -1), repeat=len(edges)):
        other = nx.DiGraph([edge[::step] for edge, step in zip(edges, steps, strict=True)])
        if colliders(other) == wanted and nx.is_directed_acyclic_graph(other):
            shared &= set(other.edges)
    return shared


def test_kernel_matches_explicit_regressions():
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((6, 6)) @ rng.uniform(size=(6, 400))
    columns -= columns.mean(1, keepdims=True)
    per_edge, per_term = np.zeros((1, 4, 3)), np.zeros((2, 4))
    rows = columns.astype(np.float32), np.zeros((6, 0), np.float32)
    layout = np.array([0, 2]), np.array([4, 5]), np.array([[[0, -1, 2], [1, -1, 3]]]), np.array([True])
    weigh_edges(columns @ columns.T, *rows, 300.0, *layout, per_edge, per_term)

    def residual(outcome, regressors):
        return columns[outcome] - np.linalg.lstsq(columns[regressors].T, columns[outcome])[0] @ columns[regressors]

    for r, (outcome, extra) in enumerate([(0, []), (1, [0, 2]), (1, []), (0, [1, 3])]):
        left = residual(outcome, [4, 5, *extra])
        assert per_edge[0, r, 0] == pytest.approx(np.log(left @ left))
        assert per_edge[0, r, 1] == pytest.approx(shape_gain(left.astype(np.float32), 300.0), abs=0.01)
        assert per_term[0, r] == pytest.approx(np.sum(residual(outcome, [5, *extra]) ** 2) / (left @ left) - 1)


@pytest.mark.parametrize("seed", range(25))
def test_gaussian_noise_orients_exactly_the_compelled_edges(seed):
    pairs = list(combinations("abcdef", 2))
    edges = [pairs[i] for i in np.random.default_rng(seed).choice(len(pairs), 7, replace=False)]
    assert oriented_among(edges, draw(edges, 50_000, seed, weight=0.5)) == compelled(edges)


def test_two_colliding_neighbours_compel_the_edge_between_them():
    edges = [("u", "a"), ("u", "b"), ("a", "v"), ("b", "v"), ("u", "v")]
    assert oriented_among(edges, draw(edges, 20_000, 0)) == {("a", "v"), ("b", "v"), ("u", "v")}


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_no_method_orients_a_gaussian_chain(method):
    for seed in range(8):
        assert not oriented_edges(kindag.learn(draw(CHAIN, 500, seed), method=method, n_jobs=1))


def test_a_collider_that_the_data_deny_is_not_oriented():
    assert not oriented_among([("a", "b"), ("c", "b")], draw(CHAIN[:2], 2000, 0))


@pytest.mark.parametrize(("t", "count"), [(3.3, 0), (8, 2)])
def test_a_collider_needs_both_edges_to_be_more_than_chance(t, count):
    a, c, own = np.linalg.qr(np.random.default_rng(0).standard_normal((400, 3)))[0].T
    table = pd.DataFrame({"a": a, "b": 3 * a + t / 20 * c + own, "c": c})
    assert len(oriented_among([("a", "b"), ("c", "b")], table)) == count


def test_shape_confirms_right_directions_only():
    table = draw(CHAIN, 500, 0, "uniform")
    assert oriented_among(CHAIN, table) == set(CHAIN)
    assert not oriented_among([edge[::-1] for edge in CHAIN], table)


def test_nothing_is_claimed_from_a_shapeless_variable():
    assert not oriented_among([("a", "b")], draw([("a", "b")], 500, 0, "uniform"), shapeless=(0,))


def test_only_borrowed_studies_lend_directions():
    target, others = draw(CHAIN, 100, 0), [draw(CHAIN, 300, seed, "uniform") for seed in (1, 2)]
    assert oriented_among(CHAIN, target, others) == set(CHAIN)
    assert not oriented_among(CHAIN, target, others, borrowed=False)


def test_other_studies_do_not_outvote_the_target():
    target, other = draw([("b", "a")], 300, 0, "uniform"), draw([("a", "b")], 3000, 1, "uniform")
    assert not oriented_among([("a", "b")], target, [other])


def test_constraints_orient_their_edges_and_what_follows():
    table = draw(CHAIN, 1000, 0)
    assert oriented_among(CHAIN, table, required=[("b", "c")]) == {("b", "c"), ("c", "d")}
    assert oriented_among(CHAIN, table, forbidden=[("d", "c")]) == {("c", "d")}
    assert oriented_among(CHAIN, table, tiers=[["a"], ["b", "c", "d"]]) == set(CHAIN)


def test_a_slope_orients_a_gaussian_edge():
    age, a, b, c, d = np.random.default_rng(0).standard_normal((5, 600))
    table = pd.DataFrame({"a": a, "b": b + (0.6 + 0.6 * age) * a, "c": c, "d": d + 0.7 * c + age, "age": age})
    dag = kindag.learn(table, covariates=["age"], n_jobs=1)
    assert len(dag.edges) == 2
    assert oriented_edges(dag) == {("a", "b")}


def test_a_hidden_common_cause_is_not_taken_for_a_direction():
    hidden, a, b = np.random.default_rng(0).exponential(size=(3, 3000))
    dag = kindag.learn(pd.DataFrame({"a": hidden + 0.6 * a, "b": hidden + b}), n_jobs=1)
    assert len(dag.edges) == 1
    assert not oriented_edges(dag)


@pytest.mark.parametrize("size", [6, 10])
def test_one_wild_cell_orients_nothing(size):
    for seed in range(6):
        table = draw(CHAIN, 300, seed)
        table.loc[5, "b"] += size
        assert not oriented_among(CHAIN, table)


def test_a_gaussian_series_is_not_oriented_even_if_nobody_says_that_it_is_one():
    for seed in range(6):
        table = draw(CHAIN, 1000, seed).apply(lambda column: lfilter([1], [1, -0.9], column))
        assert not oriented_edges(kindag.learn(table, n_jobs=1))


def test_repeated_rows_of_a_subject_add_no_confidence():
    table = draw(CHAIN, 60, 0).assign(subject=range(60))
    assert not oriented_edges(kindag.learn(table.loc[table.index.repeat(15)], subject="subject", n_jobs=1))


def test_a_method_that_ignores_shape_is_oriented_only_where_it_is_right():
    right = wrong = reported = 0
    for seed in range(3):
        problem = kindag.simulate.random_example(p=15, n=300, seed=seed)
        dag, truth = kindag.learn(problem.target, method="lasso", n_jobs=1), oriented_edges(problem.truth)
        wrong += len(oriented_edges(dag) & {edge[::-1] for edge in truth})
        right += len(oriented_edges(dag) & truth)
        reported += len(dag.edges)
    assert reported / 5 < right < 0.9 * reported and wrong <= 0.05 * right


def test_common_causes_fitted_as_children_fake_few_directions():
    right = wrong = 0
    for seed in range(300, 308):
        problem = kindag.simulate.example(2, auxiliary="none", p=30, n=1500, seed=seed)
        found = oriented_edges(kindag.learn(problem.target, method="lasso", n_jobs=1))
        right += len(found & oriented_edges(problem.truth))
        wrong += len({edge[::-1] for edge in found} & oriented_edges(problem.truth))
    assert right > 30
    assert wrong < 0.05 * right


def test_units_and_column_order_do_not_matter():
    table = kindag.simulate.random_example(noise="t9", p=30, n=200, seed=3).target
    rng = np.random.default_rng(0)
    other = (table * 10.0 ** rng.integers(-6, 7, 30) * rng.choice([-1, 1], 30)).iloc[:, rng.permutation(30)]
    dag = kindag.learn(table, n_jobs=1)
    assert 0 < len(oriented_edges(dag)) < len(dag.edges)
    assert oriented_edges(kindag.learn(other, n_jobs=1)) == oriented_edges(dag)


def test_a_long_chain_that_was_fitted_backwards_is_not_oriented():
    """Each edge fits well given its neighbours, as the steps of a random walk are nearly independent both ways."""
    chain = list(pairwise(f"x{j}" for j in range(100)))
    table = draw(chain, 500, 0, "uniform", weight=1)
    assert oriented_among(chain, table) == set(chain)
    from_the_middle = [edge[::-1] for edge in chain[:60]] + chain[60:]
    assert oriented_among(from_the_middle, table) <= set(chain)


def test_confidence_falls_on_sachs(shared_data):
    """The control has the same graph and the same residuals, shuffled so that the model holds.

    Its noises differ much in shape, which keeps many of its edges undecided too.
    """
    rng, real, control = np.random.default_rng(0), [], []
    for path in sorted(shared_data.glob("sachs/0*.csv")):
        table = np.log(pd.read_csv(path))
        dag = kindag.learn(table, n_jobs=1)
        unmixing = np.eye(11) - dag.weights.to_numpy()
        shuffled = rng.permuted(table[dag.variables].to_numpy() @ unmixing, axis=0) @ np.linalg.inv(unmixing)
        real += list(dag.edges["oriented"])
        control += list(kindag.learn(shuffled, n_jobs=1).edges["oriented"])
    assert len(real) > 50 and np.mean(real) < 0.15 and np.mean(control) > 0.35
