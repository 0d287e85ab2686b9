"""Covariates: accuracy of both methods, the lasso's theorem, speed and memory, and permuted ages in ABIDE."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import lasso_path

import kindag
from benchmarks.harness import cpu_timed, markdown, parser, publish
from kindag import CovariateLasso
from kindag.simulate import covariate_example

PAGE = "covariates"
KIN = {"n": 100, "related": 2, "unrelated": 2}
# Label, method, known order, the simulation's options.
SETTINGS = [
    ("Lasso, known order", "lasso", True, {}),
    ("Lasso, known order, cross-validated", CovariateLasso("cv"), True, {}),
    ("Lasso, unknown order", "lasso", False, {}),
    ("Default, known order", "search", True, {}),
    ("Default", "search", False, {}),
    ("Default, Laplace noise", "search", False, {"noise": "laplace"}),
    ("Default, n = 100", "search", False, {"n": 100}),
    ("Default, n = 100, 2 related and 2 unrelated studies", "search", False, KIN),
    ("The same, related coefficients off by up to 30%", "search", False, KIN | {"drift": 0.3}),
    ("Default, n = 100, 4 unrelated studies", "search", False, {"n": 100, "unrelated": 4}),
    ("Nothing modulated: default", "search", False, {"modulated": False}),
    ("Nothing modulated: lasso, known order", "lasso", True, {"modulated": False}),
    ("Nothing modulated: lasso, unknown order", "lasso", False, {"modulated": False}),
]
THEOREM_P, THEOREM_Q, THEOREM_C, THEOREM_ROWS = 20, 3, 4.0, (400, 800, 1200, 1600, 2400, 3200, 12_800)
ABIDE_SITES = ("KKI", "NYU", "PITT", "UCLA_1", "YALE")
PLANTED = 10


def accuracy(options):
    def row(label, method, known, simulation, role="covariates", unrecorded=()):
        scores = []
        for seed in range(options.seeds):
            problem = covariate_example(seed=seed, **simulation)
            arguments = {role: problem.covariates, "method": method, "order": problem.order if known else None}
            arguments["draws"] = "auto" if method == "search" else 0
            auxiliary = {name: table.drop(columns=list(unrecorded)) for name, table in problem.auxiliary.items()}
            dag, seconds = cpu_timed(kindag.learn, problem.target, auxiliary, n_jobs=1, **arguments)
            scores.append(kindag.evaluate(dag, problem.truth) | {"seconds": seconds})
        scores = pd.DataFrame(scores, columns=["f1", "slope_f1", "false_slopes", "relative_error", "seconds"])
        return {
            "Setting": label,
            "F1": f"{scores.f1.mean():.3f} ± {scores.f1.sem():.3f}",
            "Slope F1": scores.slope_f1.mean() if simulation.get("modulated", True) else None,
            "False slopes": scores.false_slopes.mean(),
            "Weight error": scores.relative_error.mean(),
            "Seconds": scores.seconds.median(),
        }

    rows = [row(*setting) for setting in SETTINGS]
    rows.append(row("Default, covariates only adjusted for", "search", False, {}, "adjust"))
    rows.append(
        row(
            "Default, n = 100, 2 related and 2 unrelated studies that lack a covariate",
            "search",
            False,
            KIN,
            unrecorded=["c0"],
        )
    )
    publish(PAGE, "accuracy", markdown(rows, 2))


def explicit_design(table, order, covariates):
    """The lasso's scaled terms: each variable in order, followed by its products with the covariates."""
    centred = table - table.mean()
    main = np.column_stack([np.ones(len(table)), centred[list(covariates)]])
    terms = (centred[order].to_numpy()[:, :, None] * main[:, None, :]).reshape(len(table), -1)
    terms -= main @ np.linalg.lstsq(main, terms)[0]
    return np.asfortranarray(terms / terms.std(0))


def path_coefficients(path, penalties, order, covariates):
    """A path as nodes x terms x penalties, in the layout of `explicit_design`."""
    width, places = 1 + len(covariates), pd.Index(order)
    terms = places.get_indexer(path.source) * width + pd.Index(covariates).get_indexer(path.covariate) + 1
    beta = np.zeros((len(order), len(order) * width, len(penalties)))
    beta[places.get_indexer(path.target), terms, pd.Index(penalties).get_indexer(path.penalty)] = path.scaled
    return beta


def theorem_weights(decoy):
    """Effects x causes x (baseline, slopes): a modulated chain, and apart from it four nodes a, b, d and z.

    z is caused by a and b. The decoy d is their sum with noise, and so resembles z more than either cause does.
    """
    weights = np.zeros((THEOREM_P, THEOREM_P, 1 + THEOREM_Q))
    a, b, d, z = range(THEOREM_P - 4, THEOREM_P)
    for node in range(1, a):
        weights[node, node - 1, [0, 1 + node % THEOREM_Q]] = 0.4 * (-1) ** node, 0.35
    weights[z, [a, b], 0] = 0.6
    weights[d, [a, b], 0] = 1.0 * decoy
    return weights


def sign_recovery(options):
    order, covariates = [f"x{j}" for j in range(THEOREM_P)], [f"c{c}" for c in range(THEOREM_Q)]
    rng, rows = np.random.default_rng(0), []

    def draw(weights, n):
        main, values = np.column_stack([np.ones(n), rng.normal(size=(n, THEOREM_Q))]), rng.normal(size=(n, THEOREM_P))
        for node in range(THEOREM_P):
            values[:, node] += ((values @ weights[node]) * main).sum(1)
        return pd.DataFrame(np.hstack([values, main[:, 1:]]), columns=order + covariates)

    def recovered(weights, n):
        penalty = [THEOREM_C * np.sqrt(np.log(THEOREM_P * THEOREM_Q) / n)]
        path = CovariateLasso().path(draw(weights, n), penalty, covariates=covariates, order=order)
        beta = path_coefficients(path, penalty, order, covariates)
        return np.array_equal(np.sign(beta.ravel()), np.sign(weights.ravel()))

    for label, decoy in (("Incoherent", False), ("With a decoy", True)):
        weights = theorem_weights(decoy)
        information, worst = np.corrcoef(explicit_design(draw(weights, 100_000), order, covariates).T), 0.0
        for node, equation in enumerate(weights.reshape(THEOREM_P, -1)):
            support = np.flatnonzero(equation)
            others = np.setdiff1d(np.arange(node * (1 + THEOREM_Q)), support)
            regressions = np.linalg.solve(information[np.ix_(support, support)], information[np.ix_(support, others)])
            worst = max(worst, np.abs(regressions).sum(0).max(initial=0.0))
        chances = {
            f"n = {n:,}": np.mean([recovered(weights, n) for _ in range(2 * options.seeds)]) for n in THEOREM_ROWS
        }
        rows.append({"Design": label, "Incoherence": worst, **chances})
    publish(PAGE, "signs", markdown(rows, 2))


def speed(options):
    problem, rows = covariate_example(n=200, p=100, q=10), []
    order, covariates, width = problem.order, list(problem.covariates), 11
    design = explicit_design(problem.target, order, covariates)
    ours = partial(CovariateLasso().path, problem.target, covariates=covariates, order=order)
    ours([0.5])  # loads the compiled code
    warnings.filterwarnings("ignore", module="sklearn")  # it stops at its limit of iterations near saturation

    def objectives(node, beta, penalties):
        residuals = design[:, [node * width]] - design[:, : node * width] @ beta[: node * width]
        return (residuals**2).mean(0) / 2 + penalties * np.abs(beta).sum(0)

    def theirs(node, penalties, **stopping):
        return lasso_path(design[:, : node * width], design[:, node * width], alphas=penalties, **stopping)[1]

    for last, count in ((0.1, 50), (0.01, 50), (0.001, 100)):
        penalties = np.geomspace(1, last, count)
        path, seconds = cpu_timed(ours, penalties)
        beta = path_coefficients(path, penalties, order, covariates)
        timed = [cpu_timed(theirs, node, penalties) for node in range(1, len(order))]
        gaps = [objectives(j, beta[j], penalties) - objectives(j, b, penalties) for j, (b, _) in enumerate(timed, 1)]
        peer_seconds = sum(cost for _, cost in timed)
        rows.append(
            {
                "Penalties": f"{count}, from 1 to {last}",
                "kindag, s": seconds,
                "lasso_path, s": peer_seconds,
                "Ratio": f"{peer_seconds / seconds:.1f}",
                "kindag's objective is higher by at most": f"{np.max(gaps):.0e}",
                "and lower by at most": f"{-np.min(gaps):.0e}",
            }
        )
    publish(PAGE, "speed", markdown(rows, 2))


def memory(options):
    problem, rows = covariate_example(n=200, p=2000, q=10), []
    for label, order in (("Known", problem.order), ("Unknown", None)):
        tracemalloc.start()
        fit = partial(kindag.learn, problem.target, covariates=problem.covariates, method="lasso", draws=0, n_jobs=1)
        dag, seconds = cpu_timed(fit, order=order)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        f1 = kindag.evaluate(dag, problem.truth)["f1"]
        rows.append({"Order": label, "F1": f1, "Peak allocation, MB": round(peak / 1e6), "Seconds": round(seconds)})
    publish(PAGE, "memory", markdown(rows, 2))


def permuted_age(options):
    folder, rng = options.data / "abide_ho110", np.random.default_rng(0)
    ages = pd.read_csv(folder / "phenotypes.csv", index_col="subject").age
    sites = {site: pd.read_csv(folder / f"{site}.csv.gz") for site in ABIDE_SITES}

    def with_age(table):
        subjects = table.subject.unique()
        return table.merge(pd.DataFrame({"subject": subjects, "age": rng.permutation(ages[subjects])}))

    def fit(site, method, others=()):
        auxiliary = {other: with_age(sites[other]) for other in others}
        return kindag.learn(
            with_age(sites[site]), auxiliary, covariates=["age"], subject="subject", method=method, n_jobs=1
        )

    targets = ABIDE_SITES * max(options.seeds // 10, 1)
    runs = {
        "Lasso, one site": (fit(site, "lasso") for site in targets),
        "Default, one site": (fit(site, "search") for site in targets),
        "Default, KKI with four auxiliary sites": (fit("KKI", "search", ABIDE_SITES[1:]) for _ in range(2)),
    }
    rows = []
    for label, dags in runs.items():
        edges, slopes = np.transpose([(len(dag.edges), np.count_nonzero(dag.slopes["age"])) for dag in dags])
        counts = {"Edges": round(edges.mean()), "Slopes, mean": slopes.mean(), "Slopes, most": slopes.max()}
        rows.append({"Fit": label, "Permutations": len(edges), **counts})
    publish(PAGE, "permuted", markdown(rows, 1))

    # Finding no slope means little unless real ones would be found.
    rows = []
    for size in (0.15, 0.3):
        found = {"lasso": [], "search": []}
        for site in ABIDE_SITES[:2]:
            table = with_age(sites[site])
            regions, subjects = table.columns.drop(["subject", "age"]), table.groupby("subject")
            table[regions] = (table[regions] - subjects[regions].transform("mean")) / subjects[regions].transform("std")
            pairs = rng.permutation(regions)[: 2 * PLANTED].reshape(-1, 2)
            for cause, effect in pairs:
                table[effect] += size * (table.age - table.age.mean()) / table.age.std() * table[cause]
            for method, hits in found.items():
                slopes = kindag.learn(table, covariates=["age"], subject="subject", method=method, n_jobs=1).slopes[
                    "age"
                ]
                hits += [bool(slopes.loc[a, b] or slopes.loc[b, a]) for a, b in pairs]
        shares = {method: f"{sum(hits)} of {len(hits)}" for method, hits in found.items()}
        rows.append({"Planted slope": size, "Lasso finds": shares["lasso"], "Default finds": shares["search"]})
    publish(PAGE, "planted", markdown(rows, 2))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, sign_recovery, speed, memory, permuted_age)}
    command = parser(__doc__)
    command.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = command.parse_args()
    for name in arguments.only:
        parts[name](arguments)
