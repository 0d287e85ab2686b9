"""The folder that a fit leaves behind."""

from contextlib import ExitStack
from typing import Any

from kindag.core.graph import Graph
from kindag.presentation.files import PathLike, atomic_path, result_paths
from kindag.presentation.report import write_report
from kindag.presentation.saved import save_graph
from kindag.presentation.tables import edge_table, write_csv


def write_results(graph: Graph, folder: PathLike, coordinates: Any = None) -> None:
    """No file is replaced until all are ready, so that an interruption cannot leave a mixture of two fits."""
    with ExitStack() as drafts:
        edges, model, report = [drafts.enter_context(atomic_path(path)) for path in result_paths(folder)]
        write_csv(edge_table(graph), edges)
        save_graph(graph, model)
        write_report(graph, report, coordinates)
