"""How many edges are oriented and how many of those point the right way, and how often diagnostics speak."""

from functools import partial

import numpy as np
import pandas as pd

import kindag
from benchmarks import harness, real_data
from kindag import simulate
from kindag.analysis.diagnostics import diagnose
from kindag.analysis.directions.rules import orient
from kindag.data.constraints import Constraints
from kindag.data.preparation import prepare_studies
from kindag.search.structural_em import designs_of

NOISES = ("uniform", "skewed", "laplace", "t9", "gaussian")
GRAPHS = {
    "Example 1": (partial(simulate.example, 1), "aux2"),
    "Example 2": (partial(simulate.example, 2), "aux2"),
    "random": (simulate.random_example, "rewired"),
}
NOTES = {"Gaussian": "look Gaussian", "Dependent": "depend on each other", "Serial": "Neighbouring rows"}
learn = partial(kindag.learn, n_jobs=1)


def compelled(edges):
    """The edges that the equivalence class fixes: colliders, then Meek's rules. Row = cause."""

    def product(a, b):
        return a.astype(float) @ b > 0

    linked = edges | edges.T
    apart = ~linked & ~np.eye(len(edges), dtype=bool)
    fixed = edges & product(apart, edges)
    while True:
        grown = edges & (fixed | product(fixed, fixed) | product(fixed.T, apart))
        for u, v in np.argwhere(edges & ~grown):
            between = np.flatnonzero(linked[u] & ~fixed[u] & ~fixed[:, u] & fixed[:, v])
            grown[u, v] = apart[np.ix_(between, between)].any()
        if np.array_equal(grown, fixed):
            return fixed
        fixed = grown


def counts(dag, true_edges):
    names, graph = pd.Index(dag.variables), dag.graph
    truth = np.zeros((len(names),) * 2, bool)
    truth[names.get_indexer(true_edges["source"]), names.get_indexer(true_edges["target"])] = True
    undecidable = truth & ~compelled(truth)
    right, wrong = truth[graph.source, graph.target], truth[graph.target, graph.source]
    is_open = (undecidable | undecidable.T)[graph.source, graph.target]
    marks = {"edges": np.ones_like(right), "right": right, "known": right | wrong, "open": is_open}
    return (
        {name: mark.sum() for name, mark in marks.items()}
        | {f"oriented {name}": (mark & graph.oriented).sum() for name, mark in marks.items()}
        | {name: phrase in dag.summary() for name, phrase in NOTES.items()}
        | {"fits": 1}
    )


def percent(part, whole):
    return f"{100 * part / whole:.1f}%" if whole else ""


def direction_table(records, *keys):
    return [
        dict(zip(keys, group, strict=True))
        | {
            "Edges": total["edges"],
            "Oriented": percent(total["oriented edges"], total["edges"]),
            "Right, if oriented": percent(total["oriented right"], total["oriented known"]),
            "Right, of all": percent(total["right"], total["known"]),
        }
        for group, rows in pd.DataFrame(records).groupby(list(keys), sort=False)
        for total in [rows.sum(numeric_only=True)]
    ]


def simulated(seeds):
    records = []
    for noise in NOISES:
        for name, (make, relatives) in GRAPHS.items():
            for seed in range(seeds):
                problem = make(auxiliary=relatives, noise=noise, seed=seed)
                for studies, lent in (("alone", None), ("transfer", problem.auxiliary)):
                    found = counts(learn(problem.target, lent, seed=seed), problem.truth.edges)
                    records.append({"Noise": noise, "Studies": studies, "Graph": name} | found)
    frame = pd.DataFrame(records)
    cells = frame.groupby(["Noise", "Studies", "Graph"], sort=False).sum()
    worst = (cells["oriented right"] / cells["oriented known"]).groupby(["Noise", "Studies"]).min()
    rows = direction_table(records, "Noise", "Studies")
    rows = [row | {"Right, worst graph": percent(worst[row["Noise"], row["Studies"]], 1)} for row in rows]
    overall = percent(frame["oriented right"].sum(), frame["oriented known"].sum())
    text = f"{harness.markdown(rows)}\n\nOver all {len(frame)} fits ({seeds} seeds), {overall} are right."
    harness.publish("directions", "simulated", text)

    rows = [
        {"Graph": graph, "Studies": studies, "Open edges found": row["open"], "Oriented": row["oriented open"]}
        for (studies, graph), row in cells.loc["gaussian"].iterrows()
    ]
    harness.publish("directions", "open", harness.markdown(rows))
    alarms = frame.groupby("Noise", sort=False)[["fits", *NOTES]].sum().rename(columns={"fits": "Fits"})
    harness.publish("directions", "alarms", harness.markdown(alarms.reset_index()))


def other_methods(seeds):
    records = []
    for seed in range(seeds):
        for noise in ("uniform", "gaussian"):
            problem = simulate.example(2, noise=noise, p=30, n=300, seed=seed)
            for method, lent in (("tl", None), ("local", problem.auxiliary), ("lasso", None)):
                found = counts(learn(problem.target, lent, method=method, seed=seed), problem.truth.edges)
                records.append({"Problem": f"Example 2, {noise}", "Method": method} | found)
        problem = simulate.covariate_example(p=30, q=3, seed=seed)
        for method in ("search", "lasso"):
            dag = learn(problem.target, covariates=problem.covariates, method=method, seed=seed)
            records.append({"Problem": "3 covariates, gaussian", "Method": method} | counts(dag, problem.truth.edges))
    table = harness.markdown(direction_table(records, "Problem", "Method"))
    harness.publish("directions", "methods", f"{table}\n\nOver {seeds} seeds.")


def outside(folder, seeds):
    records = []
    for name, truth, options, draw in real_data.known_graphs(folder):
        drawn = [draw(np.random.default_rng(seed)) for seed in range(seeds)]
        fixed = all(target.equals(drawn[0][0]) for target, _ in drawn)
        for target, others in drawn[:1] if fixed else drawn:
            for studies, lent in {"alone": None, **({"transfer": others} if others else {})}.items():
                found = counts(learn(target, lent, **options), pd.read_csv(truth))
                records.append({"Problem": name, "Studies": studies} | found)
    conditions = [np.log(pd.read_csv(path)) for path in sorted((folder / "sachs").glob("0*.csv"))]
    consensus = pd.read_csv(folder / "sachs" / "edges_consensus20.csv")
    for studies, tables in (("each alone", conditions), ("stacked", [pd.concat(conditions, ignore_index=True)])):
        label = {"Problem": "Sachs, conditions 1 to 9", "Studies": studies}
        records += [label | counts(learn(table), consensus) for table in tables]
    table = harness.markdown(direction_table(records, "Problem", "Studies"))
    harness.publish("directions", "outside", f"{table}\n\nOver {seeds} draws, where the target is drawn at random.")


def cost():
    rows = []
    for p, density, n in ((100, 1.5, 300), (110, 14, 40_000), (200, 1.5, 200_000), (5000, 1.5, 500)):
        problem = simulate.random_example(p=p, edges_per_node=density, n=n)
        fit, designs = problem.truth.result, designs_of(prepare_studies(problem.target))
        row = {"Variables": p, "Edges": len(fit.graph.source), "Rows": n}
        steps = partial(orient, fit.graph, designs, Constraints.none(p)), partial(diagnose, fit, designs)
        for name, step in zip(("Directions", "Diagnostics"), steps, strict=True):
            row[f"{name} (ms)"] = 1000 * min(harness.cpu_timed(step)[1] for _ in range(2))
        rows.append(row)
    harness.publish("directions", "cost", harness.markdown(pd.DataFrame(rows), digits=1))


def main():
    parser = harness.parser(__doc__, seeds=10)
    parser.add_argument("--only", choices=["simulated", "methods", "outside", "cost"])
    args = parser.parse_args()
    parts = {
        "simulated": partial(simulated, args.seeds),
        "methods": partial(other_methods, args.seeds),
        "outside": partial(outside, args.data, args.seeds),
        "cost": cost,
    }
    for name, run in parts.items():
        if args.only in (None, name):
            run()


if __name__ == "__main__":
    main()
