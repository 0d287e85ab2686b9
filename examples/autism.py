"""Autism against control at one ABIDE site, each group borrowing from the same group at the other sites.

Run it as `python examples/autism.py --data FOLDER`. It prints what differs and writes four reports.
"""

import argparse
from pathlib import Path

import kindag

SITES = ("KKI", "NYU", "PITT", "UCLA_1", "YALE")
CONFOUNDERS = ["mean_fd", "age", "sex"]


def fit_group(sites, target, diagnosis, n_jobs):
    tables = {name: table[table.diagnosis == diagnosis] for name, table in sites.items()}
    return kindag.learn(tables.pop(target), tables, subject="subject", n_jobs=n_jobs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public data folder")
    parser.add_argument("--site", choices=SITES, default="KKI", help="the target")
    parser.add_argument("--regions", type=int, default=110, help="use only the first so many")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("-o", "--output", type=Path, default=Path("out", "autism"))
    args = parser.parse_args()

    folder = args.data / "abide_ho110"
    coordinates = folder / "regions.csv"
    regions = list(kindag.read(coordinates).name[: args.regions])
    roles = ["subject", "diagnosis", *CONFOUNDERS]
    sites = {
        name: kindag.read(folder / f"{name}.csv.gz", join=folder / "phenotypes.csv", columns=regions, keep=roles)
        for name in SITES
    }

    dags = {diagnosis: fit_group(sites, args.site, diagnosis, args.jobs) for diagnosis in ("autism", "control")}
    for diagnosis, dag in dags.items():
        print(f"{diagnosis}: {len(dag.edges)} edges in {len(dag.layers)} layers")
        dag.report(args.output / f"{diagnosis}.html", coordinates)
    listed = kindag.compare(*dags.values(), names=list(dags))
    listed.write(args.output / "listed", coordinates)
    print(f"\nThe two fits, untested:\n{listed.summary()}")

    target = sites.pop(args.site)
    for title, counts in ((args.site, False), ("all sites", True)):
        tested = kindag.compare_groups(
            target,
            sites,
            group="diagnosis",
            subject="subject",
            adjust=CONFOUNDERS,
            auxiliary_counts=counts,
            n_jobs=args.jobs,
        )
        print(f"\nTested at {title}:\n{tested}")
        print("The smallest q-value is", f"{tested.tests.q_value.min():.2g}")
    tested.write(args.output / "tested", coordinates)


if __name__ == "__main__":
    main()
