"""Small known graphs for the tests of the report, the figures and the exports."""

from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

from kindag.analysis.comparison import compare_fits
from kindag.model.borrowing import with_borrowing
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.similarity import Similarity

matplotlib.use("agg")

CLINIC = ("smoke", "tar", "cough", "gene", "mood", "lonely")
AGE = Feature("age", "age", centre=50.0, scale=10.0, low=20.0, high=80.0)
MALE = Feature("sex=male", "sex", "male", centre=0.4, scale=0.49)
HOSTILE = (
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    "<a href='#x'><b>bold</b></a>",
    'say "hi" &amp; \\N \\"',
    "$\\frac{$ {{ 7*7 }} %{x}",
    "__proto__",
    "=1+1",
    "p44/42 é:β #2",
    "1",
)


def known(names, edges, covariates=(), undecided=(), **encoding):
    """`edges` maps (source, target) to the baseline and then the slopes."""
    stack = np.zeros((1 + len(covariates), len(names), len(names)))
    for (source, target), terms in edges.items():
        stack[:, names.index(source), names.index(target)] = terms
    graph = Graph.from_weights(replace(Encoding.plain(names, covariates), **encoding), stack)
    pairs = [(names[s], names[t]) for s, t in zip(graph.source, graph.target, strict=True)]
    return Fit(replace(graph, oriented=np.array([pair not in undecided for pair in pairs], bool)))


def with_lenders(graph, studies):
    """The first study helped with everything, and the second with nothing."""
    structure = np.outer([1.0, 0.0], np.ones(len(graph.variables)))
    weights = structure / (np.arange(len(graph.variables)) + 2)
    graph = replace(graph, study_names=studies, borrowed=np.tile([True, False], (len(graph.source), 1)))
    return with_borrowing(Fit(graph), structure, weights, [100, 100], [Similarity(1.0, False, 0.5, 0.5)] * 2)


@pytest.fixture(scope="session")
def make_fit():
    return known


@pytest.fixture(scope="session")
def clinic():
    """In edge order: smoke > tar, smoke > cough, tar > cough, gene > smoke, gene > cough, and gene - mood."""
    edges = {
        ("smoke", "tar"): (20.0, 0.5, 0.0),
        ("smoke", "cough"): (-0.3, 0.0, 0.0),
        ("tar", "cough"): (0.05, 0.0, -0.04),
        ("gene", "smoke"): (0.7, 0.0, 0.0),
        ("gene", "cough"): (0.9, 0.0, 0.0),
        ("gene", "mood"): (-0.1, 0.0, 0.0),
    }
    fit = known(
        CLINIC,
        edges,
        (AGE, MALE),
        undecided=[("gene", "mood")],
        centre=np.array([3.0, 100.0, -2.0, 1.0, 0.0, 7.0]),
        scale=np.array([1.0, 25.0, 2.0, 1.0, 1.0, 1.0]),
        levels={"sex": ("female", "male")},
    )
    covariance = np.zeros((6, 3, 3))
    covariance[:, 0, 0] = 1e-4
    covariance[0, :2, :2] = [[4.0, 0.05], [0.05, 0.01]]
    covariance[2, 2, 2] = 4e-4
    main_effects = np.arange(12).reshape(2, 6) / 10
    graph = replace(fit.graph, covariance=covariance, main_effects=main_effects, intercept=np.arange(6) / 7)
    graph = replace(graph, noise_variance=np.arange(1.0, 7.0))
    return with_lenders(graph, ("near", "far")).with_settings(seed=4711, version="9.8.7").noted("Mind the gap.")


@pytest.fixture(scope="session")
def hostile():
    """A chain whose variables, covariate, levels, studies, notes and settings all have dangerous names."""
    feature = Feature(f"{HOSTILE[1]}={HOSTILE[0]}", HOSTILE[1], HOSTILE[0], centre=0.5, scale=0.5)
    edges = {pair: (0.5 + k / 16, 0.2) for k, pair in enumerate(zip(HOSTILE, HOSTILE[1:], strict=False))}
    fit = known(HOSTILE, edges, (feature,), [HOSTILE[-2:]], levels={HOSTILE[1]: (HOSTILE[4], HOSTILE[0])})
    return replace(with_lenders(fit.graph, HOSTILE[2:5:2]), settings={HOSTILE[1]: HOSTILE[0]}).noted(*HOSTILE)


@pytest.fixture(scope="session")
def regions():
    positions = [[-40, 30, 20], [40, 10, 35], [-30, -70, 0], [35, -60, 50], [0, 0, -20], [10, 55, 0]]
    return pd.DataFrame(positions, columns=["x", "y", "z"]).assign(name=CLINIC)[::-1].reset_index(drop=True)


@pytest.fixture(scope="session")
def comparison():
    """One edge only in each graph, one reversed, one changed and one unchanged. The columns are in another order."""
    a = {("smoke", "tar"): 0.5, ("gene", "mood"): 0.6, ("tar", "cough"): 0.2, ("gene", "cough"): 0.3}
    b = {("smoke", "cough"): -0.4, ("mood", "gene"): 0.7, ("tar", "cough"): 0.9, ("gene", "cough"): 0.3}
    graphs = known(CLINIC, a), known(CLINIC[::-1], b, undecided=[("mood", "gene")])
    return compare_fits(*graphs, names=("<b>ill</b>", "$well^$"))
