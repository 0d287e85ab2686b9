"""kindag simulate"""

import argparse
import inspect
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kindag.cli import options
from kindag.errors import InputError

if TYPE_CHECKING:
    from kindag.simulate import Simulation

# Each is passed on only when it is given, so that every problem keeps its own defaults.
SETTINGS: dict[str, dict[str, Any]] = {
    "n": {"type": int, "help": "rows of the target"},
    "p": {"type": int, "help": "variables"},
    "noise": {"choices": ("uniform", "t9", "laplace", "skewed", "gaussian")},
    "seed": {"type": int},
    "auxiliary": {
        "choices": ("aux1", "aux2", "identical", "rewired", "structure", "unrelated", "none"),
        "help": "how the other studies relate to the target (1, 2 and random)",
    },
    "omega": {"type": float, "help": "rows of each auxiliary study, as a multiple of n (1, 2 and random)"},
    "layout": {"choices": ("text", "authors"), "help": "Example 1: how the hubs' children are drawn"},
    "edges_per_node": {"type": float, "metavar": "D", "help": "the density of a random graph"},
    "cause": {"choices": ("factors", "batches", "local"), "help": "hidden: the kind of hidden cause"},
    "count": {"type": int, "metavar": "K", "help": "hidden: how many"},
    "q": {"type": int, "help": "covariates: how many"},
    "related": {
        "type": int,
        "metavar": "K",
        "help": "covariates and hidden: auxiliary studies with the target's graph",
    },
    "unrelated": {"type": int, "metavar": "K", "help": "covariates: auxiliary studies with graphs of their own"},
    "auxiliary_rows": {"type": int, "metavar": "N", "help": "covariates and hidden: rows of each auxiliary study"},
    "drift": {"type": float, "help": "covariates: by what share a related study's weights may differ"},
    "modulated": {"action": argparse.BooleanOptionalAction, "help": "covariates: whether they change any edge"},
}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "simulate",
        usage="%(prog)s -o OUT [options]",
        help="write simulated studies and their true graph",
        description="Write OUT/target.csv, one file per auxiliary study, the true graph as OUT/truth.json and "
        "OUT/truth.csv, and a true order as OUT/order.txt.",
    )
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the folder for the files")
    parser.add_argument(
        "--example",
        choices=("1", "2", "random", "covariates", "hidden", "counts", "curves"),
        default="2",
        help="the transfer paper's hub graph (1) or scale-free graph (2, the default), a random graph, "
        "or one with covariates, hidden causes, sequencing counts or curved effects",
    )
    for name, keywords in SETTINGS.items():
        parser.add_argument(*[f"-{name}"] * (len(name) == 1), f"--{name.replace('_', '-')}", **keywords)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from kindag.writing.csv import write_csv
    from kindag.writing.outputs import atomic_path, check_outputs

    simulation, folder = _simulate(args), Path(args.output)
    studies = {"target": simulation.target, **simulation.auxiliary}
    tables = {folder / f"{name}.csv": table for name, table in studies.items()}
    model, edges, order = (folder / name for name in ("truth.json", "truth.csv", "order.txt"))
    check_outputs(written := [*tables, model, edges, order])
    for path, table in tables.items():
        write_csv(table, path)
    simulation.truth.save(model)
    write_csv(simulation.truth.edges.filter(regex="^(source|target|weight)$|^slope_"), edges)
    with atomic_path(order) as draft:
        draft.write_text("\n".join(simulation.order) + "\n", encoding="utf-8")

    options.print_written(written)
    covariates = ["--covariates", ",".join(simulation.covariates)] if simulation.covariates else []
    transform = ["--transform", "counts"] if args.example == "counts" else []
    print("\nTo fit and score it:")
    print(" ", shlex.join(["kindag", "fit", *map(str, tables), *covariates, *transform, "-o", str(folder / "fit")]))
    print(" ", shlex.join(["kindag", "evaluate", str(folder / "fit" / "model.json"), str(model)]))


def _simulate(args: argparse.Namespace) -> "Simulation":
    from kindag import simulate

    make: Any = {
        "1": partial(simulate.example, 1),
        "2": partial(simulate.example, 2),
        "random": simulate.random_example,
        "covariates": simulate.covariate_example,
        "hidden": simulate.hidden_example,
        "counts": simulate.count_example,
        "curves": simulate.curved_example,
    }[args.example]
    given = {name: value for name in SETTINGS if (value := getattr(args, name)) is not None}
    if foreign := [name for name in given if name not in inspect.signature(make).parameters]:
        raise InputError(f"--{foreign[0].replace('_', '-')} does not apply to --example {args.example}.")
    return make(**given)
