"""kindag export: a saved model in another tool's format, as a figure or as a report."""

import argparse
from typing import Any

from kindag.cli.options import ASSIGNMENTS, input_paths, print_written


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write a saved model for another tool, or as a figure",
        description="Write a saved model in another tool's format, as a figure, or as a report.",
    )
    parser.add_argument("model", help="the model.json of a fit")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--format",
        help="graphml, gml, dot, dagitty, matrix (.csv), brainnet (.node and .edge), html, png, svg or pdf "
        "(default: by the file's ending)",
    )
    parser.add_argument(
        "--coordinates", metavar="FILE", help="names with x, y and z: for brainnet, and for brain views in the others"
    )
    parser.add_argument("--curves", action="store_true", help="make the figure one of the curved edges")
    parser.add_argument("--at", **ASSIGNMENTS, help="read the weights at this covariate value; may be repeated")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from kindag.api.dag import load
    from kindag.writing.export import export, export_paths

    dag = load(args.model).at(dict(args.at))
    dag.check_outputs(export_paths(dag.graph, args.output, args.format), args.model, *input_paths(args))
    print_written(export(dag.result, args.output, args.format, args.coordinates, args.curves))
