"""kindag compare"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kindag.cli import options
from kindag.errors import InputError

if TYPE_CHECKING:
    from kindag.api.comparison import Differences

FOR_MODELS = ("inputs", "output", "coordinates", "run", "defaults")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        usage="%(prog)s A.json B.json [-o OUT]\n"
        "       %(prog)s TARGET [AUXILIARY ...] --group COLUMN [-o OUT] [options]",
        help="list the differences between two graphs, or test those between two groups",
        description="Given two saved models, list what differs. Given data and --group, test which edges differ.",
    )
    add = parser.add_argument
    add("inputs", metavar="FILE", nargs="+", help="two saved models; or, with --group, the target and related studies")
    add("-o", "--output", metavar="OUT", help="the folder for differences.csv, layers.csv, tests.csv and report.html")
    add("--coordinates", metavar="FILE", help="the regions' x, y and z, for brain views in the report")

    add = parser.add_argument_group("the test").add_argument
    add("--group", metavar="COLUMN", help="the column that gives each subject's group")
    add("--groups", **options.NAME_LIST, help="the two groups to compare, in this order (default: the column's two)")
    add("--auxiliary-counts", action="store_true", help="let the other studies count towards a difference")
    add("--fdr", type=float, default=0.05, metavar="RATE", help="the false-discovery rate (default: 0.05)")
    add("--permutations", type=int, metavar="N", help="default: enough to single out one edge, at least 10000")
    options.add_data_options(parser)
    options.add_method_options(parser)
    parser.set_defaults(run=run, defaults=lambda: parser.parse_args(["-"]))


def run(args: argparse.Namespace) -> None:
    from kindag.writing.comparison_files import comparison_paths
    from kindag.writing.outputs import check_outputs

    outputs = [] if args.output is None else comparison_paths(args.output)
    check_outputs(outputs, [*args.inputs, *options.input_paths(args)])
    differences = _two_models(args) if args.group is None else _two_groups(args)
    if outputs:
        differences.write(args.output, args.coordinates)
    print(differences)
    if outputs:
        print()
        options.print_written(outputs)


def _two_models(args: argparse.Namespace) -> "Differences":
    from kindag.api.comparison import compare

    for name, default in vars(args.defaults()).items():
        if name not in FOR_MODELS and getattr(args, name) != default:
            flag = {"target_study": "target"}.get(name, name).replace("_", "-")
            raise InputError(f"--{flag} belongs to a test on data, which needs --group COLUMN.")
    if len(args.inputs) != 2 or any(Path(path).suffix.lower() in (".csv", ".tsv", ".gz") for path in args.inputs):
        raise InputError("Give two saved models (model.json), or data with --group COLUMN.")
    first, second = args.inputs
    return compare(first, second, names=(first, second) if first != second else ("a", "b"))


def _two_groups(args: argparse.Namespace) -> "Differences":
    from kindag.api.comparison import Differences, compare_groups

    arguments = options.learn_arguments(args)
    if (arguments.pop("bootstrap"), arguments.pop("draws")) != (0, "auto"):
        raise InputError("A test of two groups permutes subjects and has no bootstrap or draws. See --permutations.")
    target, auxiliary = options.read_inputs(args, args.inputs[0], args.inputs[1:], keep=[args.group])
    found = compare_groups(
        target,
        auxiliary,
        group=args.group,
        groups=args.groups,
        auxiliary_counts=args.auxiliary_counts,
        fdr=args.fdr,
        permutations=args.permutations,
        **arguments,
    )
    return Differences(found.comparison.with_settings(command=options.repeating_command(args.words)))
