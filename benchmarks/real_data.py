"""The default method on outside data: ABIDE, NetSim, the causal chambers, Sachs and the authors' example."""

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness

SITES = ("KKI", "NYU", "PITT", "UCLA_1", "YALE")


def learn(*tables, **options):
    return kindag.learn(*tables, n_jobs=1, **options)


def split(table, count, rng):
    chosen = table.subject.isin(rng.permutation(table.subject.unique())[:count])
    return table[chosen], table[~chosen]


def abide(folder, draws, regions, lent_subjects):
    sites = {site: pd.read_csv(folder / "abide_ho110" / f"{site}.csv.gz") for site in SITES}
    rows = []
    for index, site in enumerate(SITES):
        results = []
        for draw in range(draws):
            rng = np.random.default_rng([index, draw])
            columns = ["subject", *rng.permutation(sites[site].columns[1:])[:regions]]
            target, held_out = split(sites[site][columns], 2, rng)
            others = [split(sites[other][columns], lent_subjects, rng)[0] for other in SITES if other != site]
            fits = ([target], [pd.concat([target, *others])], [target, others])
            results.append([learn(*tables, subject="subject", draws=0).score(held_out) / regions for tables in fits])
        rows.append([site, *np.mean(results, axis=0)])
    table = pd.DataFrame(rows, columns=["Target site", "Alone", "Stacked", "Transfer"])
    table.loc[len(table)] = ["Mean", *table.iloc[:, 1:].mean()]
    return table.assign(**{"Over the better": table.Transfer - table[["Alone", "Stacked"]].max(axis=1)})


def known_graphs(folder):
    """Each problem's name, truth, options, and a function from a generator to its studies."""
    subjects = [rows for _, rows in pd.read_csv(folder / "netsim" / "sim4.csv").groupby("subject")]
    netsim = folder / "netsim" / "sim4_edges.csv"

    def netsim_studies(count, size):
        def draw(rng):
            first, *rest = (subjects[k] for k in rng.permutation(len(subjects)))
            return first, [pd.concat(rest[k * size : (k + 1) * size]) for k in range(count)]

        return draw

    yield "NetSim 4, one subject and ten others", netsim, {"subject": "subject"}, netsim_studies(10, 1)
    yield "NetSim 4, one subject and five groups of nine", netsim, {"subject": "subject"}, netsim_studies(5, 9)

    regimes = {path.stem: pd.read_csv(path) for path in sorted((folder / "causal_chambers_lt").glob("uniform_*"))}
    reference = regimes.pop("uniform_reference")
    chambers = folder / "causal_chambers_lt" / "edges.csv"
    yield (
        "Causal chambers, 100 rows and the other experiments",
        chambers,
        {},
        lambda rng: (reference.sample(100, random_state=rng), list(regimes.values())),
    )

    conditions = [np.log(pd.read_csv(path)) for path in sorted((folder / "sachs").glob("0*.csv"))]
    sachs = folder / "sachs" / "edges_consensus20.csv"
    yield "Sachs, condition 1 and conditions 2 to 9", sachs, {}, lambda _: (conditions[0], conditions[1:])

    single = folder / "transgraph_single_dag"
    yield (
        "The authors' single-study example",
        single / "edges.csv",
        {},
        lambda _: (pd.read_csv(single / "X.csv"), []),
    )


def main():
    parser = harness.parser(__doc__, seeds=10)
    parser.add_argument("--only", choices=["known", "abide-40", "abide-110"])
    args = parser.parse_args()
    if args.only in (None, "known"):
        rows = []
        for name, truth, options, draw in known_graphs(args.data):
            results = []
            for seed in range(args.seeds):
                target, others = draw(np.random.default_rng(seed))
                alone, found = (
                    kindag.evaluate(learn(target, lent, seed=seed, **options), truth) for lent in ([], others)
                )
                results.append([alone["f1"], found["f1"], found["skeleton_f1"]])
            rows.append(
                dict(
                    zip(
                        ["Problem", "F1 alone", "F1", "Skeleton F1"],
                        [name, *np.mean(results, 0)],
                        strict=True,
                    )
                )
            )
        harness.publish("real-data", "known", f"{harness.markdown(rows)}\n\nMeans over {args.seeds} draws.")
    for regions in (40, 110):
        if args.only in (None, f"abide-{regions}"):
            table = harness.markdown(abide(args.data, args.seeds, regions, 10), digits=4)
            harness.publish("real-data", f"abide-{regions}", f"{table}\n\nMeans over {args.seeds} draws.")


if __name__ == "__main__":
    main()
