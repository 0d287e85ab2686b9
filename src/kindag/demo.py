"""Three small analyses that need no download: one with a known truth, and two on data that scikit-learn ships."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from sklearn import datasets

from kindag import simulate
from kindag.analysis.validation import FIT
from kindag.api.dag import DAG
from kindag.api.evaluation import evaluate
from kindag.api.learn import learn


class Showcase(NamedTuple):
    introduction: str
    dag: DAG
    table: pd.DataFrame


def simulation(seed: int, n_jobs: int | None) -> Showcase:
    problem = simulate.example(2, auxiliary="aux2", n=60, p=40, omega=5, seed=seed)
    alone = learn(problem.target, seed=seed, n_jobs=n_jobs)
    helped = learn(problem.target, problem.auxiliary, seed=seed, n_jobs=n_jobs)
    rows = []
    for name, dag in (("target alone", alone), ("with transfer", helped)):
        scores = evaluate(dag, problem.truth)
        rows.append((name, len(dag.edges), scores["f1"], scores["hamming"], scores["relative_error"]))
    return Showcase(
        f"A simulation whose true graph has {len(problem.truth.edges)} edges. Of the other studies, one is similar to "
        "the target, two match half of it, and four are unrelated. kindag is not told which.",
        helped,
        pd.DataFrame(rows, columns=["fit", "edges", "F1", "wrong edges", "weight error"]),
    )


def wine(seed: int, n_jobs: int | None) -> Showcase:
    data = datasets.load_wine(as_frame=True)
    cultivars = {f"cultivar {code + 1}": wines for code, wines in data.data.groupby(data.target)}
    dags = {}
    for name, target in cultivars.items():
        others = {other: wines for other, wines in cultivars.items() if other != name}
        dags[name] = learn(target, others, cross_validate=True, seed=seed, n_jobs=n_jobs)
    scores = {name: dag.tables["validation"].set_index("model")["log_likelihood"] for name, dag in dags.items()}
    return Showcase(
        "Real data: the chemistry of Italian wines. Each of three cultivars is the target in turn, helped by the "
        "other two. There is no known graph, so the table gives the log-likelihood of held-out wines; higher is "
        "better. The files are those of the cultivar with the fewest wines.",
        dags[min(cultivars, key=lambda name: len(cultivars[name]))],
        pd.DataFrame(scores).rename(index={FIT: "with transfer"}).reset_index(names="fit"),
    )


def diabetes(seed: int, n_jobs: int | None) -> Showcase:
    names = {"s1": "cholesterol", "s2": "ldl", "s3": "hdl", "s4": "cholesterol/hdl", "s5": "log_triglycerides"}
    names |= {"s6": "glucose", "bp": "blood_pressure", "target": "progression"}
    # Two columns are computed from the others, which is arithmetic and not causation.
    patients = datasets.load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
    patients = patients.drop(columns=["ldl", "cholesterol/hdl"])
    patients["sex"] = patients["sex"].map("group {:.0f}".format)  # the source does not say which is which
    baseline = [name for name in patients if name not in ("age", "sex", "progression")]
    dag = learn(patients, covariates=["age", "sex"], tiers=[baseline, ["progression"]], seed=seed, n_jobs=n_jobs)
    edges = dag.edges
    slopes = edges.filter(regex="^slope_")
    shown = (edges["target"] == "progression") | slopes.any(axis=1)
    return Showcase(
        "Real data with covariates: patients with diabetes. Age and sex may change the strength of any edge. "
        "Progression was measured a year after the rest, so it is declared to come last. "
        "These are the edges into it, and those that a covariate changes.",
        dag,
        edges[["source", "target", "weight", "oriented"]].join(slopes[slopes != 0])[shown],
    )


SHOWCASES: dict[str, Callable[[int, int | None], Showcase]] = {
    "simulation": simulation,
    "wine": wine,
    "diabetes": diabetes,
}
