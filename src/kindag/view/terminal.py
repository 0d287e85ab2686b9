"""Graphs and tables as text for a terminal."""

import shutil
import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kindag.model.fit import Fit
from kindag.printable import printable
from kindag.view.summary import finding_sentences
from kindag.view.tables import edge_table

SHOWN_EDGES = 10
SHOWN_COLUMNS = "edge", "weight", "std_error", "probability", "shape", "slopes"
MAX_WIDTH = 100


def fit_text(fit: Fit) -> str:
    """The findings, the strongest edges and the notes."""
    blocks = [paragraphs(finding_sentences(fit))]
    if len(fit.graph.source):
        blocks += _edge_blocks(fit)
    if fit.notes:
        blocks.append("Notes:\n" + paragraphs(fit.notes, bullet="- "))
    return "\n\n".join(blocks)


def paragraphs(sentences: Iterable[str], bullet: str = "") -> str:
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size((MAX_WIDTH, 0)).columns, MAX_WIDTH),
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(wrapper.fill(printable(sentence)) for sentence in sentences)


def table_text(frame: pd.DataFrame) -> str:
    """Aligned columns without the index: text to the left, numbers to the right with four significant digits."""
    columns = []
    for name, cells in frame.items():
        texts = [printable(str(name)), *map(_cell, cells)]
        align, width = str.rjust if pd.api.types.is_numeric_dtype(cells) else str.ljust, max(map(len, texts))
        columns.append([align(text, width) for text in texts])
    return "\n".join("  ".join(("", *row)).rstrip() for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:#.4g}".rstrip(".") if value else "0"
    return printable(str(value))


def _edge_blocks(fit: Fit) -> list[str]:
    """The strongest edges, then those that change most, if that left any of them out."""
    graph, edges = fit.graph, edge_table(fit)
    features, slopes = graph.encoding.covariates, graph.coefficients[:, 1:]
    edges.insert(0, "edge", edges["source"] + np.where(edges["oriented"], " -> ", " -- ") + edges["target"])
    edges["slopes"] = [", ".join(f"{features[c].name} {row[c]:+.3g}" for c in np.flatnonzero(row)) for row in slopes]

    def block(title: str, rows: np.ndarray) -> str:
        shown = edges.iloc[rows].drop(columns=[] if slopes[rows].any() else "slopes")
        if shown["nonlinear"].any():
            shown = shown.assign(shape=np.where(shown["nonlinear"], "curved", ""))
        legend = "" if shown["oriented"].all() else " (-- marks an undecided direction)"
        return f"{title}{legend}:\n{table_text(shown.filter(SHOWN_COLUMNS))}"

    strongest = np.argsort(-np.abs(graph.edge_weights) * graph.standardising, kind="stable")[:SHOWN_EDGES]
    blocks = [block("Edges" if len(strongest) == len(edges) else f"The {SHOWN_EDGES} strongest edges", strongest)]
    change = np.abs(slopes) @ np.array([feature.scale for feature in features]) * graph.standardising
    changing = np.argsort(-change, kind="stable")[: min(np.count_nonzero(change), SHOWN_EDGES)]
    if not np.isin(changing, strongest).all():
        blocks.append(block("The edges that change most with a covariate", changing))
    return blocks
