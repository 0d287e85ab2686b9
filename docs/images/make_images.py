"""Draw the manual's pictures from simulated data: python docs/images/make_images.py

The picture of the report needs Playwright, and Chromium on the PATH.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

import kindag
from kindag.view.drawing.borrowing import borrowing_maps
from kindag.view.drawing.modulation import modulations
from kindag.view.plots.borrowing import paint_shares
from kindag.view.plots.covariates import paint_modulation

FOLDER = Path(__file__).parent
TITLE = {"size": 11, "weight": "bold", "color": "#1f2933"}
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def fitted() -> kindag.DAG:
    problem = kindag.simulate.covariate_example(
        n=80, p=24, q=2, noise="laplace", related=2, unrelated=2, auxiliary_rows=150, drift=0.25, seed=3
    )

    def clinical(study: pd.DataFrame) -> pd.DataFrame:
        covariates = {"age": (55 + 10 * study["c0"]).round(), "sex": np.where(study["c1"] > 0, "male", "female")}
        return study.drop(columns=["c0", "c1"]).assign(**covariates)

    auxiliary = {name: clinical(study) for name, study in problem.auxiliary.items()}
    return kindag.learn(clinical(problem.target), auxiliary, covariates=["age", "sex"], bootstrap=100)


def draw_overview(dag: kindag.DAG, path: Path) -> None:
    figure = plt.figure(figsize=(11.4, 4.9))
    figure.text(0.01, 0.955, "The causal graph of a small study, for men of 65", **TITLE)
    dag.at(age=65, sex="male").plot(ax=figure.add_axes((0.005, 0.0, 0.565, 0.93), anchor="NW"))

    figure.text(0.59, 0.955, "Which studies helped each node", **TITLE)
    paint_shares(figure.add_axes((0.665, 0.665, 0.325, 0.26)), next(iter(borrowing_maps(dag.result).values())))

    figure.text(0.59, 0.505, "Edges that change with covariates", **TITLE)
    for left, column in ((0.64, "age"), (0.84, "sex")):
        strongest = next(m for m in modulations(dag.graph) if m.column == column and dag.graph.edge_weights[m.edge])
        paint_modulation(figure.add_axes((left, 0.1, 0.15, 0.32)), dag.graph, strongest)
    figure.axes[-2].set_ylabel("weight", size=8)
    figure.savefig(path, dpi=160)


def photograph_report(dag: kindag.DAG, path: Path) -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        dag.report(report)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1140, "height": 900})
        page.goto(report.as_uri())
        height = page.locator("#edges").bounding_box()["y"]
        page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, "width": 1140, "height": height})


def shrink(path: Path) -> None:
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


if __name__ == "__main__":
    dag = fitted()
    for draw, name in ((draw_overview, "readme.png"), (photograph_report, "report.png")):
        draw(dag, FOLDER / name)
        shrink(FOLDER / name)
