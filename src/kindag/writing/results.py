"""The folder that a fit leaves behind."""

from contextlib import ExitStack
from typing import Any

from kindag.model.fit import Fit
from kindag.view.report import fit_page
from kindag.view.tables import edge_table
from kindag.writing.csv import write_csv
from kindag.writing.outputs import PathLike, atomic_path, result_paths, write_text
from kindag.writing.saved import save_fit


def write_results(fit: Fit, folder: PathLike, coordinates: Any = None) -> None:
    """No file is replaced until all are ready, so that an interruption cannot leave a mixture of two fits."""
    with ExitStack() as drafts:
        edges, model, report = [drafts.enter_context(atomic_path(path)) for path in result_paths(folder)]
        write_csv(edge_table(fit), edges)
        save_fit(fit, model)
        write_text(report, fit_page(fit, coordinates))
