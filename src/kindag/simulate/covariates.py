"""Problems whose edge strengths depend on covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from kindag.api.dag import DAG
from kindag.arrays import Floats
from kindag.errors import InputError
from kindag.model.ancestral_sampling import propagate
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.simulate import graphs
from kindag.simulate.noise import draw_noise
from kindag.simulate.simulation import Simulation, check_sizes

BASELINE_ONLY, SLOPE_ONLY = 0.4, 0.2  # shares of the edges; the rest have a baseline and one slope
SLOPE_SIZES = (0.3, 0.6)
MAIN_EFFECT_SHARE, MAIN_EFFECT_SIZES = 0.2, (0.3, 0.8)
NOISE_VARIANCES = (0.5, 2.0)
COVARIATE_RANGE = 4.0  # of the true graph, in standard deviations


def covariate_example(
    *,
    n: int = 300,
    p: int = 50,
    q: int = 5,
    noise: str = "gaussian",
    edges_per_node: float = 1.5,
    modulated: bool = True,
    related: int = 0,
    unrelated: int = 0,
    auxiliary_rows: int = 300,
    drift: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """A random graph on shuffled columns `x0`, `x1`, ..., with standard normal covariates `c0`, `c1`, ...

    40% of the edges have only a baseline (of size 0.4 to 0.9), 40% also have one slope (0.3 to 0.6) and 20% have only
    a slope. A covariate shifts the mean of a fifth of the variables. Noise variances lie between 0.5 and 2.

    Args:
        noise: "gaussian", "laplace", "uniform", "t9" or "skewed".
        modulated: If false, every edge has only a baseline, and the covariates only shift means.
        related: Auxiliary studies with the target's terms. Each has its own main effects and noise variances.
        unrelated: Auxiliary studies with graphs of their own.
        drift: Each coefficient of a related study is the target's times a factor within 1 ± `drift`.
    """
    check_sizes(p, min(n, auxiliary_rows), related, unrelated, edges_per_node, drift, seed)
    if q < 1:
        raise InputError("This simulation needs a covariate.")
    rng = np.random.default_rng(seed)
    features = [Feature(f"c{c}", f"c{c}", low=-COVARIATE_RANGE, high=COVARIATE_RANGE) for c in range(q)]
    encoding = Encoding.plain([f"x{j}" for j in range(p)], features)

    # The target is drawn first, so that one seed gives one target whatever the auxiliary studies are.
    stack = _random_terms(p, q, edges_per_node, modulated, rng)
    target, truth = _study(encoding, stack, n, noise, rng)
    stacks: dict[str, Floats] = {}
    stacks |= {f"related{k + 1}": stack * rng.uniform(1 - drift, 1 + drift, stack.shape) for k in range(related)}
    stacks |= {f"unrelated{k + 1}": _random_terms(p, q, edges_per_node, modulated, rng) for k in range(unrelated)}
    drawn = {name: _study(encoding, other, auxiliary_rows, noise, rng) for name, other in stacks.items()}
    return Simulation.of(target, truth, drawn, tuple(feature.name for feature in features))


def _random_terms(p: int, q: int, edges_per_node: float, modulated: bool, rng: Generator) -> Floats:
    """The baseline matrix, then one slope matrix per covariate."""
    baseline = graphs.relabelled(graphs.random_graph(p, edges_per_node, rng), rng)
    kind = rng.random((p, p)) if modulated else np.zeros((p, p))
    sloped = (baseline != 0) & (kind >= BASELINE_ONLY) & (rng.integers(q, size=(p, p)) == np.arange(q)[:, None, None])
    return np.concatenate([[baseline * (kind < 1 - SLOPE_ONLY)], graphs.weighted(sloped, rng, *SLOPE_SIZES)])


def _study(encoding: Encoding, stack: Floats, rows: int, noise: str, rng: Generator) -> tuple[pd.DataFrame, DAG]:
    p, q = len(encoding.variables), len(encoding.covariates)
    graph = replace(
        Graph.from_weights(encoding, stack, rng.uniform(*NOISE_VARIANCES, p)),
        main_effects=graphs.weighted(rng.random((q, p)) < MAIN_EFFECT_SHARE, rng, *MAIN_EFFECT_SIZES),
    )
    covariates = rng.standard_normal((rows, q))
    values = propagate(graph, draw_noise(noise, (rows, p), rng).T.copy(), covariates).T
    names = [*encoding.variables, *(feature.name for feature in encoding.covariates)]
    return pd.DataFrame(np.hstack([values, covariates]), columns=names), DAG(Fit(graph))
