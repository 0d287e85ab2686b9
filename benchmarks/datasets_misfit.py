"""Problems that break one of the model's assumptions each. All return the table and the true edges, row = cause."""

from functools import partial

import numpy as np
import pandas as pd

from kindag import simulate
from kindag.simulate.graphs import random_graph, relabelled

VARIABLES, CONFOUNDED_PAIRS = 40, 10


def laplace(rng, *shape):
    return rng.laplace(scale=0.5**0.5, size=shape)


def signed(rng, low, high, size=None):
    return rng.uniform(low, high, size) * rng.choice([-1, 1], size)


def linear(fault, n, seed):
    rng = np.random.default_rng([seed, n])
    weights, noise = relabelled(random_graph(VARIABLES, 1.5, rng), rng), laplace(rng, n, VARIABLES)
    if fault == "pairs":
        for _ in range(CONFOUNDED_PAIRS):
            noise[:, rng.choice(VARIABLES, 2, replace=False)] += laplace(rng, n, 1) * signed(rng, 0.6, 1.0, 2)
    if fault == "feedback":
        edges = rng.permutation(np.argwhere(weights))
        for cause, effect in edges[: len(edges) // 6]:
            weights[effect, cause] = signed(rng, 0.3, 0.6)
    if fault == "gaussian":
        noise = rng.normal(size=noise.shape)
    if fault == "volatility":
        noise *= np.exp(rng.normal(0, 0.5, (n, 1)))
    values = noise @ np.linalg.inv(np.eye(VARIABLES) - weights)
    if fault == "measurement":
        values += 0.5 * values.std(0) * rng.normal(size=values.shape)
    return pd.DataFrame(values).add_prefix("x"), weights != 0


def simulated(make, n, seed, **options):
    problem = make(n=n, p=VARIABLES, seed=seed, **options)
    return problem.target, problem.truth.weights.to_numpy() != 0


PLAIN = {
    "Laplace noise": partial(linear, None),
    "Laplace noise of unequal variances": partial(simulated, simulate.random_example, noise="laplace"),
    "Gaussian noise": partial(linear, "gaussian"),
    "Three hidden factors": partial(simulated, simulate.hidden_example),
    "Curves": partial(simulated, simulate.curved_example),
}
MISFIT = {
    "Hidden causes of ten pairs": partial(linear, "pairs"),
    "Feedback on a sixth of the edges": partial(linear, "feedback"),
    "Measurement noise of half an SD": partial(linear, "measurement"),
    "A shared volatility": partial(linear, "volatility"),
}
