"""The default method's accuracy on simulations."""

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness

# Example, auxiliary studies, noise.
PROBLEMS = [
    (1, "aux1", "uniform"),
    (1, "aux2", "uniform"),
    (2, "aux1", "uniform"),
    (2, "aux2", "uniform"),
    (1, "aux2", "t9"),
    (2, "aux2", "t9"),
    (2, "aux2", "laplace"),
    (2, "aux2", "skewed"),
    (2, "rewired", "uniform"),
    (2, "structure", "uniform"),
    (2, "aux2", "gaussian"),
    (1, "unrelated", "uniform"),
    (2, "unrelated", "uniform"),
    (1, "identical", "uniform"),
    (2, "identical", "uniform"),
]


def measure(number, auxiliary, noise, seed):
    problem = kindag.simulate.example(number, auxiliary=auxiliary, noise=noise, seed=seed)

    def scores(*tables):
        return kindag.evaluate(kindag.learn(*tables, n_jobs=1), problem.truth)

    transfer = scores(problem.target, problem.auxiliary)
    stack = scores(pd.concat([problem.target, *problem.auxiliary.values()])) if auxiliary == "identical" else {}
    return scores(problem.target)["f1"], stack.get("f1", np.nan), transfer["f1"], transfer["relative_error"]


def false_edges(noise, seed):
    table = kindag.simulate.random_example(edges_per_node=0, noise=noise, seed=seed).target
    return len(kindag.learn(table, n_jobs=1).edges)


def main():
    seeds = range(harness.parser(__doc__).parse_args().seeds)
    rows = []
    for number, auxiliary, noise in PROBLEMS:
        alone, stack, f1, error = np.mean([measure(number, auxiliary, noise, seed) for seed in seeds], axis=0)
        rows.append(
            {"Example": number, "Studies": auxiliary, "Noise": noise, "F1 alone": alone, "F1 stacked": stack}
            | {"F1": f1, "Relative error": error}
        )
    harness.publish("accuracy", "simulations", f"{harness.markdown(rows)}\n\nMeans over {len(seeds)} seeds.")
    null = {
        noise: np.mean([false_edges(noise, seed) for seed in seeds]) for noise in ("gaussian", "uniform", "laplace")
    }
    harness.publish("accuracy", "independent", harness.markdown([null], digits=2))


if __name__ == "__main__":
    main()
