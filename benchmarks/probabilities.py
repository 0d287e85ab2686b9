"""Whether probabilities are calibrated, decided arrows are true and replicate, and the average predicts well."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal, multivariate_t

import kindag
from benchmarks import harness
from benchmarks.datasets_misfit import MISFIT, PLAIN
from benchmarks.real_data import SITES, split

LARGE_TYPES = ("BLCA", "BRCA", "HNSC", "KIRC", "KIRP", "LUAD", "OV")
learn = partial(kindag.learn, n_jobs=1)


def arrows(dag):
    return dag.graph.matrix(dag.graph.oriented)


def links(dag):
    edges = dag.graph.matrix(np.ones(len(dag.graph.source), bool))
    return edges | edges.T


def decided(args):
    rows = []
    for name, problem in (PLAIN | MISFIT).items():
        for n in (300, 3000):
            counts = []
            for seed in range(args.seeds):
                table, truth = problem(n, seed)
                found = arrows(learn(table, seed=seed))
                counts.append([(found & truth).sum(), found.sum(), truth.sum()])
            right, reported, true = np.array(counts).T
            row = {"Data": name, "Rows": n, "Right": right.sum() / reported.sum()}
            worst = (right / np.maximum(reported, 1))[reported > 0].min()
            rows.append(row | {"In the worst seed": worst, "True edges decided": right.sum() / true.sum()})
    harness.publish("probabilities", "decided", harness.markdown(rows))


def calibration(args):
    parts = []
    for name in ("Laplace noise", "Laplace noise of unequal variances", "Gaussian noise", "Three hidden factors"):
        for n in (60, 120, 300, 3000):
            for seed in range(args.seeds // 2):
                table, truth = PLAIN[name](n, seed)
                apart, stated = ~np.eye(len(truth), dtype=bool), learn(table, seed=seed).probabilities.to_numpy()
                parts.append(pd.DataFrame({"data": name, "n": n, "stated": stated[apart], "true": truth[apart]}))
    pairs = pd.concat(parts, ignore_index=True)
    pairs["fifth"] = np.minimum(pairs.stated * 5, 4).astype(int)
    groups = [
        ("All", pairs),
        *((f"n = {n:,}", own) for n, own in pairs.groupby("n")),
        *pairs.groupby("data", sort=False),
    ]
    rows = [
        {"Fits": name}
        | {
            f"{k / 5:g} to {(k + 1) / 5:g}": f"{own.stated.mean():.2f} / {own.true.mean():.2f} ({len(own):,})"
            for k, own in group.groupby("fifth")
        }
        for name, group in groups
    ]
    harness.publish("probabilities", "calibration", harness.markdown(rows))


def _agreement(name, pairs):
    found = [(arrows(a), arrows(b)) for a, b in pairs]
    counts = np.mean([[(a.sum() + b.sum()) / 2, (a & b).sum(), (a & b.T).sum()] for a, b in found], 0)
    return {"Data": name} | dict(zip(("Decided in a half", "Agreeing", "Opposite"), counts, strict=True))


def _sites(folder):
    return {site: pd.read_csv(folder / "abide_ho110" / f"{site}.csv.gz") for site in SITES}


def halves(args):
    rows = []
    for kind in LARGE_TYPES:
        table = pd.read_csv(args.data / "tcga_rppa" / f"{kind}.csv").drop(columns="sample")
        shuffled = [table.sample(frac=1, random_state=seed) for seed in range(3)]
        rows.append(_agreement(f"Proteins, {kind}", [(learn(own[::2]), learn(own[1::2])) for own in shuffled]))
    for site, table in _sites(args.data).items():
        splits = [split(table, table.subject.nunique() // 2, np.random.default_rng(seed)) for seed in range(3)]
        rows.append(_agreement(f"fMRI, {site}", [[learn(half, subject="subject") for half in both] for both in splits]))
    harness.publish("probabilities", "halves", harness.markdown(rows, 1))


def seeds(args):
    target, *others = _sites(args.data).values()
    proteins = pd.read_csv(args.data / "tcga_rppa" / "BRCA.csv").drop(columns="sample")
    problems = {
        "Five fMRI sites": partial(learn, target, others, subject="subject"),
        "One fMRI site": partial(learn, target, subject="subject"),
        "Proteins, BRCA": partial(learn, proteins),
    }
    rows = []
    for name, fit in problems.items():
        a, b = fit(seed=0), fit(seed=1)
        kept = {
            what: 2 * (of(a) & of(b)).sum() / (of(a).sum() + of(b).sum() or np.nan)
            for what, of in (("links", links), ("arrows", arrows))
        }
        rows.append(
            {"Data": name, "Links": len(a.edges), "Kept": kept["links"], "Arrows": arrows(a).sum()}
            | {"Kept arrows": kept["arrows"], "Flipped": (arrows(a) & arrows(b).T).sum()}
        )
    harness.publish("probabilities", "seeds", harness.markdown(rows, 2))


def ranking(args):
    rows = []
    for number in (1, 2, 3):
        table, truth = (
            pd.read_csv(args.data / "dream4" / f"multifactorial{number}{end}.csv") for end in ("", "_edges")
        )
        correlations = table.corr() * (1 - np.eye(table.shape[1]))
        rankings = {
            "Probabilities": learn(table),
            "Single best graph": learn(table, draws=0),
            "Correlations": correlations,
        }
        rows.append(
            {"Network": number} | {name: kindag.evaluate(own, truth)["auprc"] for name, own in rankings.items()}
        )
    rows.append({"Network": "Mean", **pd.DataFrame(rows).iloc[:, 1:].mean()})
    harness.publish("probabilities", "ranking", harness.markdown(rows))


def graphical_lasso(covariance, penalty, step=0.3):
    """The covariance matrix, by the alternating direction method. scikit-learn's solver fails on these series."""
    sparse = dual = np.zeros_like(covariance)
    for _ in range(150):
        values, axes = np.linalg.eigh(step * (sparse - dual) - covariance)
        precision = axes * ((values + np.sqrt(values**2 + 4 * step)) / (2 * step)) @ axes.T
        moved = precision + dual
        sparse = np.sign(moved) * np.maximum(np.abs(moved) - penalty / step * (1 - np.eye(len(moved))), 0)
        dual = moved - sparse
    return np.linalg.inv(precision)


def prediction(args):
    def standard(table):
        return (
            table.groupby("subject").transform(lambda series: (series - series.mean()) / series.std(ddof=0)).to_numpy()
        )

    sites, rows = _sites(args.data), []
    for number, site in enumerate(SITES):
        rng = np.random.default_rng(number)
        target, held_out = split(sites[site], 2, rng)
        others = [split(sites[other], 10, rng)[0] for other in SITES if other != site]
        test, covariance = standard(held_out), np.cov(np.vstack([standard(table) for table in (target, *others)]).T)
        rivals = [graphical_lasso(covariance, penalty) for penalty in (0.002, 0.004, 0.008, 0.016)]
        gaussian = max(multivariate_normal(cov=rival).logpdf(test).mean() for rival in rivals)
        student = max(
            multivariate_t(shape=rival * (1 - 2 / freedom), df=freedom).logpdf(test).mean()
            for rival in rivals
            for freedom in (10, 20, 40, 80)
        )
        best, average = (learn(target, others, subject="subject", draws=draws).score(held_out) for draws in (0, "auto"))
        leads = np.array([best - gaussian, average - gaussian, average - student]) / test.shape[1]
        columns = "Single best graph", "Average", "Average, against the rival with t noise"
        rows.append({"Target site": site} | dict(zip(columns, leads, strict=True)))
    rows.append({"Target site": "Mean", **pd.DataFrame(rows).iloc[:, 1:].mean()})
    harness.publish("probabilities", "prediction", harness.markdown(rows, 4))


PARTS = {part.__name__: part for part in (decided, calibration, halves, seeds, ranking, prediction)}

if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
