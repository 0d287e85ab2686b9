"""The default method's speed: against peers, as problems grow, at scale, and from the command line."""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import kindag
from benchmarks import harness
from benchmarks.peers import run_peer
from kindag.simulate import covariate_example, example, random_example

KINDAG = [sys.executable, "-m", "kindag"]


def fit(problem, **options):
    return kindag.learn(problem.target, problem.auxiliary, covariates=problem.covariates, **{"n_jobs": 1} | options)


def peer_f1(matrix, problem):
    """An undirected edge counts as half right if either direction is true, as a random direction would."""
    found, true = matrix != 0, problem.truth.weights.to_numpy() != 0
    credit = found / (1 + (found & found.T))
    return 2 * credit[true].sum() / (credit.sum() + true.sum())


def contest(name, problems, peer, **options):
    results = {"ours": [], "single": [], "theirs": []}
    for problem in problems:
        for kind, draws in (("ours", "auto"), ("single", 0)):
            dag, seconds = harness.cpu_timed(fit, problem, draws=draws)
            results[kind].append((seconds, kindag.evaluate(dag, problem.truth)["f1"]))
        others = list(problem.auxiliary.values()) if peer == "multi_group_lingam" else []
        result = run_peer(peer, problem.target, others, **options)
        results["theirs"].append((result.seconds, np.nan if result.matrix is None else peer_f1(result.matrix, problem)))
    return contest_row(name, *(np.mean(runs, 0) for runs in results.values()))


def contest_row(name, ours, single, theirs):
    row = {"Problem": name, "Peer, s": theirs[0], "kindag, s": ours[0], "Times faster": f"{theirs[0] / ours[0]:.1f}"}
    row |= {"With `draws=0`": f"{theirs[0] / single[0]:.1f}"}
    return row | {"Peer's accuracy": theirs[1], "kindag's": ours[1], "Without draws": single[1]}


def abide_contest(folder):
    table = pd.read_csv(folder / "abide_ho110" / "NYU.csv.gz")
    values = table.groupby("subject").transform(lambda series: (series - series.mean()) / series.std()).to_numpy()
    train, held_out = values[:1760], values[1760:]
    fits = [harness.cpu_timed(kindag.learn, train, draws=draws, n_jobs=1) for draws in ("auto", 0)]
    peer = run_peer("flop", train, restarts=20)
    ours = [(seconds, dag.score(held_out) / 110) for dag, seconds in fits]
    theirs = peer.seconds, held_out_likelihood(peer.matrix != 0, train, held_out)
    return contest_row("1,760 ABIDE rows of 110 regions", *ours, theirs)


def held_out_likelihood(pattern, train, held_out):
    """Per value, with least-squares weights on one graph of the equivalence class (Dor and Tarsi's extension)."""
    left, total = np.ones(len(pattern), bool), 0.0
    adjacent = pattern | pattern.T | np.eye(len(pattern), dtype=bool)
    while left.any():
        node = next(
            j
            for j in np.flatnonzero(left)
            if not (pattern[j] & ~pattern[:, j] & left).any()
            and adjacent[np.ix_(pattern[j] & left, adjacent[j] & left)].all()
        )
        left[node] = False
        parents = pattern[:, node] & left
        weights = np.linalg.lstsq(train[:, parents], train[:, node])[0]
        variance = np.sum((train[:, node] - train[:, parents] @ weights) ** 2) / (len(train) - parents.sum())
        total += (
            np.log(2 * np.pi * variance) + np.mean((held_out[:, node] - held_out[:, parents] @ weights) ** 2) / variance
        )
    return -0.5 * total / len(pattern)


def against_flop(args):
    def draws(make, count=args.seeds, **options):
        return [make(seed=seed, **options) for seed in range(count)]

    rows = [
        contest("Example 2, p = 100, n = 100", draws(example, auxiliary="none"), "flop"),
        contest("Example 2, p = 100, n = 300", draws(example, auxiliary="none", n=300), "flop"),
        contest("Random, p = 100, n = 300", draws(random_example, n=300), "flop"),
        contest("Random, Gaussian, p = 100, n = 300", draws(random_example, n=300, noise="gaussian"), "flop"),
        contest("Random, 4 edges per node, p = 100, n = 500", draws(random_example, n=500, edges_per_node=4), "flop"),
        contest("Random, p = 250, n = 500", draws(random_example, 1, n=500, p=250), "flop"),
        contest("Random, p = 500, n = 1,000", draws(random_example, 1, n=1000, p=500), "flop"),
        abide_contest(args.data),
        contest("Example 2, Aux2: eight studies, against one", draws(example), "flop"),
    ]
    harness.publish("speed", "flop", harness.markdown(rows, digits=4))


def against_lingam(args):
    rows = [
        contest("DirectLiNGAM: Example 2, p = 100, n = 300", [example(auxiliary="none", n=300)], "direct_lingam"),
        contest("MultiGroupDirectLiNGAM: Example 2, Aux2, p = 30", [example(p=30)], "multi_group_lingam"),
    ]
    harness.publish("speed", "lingam", harness.markdown(rows))


def growth(args):
    def many_studies(count):
        related = random_example(auxiliary="rewired", p=50)
        graphs = [related.truth, *related.auxiliary_truth.values()][:5]  # identical, three rewired, unrelated
        tables = {f"study{k}": graphs[k % 5].sample(300, seed=k) for k in range(count)}
        return kindag.simulate.Simulation(related.target, tables, related.truth)

    series = {
        "Variables": ((100, 200, 500, 1000), lambda p: random_example(p=p, n=2000)),
        "Rows": ((1000, 3000, 10_000), lambda n: random_example(n=n)),
        "Studies": ((5, 15, 50), many_studies),
    }
    rows, figure = [], Figure((9, 2.8), layout="constrained")
    for axes, (name, (sizes, make)) in zip(figure.subplots(1, 3), series.items(), strict=True):
        seconds, peaks = [], []
        for size in sizes:
            problem = make(size)
            seconds.append(min(harness.cpu_timed(fit, problem)[1] for _ in range(2)))
            tracemalloc.start()
            fit(problem)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        axes.loglog(sizes, seconds, "o-")
        axes.set(xlabel=name, ylabel="CPU seconds")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
        rows.append(
            {
                "Ten times the": f"{name.lower()} ({sizes[0]:,} to {sizes[-1]:,})",
                "Time grows by": seconds[-1] / seconds[0],
            }
            | {"Memory grows by": peaks[-1] / peaks[0]}
        )
    figure.savefig(harness.ROOT / "docs" / "images" / "growth.png", dpi=110)
    harness.publish("speed", "growth", harness.markdown(rows, digits=1))


def run_command(*arguments, **environment):
    """Wall seconds, peak gigabytes and standard error of the command line, with all cores."""
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    # A child's peak memory starts from its parent's, so a small process in between does the measuring.
    measure = (
        "import json, resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))"
    )
    command = [sys.executable, "-c", measure, *KINDAG, *map(str, arguments)]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, check=True)
    seconds, kilobytes = json.loads(done.stdout)
    return seconds, kilobytes * 1024 / 1e9, done.stderr


def command_line(args):
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def timed_fit(title, problem, **environment):
            problem.target.to_parquet(folder / "data.parquet")
            covariates = ["--covariates", ",".join(problem.covariates)] * bool(problem.covariates)
            seconds, peak, _ = run_command(
                "fit", folder / "data.parquet", *covariates, "-o", folder / "out", **environment
            )
            f1 = kindag.evaluate(folder / "out" / "model.json", problem.truth)["f1"]
            rows.append({"Work": title, "Seconds": seconds, "Peak GB": peak, "F1": f1})

        rows.append({"Work": "`kindag --help`", "Seconds": min(run_command("--help")[0] for _ in range(3))})
        small = random_example(p=20, n=200)
        cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
        timed_fit("A small fit, first run after installing", small, **cache)
        timed_fit("A small fit with its report, once compiled", small, **cache)
        timed_fit("p = 200, 20 covariates, n = 500", covariate_example(p=200, q=20, n=500))
        timed_fit("p = 5,000, n = 500", random_example(p=5000, n=500))
        timed_fit("500,000 rows of 200 (0.8 GB)", random_example(p=200, n=500_000))
        sites = sorted((args.data / "abide_ho110").glob("*.csv.gz"))
        seconds, peak, _ = run_command("fit", *sites, "--subject", "subject", "-o", folder / "out")
        rows.append({"Work": "Five ABIDE sites, 38,000 rows of 110", "Seconds": seconds, "Peak GB": peak})
    harness.publish(
        "speed", "command-line", harness.markdown(pd.DataFrame(rows)[["Work", "Seconds", "Peak GB", "F1"]], 2)
    )


def cores(args):
    rows = []
    for name, problem in {
        "Example 2, Aux2, p = 100": example(),
        "Example 2, Aux2, p = 300, n = 300": example(p=300, n=300),
        "Random, 4 edges per node, rewired studies, p = 200": random_example(
            p=200, n=300, edges_per_node=4, auxiliary="rewired"
        ),
    }.items():
        seconds, weights = {1: [], 2: []}, {}
        for jobs in (1, 2, 1, 2):
            start = time.perf_counter()
            weights[jobs] = fit(problem, n_jobs=jobs).weights
            seconds[jobs].append(time.perf_counter() - start)
        one, two = min(seconds[1]), min(seconds[2])
        rows.append(
            {
                "Eight studies": name,
                "One core, s": one,
                "Two, s": two,
                "Times faster": one / two,
                "Same result": weights[1].equals(weights[2]),
            }
        )
    harness.publish("speed", "cores", harness.markdown(rows, digits=2))


PARTS = {part.__name__: part for part in (against_flop, against_lingam, growth, command_line, cores)}

if __name__ == "__main__":
    parser = harness.parser(__doc__, seeds=3)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    fit(example(p=10))  # compile
    for name, part in PARTS.items():
        if args.only in (None, name):
            part(args)
