"""The folder that a comparison leaves behind."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kindag.inference.comparison import Comparison
from kindag.presentation.files import PathLike, atomic_path
from kindag.presentation.tables import write_csv


def comparison_paths(folder: PathLike, tested: bool) -> list[Path]:
    return [Path(folder, name) for name in ("report.html", "differences.csv", "layers.csv", *["tests.csv"] * tested)]


def write_comparison(comparison: Comparison, folder: PathLike, coordinates: Any = None) -> None:
    """No file is replaced until all are ready."""
    from kindag.presentation.report import write_comparison_report

    frames = [frame for frame in (comparison.edges, comparison.layers, comparison.tests) if frame is not None]
    with ExitStack() as drafts:
        paths = comparison_paths(folder, comparison.tests is not None)
        report, *tables = [drafts.enter_context(atomic_path(path)) for path in paths]
        write_comparison_report(comparison, report, coordinates)
        for frame, path in zip(frames, tables, strict=True):
            write_csv(frame, path)
