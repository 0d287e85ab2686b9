"""The pages in Chromium. After every test the console must be clean, and nothing but the page itself fetched."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import kindag
from kindag.analysis.comparison import compare_fits
from kindag.analysis.covariate_point import graph_at
from kindag.view.drawing import style
from kindag.view.report import comparison_page, fit_page

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Each drawn line as [kind, colour, node at its start, node at its end], found by position.
LINES = """id => {
  const { data, layout } = document.querySelector(`#${id} .js-plotly-plot`);
  const { x, y, customdata } = data.find(({ name }) => name === "nodes");
  const at = (point) => customdata[x.findIndex((_, k) => `${x[k]},${y[k]}` === point)];
  return layout.shapes.filter(({ name }) => name).flatMap(({ name, line, path }) =>
    [...path.matchAll(/M(.*?)Q.*? ([^M]*)/g)].map(([, start, end]) => [name, line.color, at(start), at(end)]));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-sync"])


@pytest.fixture(scope="module")
def tab(browser):
    page, problems = browser.new_page(viewport={"width": 1200, "height": 1000}, offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("request", lambda request: request.url.endswith("/report.html") or problems.append(request.url))
    return page, problems


@pytest.fixture
def show(tab, tmp_path):
    """Open a page. If the last test had the same one, press Reset instead of loading it again."""
    page, problems = tab

    def open_page(subject, coordinates=None, page_of=fit_page):
        if getattr(page, "subject", None) is subject:
            page.get_by_role("button", name="Reset", exact=True).click()
        else:
            (tmp_path / "report.html").write_text(page_of(subject, coordinates), "utf-8")
            page.goto((tmp_path / "report.html").as_uri())
            page.subject = subject
        return settled(page)

    problems.clear()
    yield open_page
    assert problems == []


def settled(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


def slide(page, slider, value):
    slider.evaluate("(e, value) => { e.value = value; e.dispatchEvent(new Event('input', {bubbles: true})) }", value)
    settled(page)


def lines(page, fit, plot="graph-plot"):
    names = fit.graph.variables
    return {(names[s], names[t]): (kind, colour) for kind, colour, s, t in settled(page).evaluate(LINES, plot)}


def rows(page, table="#edge-table"):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    header, *body = settled(page).locator(f"{table} tr").evaluate_all(cells)
    return [dict(zip(header, row, strict=True)) for row in body]


def labels(page):
    texts = settled(page).locator("#graph-plot .textpoint text").all_text_contents()
    return [text[1:-1] for text in texts if text.startswith("\u2002")]


def markers(page, trace):
    """Where the markers of the graph's traces of that name are on the screen."""
    script = """name => [...document.querySelectorAll("#graph-plot .trace")]
        .filter(group => group.__data__[0].trace.name === name)
        .flatMap(group => [...group.querySelectorAll("path.point")])
        .map(e => e.getBoundingClientRect()).map(r => [r.x + r.width / 2, r.y + r.height / 2])"""
    return np.array(settled(page).evaluate(script, trace))


def dots(page):
    return markers(page, "nodes")


def test_the_page_shows_summary_graph_brain_borrowing_and_settings(show, clinic, regions):
    page = show(clinic, regions)
    expect(page.locator("#summary")).to_contain_text("6 edges in 4 layers")
    expect(page.locator(".notes")).to_contain_text("Mind the gap.")
    assert page.locator("#settings dd").all_text_contents() == ["4711", "9.8.7"]
    drawn = lines(page, clinic)
    assert len(drawn) == 6 and drawn == lines(page, clinic, "brain-plot")
    assert drawn["smoke", "tar"] == ("decided", style.POSITIVE)
    assert drawn["gene", "mood"] == ("undecided", style.NEGATIVE)
    assert set(labels(page)) == set(clinic.graph.variables)
    assert {"Coronal", "Axial", "Sagittal"} <= set(page.locator("#brain-plot text").all_text_contents())
    assert {"near", "far", "lonely"} <= set(page.locator("#borrowing-plot text").all_text_contents())
    assert "gene from near: 0.2" in page.locator("#borrowing-plot").evaluate("plot => plot.data[1].text[0]")


def test_arrowheads_sit_at_the_effect_on_the_side_of_the_cause(show, clinic, regions):
    page = show(clinic, regions)
    nodes, heads = dots(page), markers(page, "heads")
    assert len(heads) == 5
    for source, target in zip(
        nodes[clinic.graph.source[clinic.graph.oriented]],
        nodes[clinic.graph.target[clinic.graph.oriented]],
        strict=True,
    ):
        expected = target + 11 * (source - target) / np.linalg.norm(source - target)
        assert np.linalg.norm(heads - expected, axis=1).min() < 5


def test_a_click_or_a_search_gives_parents_and_children(show, clinic, regions):
    page = show(clinic, regions)
    page.locator("#graph-plot").scroll_into_view_if_needed()
    page.mouse.move(*dots(page)[[3, 4]].mean(0))
    expect(page.locator("#graph-plot .hovertext")).to_have_text("gene – mood (undecided): −0.10 SD")
    page.mouse.move(*dots(page)[0])
    expect(page.locator("#graph-plot .hovertext")).to_contain_text("smoke")
    page.mouse.click(*dots(page)[0])
    expect(page.get_by_role("list", name="Parents").get_by_role("button")).to_have_text(["gene"])
    expect(page.get_by_role("list", name="Children").get_by_role("button")).to_have_text(["tar", "cough"])
    assert len(rows(page)) == 3 and lines(page, clinic)["tar", "cough"][1] == style.OUTLINE

    page.locator("#details").get_by_role("button", name="gene").click()
    expect(page.get_by_role("list", name="Direction undecided").get_by_role("button")).to_have_text(["mood"])
    page.get_by_label("Find a node").fill("LON")
    expect(page.locator("#details")).to_contain_text("lonely")
    page.get_by_label("Find a node").fill("nobody")
    expect(page.locator("#details")).to_contain_text("No node")
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_be_hidden()


def test_the_weight_filter_is_in_standard_deviations_and_keeps_the_zoom(show, clinic, regions):
    page = show(clinic, regions)
    whole = np.ptp(dots(page), axis=0)
    page.locator("#graph-plot").hover()
    page.locator("#graph-plot [data-title='Zoom out']").click()
    slide(page, page.locator("#min-weight"), 0.6)
    assert np.ptp(dots(page), axis=0) == pytest.approx(whole / 2, rel=0.02)
    strong = {("smoke", "tar"), ("gene", "smoke"), ("tar", "cough")}
    assert set(lines(page, clinic)) == {(row["source"], row["target"]) for row in rows(page)} == strong
    page.get_by_role("button", name="Reset", exact=True).click()
    assert len(lines(page, clinic)) == 6 and np.ptp(dots(page), axis=0) == pytest.approx(whole, rel=0.02)


def test_covariate_controls_give_the_weights_of_the_library(show, clinic, regions):
    page = show(clinic, regions)
    slide(page, page.locator("#covariate-controls input"), 23)
    page.locator("#covariate-controls select").select_option("male")
    page.locator("#kind").select_option("modulated")
    at = graph_at(clinic.graph, {"age": 23, "sex": "male"})
    shown = {row["source"]: (float(row["weight"]), float(row["std error"])) for row in rows(page)}
    assert set(shown) == {"tar", "smoke"} and set(lines(page, clinic)) == {("tar", "cough"), ("smoke", "tar")}
    for source, edge in (("smoke", 0), ("tar", 2)):
        assert shown[source] == pytest.approx((at.edge_weights[edge], at.edge_errors[edge]), rel=0.005)

    band = page.locator("#curves .js-plotly-plot").last.evaluate("plot => plot.data.slice(0, 2).map(t => t.y.at(-1))")
    margin = 1.96 * np.sqrt(4 + 2 * 30 * 0.05 + 30**2 * 0.01)
    assert band == pytest.approx([35 - margin, 35 + margin])


def test_the_table_sorts_numbers_as_numbers_and_a_figure_can_be_saved(show, clinic, regions):
    page = show(clinic, regions)
    weights = ["−0.300", "−0.100", "0.0500", "0.700", "0.900", "20"]
    for expected in (weights, weights[::-1]):
        page.locator("#edge-table").get_by_role("button", name="weight").click()
        assert [row["weight"] for row in rows(page)] == expected
    page.locator("#graph-plot").hover()
    with page.expect_download() as download:
        page.locator("#graph-plot [data-title^='Download']").click()
    assert "lonely" in download.value.path().read_text("utf-8")


def test_hostile_names_stay_text(show, hostile):
    page = show(hostile)
    assert sorted(labels(page)) == sorted(map(style.label, hostile.graph.variables))
    assert {row["source"] for row in rows(page)} == set(hostile.graph.variables[:-1])
    assert page.locator(".notes li").all_text_contents() == list(hostile.graph.variables)
    assert set(map(style.label, hostile.graph.variables)) <= set(
        page.locator("#borrowing-plot text").all_text_contents()
    )
    page.locator("#graph-plot").scroll_into_view_if_needed()
    for name, point in zip(hostile.graph.variables[:5], dots(page), strict=False):
        page.mouse.move(*point)
        expect(page.locator("#graph-plot .hovertext")).to_contain_text(name)
    page.get_by_label("Find a node").fill(hostile.graph.variables[1])
    expect(page.locator("#details li button")).to_have_text([hostile.graph.variables[0], hostile.graph.variables[2]])
    assert page.evaluate("window.hacked") is None and page.locator("main :is(img, b, script, svg a)").count() == 0


def test_a_real_fit_filters_by_stability(show):
    problem = kindag.simulate.example(2, auxiliary="aux1", n=30, p=12, seed=0)
    dag = kindag.learn(problem.target, bootstrap=12, cross_validate=True, n_jobs=1)
    stable = dag.edges.query("stability >= 0.7")
    assert 0 < len(stable) < len(dag.edges)
    page = show(dag.result)
    slide(page, page.locator("#min-stability"), 0.7)
    assert set(lines(page, dag.result)) == set(zip(stable["source"], stable["target"], strict=True))
    assert [row["variable"] for row in rows(page, "#diagnostics")] == dag.variables
    assert rows(page, "#validation")[0]["model"] == "this fit"


def test_a_large_graph_draws_what_is_in_view(show, make_fit):
    names, rng = tuple(f"gene{j}" for j in range(2000)), np.random.default_rng(0)
    pairs = [(names[parent], names[j]) for j in range(2, 2000) for parent in rng.choice(j, 2, replace=False)]
    page = show(make_fit(names, dict(zip(pairs, rng.normal(size=len(pairs)), strict=True))))
    expect(page.locator(".status")).to_contain_text("Showing 2,000 of 3,996 edges, the strongest in view")
    assert labels(page) == []
    page.locator("#edge-table").get_by_role("button", name="Next").click()
    expect(page.locator("#edge-table .pager")).to_contain_text("16–30 of 3,996")
    page.get_by_label("Find a node").fill("gene1234")
    assert set(labels(page)) == {name for pair in pairs if "gene1234" in pair for name in pair}
    page.keyboard.press("Escape")
    page.locator("#graph-plot").hover()
    page.locator("#graph-plot [data-title='Zoom in']").click()
    assert 50 < len(labels(page)) < 1000


def test_a_graph_without_edges_on_a_phone(show, make_fit):
    page = show(make_fit(("a", "b"), {}))
    expect(page.locator("#edge-table")).to_contain_text("No rows")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
    page.set_viewport_size({"width": 1200, "height": 1000})


def test_the_comparison_has_the_first_graphs_own_edges_above(show, comparison, regions):
    page = show(comparison, regions, comparison_page)
    assert page.locator("#brain h3").all_text_contents() == ["Edges only in <b>ill</b>", "Edges only in $well^$"]
    for view in ("brain", "layered"):
        assert set(lines(page, comparison.a, f"{view}-0")) == {("smoke", "tar")}
        assert lines(page, comparison.b, f"{view}-1") == {("smoke", "cough"): ("decided", style.NEGATIVE)}
    assert len(rows(page)) == 4 and rows(page)[0]["change"] == "only in <b>ill</b>"
    page.locator("#kind").select_option("changed")
    assert set(lines(page, comparison.b, "brain-1")) == {("tar", "cough"), ("mood", "gene")}
    page.get_by_label("Find a node").fill("mood")
    assert [row["change"] for row in rows(page)] == ["reversed"]


def test_a_comparison_without_differences_has_no_drawings(show, comparison, regions):
    page = show(compare_fits(comparison.a, comparison.a), regions, comparison_page)
    expect(page.locator(".findings")).to_contain_text("No edge differs")
    assert page.locator(".network, #controls").count() == 0


def test_writing_a_report_loads_no_plotting_library(clinic, tmp_path):
    kindag.DAG(clinic).save(tmp_path / "model.json")
    script = "import sys, kindag; kindag.load('model.json').report('report.html'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True, text=True)
    assert not {"matplotlib", "nilearn", "plotly.graph_objs._figure"} & set(loaded.stdout.split())
