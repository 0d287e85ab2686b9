"""False alarms and power of the two-group test, on simulated subjects and on ABIDE."""

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness
from benchmarks.datasets_subjects import random_weights, subject_series

VARIABLES, SUBJECTS, ROWS, PLANTED, SIZE = 20, 25, 150, 4, 0.5
ABIDE_REGIONS = 30
LIFELIKE = {"variation": 0.1, "memory": 0.5}


def two_groups(first, second):
    second = second.assign(subject=second.subject + first.subject.max() + 1)
    return pd.concat([first.assign(group="a"), second.assign(group="b")], ignore_index=True)


def planted(kind, rng):
    """Two weight matrices that differ by SIZE in a few entries."""
    a = random_weights(VARIABLES, rng)
    change = np.zeros_like(a)
    chosen = rng.choice(np.flatnonzero(a), PLANTED, replace=False)
    change.flat[chosen] = SIZE * rng.choice([-1, 1], PLANTED)
    if kind != "changed":
        a.flat[chosen] = {"new": 0.0, "opposite": -change.flat[chosen] / 2}[kind]
    return a, a + change


def power(seeds):
    rows = []
    for name, kind, options in (
        ("Changed weights", "changed", {}),
        ("Edges in one group only", "new", {}),
        ("Edges of opposite sign, 0.25 and -0.25", "opposite", {}),
        ("Changed weights; subjects vary by 0.1, autocorrelation 0.5", "changed", LIFELIKE),
        ("The same, with a random scale per subject and column", "changed", LIFELIKE | {"gain": 0.4}),
        ("Changed weights, Gaussian noise", "changed", {"noise": "gaussian"}),
    ):
        scores = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            a, b = planted(kind, rng)
            table = two_groups(*(subject_series(weights, SUBJECTS, ROWS, rng, **options) for weights in (a, b)))
            edges = kindag.compare_groups(table, group="group", subject="subject", n_jobs=1).edges
            found = {frozenset(pair) for pair in zip(edges.source, edges.target, strict=True)}
            true = {frozenset(f"x{j}" for j in pair) for pair in np.argwhere(a != b)}
            scores.append((len(found & true) / PLANTED, len(found - true) / max(len(found), 1)))
        rows.append({"Planted": name, **dict(zip(("Recall", "False-discovery rate"), np.mean(scores, 0), strict=True))})
    harness.publish("groups", "power", harness.markdown(rows, 2))


def random_split(table, rng, share=0.5):
    subjects = table.subject.unique()
    return table.assign(group=table.subject.isin(rng.permutation(subjects)[: round(share * len(subjects))]))


def one_graph(rng, share=0.5):
    return random_split(subject_series(random_weights(VARIABLES, rng), 2 * SUBJECTS, ROWS, rng, **LIFELIKE), rng, share)


def noisier_group(rng):
    weights, spreads = random_weights(VARIABLES, rng), (1.0, rng.choice([1.0, 1.5], VARIABLES))
    return two_groups(*(subject_series(weights, SUBJECTS, ROWS, rng, spread=spread, **LIFELIKE) for spread in spreads))


def motion_confounds(rng):
    """Motion changes a few weights, and one group moves more."""
    still, moving = planted("changed", rng)
    parts = []
    for subject in range(2 * SUBJECTS):
        motion = subject % 2 / 2 + rng.normal() / 3
        own = subject_series(still + motion * (moving - still), 1, ROWS, rng, **LIFELIKE)
        parts.append(own.assign(subject=subject, group=subject % 2, motion=motion))
    return pd.concat(parts, ignore_index=True)


def single_rows(rng):
    table = subject_series(random_weights(VARIABLES, rng), 1, 300, rng).drop(columns="subject")
    group = np.arange(300) < 100
    return (table + np.outer(group, rng.normal(size=VARIABLES))).assign(group=group, subject=np.arange(300))


def false_alarms(seeds, data):
    folder = data / "abide_ho110"
    controls = {
        site: kindag.read(folder / f"{site}.csv.gz", join=folder / "phenotypes.csv", where="diagnosis=control")
        for site in ("NYU", "KKI", "YALE")
    }
    regions = pd.read_csv(folder / "regions.csv").name

    def abide(rng):
        columns = ["subject", *rng.choice(regions, ABIDE_REGIONS, replace=False)]
        return random_split(controls[rng.choice(list(controls))][columns], rng)

    rows = []
    for name, make, adjust in (
        ("25 and 25 simulated subjects", one_graph, []),
        ("8 and 42 simulated subjects", lambda rng: one_graph(rng, 0.16), []),
        ("One group has more noise in half of the variables", noisier_group, []),
        ("Motion changes weights and differs by group; `adjust`", motion_confounds, ["motion"]),
        ("One row per subject, 100 and 200, means differ", single_rows, []),
        (f"ABIDE controls of one site split at random, {ABIDE_REGIONS} regions", abide, []),
    ):
        tables = (make(np.random.default_rng(seed)) for seed in range(seeds))
        runs = [kindag.compare_groups(t, group="group", subject="subject", adjust=adjust, n_jobs=1) for t in tables]
        rows.append({"Groups": name, "Runs": seeds, "No difference": np.mean([run.edges.empty for run in runs])})
    harness.publish("groups", "null", harness.markdown(rows, 2))


if __name__ == "__main__":
    args = harness.parser(__doc__, seeds=50).parse_args()
    false_alarms(args.seeds, args.data)
    power(2 * args.seeds)
