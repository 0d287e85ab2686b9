"""Telling the user what a long fit is doing."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from kindag.printable import printable
from kindag.runtime.jobs import reporting

COMPILING = "Compiling numerical code that kindag has not used before. It is kept, so this happens only once."


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a progress bar, on standard error or in the notebook, for each stage of the work inside the block."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    # Printed text goes above the bars when it shares their terminal, and is left alone when it is piped.
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    bars: dict[str, TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in bars:
            bars[task] = progress.add_task(printable(task), total=total)
        progress.update(bars[task], completed=done, total=total)
        if done >= total:
            progress.remove_task(bars.pop(task))

    with progress, reporting(report):
        yield


@cache
def announce_compilation() -> None:
    """From now on, say so the first time that numba compiles a kernel instead of loading it from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, compilation: Any) -> None:
            if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("kindag."):
                self.announced = True
                logging.getLogger("kindag").warning(COMPILING)

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
