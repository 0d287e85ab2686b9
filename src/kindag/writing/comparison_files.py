"""The folder that a comparison leaves behind."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kindag.analysis.comparison import Comparison
from kindag.writing.csv import write_csv
from kindag.writing.outputs import PathLike, atomic_path, write_text


def comparison_paths(folder: PathLike) -> list[Path]:
    return [Path(folder, name) for name in ("report.html", "differences.csv", "layers.csv", "tests.csv")]


def write_comparison(comparison: Comparison, folder: PathLike, coordinates: Any = None) -> None:
    """No file is replaced until all are ready. Without a test, tests.csv has no rows, so that none are left over."""
    from kindag.view.report import comparison_page

    tests = comparison.edges.iloc[:0] if comparison.tests is None else comparison.tests
    with ExitStack() as drafts:
        report, *tables = [drafts.enter_context(atomic_path(path)) for path in comparison_paths(folder)]
        write_text(report, comparison_page(comparison, coordinates))
        for frame, path in zip((comparison.edges, comparison.layers, tests), tables, strict=True):
            write_csv(frame, path)
