"""The commands that ask a saved model a question: show, effects, sample, subjects, factors and score."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kindag.cli import options
from kindag.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from kindag.api.dag import DAG


def add_parser(commands: Any) -> None:
    def command(name: str, run: Callable[[argparse.Namespace], None], text: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        parser.add_argument("model", metavar="MODEL", help="a saved model.json")
        if run not in (_score, _subjects, _factors):
            parser.add_argument("--at", **options.ASSIGNMENTS, help="set a covariate; may be repeated")
        else:
            parser.add_argument("data", metavar="DATA", help="a table with the model's columns")
            options.add_file_options(parser)
        if run is not _score:
            parser.add_argument("-o", "--output", metavar="FILE", help="write the table as CSV and do not print it")
        parser.set_defaults(run=run)
        return parser

    add = command("show", _show, "print a model's summary, or one of its tables").add_argument
    add(
        "table",
        metavar="TABLE",
        nargs="?",
        help="edges, probabilities, layers, loadings, curves, studies, borrowing, diagnostics, ...",
    )

    add = command("effects", _effects, "list total effects, or the paths behind one").add_argument
    add("--paths", nargs=2, metavar=("SOURCE", "TARGET"), help="list the paths from SOURCE to TARGET")
    add("--limit", type=int, default=100, metavar="N", help="the number of paths (default: 100)")

    add = command("sample", _sample, "draw rows from a model, with or without an intervention").add_argument
    add("-n", type=int, required=True, help="the number of rows")
    add("--do", **options.ASSIGNMENTS, help="hold a variable at a value; may be repeated")
    add("--seed", type=int, default=0, metavar="N")

    add = command("subjects", _subjects, "estimate each subject's own weights on a model's graph").add_argument
    add("--std-errors", action="store_true", help="give the weights' standard errors in their place")
    command("factors", _factors, "estimate the hidden factors of each row of a table")
    command("score", _score, "print the mean log-likelihood per row of new data")


def _show(args: argparse.Namespace) -> None:
    from kindag.view.tables import named_table

    dag = _model(args)
    if args.table is None and args.output is None:
        print(dag)
    else:
        _deliver(named_table(dag.result, args.table or "edges"), dag, args)


def _effects(args: argparse.Namespace) -> None:
    from kindag.analysis.effects import effect_table

    dag = _model(args)
    if args.paths:
        paths = dag.paths(args.paths[0], args.paths[1], args.limit)
        if paths.empty:
            print(
                f"The fitted graph has no directed path from {args.paths[0]!r} to {args.paths[1]!r}.", file=sys.stderr
            )
        _deliver(paths.assign(path=paths["path"].map(" -> ".join)), dag, args)
    else:
        _deliver(effect_table(dag.result) if dag.result.draws is None else dag.total_effect_intervals(), dag, args)


def _sample(args: argparse.Namespace) -> None:
    from kindag.api.dag import load

    dag = load(args.model)
    _deliver(dag.sample(args.n, dict(args.do), dict(args.at) or None, args.seed), dag, args)


def _subjects(args: argparse.Namespace) -> None:
    dag = _model(args)
    _deliver(dag.subject_weights(_data(args, dag), args.std_errors).reset_index(), dag, args)


def _factors(args: argparse.Namespace) -> None:
    from kindag.names import names_identifier
    from kindag.reading.table import Table

    dag = _model(args)
    if not dag.graph.factors:
        raise InputError("The model has no hidden factors.")
    table = Table.from_frame(data := _data(args, dag))
    labels = data.iloc[
        :, [j for j, name in enumerate(table.names) if names_identifier(name) or not (j or table.numeric[j])]
    ]
    scores = dag.factor_scores(data)
    _deliver(labels.drop(columns=[*dag.variables, *scores], errors="ignore").assign(**scores), dag, args)


def _score(args: argparse.Namespace) -> None:
    dag = _model(args)
    print(f"{dag.score(_data(args, dag)):.6f}")


def _model(args: argparse.Namespace) -> "DAG":
    from kindag.api.dag import load

    dag = load(args.model)
    return dag.at(dict(args.at)) if getattr(args, "at", None) else dag


def _data(args: argparse.Namespace, dag: "DAG") -> "pd.DataFrame":
    from kindag.api.provenance import read_as_fitted

    return read_as_fitted(dag.graph, args.data, **options.file_options(args))


def _deliver(table: "pd.DataFrame", dag: "DAG", args: argparse.Namespace) -> None:
    from kindag.view.terminal import table_text
    from kindag.writing.csv import write_csv

    if args.output is None:
        print(table_text(table))
        return
    dag.check_outputs([args.output], args.model, getattr(args, "data", None), *options.input_paths(args))
    write_csv(table, args.output)
    options.print_written([args.output])
