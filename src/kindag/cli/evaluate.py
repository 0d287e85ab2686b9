"""kindag evaluate"""

import argparse
import json
import math
from typing import Any


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="score a graph against the true one",
        description="Compare directed edges, matching variables by name. Each graph is a saved model (.json), "
        "or an edge list with the columns source, target and optionally weight.",
    )
    parser.add_argument("estimate", metavar="ESTIMATE", help="the graph that was learnt")
    parser.add_argument("truth", metavar="TRUTH", help="the true graph")
    parser.add_argument("--json", action="store_true", help="print JSON, for other programs")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from kindag.api.evaluation import evaluate

    scores = {name: None if math.isnan(value) else value for name, value in evaluate(args.estimate, args.truth).items()}
    if args.json:
        print(json.dumps(scores, indent=2))
        return
    for name, value in scores.items():
        print(f"{name:<20}{'not available' if value is None else f'{round(value, 4):g}'}")
