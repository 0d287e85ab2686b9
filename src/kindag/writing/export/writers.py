"""Choosing a format, and writing its files."""

from pathlib import Path
from typing import Any

from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.view.coordinates import read_coordinates
from kindag.view.tables import labelled, named_table
from kindag.writing.csv import write_csv
from kindag.writing.export import brainnet, texts
from kindag.writing.outputs import PathLike, atomic_path, write_text

# Each format, with the file name endings that imply it.
FORMATS = {
    "graphml": (".graphml",),
    "gml": (".gml",),
    "dot": (".dot", ".gv"),
    "dagitty": (".dagitty", ".dag"),
    "matrix": (".csv",),
    "brainnet": (".node", ".edge"),
    "html": (".html", ".htm"),
    "png": (".png",),
    "svg": (".svg",),
    "pdf": (".pdf",),
}
TEXTS = {"graphml": texts.graphml_text, "gml": texts.gml_text, "dot": texts.dot_text, "dagitty": texts.dagitty_text}
FIGURES = "png", "svg", "pdf"
PNG_DPI = 200


def export(
    fit: Fit, path: PathLike, format: str | None = None, coordinates: Any = None, curves: bool = False
) -> list[Path]:
    """Write the graph in `format`, by default the one that the file's ending implies. Returns the files written."""
    format = _choose_format(path, format)
    graph, paths = fit.graph, export_paths(fit.graph, path, format)
    if curves and (format not in FIGURES or coordinates is not None):
        raise InputError(f"The curves are drawn as {', '.join(FIGURES)}, and without coordinates.")
    if coordinates is not None and format in (*TEXTS, "matrix"):
        raise InputError(f"The {format} format has no use for coordinates. They are for brainnet, html and figures.")
    if format in TEXTS:
        write_text(paths[0], TEXTS[format](fit))
    elif format == "matrix":
        for file, values in zip(paths, (graph.edge_weights, (~graph.oriented).astype(int)), strict=False):
            write_csv(labelled(graph, graph.matrix(values)).reset_index(names="", allow_duplicates=True), file)
        for file in paths[2:]:
            write_csv(named_table(fit, "loadings"), file)
    elif format == "brainnet":
        if coordinates is None:
            raise InputError("BrainNet Viewer needs each variable's position. Give coordinates, a table of x, y and z.")
        write_text(paths[0], brainnet.node_text(graph, read_coordinates(coordinates, graph.variables)))
        write_text(paths[1], brainnet.edge_text(graph))
    elif format == "html":
        from kindag.view.report import fit_page

        write_text(path, fit_page(fit, coordinates))
    else:
        _write_figure(fit, path, format, coordinates, curves)
    return paths


def export_paths(graph: Graph, path: PathLike, format: str | None = None) -> list[Path]:
    """The files that `export` would write."""
    format, file = _choose_format(path, format), Path(path)
    if format == "matrix":
        parts = ["", "_undecided", *["_loadings"] * bool(graph.factors)]
        return [file.with_stem(file.stem + part) for part in parts]
    if format == "brainnet":
        stem = file.stem if file.suffix.lower() in FORMATS[format] else file.name
        return [file.with_name(stem + ending) for ending in FORMATS[format]]
    return [file]


def _choose_format(path: PathLike, format: str | None) -> str:
    if not Path(path).name:
        raise InputError(f"Cannot write {str(path)!r}: it is not the name of a file.")
    if format is None:
        implied = [name for name, endings in FORMATS.items() if Path(path).suffix.lower() in endings]
        if not implied:
            raise InputError(f"Cannot tell the format from the name {path}. Choose a format: {', '.join(FORMATS)}.")
        return implied[0]
    if format not in FORMATS:
        raise InputError(f"There is no export format {format!r}. Choose from: {', '.join(FORMATS)}.")
    return format


def _write_figure(fit: Fit, path: PathLike, format: str, coordinates: Any, curves: bool) -> None:
    import matplotlib.pyplot as plt

    from kindag.view.plots import plot_brain, plot_curves, plot_graph

    figure = (
        plot_curves(fit.graph) if curves else plot_graph(fit) if coordinates is None else plot_brain(fit, coordinates)
    )
    plt.close(figure)
    with atomic_path(path) as draft:
        figure.savefig(draft, format=format, dpi=PNG_DPI)
