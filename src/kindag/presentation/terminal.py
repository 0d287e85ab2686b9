"""Graphs and tables as text for a terminal."""

import shutil
import textwrap
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kindag.core.graph import Graph
from kindag.presentation.printable import printable
from kindag.presentation.summary import finding_sentences
from kindag.presentation.tables import edge_table

SHOWN_EDGES = 10
MAX_WIDTH = 100


def graph_text(graph: Graph) -> str:
    """The findings, the strongest edges and the notes."""
    blocks = [paragraphs(finding_sentences(graph))]
    if len(graph.source):
        blocks.append(_strongest_edges(graph))
    if graph.notes:
        blocks.append("Notes:\n" + paragraphs(graph.notes, bullet="- "))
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


def _strongest_edges(graph: Graph) -> str:
    strength = np.abs(graph.edge_weights) * graph.standardising
    shown = np.argsort(-strength, kind="stable")[:SHOWN_EDGES]
    edges = edge_table(graph).iloc[shown].copy()
    if (slopes := graph.coefficients[shown, 1:]).any():
        names = [feature.name for feature in graph.encoding.covariates]
        edges["slopes"] = [", ".join(f"{names[c]} {row[c]:+.3g}" for c in np.flatnonzero(row)) for row in slopes]
    edges.insert(0, "edge", edges["source"] + np.where(edges["oriented"], " -> ", " -- ") + edges["target"])
    title = "Edges" if len(edges) == len(strength) else f"The {len(edges)} strongest edges"
    legend = "" if edges["oriented"].all() else " (-- marks an undecided direction)"
    return f"{title}{legend}:\n{table_text(edges.filter(['edge', 'weight', 'std_error', 'stability', 'slopes']))}"
