"""Long work: running it in parallel, reporting its progress and stopping it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Literal, TypeVar
from uuid import UUID, uuid4

from joblib import Parallel, delayed

Item = TypeVar("Item")
Result = TypeVar("Result")
Reporter = Callable[[str, int, int], None]  # what is being done, steps finished, steps in all

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)
_batch: ContextVar[UUID | None] = ContextVar("batch", default=None)
_abandoned: set[UUID] = set()


@contextmanager
def reporting(reporter: Reporter) -> Iterator[None]:
    """Send the progress of the work inside the block to `reporter`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def report_progress(task: str, done: int, total: int) -> None:
    if reporter := _reporter.get():
        reporter(task, done, total)


def track(items: Iterable[Item], task: str, total: int) -> Iterator[Item]:
    report_progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report_progress(task, done, total)


def checkpoint() -> None:
    """Call between kernel calls. Ctrl-C only reaches the main thread; this stops the worker threads too."""
    if _batch.get() in _abandoned:
        raise KeyboardInterrupt


def run_jobs(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int,
    task: str,
    prefer: Literal["threads", "processes"] = "threads",
) -> list[Result]:
    """Map `function` over `items` on joblib's active back end. Jobs started by a job run serially."""
    if _batch.get() is not None:
        return [function(item) for item in items]
    batch = uuid4()
    parallel = Parallel(n_jobs if len(items) > 1 else 1, prefer=prefer, return_as="generator")
    try:
        return list(track(parallel(delayed(_run_job)(batch, function, item) for item in items), task, len(items)))
    except BaseException:
        _abandoned.add(batch)
        raise


def _run_job(batch: UUID, function: Callable[[Item], Result], item: Item) -> Result:
    # A fresh context keeps the job's inner steps out of the caller's progress display.
    context = Context()
    context.run(_batch.set, batch)
    return context.run(function, item)
