from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from kindag.errors import InputError
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph
from kindag.view.coordinates import read_coordinates
from kindag.view.drawing.brain import brain_scene
from kindag.view.drawing.layered import layered_scene
from kindag.view.drawing.network import Network, differences
from kindag.view.drawing.scene import curves
from kindag.view.drawing.style import label


def random_graph(p, n_edges, seed):
    rng = np.random.default_rng(seed)
    weights = np.zeros((p, p))
    weights[tuple(np.sort(rng.integers(p, size=(2, n_edges)), 0))] = rng.normal(size=n_edges)
    np.fill_diagonal(weights, 0)
    return Graph.from_weights(Encoding.plain([f"{j}{'x' * rng.integers(40)}" for j in range(p)]), weights)


@pytest.mark.parametrize(("p", "n_edges"), [(1, 0), (2, 9), (7, 0), (12, 14), (60, 20), (150, 700), (900, 1200)])
def test_causes_stand_above_effects_and_labels_do_not_collide(p, n_edges):
    graph = random_graph(p, n_edges, p)
    scene = layered_scene(Network.of(graph))
    x, y = scene.points[0].T
    right = x + [6 * len(label(name)) for name in graph.variables]
    assert (y[graph.source] < y[graph.target]).all()
    assert x.min() > 0 and right.max() < scene.width and y.min() > 0 and y.max() < scene.height
    assert (np.diff(np.unique(y)) >= 20 - 1e-9).all()
    for a, b in pairwise(np.lexsort([x, y])):
        assert y[a] != y[b] or right[a] < x[b]


def test_unconnected_parts_lie_side_by_side(make_fit):
    edges = {(f"hub{k % 3}", f"leaf{k}"): 1.0 for k in range(12)}
    graph = make_fit((*(leaf for _, leaf in edges), "hub0", "hub1", "hub2"), edges).graph
    x = layered_scene(Network.of(graph)).points[0, :, 0]
    assert np.count_nonzero(np.diff(np.argsort(x[:12]) % 3)) == 2
    assert (np.argsort(x[12:]) == (np.argsort(x[:12]) % 3)[::4]).all()


def test_an_edge_bends_around_a_node_in_its_way(make_fit):
    graph = make_fit(("a", "b", "c"), {("a", "b"): 1.0, ("b", "c"): 1.0, ("a", "c"): 1.0}).graph
    scene = layered_scene(Network.of(graph))
    points = scene.points[0]
    along = curves(points[[0]], points[[2]], scene.bends[[1]], np.linspace(0, 1, 200))
    assert np.linalg.norm(along - points[1], axis=2).min() > 8


def test_the_picture_does_not_depend_on_units():
    graph, scale = random_graph(30, 60, 0), 2.0 ** np.arange(30)
    weights = graph.matrix() * scale / scale[:, None]
    rescaled = Graph.from_weights(replace(graph.encoding, scale=scale), weights)
    first, second = Network.of(graph), Network.of(rescaled)
    assert (first.classes == second.classes).all()
    assert (layered_scene(first).points == layered_scene(second).points).all()


def test_brain_views_put_left_on_the_left_and_the_nose_up_or_right(make_fit):
    network = Network.of(make_fit(("origin", "right", "front", "top"), {}).graph)
    views = brain_scene(network, np.vstack([np.zeros(3), 30 * np.eye(3)]), outlined=False).points
    steps = np.sign(views[:, 1:] - views[:, :1]).tolist()  # y grows downwards
    assert steps == [[[1, 0], [0, 0], [0, -1]], [[1, 0], [0, -1], [0, 0]], [[0, 0], [1, 0], [0, -1]]]


def test_the_outline_encloses_the_regions_of_an_atlas(make_fit, shared_data):
    pytest.importorskip("nilearn")
    from scipy.spatial import Delaunay

    path = shared_data / "abide_aal116" / "regions.csv"
    names = tuple(str(index) for index in range(1, 117))
    scene = brain_scene(Network.of(make_fit(names, {}).graph), read_coordinates(path, names))
    outline, borders = np.vstack(scene.outlines), [0, 304, 616, np.inf]
    assert outline.min() >= 0 and (outline.max(0) <= [scene.width, scene.height]).all()
    for points, (left, right) in zip(scene.points, pairwise(borders), strict=True):
        hull = Delaunay(outline[(outline[:, 0] > left) & (outline[:, 0] < right)])
        assert (hull.find_simplex(points) >= 0).all()
        assert (np.ptp(points, axis=0) > 0.7 * np.ptp(hull.points, axis=0)).all()


def test_each_side_of_a_comparison_has_its_own_directions(comparison):
    def listed(network, only):
        ends = zip(network.source, network.target, network.strength, network.oriented, only, strict=True)
        return {(network.names[s], network.names[t]): tuple(rest) for s, t, *rest in ends}

    a, b = (listed(*side) for side in differences(comparison))
    assert a == {("smoke", "tar"): (0.5, 1, 1), ("gene", "mood"): (0.6, 1, 0), ("tar", "cough"): (0.2, 1, 0)}
    assert b == {("smoke", "cough"): (-0.4, 1, 1), ("mood", "gene"): (0.7, 0, 0), ("tar", "cough"): (0.9, 1, 0)}


def test_coordinates_are_matched_by_name_in_every_form(clinic, regions, tmp_path):
    expected = regions[::-1][["x", "y", "z"]].to_numpy()
    path = tmp_path / "regions.csv"
    regions.assign(lobe="tar", name=regions["name"].str.upper()).rename(columns=str.upper).to_csv(path, sep=";")
    mapping = dict(zip(regions["name"], regions[["x", "y", "z"]].to_numpy(), strict=True))
    for given in (path, str(path), regions, regions.set_index("name"), mapping, expected, expected.tolist()):
        assert (read_coordinates(given, clinic.graph.variables) == expected).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[1:], "no row for 'lonely'"),
        (lambda table: table[:0], "no row for 'smoke'"),
        (lambda table: table.iloc[[0, 0, 1, 2, 3, 4, 5]], "more than one row for 'lonely'"),
        (lambda table: table.drop(columns="z"), "one column each named x, y and z"),
        (lambda table: table.drop(columns="name"), "a column of variable names"),
        (lambda table: table.assign(y=[None, 1, 2, 3, 4, "far"]), "no number under x, y or z for 'smoke' and 'lonely'"),
        (lambda table: np.zeros((5, 3)), "needs 6 rows"),
        (lambda table: np.zeros((6, 2)), "three numbers"),
        (lambda table: 3, "must be a path"),
    ],
)
def test_bad_coordinates_are_refused(spoil, message, clinic, regions):
    with pytest.raises(InputError, match=message):
        read_coordinates(spoil(regions), clinic.graph.variables)
