"""Problems in which something unmeasured acts on many variables."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.linalg import helmert

from kindag.api.dag import DAG
from kindag.arrays import Floats
from kindag.errors import InputError
from kindag.model.ancestral_sampling import propagate
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.simulate import graphs
from kindag.simulate.noise import draw_noise
from kindag.simulate.simulation import Simulation, check_sizes

CAUSES = "factors", "batches", "local"
LOADING_SPREAD = 0.7
LOCAL_VARIABLES, LOCAL_SIZES = 6, (0.7, 1.3)
# The typical count, and the standard deviations of its logarithm between genes, within a gene and from depth.
TYPICAL_COUNT, GENE_SPREAD, RATE_SPREAD, DEPTH_SPREAD = 10.0, 0.7, 0.7, 0.5


def hidden_example(
    *,
    cause: str = "factors",
    count: int = 3,
    n: int = 300,
    p: int = 40,
    noise: str = "laplace",
    edges_per_node: float = 1.5,
    related: int = 0,
    auxiliary_rows: int = 300,
    seed: int = 0,
) -> Simulation:
    """A random graph as in `random_example`, with noise of variance 1 and `count` hidden causes.

    Args:
        cause: Normal "factors" with loadings of standard deviation 0.7 on all variables; "local" ones with loadings of
            size 0.7 to 1.3 on six variables each; or "batches", which shift every equation by a standard normal amount.
        related: Auxiliary studies with the target's edges and hidden causes of their own.
    """
    check_sizes(p, min(n, auxiliary_rows), count, related, edges_per_node, seed)
    if cause not in CAUSES:
        raise InputError(f"Unknown hidden cause {cause!r}. Choose from: {', '.join(CAUSES)}.")
    rng = np.random.default_rng(seed)
    graph = graphs.shuffled_graph(p, edges_per_node, rng)
    target, truth = _study(graph, *_causes(cause, count, n, p, rng), noise, rng)
    drawn = {
        f"related{k + 1}": _study(graph, *_causes(cause, count, auxiliary_rows, p, rng), noise, rng)
        for k in range(related)
    }
    return Simulation.of(target, truth, drawn)


def count_example(
    *, n: int = 1000, p: int = 40, noise: str = "laplace", edges_per_node: float = 1.5, seed: int = 0
) -> Simulation:
    """Poisson counts, typically 10, in rows of varying depth. The graph is that of the logarithms of their rates."""
    check_sizes(p, n, edges_per_node, seed)
    rng = np.random.default_rng(seed)
    graph = graphs.shuffled_graph(p, edges_per_node, rng)
    unit = RATE_SPREAD / np.linalg.norm(np.linalg.inv(np.eye(p) - graph.matrix()), axis=0)
    graph = Graph.from_weights(graph.encoding, graph.matrix() * unit / unit[:, None], unit**2)
    rates, truth = _study(graph, graph.loadings, np.zeros((n, 0)), noise, rng)
    logs = rates.to_numpy() + rng.normal(0, GENE_SPREAD, p) + rng.normal(0, DEPTH_SPREAD, (n, 1))
    return Simulation(pd.DataFrame(rng.poisson(TYPICAL_COUNT * np.exp(logs)), columns=rates.columns), {}, truth)


def _causes(cause: str, count: int, n: int, p: int, rng: Generator) -> tuple[Floats, Floats]:
    """The loadings, and the factors in each row."""
    if cause == "batches" and count:
        contrasts = helmert(count)
        return contrasts @ rng.normal(size=(count, p)) / count**0.5, contrasts.T[
            rng.integers(count, size=n)
        ] * count**0.5
    loadings: Floats = rng.normal(0, LOADING_SPREAD, (count, p))
    if cause == "local":
        loadings = graphs.weighted(
            rng.permuted(np.tile(np.arange(p) < LOCAL_VARIABLES, (count, 1)), axis=1), rng, *LOCAL_SIZES
        )
    return loadings, rng.normal(size=(n, count))


def _study(graph: Graph, loadings: Floats, factors: Floats, noise: str, rng: Generator) -> tuple[pd.DataFrame, DAG]:
    graph, shape = replace(graph, loadings=loadings), (len(graph.variables), len(factors))
    values = propagate(graph, draw_noise(noise, shape, rng), factors[:, :0], factors)
    return pd.DataFrame(values.T, columns=list(graph.variables)), DAG(Fit(graph))
