"""The options that several commands share, and their translation into the library's arguments."""

import argparse
import csv
import json
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from kindag.errors import InputError
from kindag.printable import printable

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("search", "tl", "global", "layer", "local", "lasso")
FILE_OPTIONS = (
    *("join", "on", "where", "columns", "exclude", "transpose", "transform", "top_variable"),
    *("sheet", "header", "encoding"),
)
KNOWLEDGE = ("order", "required", "forbidden", "tiers", "causes")


def names(text: str) -> list[str]:
    """Names separated by commas. A name that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value.strip()


NAME_LIST: dict[str, Any] = {"type": names, "action": "extend", "metavar": "A,B"}
ASSIGNMENTS: dict[str, Any] = {"type": assignment, "action": "append", "default": [], "metavar": "NAME=VALUE"}


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the files").add_argument
    add("--join", action="append", metavar="FILE", help="add per-subject or per-sample columns; may be repeated")
    add("--on", metavar="ID", help="the ID column for --join if it is not the shared one, or DATA_ID=JOIN_ID")
    add("--where", action="append", metavar="CONDITION", help="keep these rows of every study: sex=female, age<18")
    add("--columns", **NAME_LIST, help="use only these variables; wildcards such as Mean_* work")
    add("--exclude", **NAME_LIST, help="leave these columns out")
    add("--transpose", action="store_true", default=None, help="the files have variables, such as genes, in rows")
    add(
        "--transform",
        choices=("log", "log1p", "rank", "counts"),
        help="transform the variables, as expression data needs",
    )
    add("--top-variable", type=int, metavar="N", help="keep the N variables that vary most")
    add("--sheet", metavar="NAME", help="the sheet of a workbook; any path may also be FILE#SHEET")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names, if it is unclear")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1252, if it is unclear")


def add_data_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns that are not variables").add_argument
    add("--covariates", **NAME_LIST, default=[], help="columns that modulate edges")
    add("--adjust", **NAME_LIST, default=[], help="nuisance columns, whose main effects are removed")
    add("--subject", metavar="COLUMN", help="the column that groups repeated rows, such as a scan's time points")
    add("--study-column", metavar="COLUMN", help="the column that splits one file into studies")
    add("--target", dest="target_study", metavar="STUDY", help="with --study-column: the study whose graph is wanted")
    add_file_options(parser)


def add_method_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("prior knowledge").add_argument
    add("--constraints", metavar="FILE", help="required and forbidden edges, tiers and an order, in one file")
    add("--order", metavar="FILE", help="a known order of the variables, causes first")
    add("--required", metavar="FILE", help="edges that must be in the graph")
    add("--forbidden", metavar="FILE", help="edges that must not be")
    add("--tiers", metavar="FILE", help="groups of variables, earliest first")
    add("--causes", metavar="FILE", help="the only variables that may have children, such as known regulators")

    add = parser.add_argument_group("the method").add_argument
    add(
        "--method",
        choices=METHODS,
        default="search",
        help="order search (the default); layer peeling alone (tl) or with global, layer or local transfer; "
        "or the covariate lasso",
    )
    add("--hidden", type=_option_value, metavar="N", help="the number of hidden factors; 0 for none (default: auto)")
    add(
        "--nonlinear",
        type=_option_value,
        choices=("auto", True, False),
        metavar="auto|true|false",
        help="whether edges may be curves (default: auto)",
    )
    add("--set", **ASSIGNMENTS, help="set a tuning option of the method's estimator; may be repeated")
    add(
        "--draws",
        type=_option_value,
        default="auto",
        metavar="N",
        help="the fits to subsamples behind the probabilities; 0 for the single best graph (default: auto)",
    )
    add("--bootstrap", type=int, default=0, metavar="N", help="at least N draws, for precise intervals")
    add("--time-limit", type=float, metavar="SECONDS", help="return the best graph found by then")
    add("--seed", type=int, metavar="N", help="of all random choices (default: 0)")
    add("--jobs", type=int, metavar="N", help="the number of workers (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `kindag.read` that were given."""
    return {name: value for name in FILE_OPTIONS if (value := getattr(args, name)) is not None}


def read_inputs(
    args: argparse.Namespace, target: str, auxiliary: Sequence[str], keep: Sequence[str] = ()
) -> tuple["pd.DataFrame", dict[str, "pd.DataFrame"]]:
    """The target and the auxiliary studies. `keep` names more columns that have a role and are not variables."""
    from kindag.reading.sources import read_studies

    roles = [*args.covariates, *args.adjust, *([args.subject] if args.subject else []), *keep]
    split = {"study_column": args.study_column, "target_study": args.target_study}
    return read_studies(target, auxiliary, **split, **file_options(args), keep=roles)


def learn_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `kindag.learn`."""
    from kindag.api.learn import make_estimator

    tuning = {name.replace("-", "_"): _option_value(value) for name, value in args.set}
    return {
        "method": make_estimator(
            args.method,
            tuning,
            seed=args.seed,
            n_jobs=args.jobs,
            time_limit=args.time_limit,
            hidden=args.hidden,
            nonlinear=args.nonlinear,
        ),
        "covariates": args.covariates,
        "adjust": args.adjust,
        "subject": args.subject,
        "draws": args.draws,
        "bootstrap": args.bootstrap,
        **_knowledge(args),
    }


def input_paths(args: argparse.Namespace) -> list[str]:
    """The files that the shared options name."""
    single = [path for name in ("constraints", "coordinates", *KNOWLEDGE) if (path := getattr(args, name, None))]
    return [*single, *(getattr(args, "join", None) or ())]


def repeating_command(words: list[str]) -> str:
    """The command that repeats the run, without the options that change no result."""
    neutral = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in (["-o", "--output"], ["--jobs"], ["--scheduler"]):
        neutral.add_argument(*flags)
    return shlex.join(["kindag", *neutral.parse_known_args(words)[1], "-o", "out"])


def print_written(paths: Iterable[object]) -> None:
    print("Wrote", printable(", ".join(map(str, paths))))


def _option_value(text: str) -> Any:
    """A number, true, false or a list, as JSON writes them; anything else is a word."""
    try:
        return json.loads({"none": "null"}.get(text.lower(), text.lower()))
    except ValueError:
        return text


def _knowledge(args: argparse.Namespace) -> dict[str, Any]:
    separate = {name: path for name in KNOWLEDGE if (path := getattr(args, name))}
    if not args.constraints:
        return separate
    from kindag.reading.constraint_files import read_constraints

    together = {name: value for name, value in read_constraints(args.constraints).items() if value}
    if twice := sorted(separate.keys() & together.keys()):
        raise InputError(f"Both --{twice[0]} and {args.constraints} give `{twice[0]}`. Keep it in one place.")
    return together | separate
