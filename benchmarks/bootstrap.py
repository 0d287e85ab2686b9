"""Coverage of the bootstrap's intervals, calibration of its stability, and its cost."""

import time
from functools import partial

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness
from benchmarks.datasets_related import off_alike
from benchmarks.datasets_subjects import random_weights, subject_series
from kindag import simulate

RESAMPLES = 200
STABILITY_BINS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)


def simulated(make, method="search", **options):
    def problem(seed):
        s = make(seed=seed, **options)
        return {"target": s.target, "auxiliary": s.auxiliary, "covariates": s.covariates, "method": method}, s.truth

    return problem


def series(subjects, **options):
    def problem(seed):
        rng = np.random.default_rng(seed)
        weights = random_weights(15, rng)
        table = subject_series(weights, subjects, 150, rng, **options)
        names = table.columns.drop("subject")
        return {"target": table, "subject": "subject"}, pd.DataFrame(weights, names, names)

    return problem


def weak(seed):
    rng = np.random.default_rng(seed)
    weights = random_weights(20, rng, sizes=(0.1, 0.5))
    table = subject_series(weights, 1, 200, rng).drop(columns="subject")
    return {"target": table}, pd.DataFrame(weights, table.columns, table.columns)


def with_gaps(seed):
    s = simulate.random_example(p=20, n=300, seed=seed)
    return {"target": s.target.mask(np.random.default_rng(seed).random(s.target.shape) < 0.2)}, s.truth


def shifted_kin(seed):
    (target, *others), truth = off_alike(np.random.default_rng(seed))
    return {"target": target, "auxiliary": others}, truth


PROBLEMS = {
    "Random graph, p = 30, n = 100": simulated(simulate.random_example, p=30, n=100),
    "The same, n = 500": simulated(simulate.random_example, p=30, n=500),
    "The same, n = 200, Gaussian noise": simulated(simulate.random_example, p=30, n=200, noise="gaussian"),
    "Weights of 0.1 to 0.5, p = 20, n = 200": weak,
    "A fifth of the cells missing, p = 20, n = 300": with_gaps,
    "Example 2, Aux2, p = 20": simulated(simulate.example, p=20),
    "Three studies share weights that are off by 0.1": shifted_kin,
    "Covariates, p = 15, q = 2, n = 300": simulated(simulate.covariate_example, p=15, q=2),
    "12 subjects, weights vary by 0.1": series(12, variation=0.1, memory=0.5),
    "2 subjects, autocorrelation 0.7": series(2, memory=0.7),
    "Layer peeling, p = 15, n = 300": simulated(simulate.random_example, "tl", p=15, n=300),
    "Covariate lasso, p = 15, q = 2, n = 300": simulated(simulate.covariate_example, "lasso", p=15, q=2),
}


def with_truth(table, matrix):
    return table.assign(truth=[matrix.at[pair] for pair in zip(table.source, table.target, strict=True)])


def inside(table, low, high):
    return list(table.truth.between(table[low], table[high]))


def measure(problem, seed, resamples):
    """Lists of outcomes, one per edge, slope or effect; and the pairs that any resample joined."""
    arguments, truth = problem(seed)
    weights, slopes = (truth, {}) if isinstance(truth, pd.DataFrame) else (truth.weights, truth.slopes)
    present = (weights.abs() + sum(slope.abs() for slope in slopes.values())) > 0
    means = arguments["target"][list(slopes)].mean()
    weights = weights + sum(slope * means[name] for name, slope in slopes.items())
    dag = kindag.learn(**arguments, bootstrap=resamples, seed=seed, n_jobs=1)

    reported = with_truth(dag.edges, weights).query("truth != 0")
    seen = with_truth(dag.resampled_edges(), weights)
    covered = inside(seen.query("truth != 0"), "weight_low", "weight_high")
    total = pd.DataFrame(np.linalg.inv(np.eye(len(weights)) - weights), weights.index, weights.index).round(12)
    outcomes = {
        "Reported true edges": inside(reported, "weight_low", "weight_high"),
        "All true edges": covered + [False] * (present.sum().sum() - len(covered)),
        "Slopes": [
            hit
            for name, slope in slopes.items()
            for hit in inside(
                with_truth(dag.edges, slope).query(f"truth != 0 and slope_{name} != 0"),
                f"slope_{name}_low",
                f"slope_{name}_high",
            )
        ],
        "Total effects": inside(with_truth(dag.total_effect_intervals(), total).query("truth != 0"), "low", "high"),
        "± 1.96 `std_error`": list((reported.weight - reported.truth).abs() <= 1.96 * reported.std_error),
        "Median width, in those": list((reported.weight_high - reported.weight_low) / (3.92 * reported.std_error)),
    }
    seen = seen.assign(
        pair=[frozenset(pair) for pair in zip(seen.source, seen.target, strict=True)],
        joined=with_truth(seen, present | present.T).truth,
        right=with_truth(seen, present).truth,
    )
    return outcomes, seen.sort_values("in_fit").drop_duplicates("pair", keep="last")


def calibration(seeds, resamples):
    rows, pairs = [], []
    for name, problem in PROBLEMS.items():
        runs = [measure(problem, seed, resamples) for seed in range(seeds)]
        pooled = {column: [x for outcomes, _ in runs for x in outcomes[column]] for column in runs[0][0]}
        summary = {c: (np.median if "width" in c else np.mean)(x) if x else np.nan for c, x in pooled.items()}
        rows.append({"Problem": name, "Edges": len(pooled["Reported true edges"]), **summary})
        pairs += [seen for _, seen in runs]
    harness.publish("bootstrap", "coverage", harness.markdown(rows, 2))

    pairs = pd.concat(pairs, ignore_index=True)
    rows = [
        {
            "Stability": f"{share.left:g} to {share.right:g}",
            "Pairs": len(part),
            "Joined in the truth": part.joined.mean(),
            "Of them in the fit": int(part.in_fit.sum()),
            "Precision of those": part.joined[part.in_fit].mean(),
        }
        for share, part in pairs.groupby(pd.cut(pairs.stability, STABILITY_BINS), observed=True)
    ]
    harness.publish("bootstrap", "stability", harness.markdown(rows, 2))
    true = pairs[pairs.in_fit & pairs.joined]
    rows = [
        {"Direction frequency": f"{share.left:g} to {share.right:g}", "Edges": len(part), "Right": part.right.mean()}
        for share, part in true.groupby(pd.cut(true.direction_frequency, STABILITY_BINS), observed=True)
    ]
    harness.publish("bootstrap", "direction", harness.markdown(rows, 2))


def independent_columns(seeds, resamples):
    rows = []
    for method in ("search", "tl", "lasso"):
        counts = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            values = rng.uniform(size=(100, 100)) if seed % 2 else rng.normal(size=(100, 100))
            fit = partial(kindag.learn, method=method, n_jobs=1)
            dag = fit(values, bootstrap=resamples // 20)
            repeated = fit(values[rng.integers(100, size=100)], draws=0)
            counts.append((len(dag.edges), len(dag.tables["resamples"]) / (resamples // 20), len(repeated.edges)))
        columns = ("Fit", "Resample", "Rows drawn with replacement")
        rows.append({"Method": f"`{method}`", **dict(zip(columns, np.mean(counts, 0), strict=True))})
    harness.publish("bootstrap", "null", harness.markdown(rows, 2))


def timed_problems():
    alone, kin = simulate.example(2, auxiliary="none", n=300, seed=1), simulate.example(2, seed=1)
    return {
        "Example 2 alone, p = 100, n = 300": partial(kindag.learn, alone.target),
        "Example 2, Aux2, p = 100": partial(kindag.learn, kin.target, kin.auxiliary),
    }


def cost(_, resamples):
    rows = []
    for name, fit in timed_problems().items():
        once = np.median([harness.cpu_timed(fit, draws=0, n_jobs=1)[1] for _ in range(5)])
        more = harness.cpu_timed(fit, bootstrap=resamples, n_jobs=1)[1] - once
        rows.append(
            {"Problem": name, "One fit (s)": once, f"{resamples} resamples (s)": more, "Ratio": round(more / once)}
        )
    harness.publish("bootstrap", "cost", harness.markdown(rows, 2))


def cores(_, resamples):
    from joblib.externals.loky import get_reusable_executor

    rows = []
    for name, fit in timed_problems().items():
        fit(n_jobs=1)
        get_reusable_executor().shutdown()  # so that starting the workers is timed too
        seconds, edges = [], []
        for n_jobs in (1, 2):
            start = time.perf_counter()
            edges.append(fit(bootstrap=resamples, n_jobs=n_jobs).edges)
            seconds.append(time.perf_counter() - start)
        timings = {"One core (s)": seconds[0], "Two cores (s)": seconds[1], "Speed-up": seconds[0] / seconds[1]}
        rows.append({"Problem": name, **timings, "Same result": "yes" if edges[0].equals(edges[1]) else "no"})
    harness.publish("bootstrap", "cores", harness.markdown(rows, 2))


PARTS = {"calibration": calibration, "null": independent_columns, "cost": cost, "cores": cores}

if __name__ == "__main__":
    options = harness.parser(__doc__, seeds=5)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = options.parse_args()
    for part in args.parts:
        PARTS[part](args.seeds, RESAMPLES)
