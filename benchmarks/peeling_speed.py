"""Layer peeling: its speed, its distance-covariance kernel, and its results on the authors' example and on fMRI."""

import resource
import time
from functools import partial

import numpy as np

import kindag
from benchmarks.harness import cpu_timed, markdown, parser, publish
from kindag.papers.peeling.distance_covariance import Columns, distance_covariances

PAGE = "peeling-speed"


def best_time(function, repeats, clock=time.process_time):
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def all_pairs(x, y, kernel="auto"):
    return distance_covariances(Columns.of(x), Columns.of(y), kernel)


def tables(n, p):
    x, noise = np.random.default_rng(0).uniform(size=(2, n, p))
    return x, x * noise


def against_dcor(n, p, repeats):
    import dcor

    x, y = tables(n, p)
    pairs = np.repeat(x.T, p, 0), np.tile(y.T, (p, 1))
    rowwise = partial(dcor.rowwise, dcor.distance_covariance_sqr)
    error = np.abs(all_pairs(x, y).ravel() / rowwise(*pairs) - 1).max()
    theirs, ours = best_time(lambda: rowwise(*pairs), repeats), best_time(lambda: all_pairs(x, y), 5 * repeats)
    return theirs, {
        "Rows": f"{n:,}",
        "Matrix": f"{p} × {p}",
        "`dcor.rowwise`, s": theirs,
        "kindag, s": ours,
        "Times faster": f"{theirs / ours:.0f}",
        "Largest relative error": f"{error:.0e}",
    }


def speed(options):
    measured = [against_dcor(n, p, repeats) for n, p, repeats in ((300, 100, 3), (2000, 30, 1), (20_000, 10, 1))]
    publish(PAGE, "kernel", markdown([row for _, row in measured], 4))
    problems, rows = [kindag.simulate.example(2, seed=seed) for seed in range(5)], []
    kindag.learn(problems[0].target, problems[0].auxiliary, method="local", n_jobs=1)  # loads the compiled code
    for method in ("tl", "global", "layer", "local"):
        fit = partial(kindag.learn, method=method, draws=0, n_jobs=1)
        seconds = np.median([cpu_timed(fit, s.target, None if method == "tl" else s.auxiliary)[1] for s in problems])
        rows.append({"Method": f"`{method}`", "Seconds": seconds, "In `dcor` matrices": seconds / measured[0][0]})
    publish(PAGE, "fits", markdown(rows, 2))


def real_data(options):
    folder = options.data / "abide_aal116"
    target, auxiliary = kindag.read(folder / "OLIN.csv.gz"), {s: folder / f"{s}.csv.gz" for s in ("OHSU", "PITT")}
    held_out, rows = target["subject"].isin(target["subject"].unique()[::3]), []
    for method in ("local", "tl", "search"):
        fit = partial(
            kindag.learn,
            auxiliary=None if method == "tl" else auxiliary,
            subject="subject",
            method=method,
            draws=0,
            n_jobs=1,
        )
        score = fit(target[~held_out]).score(target[held_out])
        dag, seconds = cpu_timed(fit, target)
        if method == "local":
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        sizes = {"Layers": len(dag.layers), "Edges": len(dag.edges)}
        rows.append({"Method": f"`{method}`", **sizes, "Held-out log-likelihood": score, "Seconds": seconds})
    publish(PAGE, "fmri", f"{markdown(rows, 1)}\n\nThe process peaked at {peak:.2f} GB with Local-Trans.")

    folder, rows = options.data / "transgraph_single_dag", []
    for method in ("tl", "search"):
        scores = kindag.evaluate(kindag.learn(folder / "X.csv", method=method, draws=0), folder / "edges.csv")
        rows.append({"Method": f"`{method}`", "Recall": scores["recall"], "FDR": scores["fdr"], "F1": scores["f1"]})
    publish(PAGE, "authors", markdown(rows))


def gpu(options):
    rows = []
    for n, p in ((301, 100), (2000, 100), (20_000, 100), (2000, 1000), (100_000, 50)):
        x, y = tables(n, p)
        exact, seconds = cpu_timed(all_pairs, x, y)
        error = np.abs(all_pairs(x, y, "gpu") / exact - 1).max()
        seconds = best_time(partial(all_pairs, x, y), 3) if seconds < 5 else seconds
        on_gpu = best_time(partial(all_pairs, x, y, "gpu"), 2, time.perf_counter)
        sizes = {"Rows": f"{n:,}", "Matrix": f"{p} × {p}"}
        rows.append({**sizes, "One core, s": seconds, "GPU, s": on_gpu, "Largest relative difference": f"{error:.0e}"})
    publish(PAGE, "gpu", markdown(rows, 4))


if __name__ == "__main__":
    parts = {"real_data": real_data, "speed": speed, "gpu": gpu}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=["real_data", "speed"])
    chosen = arguments.parse_args()
    for part in chosen.parts:
        parts[part](chosen)
