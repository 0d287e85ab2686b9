"""Tables 2 and 3 of the transfer paper: layer peeling beside the paper's figures, the default method and peers.

Every result is appended to out/transfer_paper.jsonl as it arrives, so a run can be stopped and continued, or extended
with more seeds. The tables are rewritten from all the results there.
"""

import json
import time
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import kindag
from benchmarks.harness import ROOT, markdown, parser, publish
from benchmarks.peers import run_peer
from kindag.data.constraints import Constraints
from kindag.data.preparation import prepare_studies
from kindag.papers.peeling.method import Peeling
from kindag.papers.peeling.options import Options
from kindag.search.structural_em import designs_of

RESULTS = ROOT / "out" / "transfer_paper.jsonl"
METRICS = {
    "recall": "Recall",
    "fdr": "FDR",
    "f1": "F1",
    "mcc": "MCC",
    "normalized_hamming": "HM",
    "relative_error": "re(B)",
}
PROBLEMS = {
    "1-authors": {"number": 1, "layout": "authors"},
    "1-text": {"number": 1, "layout": "text"},
    "2": {"number": 2},
    "2-small": {"number": 2, "p": 30},
}
ALONE = [("none", 0)]
PAPER_CELLS = list(product(["aux1", "aux2"], [3, 4, 5]))
# "parts" is Aux2 without its parameter-informative study.
HARM_CELLS = [("parts", 3), ("unrelated", 3)]
NO_THRESHOLD = {"threshold": None, "vote": False}
LITERAL = {**NO_THRESHOLD, "test": "paper"}


class Row(NamedTuple):
    label: str
    learner: Options | str | None  # layer peeling's options, "search", "stacking", a peer, or None if only quoted
    cells: list[tuple[str, int]]
    paper: str | None = None  # its name in the paper's tables
    most_seeds: int = 10**6


ROWS = {
    "tl": Row("TL", Options("none"), ALONE, "TL"),
    "global": Row("Global-Trans", Options("global"), PAPER_CELLS + HARM_CELLS, "Global-Trans"),
    "layer": Row("Layer-level", Options("layer"), PAPER_CELLS + HARM_CELLS),
    "local": Row("Local-Trans", Options("local"), PAPER_CELLS + HARM_CELLS, "Local-Trans"),
    "global-no-xi": Row("Global-Trans, no ξ", Options("global", **NO_THRESHOLD), PAPER_CELLS + HARM_CELLS),
    "local-no-xi": Row("Local-Trans, no ξ or vote", Options("local", **NO_THRESHOLD), PAPER_CELLS + HARM_CELLS),
    "tl-literal": Row("TL, as printed", Options("none", **LITERAL), ALONE),
    "global-literal": Row("Global-Trans, as printed", Options("global", **LITERAL), PAPER_CELLS),
    "local-literal": Row("Local-Trans, as printed", Options("local", **LITERAL), PAPER_CELLS),
    "search": Row("Default method", "search", ALONE + PAPER_CELLS),
    "stacking": Row("Plain stacking", "stacking", PAPER_CELLS, most_seeds=5),
    "flop": Row("FLOP", "flop", ALONE, most_seeds=20),
    "pc": Row("PC", "pc", ALONE, "PC", 20),
    "mmhc": Row("MMHC", "mmhc", ALONE, "MMHC", 20),
    "high-dim": Row("High-dimensional LiNGAM", "high_dim_lingam", ALONE, "MDirect", 5),
    "direct": Row("DirectLiNGAM", "direct_lingam", ALONE, most_seeds=5),
    "multi-group": Row("MultiGroupDirectLiNGAM", "multi_group_lingam", [("aux1", 3), ("aux2", 3)], most_seeds=1),
    "pairwise": Row("Pairwise, not rerun", None, ALONE, "Pairwise"),
    "joint": Row("JointDAG, not rerun", None, PAPER_CELLS, "JointDAG"),
}
# MultiGroupDirectLiNGAM is too slow for more than one seed at full size, so it also meets a few rows at p = 30.
SMALL_ROWS = {"tl", "global", "local", "search", "multi-group"}
SMALL_CELLS, SMALL_SEEDS = [("none", 0), ("aux2", 3)], 10


class Cell(NamedTuple):
    problem: str
    noise: str
    auxiliary: str
    omega: int
    seed: int


class Draw:
    """One simulated problem, prepared once for all the rows that use it."""

    def __init__(self, cell):
        kind = "aux2" if cell.auxiliary == "parts" else cell.auxiliary
        simulation = kindag.simulate.example(
            **PROBLEMS[cell.problem], auxiliary=kind, noise=cell.noise, omega=cell.omega or 1, seed=cell.seed
        )
        self.target, self.auxiliary, self.truth = simulation.target, dict(simulation.auxiliary), simulation.truth
        if cell.auxiliary == "parts":
            del self.auxiliary["similar"]

    @cached_property
    def designs(self):
        return designs_of(prepare_studies(self.target, self.auxiliary))

    def score(self, learner, peer_seconds):
        if isinstance(learner, Options):  # the estimator's graph, without the time that its records take
            algorithm = Peeling(learner, keep_records=False)
            found = kindag.DAG(algorithm.fit(self.designs, Constraints.none(self.target.shape[1])))
        elif learner == "search":
            found = kindag.learn(self.target, self.auxiliary, draws=0, n_jobs=1)
        elif learner == "stacking":
            found = kindag.learn(pd.concat([self.target, *self.auxiliary.values()]), draws=0, n_jobs=1)
        else:
            result = run_peer(learner, self.target, list(self.auxiliary.values()), time_limit=peer_seconds)
            if result.failure:
                return {"failure": result.failure}
            found = self._with_weights(result.matrix)
        scores = kindag.evaluate(found, self.truth)
        return {metric: scores[metric] for metric in METRICS}

    def _with_weights(self, matrix):
        """A peer that gives only edges gets least-squares weights."""
        if np.isin(matrix, (0, 1)).all():
            values = (self.target - self.target.mean()).to_numpy()
            for node, parents in enumerate(matrix.T != 0):
                matrix[parents, node] = np.linalg.lstsq(values[:, parents], values[:, node])[0]
        return pd.DataFrame(matrix, self.target.columns, self.target.columns)


def is_planned(name, cell):
    row, setting = ROWS[name], (cell.auxiliary, cell.omega)
    if row.learner is None or setting not in row.cells:
        return False
    if cell.problem == "2-small":
        return name in SMALL_ROWS and setting in SMALL_CELLS and cell.noise == "uniform" and cell.seed < SMALL_SEEDS
    return cell.seed < row.most_seeds and (setting not in HARM_CELLS or cell.noise == "uniform")


def stored():
    return [json.loads(line) for line in RESULTS.read_text().splitlines()] if RESULTS.exists() else []


def run(options):
    done = {(result["row"], *(result[field] for field in Cell._fields)) for result in stored()}
    deadline, settings = time.time() + 60 * options.minutes, ALONE + PAPER_CELLS + HARM_CELLS
    for seed, noise, problem, setting in product(range(options.seeds), options.noise, options.problems, settings):
        cell = Cell(problem, noise, *setting, seed)
        names = [name for name in options.rows if is_planned(name, cell) and (name, *cell) not in done]
        draw = Draw(cell) if names else None
        for name in names:
            if time.time() > deadline:
                return
            result = {"row": name, **cell._asdict(), **draw.score(ROWS[name].learner, options.peer_seconds)}
            with RESULTS.open("a") as file:
                print(json.dumps(result), file=file)


def summary(results):
    """Means over seeds, the number of runs, the standard deviation of F1, and its gain over TL on the same targets."""
    table, target = pd.DataFrame(results, columns=["row", *Cell._fields, *METRICS]), ["problem", "noise", "seed"]
    table = table.join(table[table["row"] == "tl"].set_index(target)["f1"].rename("alone"), on=target)
    groups = table.assign(gain=table["f1"] - table["alone"]).groupby(["problem", "noise", "row", "auxiliary", "omega"])
    return (
        groups[[*METRICS, "gain"]].mean().assign(runs=groups["f1"].count(), tried=groups.size(), sd=groups["f1"].std())
    )


def lines(means, problem, noise, keep):
    """For each kept row and setting that has figures: its labels, our means and the paper's."""
    figures = pd.read_csv(Path(__file__).with_name("transfer_paper_figures.csv"), index_col=[0, 1, 2, 3])
    figures, means = figures.to_dict("index"), means.to_dict("index")
    for name, row in ROWS.items():
        for setting in (setting for setting in row.cells if keep(name, setting)):
            ours = means.get((problem, noise, name, *setting))
            paper = figures.get((PROBLEMS[problem]["number"], row.paper, *setting))
            if noise != "uniform" or problem == "2-small":
                paper = None
            if ours or paper:
                yield row.label, *setting, ours, paper


def shown(metric, ours, paper):
    digits = 4 if metric == "normalized_hamming" else 3
    measured = f"{ours[metric]:.{digits}f}" if ours and ours["runs"] else ""
    if measured and metric == "f1" and ours["runs"] > 1:
        measured += f" ± {ours['sd']:.2f}"
    return f"{measured} ({paper[metric]:.{digits}f})".strip() if paper else measured


def runs(ours):
    return "" if not ours else str(ours["runs"]) + f" of {ours['tried']}" * (ours["runs"] < ours["tried"])


def full_table(means, problem, noise, keep):
    rows = [
        {"Method": label, "Studies": auxiliary, "ω": str(omega or ""), "Runs": runs(ours)}
        | {title: shown(metric, ours, paper) for metric, title in METRICS.items()}
        for label, auxiliary, omega, ours, paper in lines(means, problem, noise, keep)
    ]
    return markdown(rows) if rows else "Not run."


def margin_table(means):
    """Per method, the uniform-noise cell in which its F1 stands worst against the paper's."""
    rows = []
    for problem, name in product(["1-authors", "2"], ["tl", "global", "local"]):
        cells = [
            line for line in lines(means, problem, "uniform", lambda row, _, name=name: row == name) if all(line[3:])
        ]
        if cells:
            label, auxiliary, omega, ours, paper = min(cells, key=lambda line: line[3]["f1"] - line[4]["f1"])
            margin = f"{ours['f1'] - paper['f1']:+.3f}"
            where = f"{auxiliary}, ω = {omega}" if omega else "alone"
            rows.append({"Example": problem[0], "Method": label, "Worst cell": where, "F1 less the paper's": margin})
    return markdown(rows) if rows else "Not run."


def gain_table(means):
    """F1 less TL's, at ω = 3, as the studies grow less informative."""
    rows = {}
    for problem in ("1-authors", "2"):
        kept = lines(
            means, problem, "uniform", lambda name, setting: setting[1] == 3 and HARM_CELLS[0] in ROWS[name].cells
        )
        for label, auxiliary, _, ours, _ in kept:
            if ours:
                row = rows.setdefault((problem, label), {"Example": problem[0], "Method": label})
                row |= {auxiliary: f"{ours['gain']:+.3f}", "Runs": runs(ours)}
    columns = ["Example", "Method", "aux1", "aux2", "parts", "unrelated", "Runs"]
    return markdown(pd.DataFrame(list(rows.values()), columns=columns))


def write_tables():
    means = summary(stored())
    publish("transfer-paper", "margins", margin_table(means))
    for problem in PROBLEMS:
        for noise in ("uniform", "t9")[: 1 if problem == "2-small" else 2]:
            table = full_table(means, problem, noise, lambda _, setting: setting not in HARM_CELLS)
            publish("transfer-paper", f"{problem} {noise}", table)
    publish("transfer-paper", "gains", gain_table(means))


if __name__ == "__main__":
    arguments = parser(__doc__, seeds=100)
    arguments.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    arguments.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    arguments.add_argument("--noise", nargs="+", choices=["uniform", "t9"], default=["uniform", "t9"])
    arguments.add_argument("--minutes", type=float, default=np.inf, help="start no fit after this long")
    arguments.add_argument("--peer-seconds", type=int, default=1800, help="the cap on one peer's fit")
    arguments.add_argument(
        "--forget", nargs="+", choices=ROWS, default=[], help="drop these rows' stored results first"
    )
    chosen = arguments.parse_args()
    RESULTS.parent.mkdir(exist_ok=True)
    if chosen.forget:
        RESULTS.write_text("".join(json.dumps(r) + "\n" for r in stored() if r["row"] not in chosen.forget))
    run(chosen)
    write_tables()
