import sys
from html.parser import HTMLParser
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_hex

import kindag
from kindag.errors import MissingExtraError
from kindag.view.drawing import brain, style
from kindag.view.plots import plot_borrowing, plot_brain, plot_comparison, plot_covariates, plot_graph

POSITIVE, NEGATIVE = style.POSITIVE, style.NEGATIVE


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(axes, names):
    """What a reader sees: for each line's two ends, its colour, whether it is dashed, and where its head points."""
    (dots,) = (c.get_offsets() for c in axes.collections if isinstance(c, PathCollection))

    def nearest(point):
        return names[np.linalg.norm(dots - point, axis=1).argmin() % len(names)]

    line_sets = [c for c in axes.collections if isinstance(c, LineCollection)][1:]
    heads = [path.vertices for c in axes.collections if isinstance(c, PolyCollection) for path in c.get_paths()]
    seen = {}
    for lines in line_sets:
        for line, colour, (_, dashes) in zip(lines.get_segments(), lines.get_colors(), lines.get_dashes(), strict=True):
            tips = [head[0] for head in heads if np.allclose(head[1:3].mean(0), line[-1])]
            ends = nearest(line[0]), nearest(tips[0] if tips else line[-1])
            seen[ends] = (to_hex(colour), "dashed" if dashes else "solid", len(tips))
    return seen


def test_sign_direction_and_doubt_show_by_layer_and_in_the_brain(clinic, regions):
    expected = {
        ("smoke", "tar"): (POSITIVE, "solid", 1),
        ("smoke", "cough"): (NEGATIVE, "solid", 1),
        ("tar", "cough"): (POSITIVE, "solid", 1),
        ("gene", "smoke"): (POSITIVE, "solid", 1),
        ("gene", "cough"): (POSITIVE, "solid", 1),
        ("gene", "mood"): (NEGATIVE, "dashed", 0),
    }
    assert drawn(plot_graph(clinic).axes[0], clinic.graph.variables) == expected
    pytest.importorskip("nilearn")
    axes = plot_brain(clinic, regions).axes[0]
    assert drawn(axes, clinic.graph.variables) == expected
    assert axes.collections[-1].get_array().tolist() == [2, 1, 0, 3, 0, 0] * 3


def test_filters_and_given_axes(clinic):
    figure, axes = plt.subplots()
    assert plot_graph(clinic, min_weight=0.6, ax=axes) is figure
    assert set(drawn(axes, clinic.graph.variables)) == {("smoke", "tar"), ("gene", "smoke"), ("tar", "cough")}
    near = plot_graph(clinic, around="tar").axes[0]
    assert set(drawn(near, ("smoke", "tar", "cough"))) == {("smoke", "tar"), ("tar", "cough")}


@pytest.mark.parametrize("in_brain", [False, True])
def test_a_comparison_has_the_first_graphs_own_edges_above(in_brain, comparison, regions):
    if in_brain:
        pytest.importorskip("nilearn")
    figure = plot_comparison(comparison, regions if in_brain else None)
    above, below = figure.axes
    assert above.get_position().y0 > below.get_position().y1 and above.get_title("left") == "Edges only in <b>ill</b>"
    assert set(drawn(above, comparison.a.graph.variables)) == {("smoke", "tar")}
    assert drawn(below, comparison.b.graph.variables) == {("smoke", "cough"): (NEGATIVE, "solid", 1)}
    figure.savefig(BytesIO())


def test_a_comparison_of_weights_alone_shows_them_in_the_same_places(make_fit):
    a = make_fit(("u", "v", "w"), {("u", "v"): 0.9, ("u", "w"): 0.1})
    b = make_fit(("w", "v", "u"), {("u", "v"): -0.1, ("u", "w"): 0.9})
    above, below = kindag.compare(kindag.DAG(a), kindag.DAG(b)).plot().axes
    assert below.get_title("left").startswith("Weights or directions that differ")
    assert (
        drawn(above, a.graph.variables)["u", "v"][0] == POSITIVE
        and drawn(below, b.graph.variables)["u", "v"][0] == NEGATIVE
    )
    assert (above.collections[-1].get_offsets() == below.collections[-1].get_offsets()[::-1]).all()


def test_covariate_bands_follow_the_covariance(clinic):
    (by_age,) = plot_covariates(clinic.graph, "age").axes
    age, weight = by_age.lines[0].get_data()
    assert (age[0], age[-1]) == (20, 80) and weight == pytest.approx(20 + 0.5 * (age - 50))
    band = by_age.collections[0].get_paths()[0].vertices
    margin = 1.96 * np.sqrt(4 + 2 * 30 * 0.05 + 30**2 * 0.01)
    assert np.unique(band[band[:, 0] == 80, 1]) == pytest.approx([35 - margin, 35 + margin])

    (by_sex,) = plot_covariates(clinic.graph, "sex").axes
    assert [tick.get_text() for tick in by_sex.get_xticklabels()] == ["female", "male"]
    assert list(by_sex.lines[0].get_ydata()) == pytest.approx([0.05 + 0.04 * 0.4, 0.05 - 0.04 * 0.6])
    # 0.245 against 0.2 standard deviations per standard deviation.
    assert [axes.get_title() for axes in plot_covariates(clinic.graph).axes] == ["tar → cough", "smoke → tar"]


def test_the_borrowing_map_keeps_shares_with_their_labels(clinic):
    weights = plot_borrowing(clinic).axes[1]
    nodes = [tick.get_text() for tick in weights.get_xticklabels()]
    assert [tick.get_text() for tick in weights.get_yticklabels()] == ["near", "far"] and nodes[0] == "gene"
    assert weights.images[0].get_array().tolist() == [
        [1 / (clinic.graph.variables.index(n) + 2) for n in nodes],
        [0] * 6,
    ]


@pytest.mark.parametrize("plot", [plot_graph, plot_borrowing, lambda fit: plot_covariates(fit.graph)])
def test_names_are_not_read_as_mathematics(plot, hostile):
    image = BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        plot(hostile).savefig(image, format="svg")
    assert "$\\frac{$ {{ 7*7 }} %{x}" in image.getvalue().decode() and b"<script" not in image.getvalue()


def test_an_undecided_modulated_edge_says_so(hostile):
    titles = [axes.get_title() for axes in plot_covariates(hostile.graph).axes]
    assert [title for title in titles if "→" not in title] == ["p44/42 é:β #2 – 1\n(direction undecided)"]


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda plain, _: plot_borrowing(plain), "without auxiliary studies"),
        (lambda plain, _: plot_covariates(plain.graph), "without covariates"),
        (lambda plain, _: plot_graph(plain, min_stability=0.5), "bootstrap"),
        (lambda plain, _: plot_graph(plain, around="c"), "no such variable"),
        (lambda _, clinic: plot_covariates(clinic.graph, "height"), "It has: age, sex"),
    ],
)
def test_a_plot_of_what_is_not_there_is_refused(plot, message, make_fit, clinic):
    with pytest.raises(kindag.InputError, match=message):
        plot(make_fit(("a", "b"), {("a", "b"): 1.0}), clinic)


def test_without_nilearn_the_figure_and_the_report_say_how_to_get_it(clinic, regions, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "nilearn", None)
    monkeypatch.setitem(sys.modules, "nilearn.plotting.glass_brain", None)
    monkeypatch.setattr(brain, "_outline", brain._outline.__wrapped__)
    with pytest.raises(MissingExtraError, match="pip install nilearn"):
        plot_brain(clinic, regions)
    kindag.DAG(clinic).report(tmp_path / "report.html", regions)
    assert "pip install nilearn" in (tmp_path / "report.html").read_text("utf-8")


def test_the_notebook_display_is_inert_and_leaves_no_figure_open(hostile):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(kindag.DAG(hostile)._repr_html_())
    assert set(tags) == {"div", "p", "img", "table", "caption", "tr", "th", "td", "ul", "li"} and tags.count("img") == 1
    assert set(hostile.graph.variables) <= set(texts) and texts.count("undecided") == 1 and not plt.get_fignums()
