"""The `kindag` program: choosing the command, and turning every expected failure into one message."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NoReturn

from kindag._version import __version__
from kindag.cli import compare, demo, evaluate, export, fit, queries, simulate
from kindag.errors import InputError, MissingExtraError
from kindag.presentation.printable import printable

BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141
GC_OBJECTS = 200_000


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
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
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words, argparse.Namespace(words=words))
    if argv is None:
        _own_the_process()
    try:
        _run(args)
    except (InputError, MissingExtraError) as error:
        _say(f"error: {error}")
        return BAD_INPUT
    except MemoryError:
        _say("error: Out of memory. Use fewer variables (--columns, --top-variable) or fewer --jobs.")
        return BAD_INPUT
    except KeyboardInterrupt:
        _say("interrupted. Earlier results are unchanged.")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    return 0


def _own_the_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries create a million lasting objects as they load. Searching them for garbage, again and again
    # and once more at exit, would take a quarter of a small fit's time.
    gc.set_threshold(GC_OBJECTS)
    atexit.register(gc.freeze)


def _run(args: argparse.Namespace) -> None:
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.showwarning = _show_warning
        if sys.stderr.isatty():
            from kindag.presentation.progress import show_progress

            stack.enter_context(show_progress())
        if getattr(args, "scheduler", None):
            from kindag.inference.cluster import on_cluster

            stack.enter_context(on_cluster(args.scheduler))
        args.run(args)
        sys.stdout.flush()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    print(f"kindag: {printable(message)}", file=sys.stderr)
