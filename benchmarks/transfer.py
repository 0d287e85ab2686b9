"""Transfer where the other studies mislead, and a graph for each study or subject."""

import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.covariance import LedoitWolf

import kindag
from benchmarks import harness
from benchmarks.datasets_related import labelled, odd_person, off_alike, other_unit, rows_of
from benchmarks.datasets_subjects import random_weights
from benchmarks.probabilities import LARGE_TYPES
from kindag.simulate import graphs

PAGE = "transfer"
KINDS = ("aux1", "aux2", "identical", "rewired", "structure", "unrelated")
learn = partial(kindag.learn, n_jobs=1)


def f1(dag, truth):
    return kindag.evaluate(dag, truth)["f1"]


def harm(args):
    rows = []
    for number in (1, 2):
        scores = {kind: [] for kind in ("none", *KINDS)}
        for seed in range(10 * args.seeds):
            for kind, own in scores.items():
                problem = kindag.simulate.example(number, auxiliary=kind, omega=3 + seed % 2, seed=seed)
                own.append(f1(learn(problem.target, problem.auxiliary, draws=0), problem.truth))
        for kind in KINDS:
            gains = np.subtract(scores[kind], scores["none"])
            rows.append(
                {"Example": number, "Studies": kind, "Seeds": len(gains), "Mean gain": gains.mean()}
                | {"Least gain": gains.min(), "Seeds that lose over 0.03": int((gains < -0.03).sum())}
            )
    harness.publish(PAGE, "harm", harness.markdown(rows))


def person(args):
    rows = []
    for name, options in {
        "Edges of 0.5": {},
        "Every person's weights also vary by 0.1": {"variation": 0.1},
        "Edges of 0.3, Gaussian noise": {"size": 0.3, "noise": "gaussian"},
    }.items():
        runs = []
        for seed in range(args.seeds):
            (own, *others), truth, lacked, private = odd_person(np.random.default_rng(seed), **options)
            runs.append([])
            for dag in (learn(own, others), learn(own)):
                joined = (dag.weights != 0).to_numpy() | (dag.weights != 0).to_numpy().T
                runs[-1] += [joined[lacked], np.mean([joined[pair] for pair in private]), f1(dag, truth)]
        columns = "Lacked edge reported", "Own links found", "F1", "Alone: lacked", "own", "its F1"
        rows.append({"Person": name} | dict(zip(columns, np.mean(runs, 0), strict=True)))
    harness.publish(PAGE, "person", harness.markdown(rows, 2))


def coverage(args):
    rows = []
    for name, make in {
        "Three identical studies": partial(other_unit, factor=1, studies=3),
        "One study, a column × 1.3": partial(other_unit, factor=1.3),
        "Three studies, a column × 1.3": partial(other_unit, factor=1.3, studies=3),
        "One study, a column × 1,000": partial(other_unit, factor=1000),
        "Three studies, all off alike by a standard error": off_alike,
    }.items():
        parts = []
        for seed in range(5 * args.seeds):
            (own, *others), truth, *column = make(np.random.default_rng(seed))
            edges = learn(own, others).edges.merge(
                learn(own, draws=0).edges, on=["source", "target"], suffixes=("", "0")
            )
            edges["truth"] = [truth.at[pair] for pair in zip(edges.source, edges.target, strict=True)]
            parts.append(
                edges[(edges.truth != 0) & (edges[["source", "target"]].isin(column).any(axis=1) | (not column))]
            )
        edges = pd.concat(parts)
        error, alone = edges.weight - edges.truth, edges.weight0 - edges.truth
        rows.append(
            {
                "Other studies": name,
                "Edges": len(edges),
                "± 1.96 `std_error`": (error.abs() < 1.96 * edges.std_error).mean(),
            }
            | {"Interval of the draws": edges.truth.between(edges.weight_low, edges.weight_high).mean()}
            | {"Error, against alone": np.sqrt((error**2).sum() / (alone**2).sum())}
        )
    harness.publish(PAGE, "coverage", harness.markdown(rows, 2))


def proteins(args):
    def shrunk(tables):
        return LedoitWolf().fit(pd.concat((table - table.mean()) / table.std(ddof=0) for table in tables)).covariance_

    types = {path.stem: pd.read_csv(path, index_col=0) for path in sorted((args.data / "tcga_rppa").glob("*.csv"))}
    rows = []
    for name in LARGE_TYPES:
        others, leads = {other: table for other, table in types.items() if other != name}, []
        for seed in range(2):
            shuffled = types[name].sample(frac=1, random_state=seed)
            kept, held = shuffled[:50], shuffled[50:]
            blend, scale = multivariate_normal(cov=(shrunk([kept]) + shrunk(others.values())) / 2), kept.std(ddof=0)
            rival = blend.logpdf((held - kept.mean()) / scale).mean() - np.log(scale).sum()
            leads.append(
                [dag.score(held) - rival for dag in (learn(kept, others), learn(kept, others, draws=0), learn(kept))]
            )
        columns = "Lead", "With `draws=0`", "The target alone"
        rows.append({"Tumour type": name} | dict(zip(columns, np.mean(leads, 0), strict=True)))
    harness.publish(PAGE, "proteins", harness.markdown(rows, 1))


def each(args):
    relatives = {
        "The same graph": lambda weights, _: weights,
        "A fifth of the edges rewired in each": lambda weights, rng: graphs.rewired(weights, 0.2, rng),
        "Only the structure in common": lambda weights, rng: graphs.weighted(weights != 0, rng),
        "Unrelated": lambda weights, rng: random_weights(len(weights), rng),
    }
    rows = []
    for name, count in (
        *((name, 10) for name in relatives),
        ("The same graph", 40),
        ("A fifth of the edges rewired in each", 40),
    ):
        runs = []
        for rng in map(np.random.default_rng, range(3)):
            common = random_weights(60, rng)
            truths = [relatives[name](common, rng) for _ in range(count)]
            tables = [rows_of(truth, 100, rng, noise="laplace") for truth in truths]
            single = harness.cpu_timed(learn, tables[0], tables[1:])[1]
            found, seconds = harness.cpu_timed(kindag.learn_each, tables, n_jobs=1)
            helped, alone = (
                np.mean([f1(dag, labelled(truth)) for dag, truth in zip(dags, truths, strict=True)])
                for dags in (found.values(), map(learn, tables))
            )
            runs.append([helped, alone, seconds, seconds / single])
        columns = "F1", "F1 alone", "Seconds", "In single fits"
        rows.append({"Studies": name, "Number": count} | dict(zip(columns, np.mean(runs, 0), strict=True)))
    harness.publish(PAGE, "each", harness.markdown(rows, 2))


def subjects(args):
    table, start = kindag.read(args.data / "adhd_cni_aal116" / "training.csv.gz"), time.perf_counter()
    found = kindag.learn_each(table, by="subject", n_jobs=2)
    row = {
        "Subjects": len(found),
        "Wall seconds": round(time.perf_counter() - start),
        "Common edges": len(found.common.edges),
    }
    changes = found.departures.change.value_counts() / len(found)
    harness.publish(PAGE, "subjects", harness.markdown([row | {f"`{kind}`": n for kind, n in changes.items()}], 1))


PARTS = {part.__name__: part for part in (harm, person, coverage, proteins, each, subjects)}

if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    learn(kindag.simulate.example(p=10).target)  # compile
    for part in arguments.parts:
        PARTS[part](arguments)
