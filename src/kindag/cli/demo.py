"""kindag demo"""

import argparse
from pathlib import Path
from typing import Any

from kindag.cli import options


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        help="see it work on a simulation and on real data, with no download",
        description="Fit a simulation with and without transfer, then real data on wine and on diabetes. "
        "The simulation's results go to OUT, the others to OUT/wine and OUT/diabetes.",
    )
    parser.add_argument("-o", "--output", metavar="OUT", default="kindag-demo", help="default: kindag-demo")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the simulation and the fits")
    parser.add_argument("--jobs", type=int, metavar="N", help="the number of workers (default: all cores)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from kindag.demo import SHOWCASES
    from kindag.view.summary import finding_sentences
    from kindag.view.terminal import paragraphs, table_text
    from kindag.writing.outputs import check_outputs, result_paths

    folders = {name: Path(args.output, name) for name in SHOWCASES} | {"simulation": Path(args.output)}
    check_outputs(path for folder in folders.values() for path in result_paths(folder))
    for number, (name, build) in enumerate(SHOWCASES.items(), 1):
        introduction, dag, table = build(args.seed, args.jobs)
        dag.write(folders[name])
        print(paragraphs([f"{number}. {introduction}"]), table_text(table), sep="\n\n", end="\n\n")
        print(paragraphs(finding_sentences(dag.result)))
        options.print_written(result_paths(folders[name]))
        print()
    print(paragraphs([f"Open {result_paths(args.output)[-1]} in a browser to explore the graph."]))
