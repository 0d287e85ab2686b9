"""The `kindag` program: choosing the command, and turning every expected failure into one message."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from typing import Any, NoReturn

from kindag._version import __version__
from kindag.cli import compare, demo, evaluate, export, fit, queries, simulate
from kindag.cli.process import INTERRUPTED, INTERRUPTED_MESSAGE, run_as_process
from kindag.errors import InputError, MissingExtraError
from kindag.printable import printable

BAD_INPUT, CLOSED_PIPE = 2, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments") and not message.partition(": ")[2].startswith("-"):
            message += ". Separate names with commas, as in --covariates age,sex, and give all files before the options"
        self.exit(BAD_INPUT, f"{self.prog}: error: {printable(message)}. See `{self.prog} --help`.\n")


def build_parser() -> Parser:
    parser = Parser(
        prog="kindag",
        description="Learn a small study's causal graph with the help of related studies and covariates.",
        epilog="Try `kindag demo` first. `kindag COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"kindag {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (demo, fit, compare, export, queries, evaluate, simulate):
        module.add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else the process's own, and return the exit status."""
    if argv is None:
        return run_as_process(lambda: main(sys.argv[1:]))
    words = list(argv)
    args = build_parser().parse_args(words, argparse.Namespace(words=words))
    try:
        _run(args)
    except (InputError, MissingExtraError) as error:
        _say(f"error: {error}")
        return BAD_INPUT
    except MemoryError:
        _say("error: Out of memory. Use fewer variables (--columns, --top-variable) or fewer --jobs.")
        return BAD_INPUT
    except BrokenExecutor:
        _say("error: A worker process was killed, most likely for lack of memory. Use fewer --jobs.")
        return BAD_INPUT
    except KeyboardInterrupt:
        print(INTERRUPTED_MESSAGE, file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return CLOSED_PIPE
    return 0


def _run(args: argparse.Namespace) -> None:
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.showwarning = _show_warning
        if sys.stderr.isatty():
            from kindag.runtime.progress import show_progress

            stack.enter_context(show_progress())
        if getattr(args, "scheduler", None):
            from kindag.runtime.cluster import on_cluster

            stack.enter_context(on_cluster(args.scheduler))
        try:
            args.run(args)
        finally:
            sys.stdout.flush()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    print(f"kindag: {printable(message)}", file=sys.stderr)
