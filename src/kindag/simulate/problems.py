"""Whole problems: a target, its auxiliary studies and their true graphs."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.random import Generator

from kindag.api.dag import DAG
from kindag.arrays import Floats
from kindag.errors import InputError
from kindag.model.ancestral_sampling import propagate
from kindag.model.encoding import Encoding
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.simulate import graphs, relatives
from kindag.simulate.noise import draw_noise
from kindag.simulate.simulation import Simulation

RELATED, UNRELATED = 3, 4
MIN_VARIABLES = 6
Relatives = Callable[[Floats, float, Generator], dict[str, Floats]]


def _copies(kind: str, make: Callable[[Floats, Generator], Floats]) -> Relatives:
    return lambda weights, _, rng: {f"{kind}{k + 1}": make(weights, rng) for k in range(RELATED)}


_ANY_GRAPH: dict[str, Relatives] = {
    "none": lambda *_: {},
    "unrelated": lambda *_: {},
    "identical": _copies("identical", lambda weights, _: weights),
    "rewired": _copies("rewired", lambda weights, rng: graphs.rewired(weights, 0.2, rng)),
    "structure": _copies("structure", lambda weights, rng: graphs.weighted(weights != 0, rng)),
}


def example(
    number: int = 2,
    *,
    auxiliary: str = "aux2",
    noise: str = "uniform",
    n: int = 100,
    p: int = 100,
    omega: float = 3,
    layout: str = "text",
    seed: int = 0,
) -> Simulation:
    """Example 1 (hubs) or 2 (scale-free) of the transfer paper, with shuffled columns.

    Args:
        auxiliary: The paper's "aux1" or "aux2"; three studies that are "identical", have a fifth of their edges
            "rewired", or share only the "structure"; only "unrelated" studies; or "none". All but "identical" and
            "none" include four unrelated studies.
        noise: "uniform", "t9", "laplace", "skewed" or "gaussian".
        n: Rows of the target. Each auxiliary study has `omega` times as many.
        layout: Example 1's children are drawn from all nodes ("text") or shared by the hubs ("authors").
    """
    if number not in (1, 2):
        raise InputError(f"There are Examples 1 and 2, not {number!r}.")
    if layout not in ("text", "authors"):
        raise InputError(f"Unknown layout {layout!r}. Choose from: text, authors.")
    if number == 1:
        kinds = {"aux1": relatives.hub_aux1, "aux2": relatives.hub_aux2, **_ANY_GRAPH}
        return _problem(
            lambda rng: graphs.hub_graph(p, rng, layout == "authors"),
            graphs.HUBS,
            kinds,
            auxiliary,
            noise,
            n,
            p,
            omega,
            seed,
        )
    kinds = {"aux1": relatives.scale_free_aux1, "aux2": relatives.scale_free_aux2, **_ANY_GRAPH}
    return _problem(lambda rng: graphs.two_scale_free_graphs(p, rng), 0, kinds, auxiliary, noise, n, p, omega, seed)


def random_example(
    *,
    edges_per_node: float = 1.5,
    auxiliary: str = "none",
    noise: str = "uniform",
    n: int = 100,
    p: int = 100,
    omega: float = 3,
    seed: int = 0,
) -> Simulation:
    """A random graph with weights of size 0.4 to 0.9. The options are those of `example`, less "aux1" and "aux2"."""
    return _problem(
        lambda rng: graphs.random_graph(p, edges_per_node, rng), 0, _ANY_GRAPH, auxiliary, noise, n, p, omega, seed
    )


def _problem(
    new_graph: Callable[[Generator], Floats],
    hubs: int,
    kinds: Mapping[str, Relatives],
    auxiliary: str,
    noise: str,
    n: int,
    p: int,
    omega: float,
    seed: int,
) -> Simulation:
    if auxiliary not in kinds:
        raise InputError(f"Unknown auxiliary studies {auxiliary!r}. Choose from: {', '.join(kinds)}.")
    if p < MIN_VARIABLES or min(n, omega * n) < 1 or seed < 0:
        raise InputError(f"A simulation needs p >= {MIN_VARIABLES}, a row in each study and a seed of 0 or more.")
    rng = np.random.default_rng(seed)
    weights, shuffle = new_graph(rng), rng.permutation(p)
    encoding = Encoding.plain([f"x{j}" for j in range(p)])
    variance = (1 + 2 * np.arange(1, p + 1) / p)[shuffle] ** 2 / 3

    def study(matrix: Floats, rows: int) -> tuple[pd.DataFrame, DAG]:
        graph = Graph.from_weights(encoding, matrix[np.ix_(shuffle, shuffle)], variance)
        values = propagate(graph, draw_noise(noise, (p, rows), rng), np.zeros((rows, 0)))
        return pd.DataFrame(values.T, columns=list(encoding.variables), copy=False), DAG(Fit(graph))

    # The target is drawn first, so that one seed gives one target whatever the auxiliary studies are.
    target, truth = study(weights, n)
    others = kinds[auxiliary](weights, 0.1 * np.sqrt(np.log(p) / n), rng)
    if auxiliary not in ("none", "identical"):
        others |= {f"unrelated{k + 1}": relatives.unrelated(new_graph(rng), hubs, rng) for k in range(UNRELATED)}
    drawn = {name: study(matrix, round(omega * n)) for name, matrix in others.items()}
    return Simulation.of(target, truth, drawn)
