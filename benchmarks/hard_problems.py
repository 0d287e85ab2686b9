"""Problems that meet every assumption but are hard to search: dense graphs, long chains, many parents, and gaps."""

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness
from benchmarks.peers import run_peer
from benchmarks.speed import peer_f1
from kindag.simulate import graphs, random_example
from kindag.simulate.noise import draw_noise

PAGE = "hard-problems"


def drawn(weights, n, noise, seed):
    """A table and its true weights, with the columns shuffled."""
    rng = np.random.default_rng([seed, 1])
    weights, names = graphs.relabelled(weights, rng), [f"x{j}" for j in range(len(weights))]
    values = draw_noise(noise, (n, len(names)), rng) @ np.linalg.inv(np.eye(len(names)) - weights)
    return pd.DataFrame(values, columns=names), pd.DataFrame(weights, names, names)


def random_graph(p, edges_per_node, n, noise, sizes=(0.4, 0.9)):
    def draw(seed):
        rng = np.random.default_rng(seed)
        return drawn(graphs.weighted(graphs.random_graph(p, edges_per_node, rng) != 0, rng, *sizes), n, noise, seed)

    return draw


def chain(p, n, noise):
    return lambda seed: drawn(np.eye(p, k=1), n, noise, seed)


def many_parents(parents, others, n, noise):
    edges = np.zeros((parents + 1 + others,) * 2, bool)
    edges[:parents, parents] = True
    return lambda seed: drawn(graphs.weighted(edges, np.random.default_rng(seed), 0.65, 0.9), n, noise, seed)


GRAPHS = {
    "80 variables, half of all pairs joined, uniform noise, n = 50,000": random_graph(80, 20, 50_000, "uniform"),
    "The same with Laplace noise, n = 2,000": random_graph(80, 20, 2000, "laplace", (0.2, 0.6)),
    "40 variables, 95% of all pairs joined, uniform noise, n = 20,000": random_graph(40, 18.5, 20_000, "uniform"),
    "A chain of 500 with weights of 1, uniform noise, n = 500": chain(500, 500, "uniform"),
    "A chain of 300, Laplace noise, n = 400": chain(300, 400, "laplace"),
    "A chain of 200, t₉ noise, n = 500": chain(200, 500, "t9"),
    "One node with 30 parents, Gaussian noise, n = 150": many_parents(30, 0, 150, "gaussian"),
    "The same among 60 other variables, Laplace noise": many_parents(30, 60, 150, "laplace"),
}
GAPS = {
    "6 variables, weights of 1 to 8, uniform noise, n = 1,000": random_graph(6, 1.2, 1000, "uniform", (1, 8)),
    "10 variables, weights of 1 to 4, Laplace noise, n = 1,000": random_graph(10, 1.2, 1000, "laplace", (1, 4)),
    "20 variables, Laplace noise, n = 500": random_graph(20, 1.5, 500, "laplace"),
    "20 variables, uniform noise, n = 50,000": random_graph(20, 1.5, 50_000, "uniform"),
    "40 variables, Laplace noise, n = 50,000": random_graph(40, 1.5, 50_000, "laplace"),
}


def measure(table, truth):
    dag, seconds = harness.cpu_timed(kindag.learn, table, n_jobs=1)
    edges = dag.edges
    true = truth.to_numpy()[truth.index.get_indexer(edges.source), truth.columns.get_indexer(edges.target)]
    scores = kindag.evaluate(dag, truth)
    inside = (np.abs(edges.weight - true) < 1.96 * edges.std_error)[true != 0]
    wrong = {"false": (true == 0).sum(), "decided": edges.oriented[true == 0].sum()}
    return scores | wrong | {"seconds": seconds, "covered": inside.sum(), "right": len(inside)}


def summary(runs):
    f1 = {"F1": runs.f1.mean(), "Worst F1": runs.f1.min()}
    return f1 | {"Decided but wrong": f"{runs.decided.mean():.2f}", "At most": runs.decided.max()}


def hard_graphs(seeds):
    rows = []
    for name, draw in GRAPHS.items():
        runs = pd.DataFrame([measure(*draw(seed)) for seed in seeds])
        rows.append(
            {"Problem": name, **summary(runs), "Worst recall": runs.recall.min(), "Seconds": runs.seconds.mean()}
        )
    harness.publish(PAGE, "graphs", harness.markdown(rows))


def against_flop(seeds):
    runs = {"kindag": [], "kindag with `draws=0`": [], "FLOP": []}
    for seed in seeds:
        problem = random_example(p=25, edges_per_node=8, n=50_000, noise="gaussian", seed=seed)
        for name, draws in zip(runs, ("auto", 0), strict=False):
            dag, seconds = harness.cpu_timed(kindag.learn, problem.target, draws=draws, n_jobs=1)
            runs[name].append((peer_f1(dag.weights.to_numpy(), problem), seconds))
        peer = run_peer("flop", problem.target, restarts=20)
        runs["FLOP"].append((peer_f1(peer.matrix, problem), peer.seconds))
    rows = [
        {"Method": name, "F1": np.mean(f1), "Worst F1": min(f1), "Seconds": np.mean(seconds)}
        for name, results in runs.items()
        for f1, seconds in [zip(*results, strict=True)]
    ]
    harness.publish(PAGE, "flop", harness.markdown(rows))


def gaps(seeds):
    rows = []
    for name, draw in GAPS.items():
        runs, complete = [], []
        for seed in seeds:
            table, truth = draw(seed)
            table = table.mask(np.random.default_rng([seed, 2]).random(table.shape) < 0.2)
            runs.append(measure(table, truth))
            complete.append(measure(table.dropna(), truth)["f1"] if len(table.dropna()) >= 5 else 0.0)
        runs = pd.DataFrame(runs)
        rows.append(
            {"Problem": name, **summary(runs), "False edges, at most": runs["false"].max()}
            | {"F1 of complete rows": np.mean(complete), "Seeds below it": (runs.f1 < np.array(complete) - 1e-9).sum()}
            | {"Coverage": runs.covered.sum() / runs.right.sum(), "Seconds": runs.seconds.mean()}
        )
    harness.publish(PAGE, "gaps", harness.markdown(rows))


if __name__ == "__main__":
    count = harness.parser(__doc__).parse_args().seeds
    table = random_example(p=8).target
    kindag.learn(table.mask(table > 3))  # compile
    for part in (hard_graphs, against_flop, gaps):
        part(range(count))
