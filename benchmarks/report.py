"""What the report costs to write and to use, by the size of the graph. Needs Playwright, and Chromium on the PATH."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import kindag
from benchmarks.harness import markdown, parser, publish
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph

CASES = ((20, 30, False), (150, 700, False), (150, 700, True), (1000, 2000, False), (5000, 10000, False))
# A new process, so that the imports which only the report needs are counted.
WRITE = """
import sys, time, numpy, kindag
dag = kindag.load("model.json")
coordinates = numpy.random.default_rng(0).uniform(-50, 50, (len(dag.variables), 3)) if sys.argv[1] == "True" else None
start = time.process_time()
dag.report("report.html", coordinates)
print(time.process_time() - start)
"""


def random_dag(n_nodes, n_edges):
    rng, weights = np.random.default_rng(0), np.zeros((n_nodes, n_nodes))
    pairs = rng.choice(np.flatnonzero(~np.tri(n_nodes, dtype=bool)), n_edges, replace=False)
    weights.flat[pairs] = rng.normal(0, 0.3, n_edges)
    return kindag.DAG(Fit(Graph.from_weights(Encoding.plain([f"gene{j}" for j in range(n_nodes)]), weights)))


def browser_seconds(browser, path):
    """CPU seconds of the page's main thread: to open it, and to choose a node."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return next(
            m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
        )

    page.goto(path.as_uri())
    opening = spent()
    page.fill("#search", "gene7")
    choosing = spent() - opening
    page.close()
    return {"open, s": opening, "choose a node, s": choosing}


if __name__ == "__main__":
    parser(__doc__).parse_args()
    rows = []
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser, report = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")),
            Path(folder, "report.html"),
        )
        for n_nodes, n_edges, brain in CASES:
            random_dag(n_nodes, n_edges).save(Path(folder, "model.json"))
            seconds = float(subprocess.check_output([sys.executable, "-c", WRITE, str(brain)], cwd=folder))
            row = {"nodes": n_nodes, "edges": n_edges, "brain views": "yes" if brain else "no", "write, s": seconds}
            rows.append({**row, "size, MB": report.stat().st_size / 1e6, **browser_seconds(browser, report)})
    publish("report", "costs", markdown(rows, digits=2))
