"""Do covariates and other hospitals help to model gene expression in lung cancer? Held-out rows decide.

Run it as `python examples/lung_cancer.py --data FOLDER`. It prints two tables and writes two reports.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import kindag


def read_cohort(folder, covariates):
    """Expression joined with the named clinical columns."""
    return kindag.read(folder / "expression.csv", join=folder / "covariates.csv", keep=covariates)


def held_out_table(target, fits, folds):
    """The log-likelihood of each patient when held out, and its gain over the first fit.

    A few patients have a spike in a gene that is otherwise at its floor, and they dominate the mean.
    """
    splits = list(KFold(folds, shuffle=True, random_state=0).split(target))
    rows, first = [], None
    for name, fit in fits.items():
        dags = [fit(target.iloc[training]) for training, _ in splits]
        scores = [dag.score(target.iloc[[row]]) for dag, (_, test) in zip(dags, splits, strict=True) for row in test]
        first = np.array(scores) if first is None else first
        rows.append(
            {
                "fit": name,
                "mean": np.mean(scores),
                "median": np.median(scores),
                "median gain": np.median(scores - first),
                "patients better": int(np.sum(scores > first)),
                "edges": np.mean([len(dag.edges) for dag in dags]),
                "slopes": np.mean([sum(map(np.count_nonzero, dag.slopes.values())) for dag in dags]),
            }
        )
    return pd.DataFrame(rows).to_string(index=False, float_format="{:.1f}".format)


def variants(covariates, auxiliary=None):
    """The same fit with the covariates left out, as main effects only, and modulating the edges."""
    without = auxiliary and {name: table.drop(columns=covariates) for name, table in auxiliary.items()}
    return {
        "no covariates": lambda rows: kindag.learn(rows.drop(columns=covariates), without),
        "main effects": lambda rows: kindag.learn(rows, auxiliary, adjust=covariates),
        "covariates": lambda rows: kindag.learn(rows, auxiliary, covariates=covariates),
    }


def lasso_variants(covariates):
    return {
        "lasso, no covariates": lambda rows: kindag.learn(rows.drop(columns=covariates), method="lasso"),
        "lasso, covariates": lambda rows: kindag.learn(rows, covariates=covariates, method="lasso"),
    }


def adenocarcinoma(options):
    covariates = ["age", "sex"]
    patients = read_cohort(options.data / "lung_shedden2008", ["site", *covariates])
    hospitals = {site: rows.drop(columns="site") for site, rows in patients.groupby("site")}
    smallest = min(hospitals, key=lambda site: len(hospitals[site]))
    target = hospitals.pop(smallest)
    fits = {f"alone, {name}": fit for name, fit in variants(covariates).items()}
    fits |= {f"transfer, {name}": fit for name, fit in variants(covariates, hospitals).items()}
    print(f"Shedden et al. (2008): {len(target)} patients of {smallest}, helped by {', '.join(hospitals)}")
    print(held_out_table(target, fits | lasso_variants(covariates), options.folds), end="\n\n")
    fits["transfer, covariates"](target).report(options.output / "adenocarcinoma.html")


def squamous_cell(options):
    covariates = ["sex", "packs"]
    target = read_cohort(options.data / "lung_tcga_lusc", covariates)
    fits = variants(covariates)
    print(f"TCGA squamous cell carcinoma: {len(target)} patients")
    print(held_out_table(target, fits | lasso_variants(covariates), options.folds), end="\n\n")
    fits["covariates"](target).report(options.output / "squamous_cell.html")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public data folder")
    parser.add_argument("--output", type=Path, default=Path("lung_reports"), help="the folder for the reports")
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    adenocarcinoma(arguments)
    squamous_cell(arguments)
