"""kindag fit"""

import argparse
from pathlib import Path
from typing import Any

from kindag.cli import options
from kindag.errors import InputError


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        usage="%(prog)s TARGET [AUXILIARY ...] -o OUT [options]",
        help="learn a study's graph",
        description="Learn the target's graph, and write OUT/edges.csv, OUT/model.json and OUT/report.html.",
    )
    add = parser.add_argument
    add("target", metavar="TARGET", help="the study whose graph is wanted: a table, or a folder of per-subject files")
    add("auxiliary", metavar="AUXILIARY", nargs="*", default=[], help="related studies, matched by column name")
    add("-o", "--output", metavar="OUT", required=True, help="the folder for the results")
    add("--coordinates", metavar="FILE", help="the regions' x, y and z, for brain views in the report")
    add("--cross-validate", action="store_true", help="compare held-out likelihood with the target alone and stacking")
    add("--each", action="store_true", help="learn every study's own graph, and the common one")
    add("--by", metavar="COLUMN", help="the same for every subject (--by subject), or each study that a column names")
    options.add_data_options(parser)
    options.add_method_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from kindag.writing.outputs import check_outputs, result_paths

    check_outputs(result_paths(args.output), [args.target, *args.auxiliary, *options.input_paths(args)])

    if args.each or args.by:
        _run_each(args)
        return

    from kindag.api.learn import learn
    from kindag.view.terminal import fit_text
    from kindag.writing.results import write_results

    arguments = options.learn_arguments(args)
    # Where the library can read the files itself, a large table is not kept in memory during the fit.
    target, auxiliary = args.target, args.auxiliary
    if options.file_options(args) or args.study_column or args.target_study:
        target, auxiliary = options.read_inputs(args, target, auxiliary)
    if args.coordinates:
        _check_coordinates(args, target)
    fit = learn(target, auxiliary, cross_validate=args.cross_validate, **arguments).result
    fit = fit.with_settings(command=options.repeating_command(args.words))
    write_results(fit, args.output, args.coordinates)
    print(fit_text(fit), end="\n\n")
    options.print_written(result_paths(args.output))


def _run_each(args: argparse.Namespace) -> None:
    from kindag.api.each import learn_each
    from kindag.data.members import is_subject
    from kindag.reading.sources import read_each
    from kindag.writing.each_files import MODELS, each_paths

    for flag, given in (("--target", args.target_study), ("--cross-validate", args.cross_validate)):
        if given:
            raise InputError(f"{flag} is for one study's graph, and does not go with --each.")
    by_subject = args.by is not None and is_subject(args.by, args.subject)
    if args.by and args.study_column and not by_subject:
        raise InputError("Both --by and --study-column name the studies. Give one of them.")
    roles = [*args.covariates, *args.adjust, *filter(None, [args.subject or (by_subject and args.by)])]
    column = args.study_column if by_subject else args.by or args.study_column
    studies = read_each([args.target, *args.auxiliary], column, **options.file_options(args), keep=roles)
    if args.coordinates:
        _check_coordinates(args, next(iter(studies.values())))
    graphs = learn_each(studies, args.by if by_subject else None, **options.learn_arguments(args))
    graphs.write(args.output, args.coordinates)
    print(graphs, end="\n\n")
    folder = Path(args.output, MODELS).expanduser()
    older = len(set(folder.glob("*.json")) - set(each_paths(folder.parent, graphs)))
    models = f"{len(graphs):,} models in {folder}" + (f", beside {older:,} of an earlier run" if older else "")
    options.print_written([*each_paths(args.output), models])


def _check_coordinates(args: argparse.Namespace, target: Any) -> None:
    """Before the fit, so that a region without coordinates does not cost it."""
    from kindag.data.preparation import prepare_studies
    from kindag.view.coordinates import read_coordinates

    studies = prepare_studies(target, None, args.covariates, args.adjust, args.subject)
    read_coordinates(args.coordinates, studies.encoding.variables)
