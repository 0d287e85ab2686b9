"""Hidden factors, counts and curved effects: accuracy, data without any edge, prediction and cost."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf

import kindag
from benchmarks import harness
from kindag.simulate import count_example, curved_example, example, hidden_example, random_example

PAGE = "hidden-and-curved"
PLAIN = {"hidden": 0, "nonlinear": False}
plain_example = partial(hidden_example, count=0)
as_counts = partial(kindag.read, transform="counts")

# The simulation, and what is done to its table.
PROBLEMS = {
    "Nothing unusual, n = 300": (plain_example, None),
    "Three factors, n = 100": (partial(hidden_example, n=100), None),
    "Three factors, n = 300": (hidden_example, None),
    "Three factors, n = 3,000": (partial(hidden_example, n=3000), None),
    "Three factors, Gaussian noise, n = 300": (partial(hidden_example, noise="gaussian"), None),
    "Three factors, Gaussian noise, n = 3,000": (partial(hidden_example, noise="gaussian", n=3000), None),
    "Three factors, n = 100, three related studies with other factors": (
        partial(hidden_example, n=100, related=3),
        None,
    ),
    "Two factors, 15 variables, n = 500": (partial(hidden_example, count=2, p=15, n=500), None),
    "Two factors of six variables each, n = 1,000": (partial(hidden_example, cause="local", count=2, n=1000), None),
    "Three batches, n = 1,000": (partial(hidden_example, cause="batches", n=1000), None),
    'Counts with `transform="counts"`, n = 1,000': (count_example, as_counts),
    "Counts as log(1 + x)": (count_example, np.log1p),
    "Counts as they are": (count_example, None),
    "Curves, n = 300": (curved_example, None),
    "Curves, n = 3,000": (partial(curved_example, n=3000), None),
}
TIMED = {
    "Nothing unusual": plain_example,
    "Three factors": hidden_example,
    "Curves": curved_example,
}
PLAIN_DATA = {
    "The transfer paper's hub graph, n = p = 100": partial(example, 1, auxiliary="none"),
    "Its scale-free graph": partial(example, 2, auxiliary="none"),
    "40 variables, 3 edges per node, n = 300": partial(random_example, p=40, edges_per_node=3, n=300),
    "40 variables, n = 50": partial(random_example, p=40, n=50),
    "10 variables, n = 500": partial(random_example, p=10, n=500),
}


def accuracy(seeds):
    rows = []
    for name, (simulate, prepare) in PROBLEMS.items():
        runs = []
        for problem in (simulate(seed=seed) for seed in seeds):
            table = prepare(problem.target) if prepare else problem.target
            dag, plain = (kindag.learn(table, problem.auxiliary, n_jobs=1, **options) for options in ({}, PLAIN))
            both = dag.edges.merge(problem.truth.edges, on=["source", "target"], suffixes=("", "_true"))
            covered = ((both.weight - both.weight_true).abs() < 1.96 * both.std_error).mean()
            extra = {"plain": kindag.evaluate(plain, problem.truth)["f1"], "factors": len(dag.loadings)}
            runs.append(kindag.evaluate(dag, problem.truth) | extra | {"covered": covered})
        runs = pd.DataFrame(runs)
        in_units = simulate is not count_example
        rows.append(
            {"Problem": name, "F1": runs.f1.mean(), "Worst F1": runs.f1.min(), "Skeleton F1": runs.skeleton_f1.mean()}
            | {"Factors": f"{runs.factors.mean():.1f}", "Coverage": runs.covered.mean() if in_units else np.nan}
            | {"F1 of the plain model": runs.plain.mean()}
        )
    harness.publish(PAGE, "accuracy", harness.markdown(rows))


def no_edges(seeds, data):
    genes = pd.read_csv(data / "lung_shedden2008" / "expression.csv", index_col=0)
    sites = pd.read_csv(data / "lung_shedden2008" / "covariates.csv", index_col=0).site[genes.index]
    counts = pd.read_csv(data / "papalexi_thp1" / "counts.csv.gz", index_col=0).to_numpy()
    rates = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()

    def within_sites(rng):
        return np.vstack([rng.permuted(part.to_numpy(), axis=0) for _, part in genes.groupby(sites)])

    def shares(rng):
        parts = rng.lognormal(rng.normal(size=40), rng.uniform(0.3, 1, 40), (1000, 40))
        return parts / parts.sum(1, keepdims=True)

    tables = {
        "Lung tumours, each gene shuffled within hospitals": within_sites,
        "Poisson genes with the depths and means of a screen of 20,729 cells": lambda rng: rng.poisson(rates),
        "The same as log(1 + x)": lambda rng: np.log1p(rng.poisson(rates)),
        'The same with `transform="counts"`': lambda rng: as_counts(rng.poisson(rates)),
        "40 Dirichlet parts of a whole, n = 1,000": lambda rng: rng.dirichlet(rng.uniform(1, 10, 40), 1000),
        "40 log-normal parts, as rounded percentages": lambda rng: (100 * shares(rng)).round(2),
        "40 columns that are 95% zeros, n = 500": lambda rng: (
            rng.exponential(size=(500, 40)) * (rng.random((500, 40)) < 0.05)
        ),
    }
    rows = []
    for name, draw in tables.items():
        edges = [len(kindag.learn(draw(np.random.default_rng(seed)), n_jobs=1).edges) for seed in seeds]
        rows.append({"Data": name, "Edges": np.mean(edges), "At most": max(edges)})
    harness.publish(PAGE, "null", harness.markdown(rows, 2))


def proteins(seeds, data):
    rows = []
    for path in sorted((data / "tcga_rppa").glob("*.csv")):
        if len(table := pd.read_csv(path, index_col=0)) < 100:
            continue
        runs = []
        for order in (np.random.default_rng(seed).permutation(len(table)) for seed in seeds):
            kept, held = table.iloc[order[:50]], table.iloc[order[50:]]
            centre, scale = kept.mean(), kept.std(ddof=0)
            shrunk = LedoitWolf().fit((kept - centre) / scale).score((held - centre) / scale) - np.log(scale).sum()
            dags = [kindag.learn(kept, n_jobs=1, **options) for options in ({}, {"draws": 0}, PLAIN | {"draws": 0})]
            runs.append((*(dag.score(held) - shrunk for dag in dags), len(dags[0].loadings), len(dags[0].edges)))
        lead, single, plain, factors, edges = np.transpose(runs)
        rows.append(
            {"Tumour type": path.stem, "Lead": lead.mean(), "Worst": lead.min(), "Factors": factors.mean()}
            | {"Edges": edges.mean(), "Lead with `draws=0`": single.mean(), "And the plain model": plain.mean()}
        )
    harness.publish(PAGE, "proteins", harness.markdown(rows, 1))


def _seconds(problem, **options):
    return harness.cpu_timed(kindag.learn, problem.target, n_jobs=1, **options)[1]


def cost(seeds):
    rows = []
    for p, n, count in ((40, 300, None), (40, 3000, None), (500, 1000, 3)):
        runs = []
        for seed in seeds[:count]:
            problems = {name: simulate(p=p, n=n, seed=seed) for name, simulate in TIMED.items()}
            baseline = _seconds(problems["Nothing unusual"], **PLAIN)
            runs.append({"Seconds": baseline} | {name: _seconds(problem) for name, problem in problems.items()})
        mean = pd.DataFrame(runs).mean()
        ratios = {name: f"{mean[name] / mean.Seconds:.2f}" for name in TIMED}
        rows.append({"Variables": p, "Rows": n, "Seconds": mean.Seconds, **ratios})
    harness.publish(PAGE, "cost", harness.markdown(rows))


def plain_data(seeds):
    rows = []
    for name, simulate in PLAIN_DATA.items():
        runs = []
        for problem in (simulate(seed=seed) for seed in seeds):
            dag, seconds = harness.cpu_timed(kindag.learn, problem.target, n_jobs=1)
            runs.append((len(dag.loadings) > 0, dag.edges.nonlinear.any(), seconds, _seconds(problem, **PLAIN)))
        factors, curves, seconds, baseline = np.transpose(runs)
        rows.append(
            {"Data": name, "Fits with a factor": int(factors.sum()), "With a curve": int(curves.sum())}
            | {"Time, median": np.median(seconds / baseline), "Mean": seconds.sum() / baseline.sum()}
        )
    harness.publish(PAGE, "plain", harness.markdown(rows, 2))


if __name__ == "__main__":
    arguments = harness.parser(__doc__).parse_args()
    for warm_up in (hidden_example, curved_example):  # compile
        kindag.learn(warm_up().target)
    for part in (accuracy, cost, plain_data):
        part(range(arguments.seeds))
    for part in (no_edges, proteins):
        part(range(arguments.seeds), arguments.data)
