"""What gaps, a gross row and missing variables cost in accuracy, and how long preparation takes."""

import numpy as np

import kindag
from benchmarks.harness import cpu_timed, markdown, parser, publish
from kindag import simulate
from kindag.data.outliers import gross_rows
from kindag.data.preparation import prepare_studies
from kindag.search.structural_em import designs_of

PAGE = "messy-data"


def gaps(share):
    return lambda frame, rng: frame.mask(rng.random(frame.shape) < share)


def gross_row(shift, n_columns):
    def spoil(frame, rng):
        frame, columns = frame.copy(), rng.choice(frame.columns, n_columns, replace=False)
        frame.loc[rng.integers(len(frame)), columns] += shift * frame[columns].std()
        return frame

    return spoil


def untouched(frame, rng):
    return frame


DAMAGE = {
    "None": untouched,
    "2% of cells missing": gaps(0.02),
    "10% of cells missing": gaps(0.1),
    "One row 5 sd off in every column": gross_row(5, 100),
    "One row 50 sd off in two columns": gross_row(50, 2),
}


def f1(example, target, auxiliary=None):
    return kindag.evaluate(kindag.learn(target, auxiliary, n_jobs=1), example.truth)["f1"]


def accuracy(seeds):
    rows = []
    for name, spoil in DAMAGE.items():
        scores = []
        for seed in range(seeds):
            example, rng = simulate.example(2, seed=seed), np.random.default_rng(seed)
            target, auxiliary = spoil(example.target, rng), [spoil(f, rng) for f in example.auxiliary.values()]
            scores.append([f1(example, target), f1(example, target, auxiliary)])
        alone, transfer = np.mean(scores, axis=0)
        rows.append({"Damage to every study": name, "F1 alone": alone, "F1 with transfer": transfer})
    return markdown(rows)


def honest_rows(draws=200):
    noises = {
        "t, 9 degrees of freedom": lambda rng, size: rng.standard_t(9, size),
        "Laplace": lambda rng, size: rng.laplace(size=size),
        "Exponential": lambda rng, size: rng.exponential(size=size),
        "t, 3 degrees of freedom": lambda rng, size: rng.standard_t(3, size),
        "Log-normal": lambda rng, size: rng.lognormal(size=size),
    }
    weights = [simulate.example(1 + seed % 2, seed=seed).truth.weights.to_numpy() for seed in range(20)]
    mixings, rng, rows = np.linalg.inv(np.eye(100) - np.array(weights)), np.random.default_rng(0), []
    for name, noise in noises.items():
        lost = [len(gross_rows(noise(rng, (100, 100)) @ mixings[k % 20])) for k in range(draws)]
        rows.append({"Noise": name, f"Tables of {draws} that lose a row": np.count_nonzero(lost)})
    return markdown(rows)


def speed():
    rng, rows = np.random.default_rng(0), []
    for n, p, share, repeats in [(300, 100, 0, 50), (300, 100, 0.02, 10), (500, 5000, 0, 1), (500_000, 200, 0, 1)]:
        values = rng.random((p, n))
        for j in range(1, p):
            values[j] += 0.8 * values[rng.integers(j)]
        if share:
            values[rng.random((p, n)) < share] = np.nan
        seconds = np.median([cpu_timed(prepared, values.T)[1] for _ in range(repeats)])
        rows.append({"Rows": f"{n:,}", "Variables": f"{p:,}", "Missing": f"{share:.0%}", "CPU seconds": seconds})
    return markdown(rows)


def prepared(values):
    return designs_of(prepare_studies(values))


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    publish(PAGE, "accuracy", accuracy(arguments.seeds))
    publish(PAGE, "honest", honest_rows())
    publish(PAGE, "speed", speed())
